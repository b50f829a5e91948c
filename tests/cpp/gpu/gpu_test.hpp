#pragma once

#include "cupola/pathfinder/emulator.hpp"
#include "cupola/runtime/device.hpp"
#include "testing.hpp"

namespace cupola {

/// A test of results. ctest runs it on the emulated GPU, and `make test-gpu` on a real one.
class GpuTest : public testing::Test {
 protected:
  static Device gpu() { return Device(0); }
  const Stream& stream() const { return stream_; }

 private:
  Stream stream_ = gpu().create_stream();
};

}  // namespace cupola
