#pragma once

#include "cupola/support/host.hpp"

namespace cupola {

/// What `set_host_hooks` installed.
const HostHooks& host_hooks() noexcept;

/// Whether `check_interrupt` can throw here: a host has asked for it, and this is the thread that signals are run on.
bool hears_interrupts() noexcept;

}  // namespace cupola
