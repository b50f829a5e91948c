#include "driver/core/layer.hpp"

#include <charconv>
#include <cstdio>
#include <cstdlib>

#include "cupola/support/text.hpp"
#include "driver/core/status.hpp"

namespace cupola::emulator::driver {
namespace {

constexpr int kMostDevices = 16;

constinit Layer* installed = nullptr;

int read_device_count() {
  const char* setting = std::getenv("CUPOLA_EMULATOR_DEVICES");
  const std::string_view text = setting && *setting ? setting : "1";
  int count = -1;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || end != text.end() || count < 0 || count > kMostDevices) {
    refuse(CUDA_ERROR_INVALID_VALUE,
           concat("CUPOLA_EMULATOR_DEVICES must be a number from 0 to ", kMostDevices, ", not \"", text, "\""));
  }
  return count;
}

}  // namespace

void Layer::print(const std::string& text) { std::fprintf(stderr, "cupola: %s\n", text.c_str()); }

int Layer::device_count() {
  static const int count = read_device_count();
  return count;
}

Layer& layer() {
  static Layer& none = *new Layer;
  return installed ? *installed : none;
}

void set_layer(Layer& replacement) { installed = &replacement; }

}  // namespace cupola::emulator::driver
