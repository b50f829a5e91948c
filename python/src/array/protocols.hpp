#pragma once

// Reads the protocols through which Python's libraries give their arrays. Only the importer calls these.

#include <dlpack/dlpack.h>

#include <optional>

#include "cupola/array/import.hpp"
#include "runtime/runtime.hpp"

namespace cupola::python {

struct Torch;

/// How the objects of one Python type give their data.
struct ArrayProtocol {
  enum Kind : std::uint8_t {
    none,
    /// The libraries whose streams and rules no protocol tells.
    torch,
    cupy,
    jax,
    /// DLPack's table of C functions, which also gives the producer's stream.
    exchange,
    /// `__dlpack__`, with `__cuda_array_interface__` for the stream where it has that too.
    dlpack,
    cuda_interface,
    /// NumPy's `__array_interface__`, which unlike its DLPack covers structs and bfloat16.
    host_interface,
    /// Python's buffer protocol. A launch takes such an object as a struct, so `of` never gives this.
    bytes,
  };

  Kind kind = none;
  const DLPackExchangeAPI* table = nullptr;
  const Torch* library = nullptr;

  /// Of a type, or of an instance that has the attributes itself. It is not cached.
  static ArrayProtocol of(nb::handle holder);
};

/// What a protocol gave.
struct Reading {
  ArrayInfo info;
  /// The stream that the protocol names, if any.
  std::optional<CUstream> stream;
  /// What `info` points into, if not the object itself.
  nb::object holder;
};

const DLPackExchangeAPI* exchange_table(nb::handle type);
/// With `owning`, the holder keeps the memory alive.
Reading read_exchange(nb::handle object, const DLPackExchangeAPI& table, bool owning);
CUstream current_stream(const DLPackExchangeAPI& table, int device);

/// From the dict of `__cuda_array_interface__`, or of `__array_interface__` where `on_host`.
Reading read_interface(nb::handle object, nb::handle interface, bool on_host);
/// Only its stream and its read-only flag, from whatever an object gave as its interface.
Reading glance_at_interface(nb::handle interface);

/// The one type of number that makes up the dates, long doubles or records of an object with NumPy's `dtype`, if any.
DType dtype_inside(nb::handle object);

/// The answer of `__dlpack_device__`.
DLDevice dlpack_device(nb::handle object);
/// Through `__dlpack__`, to which `stream` is passed. The holder is the unused capsule.
Reading read_dlpack(nb::handle object, nb::handle stream);
/// A stream as `__dlpack__` takes it.
nb::object dlpack_stream(CUstream stream);
/// Takes over the tensor in an unused capsule. The result calls its deleter.
nb::object consume(nb::handle capsule);

/// The holder stops a bytearray from being resized, or an mmap from being closed.
Reading read_buffer(nb::handle object, bool writable);

/// The base of `type` that is the C type `name`, such as "numpy.generic", or null. It imports nothing.
PyTypeObject* derives_from(PyTypeObject* type, std::string_view name);

}  // namespace cupola::python
