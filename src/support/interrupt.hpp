#pragma once

namespace cupola {

/// Whether `check_interrupt` can throw here: a host has asked for it, and this is the thread that signals are run on.
bool hears_interrupts() noexcept;

}  // namespace cupola
