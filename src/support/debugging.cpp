#include "support/debugging.hpp"

#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"
#include "support/variables.hpp"

namespace cupola {
namespace {

enum class Mode { off, unguarded, guarded };

Mode mode() {
  static const Mode chosen = [] {
    const std::string value = get_variable("CUPOLA_DEBUG").value_or("");
    if (value.empty() || value == "0") return Mode::off;
    if (value == "1" || value == "unguarded") return value == "1" ? Mode::guarded : Mode::unguarded;
    throw ValueError(concat("CUPOLA_DEBUG must be 0, 1 or unguarded, not \"", value, '"'));
  }();
  return chosen;
}

}  // namespace

bool is_debugging() { return mode() != Mode::off; }
bool wants_guard_zones() { return mode() == Mode::guarded; }

}  // namespace cupola
