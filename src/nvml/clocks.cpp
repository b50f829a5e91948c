#include "cupola/support/text.hpp"
#include "nvml/calls.hpp"

namespace cupola::system {
namespace {

constexpr std::uint64_t kKnownReasons = 0x7ff;

nvmlClockType_t domain(const Clock& clock) { return static_cast<nvmlClockType_t>(clock.type); }

nvmlPstates_t to_pstate(int pstate) {
  if (pstate < NVML_PSTATE_0 || pstate > NVML_PSTATE_15) {
    throw ValueError(concat("a P-state must be from 0 to 15, not ", pstate));
  }
  return static_cast<nvmlPstates_t>(pstate);
}

}  // namespace

unsigned Clock::current_mhz(ClockId id) const {
  return read(api::nvmlDeviceGetClock, device, domain(*this), static_cast<nvmlClockId_t>(id));
}

unsigned Clock::max_mhz() const { return read(api::nvmlDeviceGetMaxClockInfo, device, domain(*this)); }

unsigned Clock::max_customer_boost_mhz() const {
  return read(api::nvmlDeviceGetMaxCustomerBoostClock, device, domain(*this));
}

std::pair<unsigned, unsigned> Clock::min_max_mhz(int pstate) const {
  return read_pair(api::nvmlDeviceGetMinMaxClockOfPState, device, domain(*this), to_pstate(pstate));
}

ClockOffsets Clock::offsets(int pstate) const {
  const auto offsets = fill(nvmlClockOffset_t{nvmlClockOffset_v1, domain(*this), to_pstate(pstate)},
                            api::nvmlDeviceGetClockOffsets, device);
  return {offsets.clockOffsetMHz, offsets.minClockOffsetMHz, offsets.maxClockOffsetMHz};
}

std::pair<bool, bool> Device::is_auto_boost_enabled() const {
  return read_pair<nvmlEnableState_t>(api::nvmlDeviceGetAutoBoostedClocksEnabled, handle_);
}

std::vector<ClocksEventReasons> Device::current_clock_event_reasons() const {
  const auto mask = read<unsigned long long>(api::nvmlDeviceGetCurrentClocksEventReasons, handle_);
  return to_flags<ClocksEventReasons>(mask, kKnownReasons);
}

std::vector<ClocksEventReasons> Device::supported_clock_event_reasons() const {
  const auto mask = read<unsigned long long>(api::nvmlDeviceGetSupportedClocksEventReasons, handle_);
  return to_flags<ClocksEventReasons>(mask, kKnownReasons);
}

std::optional<int> Device::performance_state() const {
  const auto state = read<nvmlPstates_t>(api::nvmlDeviceGetPerformanceState, handle_);
  return state == NVML_PSTATE_UNKNOWN ? std::nullopt : std::optional<int>(state);
}

std::vector<int> Device::supported_pstates() const {
  std::array<nvmlPstates_t, NVML_MAX_GPU_PERF_PSTATES> states{};
  states.fill(NVML_PSTATE_UNKNOWN);
  // This call takes its size in bytes.
  call(api::nvmlDeviceGetSupportedPerformanceStates, handle_, states.data(), sizeof states);
  std::vector<int> known(states.begin(), states.end());
  std::erase(known, NVML_PSTATE_UNKNOWN);
  return known;
}

std::vector<PstateUtilization> Device::dynamic_pstates_info() const {
  const auto info = read<nvmlGpuDynamicPstatesInfo_t>(api::nvmlDeviceGetDynamicPstatesInfo, handle_);
  std::vector<PstateUtilization> parts;
  for (const auto& part : info.utilization) {
    parts.push_back({part.bIsPresent != 0, part.percentage, part.incThreshold, part.decThreshold});
  }
  return parts;
}

}  // namespace cupola::system
