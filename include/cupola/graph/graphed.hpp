#pragma once

#include <array>
#include <functional>
#include <tuple>

#include "cupola/array/span.hpp"
#include "cupola/graph/recorder.hpp"

namespace cupola {

/// How a graphed function takes a number that may change. A launch takes it as it is. Converting it to T makes the
/// recording hold for that value alone.
template <class T>
class Scalar {
 public:
  /// A plain number, for a call that is not recorded.
  Scalar(T value) : value_(value) {}  // NOLINT(google-explicit-constructor)
  Scalar(T value, NumberStandIn stand_in) : value_(value), stand_in_(std::move(stand_in)) {}

  /// Its value.
  operator T() const {  // NOLINT(google-explicit-constructor)
    if (stand_in_) stand_in_->note_read();
    return value_;
  }
  /// For a launch, which does not count as reading it.
  friend Argument to_argument(const Scalar& scalar) {
    const Argument value = cupola::to_argument(scalar.value_);
    return scalar.stand_in_ ? scalar.stand_in_->mark(value) : value;
  }

 private:
  T value_;
  std::optional<NumberStandIn> stand_in_;
};

namespace detail {

template <class T>
concept GraphedNumber = std::is_arithmetic_v<T> && !std::is_same_v<T, bool>;

/// What one replay's results are made of.
struct ReplayedMemory {
  /// The buffer that an array lies in, and the array's address.
  std::pair<Buffer, CUdeviceptr> find(const ArrayOrigin& origin) const {
    if (origin.kind == ArrayOrigin::Kind::allocation) {
      return {allocations[origin.index], allocations[origin.index].handle() + origin.offset};
    }
    return {Buffer(*arguments[origin.index].operand.buffer), arguments[origin.index].address + origin.offset};
  }

  std::span<const Argument> arguments;
  std::vector<Buffer> allocations;
};

template <class T>
using ResultMaker = std::function<T(const ReplayedMemory&)>;

/// How a type is an argument or a result of a graphed function. Any that is not named here is compared by its bytes.
template <class T>
struct GraphedValue {
  static_assert(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T>,
                "a graphed function takes arrays, numbers, streams and plain structs; capture anything else");
  static Argument argument(const T& value, std::string& key) {
    add_to_key(key, value);
    return Argument::of_pointer(0);
  }
  static T stand_in(const T& value, const Recorder& /*recorder*/, std::size_t /*index*/) { return value; }
  static ResultMaker<T> maker(const T& value, const Recorder& /*recorder*/) {
    return [value](const ReplayedMemory& /*memory*/) { return value; };
  }
};

template <GraphedNumber T>
struct GraphedValue<T> {
  static Argument argument(T value, std::string& /*key*/) { return to_argument(value); }
  static Scalar<T> stand_in(T value, const Recorder& recorder, std::size_t index) {
    return {value, recorder.number(index)};
  }
  static ResultMaker<T> maker(T value, const Recorder& /*recorder*/) {
    return [value](const ReplayedMemory& /*memory*/) { return value; };
  }
};

template <class T>
struct GraphedValue<Scalar<T>> : GraphedValue<T> {
  static ResultMaker<Scalar<T>> maker(T value, const Recorder& recorder) {
    return GraphedValue<T>::maker(value, recorder);
  }
};

template <>
struct GraphedValue<Stream> {
  static Argument argument(const Stream& stream, std::string& key) {
    add_to_key(key, stream.handle());
    add_to_key(key, stream.ref().context);
    return Argument::of_pointer(0);
  }
  static Stream stand_in(const Stream& stream, const Recorder& /*recorder*/, std::size_t /*index*/) { return stream; }
};

template <>
struct GraphedValue<Buffer> {
  static Argument argument(const Buffer& buffer, std::string& /*key*/) { return to_sized_argument(buffer); }
  static Buffer stand_in(const Buffer& /*buffer*/, const Recorder& recorder, std::size_t index) {
    return recorder.buffer(index);
  }
  static ResultMaker<Buffer> maker(const Buffer& buffer, const Recorder& recorder) {
    const ArrayOrigin origin = recorder.origin_of(to_argument(buffer));
    if (origin.kind == ArrayOrigin::Kind::outside) return [buffer](const ReplayedMemory& /*memory*/) { return buffer; };
    return [origin, size = buffer.size()](const ReplayedMemory& memory) {
      const auto [whole, address] = memory.find(origin);
      return whole.slice(address - whole.handle(), size);
    };
  }
};

template <class T>
struct GraphedValue<Span<T>> {
  static Argument argument(const Span<T>& span, std::string& /*key*/) { return to_argument(span); }
  static Span<T> stand_in(const Span<T>& /*span*/, const Recorder& recorder, std::size_t index) {
    return Span<T>(recorder.buffer(index));
  }
  static ResultMaker<Span<T>> maker(const Span<T>& span, const Recorder& recorder) {
    return [bytes = GraphedValue<Buffer>::maker(span.buffer(), recorder)](const ReplayedMemory& memory) {
      return Span<T>(bytes(memory));
    };
  }
};

template <>
struct GraphedValue<StridedMemoryView> {
  static Argument argument(const StridedMemoryView& view, std::string& /*key*/) { return to_argument(view); }
  static StridedMemoryView stand_in(const StridedMemoryView& /*view*/, const Recorder& recorder, std::size_t index) {
    return recorder.view(index);
  }
  static ResultMaker<StridedMemoryView> maker(const StridedMemoryView& view, const Recorder& recorder) {
    const ArrayOrigin origin = recorder.origin_of(to_argument(view));
    if (origin.kind == ArrayOrigin::Kind::outside) return [view](const ReplayedMemory& /*memory*/) { return view; };
    return [origin, layout = view.layout(), dtype = view.dtype(),
            readonly = view.readonly()](const ReplayedMemory& memory) {
      const auto [whole, address] = memory.find(origin);
      return StridedMemoryView::at(whole, address, layout, dtype, readonly);
    };
  }
};

template <class... Items>
struct GraphedValue<std::tuple<Items...>> {
  static ResultMaker<std::tuple<Items...>> maker(const std::tuple<Items...>& all, const Recorder& recorder) {
    const auto makers_of = [&](const Items&... item) {
      return std::tuple(GraphedValue<Items>::maker(item, recorder)...);
    };
    return [makers = std::apply(makers_of, all)](const ReplayedMemory& memory) {
      return std::apply([&](const auto&... make) { return std::tuple<Items...>(make(memory)...); }, makers);
    };
  }
};

}  // namespace detail

/// What `graphed` gives. Copies share the recordings.
template <class Function>
class Graphed {
 public:
  /// See `graphed`.
  Graphed(Function function, std::size_t max_size)
      : function_(std::move(function)), cache_(std::make_shared<RecordingCache>(max_size)) {}

