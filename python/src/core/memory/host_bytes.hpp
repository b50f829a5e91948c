#pragma once

#include <span>

#include "core/binding.hpp"

namespace cupola::python {

/// The contiguous bytes of an object with the buffer protocol.
struct HostBytes {
  HostBytes(nb::handle object, bool writable);

  std::span<std::byte> bytes;
  /// Keeps the object alive, and from being resized.
  std::shared_ptr<void> owner;
};

/// The error for copying the bytes of an array that has gaps or another order.
ValueError not_contiguous(nb::handle object);

}  // namespace cupola::python
