#pragma once

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include "api/function.hpp"

namespace cupola::api {

template <>
[[noreturn]] void throw_status(nvmlReturn_t status, const char* call, std::string_view detail);

// Drivers before 12.8 have no other call for the temperature than the deprecated one.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

// System
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlInit_v2, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlSystemGetDriverVersion, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlSystemGetNVMLVersion, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlSystemGetProcessName, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlSystemGetTopologyGpuSet, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlSystemGetDriverBranch, 12060);

// Devices
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetCount_v2, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetHandleByIndex_v2, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetHandleByUUID, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetHandleByPciBusId_v2, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetIndex, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetUUID, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetName, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetBrand, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetSerial, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetArchitecture, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetModuleId, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetMinorNumber, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetCudaComputeCapability, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetAttributes_v2, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetC2cModeInfoV, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetPersistenceMode, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceSetPersistenceMode, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetDisplayMode, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetDisplayActive, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetMemoryInfo_v2, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetBAR1MemoryInfo, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetUtilizationRates, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetPowerUsage, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetEnforcedPowerLimit, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetComputeRunningProcesses_v3, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetFieldValues, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceClearFieldValues, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetInforomVersion, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetInforomImageVersion, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetInforomConfigurationChecksum, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceValidateInforom, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetLastBBXFlushTime, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetBoardPartNumber, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetAddressingMode, 13000);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetRepairStatus, 13000);

// Clocks
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetClock, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetMaxClockInfo, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetMaxCustomerBoostClock, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetMinMaxClockOfPState, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetAutoBoostedClocksEnabled, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetCurrentClocksEventReasons, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetSupportedClocksEventReasons, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetPerformanceState, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetSupportedPerformanceStates, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetDynamicPstatesInfo, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetClockOffsets, 12050);

// Cooling
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetNumFans, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetFanSpeed_v2, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetTargetFanSpeed, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetMinMaxFanSpeed, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetFanControlPolicy_v2, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceSetFanSpeed_v2, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceSetDefaultFanSpeed_v2, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetTemperature, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetTemperatureThreshold, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetThermalSettings, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetFanSpeedRPM, 12080);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetCoolerInfo, 12080);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetTemperatureV, 12080);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetMarginTemperature, 12080);

// Topology
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetPciInfoExt, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetMaxPcieLinkGeneration, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetGpuMaxPcieLinkGeneration, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetCurrPcieLinkGeneration, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetMaxPcieLinkWidth, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetCurrPcieLinkWidth, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetPcieThroughput, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetPcieReplayCounter, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetNvLinkState, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetNvLinkVersion, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetNumaNodeId, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetMemoryAffinity, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetCpuAffinityWithinScope, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceSetCpuAffinity, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceClearCpuAffinity, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetTopologyCommonAncestor, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetTopologyNearestGpus, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetP2PStatus, 12040);

// MIG
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceIsMigDeviceHandle, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetMigMode, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceSetMigMode, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetMaxMigDeviceCount, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetMigDeviceHandleByIndex, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetDeviceHandleFromMigDeviceHandle, 12040);

// Events
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceGetSupportedEventTypes, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlDeviceRegisterEvents, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlEventSetCreate, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlEventSetWait_v2, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlEventSetFree, 12040);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlSystemEventSetCreate, 12090);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlSystemRegisterEvents, 12090);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlSystemEventSetWait, 12090);
CUPOLA_LIBRARY_FUNCTION(nvml, nvmlSystemEventSetFree, 12090);

#pragma GCC diagnostic pop

}  // namespace cupola::api
