#pragma once

// Leads from the driver's handles, a CUlibrary or a CUkernel, back to the code that Cupola loaded.

#include <optional>
#include <span>

#include "cupola/compiler/object_code.hpp"

namespace cupola::compiler {

/// It does not keep the code alive.
void remember_handle(const void* handle, const ObjectCode& code);
/// For code that has no copies left, before it is unloaded.
void forget_handles(std::span<const void* const> handles) noexcept;
std::optional<ObjectCode> code_of_handle(const void* handle);

}  // namespace cupola::compiler
