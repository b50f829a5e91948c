#pragma once

#include <optional>
#include <string>

#include "cupola/runtime/device.hpp"

namespace cupola {

/// The CPU's memory, as a place for data: any of it, one NUMA node, or the calling thread's node.
struct Host {
  std::optional<int> numa_id;
  bool is_numa_current = false;

  /// The node of whichever thread makes the call that it is passed to.
  static Host numa_current() { return {.is_numa_current = true}; }
  friend bool operator==(const Host&, const Host&) = default;
};

/// A Device or a Host.
struct Location {
  /// They have the driver's numbers.
  enum Type { device = 1, host = 2, host_numa = 3, host_numa_current = 4 };

  /// Implicit, so that a Device can be given wherever a location is taken.
  Location(const Device& gpu) noexcept : type(device), id(gpu.id()) {}
  /// Throws if the node is negative, or is given together with `is_numa_current`.
  Location(const Host& cpu);

  /// "GPU 0", "the host", "NUMA node 1".
  std::string string() const;
  friend bool operator==(const Location&, const Location&) = default;

  Type type;
  /// The GPU's or the node's number, else 0.
  int id = 0;
};

/// Who can reach some memory.
struct MemoryKind {
  /// The GPU that it belongs to, or -1.
  int device = -1;
  bool device_accessible = false;
  bool host_accessible = false;
  bool managed = false;

  /// Asks the driver. An address that the driver does not know counts as ordinary host memory.
  static MemoryKind at(CUdeviceptr pointer);
  friend bool operator==(const MemoryKind&, const MemoryKind&) = default;
};

}  // namespace cupola
