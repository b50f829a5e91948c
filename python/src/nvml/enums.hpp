#pragma once

#include "binding/enums.hpp"
#include "cupola/nvml/readings.hpp"

#define CUPOLA_SYSTEM_ENUM(Enum, ...) \
  CUPOLA_STR_ENUM("cupola.core.system.typing", #Enum, cupola::system::Enum, __VA_ARGS__)

CUPOLA_SYSTEM_ENUM(AddressingMode, hmm, ats);
CUPOLA_SYSTEM_ENUM(AffinityScope, node, socket);
CUPOLA_SYSTEM_ENUM(ClockId, current, customer_boost_max);
CUPOLA_SYSTEM_ENUM(ClockType, graphics, sm, memory, video);
CUPOLA_SYSTEM_ENUM(ClocksEventReasons, none, gpu_idle, applications_clocks_setting, sw_power_cap, hw_slowdown,
                   sync_boost, sw_thermal_slowdown, hw_thermal_slowdown, hw_power_brake_slowdown,
                   display_clock_setting);
CUPOLA_SYSTEM_ENUM(CoolerControl, toggle, variable);
CUPOLA_SYSTEM_ENUM(CoolerTarget, none, gpu, memory, power_supply);
CUPOLA_SYSTEM_ENUM(EventType, none, single_bit_ecc_error, double_bit_ecc_error, pstate, xid_critical_error, clock,
                   power_source_change, mig_config_change, single_bit_ecc_error_storm, dram_retirement_event,
                   dram_retirement_failure, non_fatal_poison_error, fatal_poison_error, gpu_unavailable_error,
                   gpu_recovery_action);
CUPOLA_SYSTEM_ENUM(FanControlPolicy, temperature_controlled, manual);
CUPOLA_SYSTEM_ENUM(GpuP2PCapsIndex, read, write, nvlink, atomics, pci, prop, unknown);
CUPOLA_SYSTEM_ENUM(GpuP2PStatus, ok, chipset_not_supported, gpu_not_supported, ioh_topology_not_supported,
                   disabled_by_regkey, not_supported, unknown);
CUPOLA_SYSTEM_ENUM(GpuTopologyLevel, internal, single, multiple, hostbridge, node, system);
CUPOLA_SYSTEM_ENUM(InforomObject, oem, ecc, power, den);
CUPOLA_SYSTEM_ENUM(SystemEventType, unbind, bind);
CUPOLA_SYSTEM_ENUM(TemperatureThresholds, shutdown, slowdown, mem_max, gpu_max, acoustic_min, acoustic_curr,
                   acoustic_max, gps_curr);
CUPOLA_SYSTEM_ENUM(ThermalController, gpu_internal, adm1032, adt7461, max6649, max1617, lm99, lm89, lm64, g781, adt7473,
                   sbmax6649, vbiosevt, os, nvsyscon_canoas, nvsyscon_e551, max6649r, adt7473s, unknown);
CUPOLA_SYSTEM_ENUM(ThermalTarget, none, gpu, memory, power_supply, board, vcd_board, vcd_inlet, vcd_outlet, all);
