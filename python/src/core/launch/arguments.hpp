#pragma once

#include <span>
#include <vector>

#include "core/launch/converter.hpp"
#include "cupola/launch/signature.hpp"
#include "cupola/support/small_array.hpp"

namespace cupola::python {

/// The Python arguments of one launch. Reading them takes two steps, because the arrays may choose the stream, and
/// `__dlpack__` has to be told the stream. The objects must outlive this.
class Arguments {
 public:
  Arguments(const Signature& signature, std::span<PyObject* const> objects);

  /// Where a launch runs that was given no stream: on the first array's current stream, else on the first buffer's,
  /// else on the default stream. The launch is then ordered after its buffers' streams as well.
  StreamRef choose_stream();

  /// Completes the arguments, and makes `stream` wait for the streams of the arrays' producers.
  std::span<const Argument> finish(const StreamRef& stream);
  /// Completes the arguments and orders nothing, for a graph's node.
  std::span<const Argument> finish_unordered();

 private:
  struct Producer {
    CUstream stream;
    int device;
  };

  void convert(std::size_t index, const PyTypeObject* buffer_type);
  void convert_array(std::size_t index, ArrayProtocol protocol);
  void convert_exchanged(std::size_t index, const DLPackExchangeAPI& table);
  void read_waiting(std::optional<CUstream> consumer);
  void take(std::size_t index, ForeignArray&& array);
  bool wants_struct(std::size_t index) const;
  [[noreturn, gnu::cold]] void refuse(std::size_t index, const ForeignArray& array) const;
  std::string subject(std::size_t index) const;

  const Signature& signature_;
  std::span<PyObject* const> objects_;
  SmallArray<Argument> arguments_;
  /// Without repeats.
  SmallArray<Producer> producers_;
  std::size_t producer_count_ = 0;
  /// The producer and GPU whose stream was last asked for.
  const DLPackExchangeAPI* asked_table_ = nullptr;
  int asked_device_ = 0;
  // These stay empty, and so allocate nothing, for numbers, buffers and arrays with an exchange table.
  std::vector<std::size_t> waiting_for_dlpack_;
  std::vector<nb::object> held_;
  /// The stream chosen from a buffer, which another thread could close.
  std::optional<Stream> chosen_;
};

}  // namespace cupola::python
