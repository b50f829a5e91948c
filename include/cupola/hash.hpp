#pragma once

// Lets Cupola's objects be the keys of unordered containers.

#include <memory>

#include "cupola/support/handle.hpp"

namespace cupola {

class Device;
class GraphDefinition;
class GraphNode;

namespace detail {

template <class Derived, class State>
void has_identity(const Handle<Derived, State>*);
void has_identity(const Device*);
void has_identity(const GraphDefinition*);
void has_identity(const GraphNode*);

template <class T>
concept Identified = requires(const T* object) { detail::has_identity(object); };

}  // namespace detail
}  // namespace cupola

/// The hash of a device, a graph's definition or node, or any handle: a stream, an event, a buffer, a kernel and so on.
/// Equal objects have equal hashes, and `close()` does not change one.
template <cupola::detail::Identified T>
struct std::hash<T> {  // NOLINT(bugprone-std-namespace-modification): it is for Cupola's types alone
  std::size_t operator()(const T& object) const noexcept { return static_cast<std::size_t>(object.id()); }
};
