#include "checks/fault.hpp"

#include <atomic>
#include <cstdlib>

#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"

namespace cupola::emulator {
namespace {

/// Negative until it is known.
std::atomic<int> enabled_now = -1;

}  // namespace

bool checks_enabled() {
  if (enabled_now < 0) {
    const char* variable = std::getenv("CUPOLA_EMULATOR_CHECKS");
    const std::string_view value = variable && *variable ? variable : "on";
    if (value != "on" && value != "off") {
      throw ValueError(concat("CUPOLA_EMULATOR_CHECKS must be on or off, not \"", value, '"'));
    }
    enabled_now = value == "on";
  }
  return enabled_now != 0;
}

void enable_checks(bool enabled) { enabled_now = enabled; }

}  // namespace cupola::emulator
