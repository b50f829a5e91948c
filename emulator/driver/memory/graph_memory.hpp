#pragma once

#include <span>

#include "driver/memory/allocations.hpp"

namespace cupola::emulator::driver {

/// The addresses of a graph's allocation node. They have memory from each run of the node until a free.
class GraphMemory : public std::enable_shared_from_this<GraphMemory> {
 public:
  GraphMemory(std::size_t size, const CUmemPoolProps& properties, std::span<const CUmemAccessDesc> peers);
  ~GraphMemory();
  GraphMemory(const GraphMemory&) = delete;

  Address base() const { return base_; }

  // These follow the program's calls.
  bool is_allocated() const { return self_ != nullptr; }
  void note_allocation();
  void note_free();

  // These follow the streams. They need no lock.
  void allocate();
  Outcome release(const Order& order);

 private:
  std::size_t size_;
  int device_;
  AllocationOptions options_;
  Address base_;
  /// The memory outlives its graph.
  std::shared_ptr<GraphMemory> self_;
  std::shared_ptr<void> accounting_;
};

/// Null unless one starts there.
std::shared_ptr<GraphMemory> find_graph_memory(Address base);

}  // namespace cupola::emulator::driver
