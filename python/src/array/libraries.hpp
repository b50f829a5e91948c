#pragma once

// What PyTorch, CuPy and JAX do that no protocol tells. None of them is ever imported.

#include "array/protocols.hpp"

namespace cupola::python {

/// The parts of PyTorch that Cupola calls.
struct Torch {
  /// Null unless `type` is a tensor's.
  static const Torch* of(PyTypeObject* type);

  /// `table` is null before PyTorch 2.10.
  Reading read(nb::handle tensor, const DLPackExchangeAPI* table) const;
  CUstream current_stream(const DLPackExchangeAPI* table, int device) const;
  /// Whether an address is in a CUDA graph's private pool. torch.compile refuses a graph whose tensors stay held.
  bool is_graph_memory(CUdeviceptr address, unsigned long long capture) const;
  /// Throws where autograd could not follow a write, or a trace would leave it out.
  void check_write(nb::handle tensor) const;
  /// Counts a write as an in-place operation does, so that backward() notices a saved tensor that has changed.
  void note_write(nb::handle tensor) const;

  nb::object module;
  /// The module of forward-mode differentiation, or None.
  nb::object forward_ad;
  nb::object is_neg;
  nb::object is_conj;
  /// The class of plain tensors.
  nb::object tensor_type;
  /// Private in PyTorch, and three times as fast as the public function around it. None where that must serve.
  nb::object increment_versions;
};

/// Whether one of its dispatch modes may be active, as when it traces.
bool has_torch_mode();

bool is_cupy_array(PyTypeObject* type);
/// CuPy has no table of C functions, and its `__dlpack__` takes a microsecond. Given `size`, a C-contiguous array of
/// numbers is read from its attributes instead, as one of a single dimension, whose extent is put there.
Reading read_cupy(nb::handle array, std::int64_t* size);
CUstream current_cupy_stream(int device);

/// JAX's arrays never change, and it has no stream to ask for.
bool is_jax_array(PyTypeObject* type);

/// The current streams of those libraries that are in use. It never throws.
capture::LibraryStreams current_library_streams(int device);
/// Lets the library ask for those, to find their captures.
void bind_array_libraries();

}  // namespace cupola::python
