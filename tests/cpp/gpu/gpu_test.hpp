#pragma once

#include <optional>

#include "cupola/runtime/device.hpp"
#include "testing.hpp"

namespace cupola {

/// A test of results on a real GPU. Where there is none it is skipped, unless CUPOLA_TEST_DRIVER=real insists.
class GpuTest : public testing::Test {
 protected:
  void SetUp() override {
    try {
      stream_ = Device(0).create_stream();
    } catch (const Error& error) {
      if (std::getenv("CUPOLA_TEST_DRIVER")) throw;
      GTEST_SKIP() << "needs a real GPU: run `make test-gpu`";
    }
  }

  static Device gpu() { return Device(0); }
  const Stream& stream() const { return *stream_; }

 private:
  std::optional<Stream> stream_;
};

}  // namespace cupola
