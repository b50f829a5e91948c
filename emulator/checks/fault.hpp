#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace cupola::emulator {

using Dim3 = std::array<std::uint32_t, 3>;

/// Why a launch, a copy or a fill failed.
struct Fault {
  enum class Kind : std::uint8_t {
    // A GPU can stop on these too, so they are reported with the checks off.
    out_of_bounds,
    use_after_free,
    misaligned,
    invalid_free,
    stack_overflow,
    invalid_call,
    illegal_instruction,
    assertion,
    trap,
    deadlock,
    cancelled,
    // Only the checks find these.
    uninitialized,
    race,
    divergent_barrier,
    stream_race,
  };

  Kind kind = Kind::trap;
  /// The whole report, ready to show. The other members repeat parts of it.
  std::string message;
  std::string kernel;
  /// Without `.loc` lines the file is the module's name, and the line is that of its PTX.
  std::string file;
  std::uint32_t line = 0;
  Dim3 block{};
  Dim3 thread{};
  /// The allocation or variable, if there is one.
  std::string object;
  /// The other access of a race, or the read that gave an uninitialized value.
  std::uint32_t other_line = 0;
};

using Outcome = std::optional<Fault>;

/// False if CUPOLA_EMULATOR_CHECKS is "off" when this is first called. Throws ValueError unless it is "on" or "off".
bool checks_enabled();
/// Overrides the variable. Memory that is written while the checks are off must not be used with them on.
void enable_checks(bool enabled);

}  // namespace cupola::emulator