  /// Queues what the function would, as one graph, and gives what it would.
  template <class... Args>
  auto operator()(const Args&... args) const {
    return call(std::index_sequence_for<Args...>(), args...);
  }

  /// To read its counts, or to clear it.
  RecordingCache& cache() const { return *cache_; }

 private:
  template <class T>
  using Value = detail::GraphedValue<T>;
  template <class T>
  using Plain = std::conditional_t<detail::GraphedNumber<T>, Scalar<T>, const T&>;

  template <std::size_t... Index, class... Args>
  auto call(std::index_sequence<Index...> /*indexes*/, const Args&... args) const {
    using Result = std::invoke_result_t<const Function&, Plain<Args>...>;
    if (RecordingCache::is_bypassed()) return function_(Plain<Args>(args)...);
    // Each list of types has an object of its own.
    static char types = 0;
    std::string key;
    add_to_key(key, &types);
    const std::array<Argument, sizeof...(Args)> arguments{Value<Args>::argument(args, key)...};
    RecordingCache::add_to_key(key, arguments);
    std::shared_ptr<const Recording> found = cache_->find(key, arguments);
    std::optional<Recorder> recorder;
    if (!found) {
      recorder.emplace(arguments);
      const auto record = [&] { return function_(Value<Args>::stand_in(args, *recorder, Index)...); };
      std::shared_ptr<void> maker;
      recorder->run([&] {
        if constexpr (std::is_void_v<Result>) {
          record();
        } else {
          maker = std::make_shared<detail::ResultMaker<Result>>(Value<Result>::maker(record(), *recorder));
        }
      });
      Recording recording = recorder->finish();
      recording.result = std::move(maker);
      found = cache_->add(std::move(key), std::move(recording));
    }
    const detail::ReplayedMemory memory{arguments, found->replay(arguments)};
    if (recorder) recorder->check();
    if constexpr (!std::is_void_v<Result>)
      return (*static_cast<detail::ResultMaker<Result>*>(found->result.get()))(memory);
  }

  Function function_;
  std::shared_ptr<RecordingCache> cache_;
};

/// Wraps a function that launches kernels, and copies, fills and allocates arrays. Its first call is recorded, and each
/// call is then one launch of a CUDA graph with that call's arrays and numbers. What the function captures is read when
/// it is recorded. Up to `max_size` recordings are kept, for different shapes, types and other values.
template <class Function>
Graphed<Function> graphed(Function function, std::size_t max_size = RecordingCache::kDefaultSize) {
  return {std::move(function), max_size};
}

}  // namespace cupola
