#pragma once

// The options and the error of making a definition into an executable graph.

#include "cupola/runtime/stream.hpp"
#include "cupola/support/error.hpp"

namespace cupola {

/// How a definition is made into a Graph.
struct GraphCompleteOptions {
  /// Each launch first frees what the one before allocated and left.
  bool auto_free_on_launch = false;
  /// Uploads the graph on this stream at once.
  std::optional<Stream> upload_stream;
  /// Kernels may launch it, given it as an argument. It rules out `auto_free_on_launch`.
  bool device_launch = false;
  /// Kernels run at the priority of the stream that they were captured in, not the one that it is launched in.
  bool use_node_priority = false;
};

/// The driver cannot make a Graph of a definition. The text says why, and at which node.
class InstantiationError : public CudaError {
 public:
  using CudaError::CudaError;
};

}  // namespace cupola
