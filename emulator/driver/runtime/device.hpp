#pragma once

#include "driver/core/entry.hpp"

namespace cupola::emulator::driver {

/// Only what is touched takes the host's memory.
constexpr std::size_t kDeviceBytes = std::size_t{80} << 30;

void check_device(int device);
int attribute(int device, CUdevice_attribute which);
/// 80 for sm_80.
int architecture(int device);

}  // namespace cupola::emulator::driver
