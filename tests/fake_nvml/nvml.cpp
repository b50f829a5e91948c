// A small libnvidia-ml.so.1. Each reading differs from the others, so that a mix-up shows.

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "fake_nvml/control.hpp"

struct nvmlDevice_st {
  unsigned index;
  const char* uuid;
  unsigned bus;
  nvmlDevice_st* parent = nullptr;
};

struct nvmlEventSet_st {
  bool of_system = false;
  unsigned long long types = 0;
  std::deque<std::pair<unsigned long long, unsigned long long>> queue;
};

namespace {

nvmlDevice_st gpus[] = {{0, "GPU-01122334-4556-6778-899a-abbccddeef00", 0x11},
                        {1, "GPU-00112233-4455-6677-8899-aabbccddeeff", 0x10}};
nvmlDevice_st instances[] = {{0, "MIG-aaaaaaaa-0000-0000-0000-000000000000", 0, gpus},
                             {2, "MIG-bbbbbbbb-0000-0000-0000-000000000000", 0, gpus}};

struct Script {
  std::map<std::string, nvmlReturn_t> failures;
  nvmlEnableState_t persistence = NVML_FEATURE_ENABLED;
  unsigned mig = 0;
  /// 0 leaves a fan to the driver.
  std::array<unsigned, 2> fans{};
  bool counters_cleared = false;
};

std::mutex mutex;
bool started = false;
auto& script = *new Script;
auto& sets = *new std::list<nvmlEventSet_st>;

void require(bool condition, nvmlReturn_t status = NVML_ERROR_INVALID_ARGUMENT) {
  if (!condition) throw status;  // NOLINT(bugprone-std-exception-baseclass)
}

void enter(const char* name) {
  if (const auto found = script.failures.find(name); found != script.failures.end()) require(false, found->second);
  require(started || std::strstr(name, "nvmlInit"), NVML_ERROR_UNINITIALIZED);
}

void copy(char* out, unsigned size, const std::string& text) {
  require(text.size() < size, NVML_ERROR_INSUFFICIENT_SIZE);
  std::memcpy(out, text.c_str(), text.size() + 1);
}

void versioned(unsigned given, unsigned wanted) { require(given == wanted, NVML_ERROR_ARGUMENT_VERSION_MISMATCH); }

template <class Info>
void describe_pci(nvmlDevice_t device, Info* info) {
  require(!device->parent);
  info->domain = info->device = 0;
  info->bus = device->bus;
  info->pciDeviceId = 0x233010DE;
  info->pciSubSystemId = 0x16C110DE;
  std::snprintf(info->busId, sizeof info->busId, "00000000:%02X:00.0", device->bus);
}

void list_one(nvmlDevice_t device, unsigned* count, nvmlDevice_t* out) {
  if (device && *count && out) *out = device;
  *count = device ? 1 : 0;
}

unsigned& fan_at(unsigned fan) {
  require(fan < script.fans.size());
  return script.fans[fan];
}

void free_set(const void* set) {
  require(sets.remove_if([set](const nvmlEventSet_st& other) { return &other == set; }) == 1);
}

void post(bool of_system, unsigned long long type, unsigned long long data) {
  const std::lock_guard lock(mutex);
  for (nvmlEventSet_st& set : sets) {
    if (set.of_system == of_system && (set.types & type)) set.queue.emplace_back(type, data);
  }
}

void await(const nvmlEventSet_st* set, unsigned milliseconds) {
  if (set->queue.empty()) {
    mutex.unlock();
    std::this_thread::sleep_for(std::chrono::milliseconds(std::min(milliseconds, 5U)));
    mutex.lock();
  }
  require(!set->queue.empty(), NVML_ERROR_TIMEOUT);
}

void read_field(nvmlFieldValue_t& field) {
  field.timestamp = 1'700'000'000'000'000;
  field.latencyUsec = 12;
  field.nvmlReturn = NVML_SUCCESS;
  // What a narrow value leaves over is not zero.
  field.value.ullVal = ~0ULL;
  switch (field.fieldId) {
    case NVML_FI_DEV_NVLINK_LINK_COUNT: field.valueType = NVML_VALUE_TYPE_UNSIGNED_INT, field.value.uiVal = 3; break;
    case NVML_FI_DEV_PCIE_REPLAY_COUNTER:
      field.valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
      field.value.ullVal = script.counters_cleared ? 0 : (1ULL << 63) + field.scopeId;
      break;
    case NVML_FI_DEV_TEMPERATURE_SLOWDOWN_TLIMIT:
      field.valueType = NVML_VALUE_TYPE_SIGNED_INT, field.value.siVal = -2;
      break;
    case NVML_FI_DEV_POWER_AVERAGE: field.valueType = NVML_VALUE_TYPE_DOUBLE, field.value.dVal = 70.5; break;
    default: field.nvmlReturn = NVML_ERROR_NOT_SUPPORTED;
  }
}

}  // namespace

