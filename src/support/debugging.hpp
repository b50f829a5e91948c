#pragma once

namespace cupola {

/// Whether CUPOLA_DEBUG was set when this was first asked. Code then gets line information, and each launch is waited
/// for. Throws ValueError for a value that means nothing.
bool is_debugging();

/// Whether allocations get guard zones too.
bool wants_guard_zones();

}  // namespace cupola
