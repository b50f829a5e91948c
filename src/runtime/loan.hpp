#pragma once

#include "cupola/runtime/capture.hpp"

namespace cupola::capture {

/// A Use that is not yet shared. Most of a graph's launches repeat what it holds already, and then need not be.
struct Loan {
  /// What `owner.get()` would be.
  const void* owner;
  Use::Role role;
  const void* source;
  /// An empty result means that nothing is to be kept.
  Use (*share)(const void* source);
};

/// `keep` for loans. Their sources must last through the call, so the GIL must not have been released since.
void keep_loans(CUstream stream, std::span<const Loan> loans);
void set_loan_keeper(void (*keeper)(CUstream stream, std::span<const Loan> loans)) noexcept;

}  // namespace cupola::capture
