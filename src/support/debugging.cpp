#include "support/debugging.hpp"

#include <atomic>

#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"
#include "support/variables.hpp"

namespace cupola {
namespace {

enum class Mode { unread, off, unguarded, guarded };

Mode read_mode() {
  const std::string value = get_variable("CUPOLA_DEBUG").value_or("");
  if (value.empty() || value == "0") return Mode::off;
  if (value == "1" || value == "unguarded") return value == "1" ? Mode::guarded : Mode::unguarded;
  throw ValueError(concat("CUPOLA_DEBUG must be 0, 1 or unguarded, not \"", value, '"'));
}

Mode mode() {
  // A static's own initialisation holds a lock, which a forked child could inherit.
  static std::atomic<Mode> chosen = Mode::unread;
  if (Mode known = chosen; known == Mode::unread) chosen.compare_exchange_strong(known, read_mode());
  return chosen;
}

}  // namespace

bool is_debugging() { return mode() != Mode::off; }
bool wants_guard_zones() { return mode() == Mode::guarded; }

}  // namespace cupola
