#pragma once

#include <dlpack/dlpack.h>

#include <optional>

#include "core/binding.hpp"
#include "cupola/api/handles.hpp"
#include "cupola/memory/dtype.hpp"

namespace cupola::python {

/// How the objects of one Python type give their data, fastest first.
struct ArrayProtocol {
  enum Kind : std::uint8_t {
    none,
    /// DLPack's table of C functions, which also gives the producer's stream.
    exchange,
    /// `__cuda_array_interface__`, where it is all there is.
    cuda_interface,
    /// Both of those around it. DLPack is faster, but only the interface, from version 3, names a stream.
    cuda_interface_or_dlpack,
    dlpack,
    /// NumPy's `__array_interface__`, which unlike its DLPack covers structs and bfloat16.
    host_interface,
  };

  Kind kind = none;
  const DLPackExchangeAPI* table = nullptr;

  /// Of a type, or of an instance that has the attributes itself. It is not cached.
  static ArrayProtocol of(nb::handle holder);
};

/// Another library's array. It is valid while this and the object it was read from live, and neither changes.
struct ForeignArray {
  /// The `device_id` where the protocol does not tell.
  static constexpr int kUnknownDevice = -1;

  /// Null strides mean C order.
  DLTensor tensor;
  /// The stream that the producer's work is on, where the consumer has to wait for it.
  std::optional<CUstream> stream;
  bool read_only = false;
  /// What `tensor` points into, if not the object itself.
  nb::object holder;

  CUdeviceptr address() const noexcept { return reinterpret_cast<CUdeviceptr>(tensor.data) + tensor.byte_offset; }
  DType dtype() const noexcept { return {DType::Kind{tensor.dtype.code}, tensor.dtype.bits, tensor.dtype.lanes}; }
  bool is_empty() const noexcept {
    for (int i = 0; i < tensor.ndim; ++i) {
      if (tensor.shape[i] == 0) return true;
    }
    return false;
  }
  bool is_c_contiguous() const noexcept {
    std::uint64_t expected = 1;
    for (int i = tensor.strides ? tensor.ndim : 0; i-- > 0;) {
      if (tensor.shape[i] != 1 && static_cast<std::uint64_t>(tensor.strides[i]) != expected) return is_empty();
      expected *= tensor.shape[i];
    }
    return true;
  }
};

ForeignArray read_exchange(nb::handle object, const DLPackExchangeAPI& table);
/// Its two halves, since one producer's arrays on one GPU share their stream.
ForeignArray read_exchange_tensor(nb::handle object, const DLPackExchangeAPI& table);
std::optional<CUstream> current_stream(const DLPackExchangeAPI& table, DLDevice device);
/// From the dict of `__cuda_array_interface__`, or of `__array_interface__` where `on_host`.
ForeignArray read_interface(nb::handle interface, bool on_host);
/// The answer of `__dlpack_device__`.
DLDevice dlpack_device(nb::handle object);
/// An unused capsule from `__dlpack__`. The producer orders its work before `consumer`; with none, it is asked not to.
nb::object dlpack_capsule(nb::handle object, std::optional<CUstream> consumer);
/// Through that capsule.
ForeignArray read_dlpack(nb::handle object, std::optional<CUstream> consumer);

/// Whether `type` derives from the C type `name`, such as "numpy.generic". It imports nothing.
bool derives_from(PyTypeObject* type, std::string_view name);

}  // namespace cupola::python
