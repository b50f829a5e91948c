// What a GPU is doing: its memory, its load, its processes and its counters.

#include "cupola/support/text.hpp"
#include "nvml/calls.hpp"

namespace cupola::system {
namespace {

/// NVML marks a value that it lacks by setting every bit.
template <class T>
std::optional<T> if_known(T value) {
  return value == ~T{} ? std::nullopt : std::optional(value);
}

FieldValue::Number to_number(const nvmlFieldValue_t& field) {
  switch (field.valueType) {
    case NVML_VALUE_TYPE_DOUBLE: return field.value.dVal;
    case NVML_VALUE_TYPE_SIGNED_INT: return std::int64_t{field.value.siVal};
    case NVML_VALUE_TYPE_SIGNED_LONG_LONG: return std::int64_t{field.value.sllVal};
    case NVML_VALUE_TYPE_UNSIGNED_SHORT: return std::uint64_t{field.value.usVal};
    case NVML_VALUE_TYPE_UNSIGNED_INT: return std::uint64_t{field.value.uiVal};
    default: return std::uint64_t{field.value.ullVal};
  }
}

template <class Function>
std::vector<nvmlFieldValue_t> ask(const Function& function, nvmlDevice_t device, const std::vector<Field>& fields) {
  std::vector<nvmlFieldValue_t> request;
  request.reserve(fields.size());
  for (const Field& field : fields) request.push_back({field.id, field.scope});
  // NVML refuses an empty list.
  if (!request.empty()) call(function, device, static_cast<int>(request.size()), request.data());
  return request;
}

}  // namespace

MemoryInfo Device::memory_info() const {
  const auto memory = fill(nvmlMemory_v2_t{nvmlMemory_v2}, api::nvmlDeviceGetMemoryInfo_v2, handle_);
  return {.total = memory.total, .free = memory.free, .used = memory.used, .reserved = memory.reserved};
}

Bar1MemoryInfo Device::bar1_memory_info() const {
  const auto memory = read<nvmlBAR1Memory_t>(api::nvmlDeviceGetBAR1MemoryInfo, handle_);
  return {{.total = memory.bar1Total, .free = memory.bar1Free, .used = memory.bar1Used, .reserved = 0}};
}

Utilization Device::utilization() const {
  const auto rates = read<nvmlUtilization_t>(api::nvmlDeviceGetUtilizationRates, handle_);
  return {rates.gpu, rates.memory};
}

double Device::power_usage() const { return read(api::nvmlDeviceGetPowerUsage, handle_) / 1000.0; }

double Device::power_limit() const { return read(api::nvmlDeviceGetEnforcedPowerLimit, handle_) / 1000.0; }

std::vector<ProcessInfo> Device::compute_running_processes() const {
  const auto listed = read_list<nvmlProcessInfo_t>(api::nvmlDeviceGetComputeRunningProcesses_v3, handle_);
  std::vector<ProcessInfo> processes;
  processes.reserve(listed.size());
  for (const nvmlProcessInfo_t& process : listed) {
    processes.push_back({process.pid, if_known(process.usedGpuMemory), if_known(process.gpuInstanceId),
                         if_known(process.computeInstanceId)});
  }
  return processes;
}

std::optional<AddressingMode> Device::addressing_mode() const {
  const unsigned mode =
      fill(nvmlDeviceAddressingMode_t{nvmlDeviceAddressingMode_v1}, api::nvmlDeviceGetAddressingMode, handle_).value;
  if (mode != NVML_DEVICE_ADDRESSING_MODE_HMM && mode != NVML_DEVICE_ADDRESSING_MODE_ATS) return std::nullopt;
  return static_cast<AddressingMode>(mode);
}

RepairStatus Device::repair_status() const {
  const auto status = fill(nvmlRepairStatus_t{nvmlRepairStatus_v1}, api::nvmlDeviceGetRepairStatus, handle_);
  return {status.bChannelRepairPending != 0, status.bTpcRepairPending != 0};
}

bool Device::is_c2c_enabled() const {
  return read<nvmlC2cModeInfo_v1_t>(api::nvmlDeviceGetC2cModeInfoV, handle_).isC2cEnabled != 0;
}

bool Device::is_display_connected() const { return read<nvmlEnableState_t>(api::nvmlDeviceGetDisplayMode, handle_); }

bool Device::is_display_active() const { return read<nvmlEnableState_t>(api::nvmlDeviceGetDisplayActive, handle_); }

bool Device::is_persistence_mode_enabled() const {
  return read<nvmlEnableState_t>(api::nvmlDeviceGetPersistenceMode, handle_);
}

void Device::set_persistence_mode(bool enabled) const {
  call(api::nvmlDeviceSetPersistenceMode, handle_, enabled ? NVML_FEATURE_ENABLED : NVML_FEATURE_DISABLED);
}

std::vector<FieldValue> Device::field_values(const std::vector<Field>& fields) const {
  std::vector<FieldValue> values;
  values.reserve(fields.size());
  for (const nvmlFieldValue_t& field : ask(api::nvmlDeviceGetFieldValues, handle_, fields)) {
    values.push_back(
        {{field.fieldId, field.scopeId}, field.timestamp, field.latencyUsec, field.nvmlReturn, to_number(field)});
  }
  return values;
}

void Device::clear_field_values(const std::vector<Field>& fields) const {
  ask(api::nvmlDeviceClearFieldValues, handle_, fields);
}

FieldValue::Number FieldValue::value() const {
  if (status != NVML_SUCCESS) {
    api::nvmlDeviceGetFieldValues.fail(static_cast<nvmlReturn_t>(status),
                                       concat("field ", field.id, " (scope ", field.scope, ") could not be read"));
  }
  return number;
}

}  // namespace cupola::system
