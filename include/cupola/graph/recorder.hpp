#pragma once

// The parts that `graphed` is made of, for a language whose functions C++ cannot call as a template would.

#include <functional>
#include <list>
#include <mutex>

#include "cupola/launch/argument_key.hpp"
#include "cupola/memory/view.hpp"
#include "cupola/runtime/recording.hpp"

namespace cupola {

/// Where an array lies, in terms that hold for every call.
struct ArrayOrigin {
  /// Whose memory it is.
  enum class Kind : std::uint8_t {
    /// It is the same on every call, as a global is.
    outside,
    argument,
    /// Cupola allocates it for each call.
    allocation,
    /// The caller does, with another library.
    foreign_allocation,
  };

  Kind kind = Kind::outside;
  /// Among those of its kind.
  std::size_t index = 0;
  /// In bytes, from that one's address.
  std::int64_t offset = 0;
};

/// The launches, copies and fills of one call of a function. Any thread may replay it.
class Recording {
 public:
  struct State;
  /// Recorder::finish makes one.
  explicit Recording(std::shared_ptr<State> state) : state_(std::move(state)) {}

  /// False if the function may have waited for another thread's work, or if some of the work is not its own. It then
  /// serves only the call that made it.
  bool is_repeatable() const noexcept;
  /// Whether it holds for arguments that have the same key: by the numbers that were read, and the arrays' alignment.
  bool accepts(std::span<const Argument> arguments) const;
  /// Queues the work, in order with its arrays. Returns Cupola's allocations, by their indexes.
  std::vector<Buffer> replay(std::span<const Argument> arguments,
                             std::span<const Argument> foreign_allocations = {}) const;

  /// How the caller makes the function's result again.
  std::shared_ptr<void> result;

 private:
  std::shared_ptr<State> state_;
};

/// A number that may change from call to call, as long as the function only passes it to kernels.
class NumberStandIn {
 public:
  /// For a launch. `value` is the number's own argument.
  Argument mark(Argument value) const noexcept {
    value.stand_in = token_;
    return value;
  }
  /// Notes that the function depends on its value, so that another value records again.
  void note_read() const noexcept { *is_read_ = true; }

 private:
  friend class Recorder;
  NumberStandIn(std::uint32_t token, std::shared_ptr<std::atomic<bool>> is_read)
      : token_(token), is_read_(std::move(is_read)) {}

  std::uint32_t token_;
  std::shared_ptr<std::atomic<bool>> is_read_;
};

/// Takes this thread's launches, copies and fills from its making until `finish`, and runs none of them. The function
/// is given stand-ins, so that an argument is told from a global which is the same array. Keep the recorder until the
/// first replay is queued, since it holds back other threads' work on the same memory. Then call `check`.
class Recorder {
 public:
  /// The arguments are arrays and numbers. A Buffer comes from `to_sized_argument`.
  explicit Recorder(std::span<const Argument> arguments);
  /// The allocations that are still alive refuse all use from then on, since the work on them never ran.
  ~Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  /// The stand-in for argument `index`.
  NumberStandIn number(std::size_t index) const;
  /// The same for a Buffer.
  Buffer buffer(std::size_t index) const;
  /// The same for any other array.
  StridedMemoryView view(std::size_t index) const;
  /// Says that another library's array, and all that share its storage, stand for an argument or a foreign allocation.
  /// The latter are numbered from 0, and a number may come again once its earlier array has gone.
  void bind(const Argument& array, ArrayOrigin::Kind kind, std::size_t index) const;

  /// Calls the function. If other code in it calls the driver, `check` throws from then on.
  void run(const std::function<void()>& function) const;
  /// Whether other code has called the driver in `run`.
  bool has_driver_call() const;

  /// For an array that the function returns.
  ArrayOrigin origin_of(const Argument& array) const;
  /// The first thing that was refused, or "". The function may have caught that error, or thrown another for it.
  const std::string& refusal() const;
  /// Whether the function has queued any work yet.
  bool has_steps() const;
  /// Whether an array that the function allocated and used is still alive.
  bool has_live_allocation() const;
  /// Calls `is_own` before each launch, copy and fill. It gives false for one that is no part of the function, such as
  /// a signal handler's. The recording then serves only this call.
  void before_each_step(std::function<bool()> is_own) const;
  /// Throws RecordingError if anything was refused, is still alive, or was overtaken by another thread's work.
  void check() const;
  /// Call it once the result has been dropped. It throws as `check` does.
  Recording finish();
  /// Call it if the recording will not be replayed. It queues the work that was no part of the function, after the
  /// function's earlier work, whose results that may need.
  void abandon();

  class Sink;

 private:
  std::unique_ptr<Sink> sink_;
  std::optional<recording::Scope> scope_;
};

/// The recordings of one function, of which those that were used last are kept.
class RecordingCache {
 public:
  /// What `info` gives.
  struct Info {
    std::uint64_t hits = 0;
    std::uint64_t misses = 0;
    std::size_t size = 0;
    std::size_t max_size = 0;
  };

  static constexpr std::size_t kDefaultSize = 32;

  /// Throws ValueError for a size of 0.
  explicit RecordingCache(std::size_t max_size = kDefaultSize);

  /// Whether the function is to be called as it is: within another's recording, and under `cupola debug`.
  static bool is_bypassed();
  /// Appends the arguments' types, shapes, strides, GPUs and overlaps, and the current GPU.
  static void add_to_key(std::string& key, std::span<const Argument> arguments);

  /// Null counts as a miss.
  std::shared_ptr<const Recording> find(const std::string& key, std::span<const Argument> arguments);
  /// Keeps the recording if it is repeatable, and gives it back.
  std::shared_ptr<const Recording> add(std::string key, Recording recording);
  /// Calls `visit` with each recording, under the cache's lock.
  void for_each(const std::function<void(const Recording&)>& visit) const;
  /// The counts since it was made or cleared.
  Info info() const;
  /// Lets go of every recording, and of the globals that they hold.
  void clear();

 private:
  using Entries = std::list<std::pair<std::string, std::shared_ptr<const Recording>>>;

  mutable std::mutex mutex_;
  Entries entries_;
  Info info_;
};

}  // namespace cupola
