#pragma once

#include <atomic>

#include "cupola/support/host.hpp"

namespace cupola {

/// What `set_host_hooks` installed.
const HostHooks& host_hooks() noexcept;

/// Whether `check_interrupt` can throw here: on the thread that a host runs its signals on, or after `interrupt_when`.
bool hears_interrupts() noexcept;

/// Makes `check_interrupt` throw on this thread once `flag` is set. The flag must outlast the thread.
void interrupt_when(const std::atomic<bool>* flag) noexcept;

}  // namespace cupola