/// The body of a function: under the lock, after the script.
#define BODY(...)                         \
  {                                       \
    const std::lock_guard lock(mutex);    \
    try {                                 \
      enter(__func__);                    \
      __VA_ARGS__;                        \
      return NVML_SUCCESS;                \
    } catch (const nvmlReturn_t status) { \
      return status;                      \
    }                                     \
  }
#define SYSTEM(name, parameters, ...) nvmlReturn_t nvml##name parameters BODY(__VA_ARGS__)
#define WITH_DEVICE(...) (nvmlDevice_t device __VA_OPT__(, ) __VA_ARGS__)
#define DEVICE(name, parameters, ...) SYSTEM(Device##name, WITH_DEVICE parameters, require(device); __VA_ARGS__)
#define READING(name, Type, ...) DEVICE(Get##name, (Type * out), *out = __VA_ARGS__)
#define TEXT(name, value) DEVICE(Get##name, (char* out, unsigned size), copy(out, size, value))

// NOLINTBEGIN(bugprone-macro-parentheses)
// clang-format off
extern "C" {

const char* nvmlErrorString(nvmlReturn_t /*status*/) { return "fake"; }
SYSTEM(Init_v2, (), started = true)
SYSTEM(InitWithFlags, (unsigned), started = true)
SYSTEM(Shutdown, ())
SYSTEM(SystemGetDriverVersion, (char* out, unsigned size), copy(out, size, "610.08.02"))
SYSTEM(SystemGetNVMLVersion, (char* out, unsigned size), copy(out, size, "13.610.08.02"))
SYSTEM(SystemGetCudaDriverVersion, (int* out), *out = 13050)
SYSTEM(SystemGetCudaDriverVersion_v2, (int* out), *out = 13050)
SYSTEM(SystemGetDriverBranch, (nvmlSystemDriverBranchInfo_t* info, unsigned size),
       versioned(info->version, nvmlSystemDriverBranchInfo_v1); copy(info->branch, size, "fake"))
SYSTEM(SystemGetProcessName, (unsigned pid, char* out, unsigned size),
       require(pid == 100 || pid == 101, NVML_ERROR_NOT_FOUND); copy(out, size, pid == 100 ? "trainer" : "caf\xe9"))
SYSTEM(SystemGetTopologyGpuSet, (unsigned cpu, unsigned* count, nvmlDevice_t* out),
       list_one(cpu < 2 ? gpus + cpu : nullptr, count, out))

SYSTEM(DeviceGetCount_v2, (unsigned* count), *count = 2)
SYSTEM(DeviceGetHandleByIndex_v2, (unsigned index, nvmlDevice_t* out), require(index < 2); *out = gpus + index)
SYSTEM(DeviceGetHandleByUUID, (const char* uuid, nvmlDevice_t* out),
       *out = nullptr;
       for (auto& gpu : gpus) if (!std::strcmp(uuid, gpu.uuid) || !std::strcmp(uuid, gpu.uuid + 4)) *out = &gpu;
       for (auto& instance : instances) if (script.mig && !std::strcmp(uuid, instance.uuid)) *out = &instance;
       require(*out, NVML_ERROR_NOT_FOUND))
SYSTEM(DeviceGetHandleByPciBusId_v2, (const char* id, nvmlDevice_t* out),
       const char* bus = std::strchr(id, ':'); require(bus); *out = nullptr;
       for (auto& gpu : gpus) if (std::strtoul(bus + 1, nullptr, 16) == gpu.bus) *out = &gpu;
       require(*out, NVML_ERROR_NOT_FOUND))

TEXT(Name, "Fake GPU " + std::to_string(device->bus - 0x10))
TEXT(UUID, device->uuid)
TEXT(Serial, "1650000000007")
TEXT(BoardPartNumber, "692-2G520")
TEXT(InforomImageVersion, "G520.0200.00.05")
READING(Index, unsigned, device->index)
READING(NumaNodeId, unsigned, 5)
READING(Architecture, nvmlDeviceArchitecture_t, device->index ? 99 : NVML_DEVICE_ARCH_HOPPER)
READING(Brand, nvmlBrandType_t, device->index ? NVML_BRAND_GEFORCE_RTX : NVML_BRAND_NVIDIA)
READING(ModuleId, unsigned, 6)
READING(MinorNumber, unsigned, 7)
READING(C2cModeInfoV, nvmlC2cModeInfo_v1_t, {1})
READING(PersistenceMode, nvmlEnableState_t, script.persistence)
READING(DisplayMode, nvmlEnableState_t, NVML_FEATURE_ENABLED)
READING(DisplayActive, nvmlEnableState_t, NVML_FEATURE_DISABLED)
READING(Attributes_v2, nvmlDeviceAttributes_t, {14, 1, 2, 3, 4, 5, 6, 7, 9984})
READING(BAR1MemoryInfo, nvmlBAR1Memory_t, {128ULL << 30, 127ULL << 30, 1ULL << 30})
READING(UtilizationRates, nvmlUtilization_t, {93, 41})
READING(PowerUsage, unsigned, 70'500)
READING(EnforcedPowerLimit, unsigned, 700'000)
READING(InforomConfigurationChecksum, unsigned, 0xC0FFEE)
DEVICE(SetPersistenceMode, (nvmlEnableState_t mode), script.persistence = mode)
DEVICE(GetCudaComputeCapability, (int* major, int* minor), *major = 9; *minor = 0)
DEVICE(GetAddressingMode, (nvmlDeviceAddressingMode_t* mode),
       versioned(mode->version, nvmlDeviceAddressingMode_v1); mode->value = device->index ? 0 : 1)
DEVICE(GetRepairStatus, (nvmlRepairStatus_t* out),
       versioned(out->version, nvmlRepairStatus_v1); *out = {out->version, 1, 0})
DEVICE(GetMemoryInfo_v2, (nvmlMemory_v2_t* out), versioned(out->version, nvmlMemory_v2);
       *out = {out->version, 80ULL << 30, 1ULL << 30, 70ULL << 30, 9ULL << 30})
DEVICE(GetComputeRunningProcesses_v3, (unsigned* count, nvmlProcessInfo_t* out),
       const unsigned room = std::exchange(*count, device->index ? 0 : 2);
       require(room >= *count, NVML_ERROR_INSUFFICIENT_SIZE);
       for (unsigned i = 0; i < *count; ++i) out[i] = {100 + i, i ? ~0ULL : 1ULL << 33, script.mig ? 3 : ~0U, script.mig ? 4 : ~0U})
DEVICE(GetInforomVersion, (nvmlInforomObject_t object, char* out, unsigned size), copy(out, size, "2." + std::to_string(object)))
DEVICE(ValidateInforom, ())
DEVICE(GetLastBBXFlushTime, (unsigned long long* start, unsigned long* duration), *start = 1'700'000'000; *duration = 250)
DEVICE(GetFieldValues, (int count, nvmlFieldValue_t* fields), require(count > 0); std::for_each_n(fields, count, read_field))
DEVICE(ClearFieldValues, (int count, nvmlFieldValue_t* fields), require(count > 0); script.counters_cleared = true;
       std::for_each_n(fields, count, read_field))

DEVICE(GetClock, (nvmlClockType_t type, nvmlClockId_t id, unsigned* out), *out = 1000 + 100 * type + id)
DEVICE(GetMaxClockInfo, (nvmlClockType_t type, unsigned* out), *out = 2000 + type)
DEVICE(GetMaxCustomerBoostClock, (nvmlClockType_t type, unsigned* out), *out = 3000 + type)
DEVICE(GetMinMaxClockOfPState, (nvmlClockType_t type, nvmlPstates_t state, unsigned* low, unsigned* high),
       *low = 300 + state; *high = 1900 + type)
DEVICE(GetClockOffsets, (nvmlClockOffset_t* out), versioned(out->version, nvmlClockOffset_v1);
       out->clockOffsetMHz = 10 * out->type + out->pstate; out->minClockOffsetMHz = -200; out->maxClockOffsetMHz = 1200)
DEVICE(GetAutoBoostedClocksEnabled, (nvmlEnableState_t* now, nvmlEnableState_t* usual),
       *now = NVML_FEATURE_ENABLED; *usual = NVML_FEATURE_DISABLED)
READING(CurrentClocksEventReasons, unsigned long long, device->index ? 0x8004 : 0x5)
READING(SupportedClocksEventReasons, unsigned long long, 0x1ff)
READING(PerformanceState, nvmlPstates_t, device->index ? NVML_PSTATE_UNKNOWN : NVML_PSTATE_2)
READING(DynamicPstatesInfo, nvmlGpuDynamicPstatesInfo_t, {0, {{1, 55, 90, 30}}})
DEVICE(GetSupportedPerformanceStates, (nvmlPstates_t* out, unsigned bytes),
       require(bytes >= 3 * sizeof *out, NVML_ERROR_INSUFFICIENT_SIZE);
       std::fill_n(out, std::min<std::size_t>(bytes / sizeof *out, 16), NVML_PSTATE_UNKNOWN);
       out[0] = NVML_PSTATE_0; out[1] = NVML_PSTATE_2; out[2] = NVML_PSTATE_8)

READING(NumFans, unsigned, 2)
DEVICE(GetFanSpeed_v2, (unsigned fan, unsigned* out), *out = fan_at(fan) ? fan_at(fan) : 30 + fan)
DEVICE(GetTargetFanSpeed, (unsigned fan, unsigned* out), *out = fan_at(fan) ? fan_at(fan) : 40 + fan)
DEVICE(GetFanSpeedRPM, (nvmlFanSpeedInfo_t* out), versioned(out->version, nvmlFanSpeedInfo_v1); out->speed = 1500 + out->fan)
DEVICE(GetMinMaxFanSpeed, (unsigned* low, unsigned* high), *low = 25; *high = 100)
DEVICE(GetFanControlPolicy_v2, (unsigned fan, nvmlFanControlPolicy_t* out), *out = fan_at(fan) != 0)
DEVICE(SetFanSpeed_v2, (unsigned fan, unsigned speed), require(speed >= 25 && speed <= 100); fan_at(fan) = speed)
DEVICE(SetDefaultFanSpeed_v2, (unsigned fan), fan_at(fan) = 0)
DEVICE(GetCoolerInfo, (nvmlCoolerInfo_t* out), versioned(out->version, nvmlCoolerInfo_v1);
       out->signalType = device->index ? NVML_THERMAL_COOLER_SIGNAL_NONE : NVML_THERMAL_COOLER_SIGNAL_VARIABLE;
       out->target = NVML_THERMAL_COOLER_TARGET_GPU_RELATED)
DEVICE(GetTemperature, (nvmlTemperatureSensors_t, unsigned* out), *out = 45)
DEVICE(GetTemperatureV, (nvmlTemperature_t* out), versioned(out->version, nvmlTemperature_v1); out->temperature = 45)
DEVICE(GetTemperatureThreshold, (nvmlTemperatureThresholds_t which, unsigned* out), *out = 95 - which)
DEVICE(GetMarginTemperature, (nvmlMarginTemperature_t* out),
       versioned(out->version, nvmlMarginTemperature_v1); out->marginTemperature = 42)
DEVICE(GetThermalSettings, (unsigned sensor, nvmlGpuThermalSettings_t* out),
       *out = {1, {{NVML_THERMAL_CONTROLLER_GPU_INTERNAL, -40, 127, 45 + static_cast<int>(sensor), NVML_THERMAL_TARGET_GPU}}})

DEVICE(GetPciInfo_v3, (nvmlPciInfo_t* out), describe_pci(device, out))
DEVICE(GetPciInfoExt, (nvmlPciInfoExt_t* out), versioned(out->version, nvmlPciInfoExt_v1);
       describe_pci(device, out); out->baseClass = 3; out->subClass = 2)
READING(MaxPcieLinkGeneration, unsigned, 4)
READING(GpuMaxPcieLinkGeneration, unsigned, 5)
READING(CurrPcieLinkGeneration, unsigned, 3)
READING(MaxPcieLinkWidth, unsigned, 16)
READING(CurrPcieLinkWidth, unsigned, 8)
READING(PcieReplayCounter, unsigned, 9)
DEVICE(GetPcieThroughput, (nvmlPcieUtilCounter_t counter, unsigned* out), *out = 500 + counter)
DEVICE(GetNvLinkState, (unsigned link, nvmlEnableState_t* out), require(link < 3);
       *out = link == 1 ? NVML_FEATURE_DISABLED : NVML_FEATURE_ENABLED)
DEVICE(GetNvLinkVersion, (unsigned link, unsigned* out), require(link < 3); *out = link == 1 ? 0 : 6 - link / 2 * 3)
DEVICE(GetMemoryAffinity, (unsigned size, unsigned long* out, nvmlAffinityScope_t scope),
       std::fill_n(out, size, 0); out[0] = 1UL << (5 + scope))
DEVICE(GetCpuAffinityWithinScope, (unsigned size, unsigned long* out, nvmlAffinityScope_t scope),
       std::fill_n(out, size, 0); out[0] = 3UL << scope; if (size > 1 && device->index) out[1] = 1)
DEVICE(SetCpuAffinity, ())
DEVICE(ClearCpuAffinity, ())
DEVICE(GetTopologyCommonAncestor, (nvmlDevice_t other, nvmlGpuTopologyLevel_t* out),
       *out = device == other ? NVML_TOPOLOGY_INTERNAL : NVML_TOPOLOGY_NODE)
DEVICE(GetTopologyNearestGpus, (nvmlGpuTopologyLevel_t level, unsigned* count, nvmlDevice_t* out),
       list_one(level >= NVML_TOPOLOGY_NODE ? &gpus[1 - device->index] : nullptr, count, out))
DEVICE(GetP2PStatus, (nvmlDevice_t, nvmlGpuP2PCapsIndex_t index, nvmlGpuP2PStatus_t* out),
       *out = static_cast<nvmlGpuP2PStatus_t>(index))

DEVICE(IsMigDeviceHandle, (unsigned* out), *out = device->parent != nullptr)
DEVICE(GetMigMode, (unsigned* now, unsigned* pending), require(!device->parent, NVML_ERROR_NOT_SUPPORTED); *now = *pending = script.mig)
DEVICE(SetMigMode, (unsigned mode, nvmlReturn_t* activation), const auto refusal = script.failures.find("activation");
       *activation = refusal == script.failures.end() ? NVML_SUCCESS : refusal->second; if (!*activation) script.mig = mode)
READING(MaxMigDeviceCount, unsigned, script.mig ? 7 : 0)
DEVICE(GetMigDeviceHandleByIndex, (unsigned index, nvmlDevice_t* out), require(index < 7);
       require(script.mig && (index == 0 || index == 2), NVML_ERROR_NOT_FOUND); *out = instances + index / 2)
DEVICE(GetDeviceHandleFromMigDeviceHandle, (nvmlDevice_t* out), require(device->parent); *out = device->parent)

READING(SupportedEventTypes, unsigned long long, 0x11c)
SYSTEM(EventSetCreate, (nvmlEventSet_t* out), *out = &sets.emplace_back())
SYSTEM(EventSetFree, (nvmlEventSet_t set), free_set(set))
DEVICE(RegisterEvents, (unsigned long long types, nvmlEventSet_t set),
       require(!(types & ~0x11cULL), NVML_ERROR_NOT_SUPPORTED); set->types |= types)
SYSTEM(EventSetWait_v2, (nvmlEventSet_t set, nvmlEventData_t* out, unsigned milliseconds), await(set, milliseconds);
       *out = {gpus, set->queue[0].first, set->queue[0].second, 3, 4}; set->queue.pop_front())
SYSTEM(SystemEventSetCreate, (nvmlSystemEventSetCreateRequest_t* request),
       versioned(request->version, nvmlSystemEventSetCreateRequest_v1);
       sets.push_back({true}); request->set = reinterpret_cast<nvmlSystemEventSet_t>(&sets.back()))
SYSTEM(SystemEventSetFree, (nvmlSystemEventSetFreeRequest_t* request),
       versioned(request->version, nvmlSystemEventSetFreeRequest_v1); free_set(request->set))
SYSTEM(SystemRegisterEvents, (nvmlSystemRegisterEventRequest_t* request),
       versioned(request->version, nvmlSystemRegisterEventRequest_v1);
       reinterpret_cast<nvmlEventSet_t>(request->set)->types |= request->eventTypes)
SYSTEM(SystemEventSetWait, (nvmlSystemEventSetWaitRequest_t* request),
       versioned(request->version, nvmlSystemEventSetWaitRequest_v1);
       auto* set = reinterpret_cast<nvmlEventSet_t>(request->set);
       await(set, request->timeoutms);
       for (request->numEvent = 0; request->numEvent < request->dataSize && !set->queue.empty(); set->queue.pop_front()) {
         request->data[request->numEvent++] = {set->queue[0].first, static_cast<unsigned>(set->queue[0].second)};
       })
// clang-format on
// NOLINTEND(bugprone-macro-parentheses)

void fake_nvml_reset() {
  const std::lock_guard lock(mutex);
  script = {};
  for (nvmlEventSet_st& set : sets) set.queue.clear();
}

void fake_nvml_fail(const char* function, int status) {
  const std::lock_guard lock(mutex);
  script.failures[function] = static_cast<nvmlReturn_t>(status);
}

void fake_nvml_post(unsigned long long type, unsigned long long data) { post(false, type, data); }

void fake_nvml_post_system(unsigned long long type, unsigned gpu_id) { post(true, type, gpu_id); }

int fake_nvml_event_sets() {
  const std::lock_guard lock(mutex);
  return static_cast<int>(sets.size());
}
}
