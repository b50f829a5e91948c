#include "cupola/support/text.hpp"
#include "nvml/calls.hpp"

namespace cupola::system {

unsigned Device::fan_count() const { return read(api::nvmlDeviceGetNumFans, handle_); }

Fan Device::fan(int index) const {
  check_part("fan", index, fan_count());
  return {handle_, static_cast<unsigned>(index)};
}

CoolerInfo Device::cooler() const {
  const auto info = fill(nvmlCoolerInfo_t{nvmlCoolerInfo_v1}, api::nvmlDeviceGetCoolerInfo, handle_);
  CoolerInfo cooler{.target = to_flags<CoolerTarget>(info.target, 0xf)};
  if (info.signalType == NVML_THERMAL_COOLER_SIGNAL_TOGGLE || info.signalType == NVML_THERMAL_COOLER_SIGNAL_VARIABLE) {
    cooler.signal_type = static_cast<CoolerControl>(info.signalType);
  }
  return cooler;
}

unsigned Fan::speed() const { return read(api::nvmlDeviceGetFanSpeed_v2, device, index); }

unsigned Fan::speed_rpm() const {
  return fill(nvmlFanSpeedInfo_t{nvmlFanSpeedInfo_v1, index}, api::nvmlDeviceGetFanSpeedRPM, device).speed;
}

unsigned Fan::target_speed() const { return read(api::nvmlDeviceGetTargetFanSpeed, device, index); }

std::pair<unsigned, unsigned> Fan::min_max_speed() const { return read_pair(api::nvmlDeviceGetMinMaxFanSpeed, device); }

FanControlPolicy Fan::control_policy() const {
  return static_cast<FanControlPolicy>(read(api::nvmlDeviceGetFanControlPolicy_v2, device, index));
}

void Fan::set_speed(unsigned percent) const {
  const nvmlReturn_t status = attempt(api::nvmlDeviceSetFanSpeed_v2, device, index, percent);
  if (status == NVML_ERROR_INVALID_ARGUMENT) {
    const auto [low, high] = min_max_speed();
    api::nvmlDeviceSetFanSpeed_v2.fail(status, concat("this fan runs at ", low, " to ", high, "%, not ", percent));
  }
  if (status) api::nvmlDeviceSetFanSpeed_v2.fail(status);
}

void Fan::set_default_speed() const { call(api::nvmlDeviceSetDefaultFanSpeed_v2, device, index); }

int Temperature::current() const {
  if (!api::nvmlDeviceGetTemperatureV.available()) {
    return static_cast<int>(read(api::nvmlDeviceGetTemperature, device, NVML_TEMPERATURE_GPU));
  }
  const nvmlTemperature_t request{nvmlTemperature_v1, NVML_TEMPERATURE_GPU};
  return fill(request, api::nvmlDeviceGetTemperatureV, device).temperature;
}

unsigned Temperature::threshold(TemperatureThresholds which) const {
  return read(api::nvmlDeviceGetTemperatureThreshold, device, static_cast<nvmlTemperatureThresholds_t>(which));
}

int Temperature::margin() const {
  const nvmlMarginTemperature_t request{nvmlMarginTemperature_v1};
  return fill(request, api::nvmlDeviceGetMarginTemperature, device).marginTemperature;
}

std::vector<ThermalSensor> Temperature::sensors(ThermalTarget target) const {
  const auto settings =
      read<nvmlGpuThermalSettings_t>(api::nvmlDeviceGetThermalSettings, device, static_cast<unsigned>(target));
  std::vector<ThermalSensor> sensors;
  for (const auto& sensor : settings.sensor) {
    if (sensors.size() == settings.count) break;
    const bool known =
        sensor.controller > NVML_THERMAL_CONTROLLER_NONE && sensor.controller <= NVML_THERMAL_CONTROLLER_ADT7473S;
    sensors.push_back({known ? static_cast<ThermalController>(sensor.controller) : ThermalController::unknown,
                       sensor.target < 0 ? ThermalTarget::none : static_cast<ThermalTarget>(sensor.target),
                       sensor.defaultMinTemp, sensor.defaultMaxTemp, sensor.currentTemp});
  }
  return sensors;
}

}  // namespace cupola::system
