#pragma once

#include <span>
#include <vector>

#include "core/launch/converter.hpp"
#include "cupola/launch/launch.hpp"
#include "cupola/support/small_array.hpp"

namespace cupola::python {

/// The Python arguments of one launch. Reading them takes two steps, because the arrays may choose the stream, and
/// `__dlpack__` has to be told the stream. The objects must outlive this.
class Arguments {
 public:
  Arguments(const Signature& signature, std::span<PyObject* const> objects);

  /// Where a launch runs that was given no stream. The first array's current stream is preferred.
  ChosenStream choose_stream();

  /// Completes the arguments, and makes `stream` wait for the streams of the arrays' producers.
  std::span<const Argument> finish(const StreamRef& stream) {
    if (producer_count_ > 0 || !waiting_for_dlpack_.empty()) order_after_producers(stream);
    return arguments_.span();
  }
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
  bool convert_cupy(std::size_t index);
  void order_after_producers(const StreamRef& stream);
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
  int asked_cupy_device_ = -1;
  // These stay empty, and so allocate nothing, for numbers, buffers and arrays with an exchange table.
  std::vector<std::size_t> waiting_for_dlpack_;
  std::vector<nb::object> held_;
};

}  // namespace cupola::python
