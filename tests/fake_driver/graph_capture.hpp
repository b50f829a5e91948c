#pragma once

// What the fake driver's stream operations ask of its graphs.

#include "fake_driver/fake.hpp"

namespace fake {

// Each adds a node and returns true where the stream is being captured. The caller then does nothing more.
bool capture_launch(const CUlaunchConfig& config, CUfunction function, void** arguments, void** extra);
bool capture_copy(CUstream stream, CUdeviceptr destination, CUdeviceptr source, std::size_t size);
bool capture_fill(CUstream stream, CUdeviceptr destination, unsigned value, unsigned element_size, std::size_t count);
bool capture_allocation(CUstream stream, CUdeviceptr* address, std::size_t size);
bool capture_free(CUstream stream, CUdeviceptr address);
bool capture_callback(CUstream stream, CUhostFn function, void* data);

/// An allocation node's memory is always there, and is never freed.
bool is_graph_allocation(CUdeviceptr address);

/// Events carry dependencies from one captured stream to another.
void capture_record(CUevent event, CUstream stream);
void capture_wait(CUstream stream, CUevent event);

/// For a call that capture forbids on this stream: invalidates the capture, and fails.
void refuse_if_capturing(CUstream stream);
/// For a call that concerns every stream. It invalidates each capture, whatever its mode or thread.
void refuse_during_any_capture();

}  // namespace fake
