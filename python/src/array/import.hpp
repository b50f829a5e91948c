#pragma once

// The Python side of the one importer: from any object to a checked ArrayInfo, with its library's stream and rules.

#include "array/protocols.hpp"

namespace cupola::python {

/// What `cupola.unchecked(x)` gives.
struct Unchecked {
  nb::object array;
};

/// The current stream that a library last gave, so that the arrays of one call ask for it once.
struct StreamMemo {
  const void* library = nullptr;
  int device = -1;
  CUstream stream = nullptr;
};

/// Another library's array, for the length of one call. The object must outlive it. It takes the GIL by itself
/// where a launch asks it something, but for `check_write` and `note_write`.
class ImportedArray final : public ForeignArray {
 public:
  struct Options {
    bool is_for_launch = false;
    /// Otherwise an array in C order may be given as one of a single dimension.
    bool needs_shape = true;
    /// For the buffer protocol, which is told.
    bool is_written = false;
    StreamMemo* memo = nullptr;
  };

  ImportedArray(nb::handle object, const ArrayProtocol& protocol, const Options& options);
  ImportedArray(const ImportedArray&) = delete;
  ImportedArray& operator=(const ImportedArray&) = delete;

  /// Whether its producer has no stream to ask for, and has to be told the consumer's. Until then only `device` is set.
  bool needs_consumer() const noexcept { return needs_consumer_; }
  /// Has the producer order its work before `consumer`. With null it orders its own stream if it has one,
  /// and otherwise that work is done when this returns.
  void order_before(const StreamRef* consumer);
  /// Reads it with no ordering at all.
  void skip_ordering();

  const ArrayInfo& info() const noexcept { return reading_.info; }
  /// `share`, for an owner that takes a DLPack tensor over as the protocol asks.
  std::shared_ptr<const ForeignArray> take();

  std::optional<CUstream> stream(int gpu) const override;
  std::shared_ptr<const void> storage() const override;
  std::shared_ptr<const ForeignArray> share() const override;
  bool is_graph_memory(unsigned long long capture) const override;
  void check_write() const override;
  void note_write() const override;

 private:
  void begin_dlpack();
  void read_capsule(nb::handle stream);
  void check();

  nb::handle object_;
  ArrayProtocol protocol_;
  Reading reading_;
  /// The extent, where it was read as an array of one dimension.
  std::int64_t size_ = 0;
  bool needs_consumer_ = false;
};

/// How an object gives its data, by its type or else by its own attributes.
ArrayProtocol protocol_of(nb::handle object);

/// The stream on which an imported array will be used, for a producer that has to be told. Work on any other stream
/// waits for that point in it. With none, the caller sees to the order.
using Consumer = std::optional<CUstream>;
/// For work whose stream is not known yet.
inline constexpr Consumer kLaterStream = CUstream{};

/// A view of a Buffer, a view, or another library's array, which it keeps alive. `via` picks a protocol where the
/// object has several. Any other object raises BufferError.
StridedMemoryView import_view(nb::handle object, Consumer consumer, ArrayProtocol::Kind via = ArrayProtocol::none);

/// The bytes of one of those, or of an object with the buffer protocol.
struct ImportedBytes {
  Buffer buffer;
  /// Opaque where it is not known, or is not to be checked.
  DType elements;
  bool is_read_only = false;
};

/// A parameter that is a Buffer, a view, another library's array, or an object with the buffer protocol. It is read
/// once the function knows its stream.
struct Array {
  StridedMemoryView view(Consumer consumer) const { return import_view(object, consumer); }
  /// With `is_written`, one that is read-only raises.
  ImportedBytes bytes(bool is_written, Consumer consumer = kLaterStream) const;

  nb::object object;
};

/// Keeps alive an object that owns memory and, for a tensor, the storage that it has now. `kept` gives the object.
std::shared_ptr<void> keep_storage(nb::handle owner);

/// Has work on borrowed memory ordered as on `owner`, where that is a GPU array of PyTorch or CuPy.
void order_as(const Buffer& borrowed, nb::handle owner);

/// A buffer as the one-dimensional array of int8 that it exports.
StridedMemoryView bytes_view(const Buffer& buffer);

/// Whether the object has DLPack or the CUDA array interface.
bool has_array_protocol(nb::handle object);

void bind_import(nb::module_& module);

}  // namespace cupola::python

template <>
struct nanobind::detail::type_caster<cupola::python::Array> : cupola::python::Caster<cupola::python::Array> {
  static constexpr auto Name = const_name("cupola._types.Array");
  static constexpr const char* kWhat = "the array";
  static cupola::python::Array read(handle source, const char* what);
  static object write(const cupola::python::Array& array) { return array.object; }
};
