#pragma once

#include <forward_list>
#include <span>
#include <vector>

#include "array/import.hpp"
#include "cupola/launch/launch.hpp"
#include "cupola/support/small_array.hpp"
#include "launch/converter.hpp"

namespace cupola::python {

inline std::span<PyObject* const> items_of(const nb::tuple& all) {
  return {PySequence_Fast_ITEMS(all.ptr()), all.size()};
}

/// Objects that stay where they were made. The first few need no allocation.
template <class T>
class StableList {
 public:
  StableList() {}  // NOLINT(modernize-use-equals-default): the union has no constructor
  StableList(const StableList&) = delete;
  StableList& operator=(const StableList&) = delete;
  ~StableList() { std::destroy_n(first_, count_); }

  template <class... Args>
  T& emplace(const Args&... args) {
    if (count_ == kInline) return more_.emplace_front(args...);
    T* made = new (&first_[count_]) T(args...);
    ++count_;
    return *made;
  }

 private:
  static constexpr std::size_t kInline = 8;

  union {
    T first_[kInline];
  };
  std::size_t count_ = 0;
  std::forward_list<T> more_;
};

/// The Python arguments of one launch. Reading them takes two steps, because the arrays may choose the stream, and
/// `__dlpack__` has to be told the stream. The objects must outlive this.
class Arguments {
 public:
  /// `signature` is null while the kernel called `name` is still to be chosen.
  Arguments(const Signature* signature, std::string_view name, std::span<PyObject* const> objects);

  /// Whether a NumPy array was taken for an array or for a struct with no signature to go by.
  bool has_guessed() const noexcept { return has_guessed_; }

  /// Where a launch runs that was given no stream.
  ChosenStream choose_stream() const { return cupola::choose_stream(arguments_.span()); }

  /// Completes the arguments for a launch on `stream`, or with null for a graph's node.
  std::span<const Argument> finish(const StreamRef* stream) {
    if (!waiting_.empty()) order_producers(stream);
    return arguments_.span();
  }

 private:
  void convert(std::size_t index, nb::handle object, bool is_unchecked);
  void convert_array(std::size_t index, nb::handle object, const ArrayProtocol& protocol, bool is_unchecked);
  void hold(Operand& operand);
  void order_producers(const StreamRef* stream);
  bool wants_struct(std::size_t index, nb::handle array);
  /// Throws the error being handled again, with the argument named.
  [[noreturn, gnu::cold]] void blame(std::size_t index) const;

  std::string subject(std::size_t index) const;

  const Signature* signature_;
  std::string_view name_;
  bool has_guessed_ = false;
  SmallArray<Argument> arguments_;
  StreamMemo memo_;
  StableList<ImportedArray> arrays_;
  /// Another thread may close a Buffer or a texture while the launch has released the GIL.
  StableList<std::shared_ptr<BufferState>> buffers_;
  std::forward_list<std::shared_ptr<const void>> objects_;
  /// Those whose producers have yet to be told the stream.
  std::vector<std::pair<std::size_t, ImportedArray*>> waiting_;
};

}  // namespace cupola::python
