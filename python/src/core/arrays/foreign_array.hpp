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
    /// Both of those around it. Only version 3 of the interface names a stream; with an older one DLPack is safer.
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
  bool is_empty() const noexcept;
  bool is_c_contiguous() const noexcept;
};

ForeignArray read_exchange(nb::handle object, const DLPackExchangeAPI& table);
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
