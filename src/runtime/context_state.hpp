#pragma once

#include <vector>

#include "cupola/runtime/context.hpp"

namespace cupola {

struct ContextState {
  CUcontext handle;
  int device;
  std::shared_ptr<void> owner;
  CUgreenCtx green = nullptr;
};

/// The green context that Cupola made with this handle, if it lives.
std::shared_ptr<const ContextState> known_green(CUcontext handle);

/// The primary context of a device, retained on first use and kept until the process ends.
const Context& primary_context(int device);

/// Whether a context is one that `primary_context` has given.
bool is_primary_context(CUcontext handle);

/// The primary contexts that any library has started.
std::vector<Context> active_primary_contexts();

/// Starts the primary context again after another library has reset it.
void revive_primary_context(int device);

/// The thread's current context, or null. Refuses in a forked child.
CUcontext current_context_handle();

/// The device of `context`, which must be the current one.
int device_of_current(CUcontext context);

}  // namespace cupola
