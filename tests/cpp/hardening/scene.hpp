#pragma once

#include <functional>

#include "cupola/cupola.hpp"
#include "cupola/graph/builder.hpp"
#include "cupola/graph/graph.hpp"

namespace cupola {

inline constexpr const char* kAddSource =
    R"(extern "C" __global__ void add(int* total, int amount) { atomicAdd(total, amount); })";

/// A stream, a kernel and a counter.
struct Scene {
  Scene() { total.fill(0, stream); }

  void count(const Stream& where) const { launch(where, {}, add, total, 1); }

  /// A launch with a buffer that only the graph holds, then `callback`.
  GraphDefinition definition(const std::function<void()>& callback = [] {}) const {
    GraphDefinition result(gpu);
    result.add(node::launch({}, add, allocate(4, stream), 1)).then(node::callback(callback));
    return result;
  }

  Device gpu{0};
  Stream stream = gpu.create_stream();
  Kernel add = kernel(gpu, kAddSource, "add");
  Buffer total = allocate(4, stream);
};

}  // namespace cupola
