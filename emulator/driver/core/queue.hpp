#pragma once

// Queued work. Each operation starts when those that it follows have finished, on a thread of the driver's.

#include <cuda.h>

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "checks/fault.hpp"
#include "checks/order.hpp"

namespace cupola::emulator::driver {

/// Operations that follow one another: a stream's, or those of one branch of a graph. It is an entry of vector clocks.
class Timeline {
 public:
  explicit Timeline(std::string name);
  ~Timeline();
  Timeline(const Timeline&) = delete;

  /// For the graphs that run on this timeline, one after another.
  std::shared_ptr<Timeline> branch(std::size_t index);
  /// Makes `order` that of its next operation.
  void advance(Order& order);
  /// Whether the host knows that all the operations that have started have finished.
  bool is_known_to_host() const;

 private:
  std::string name_;
  std::uint64_t number_;
  std::uint64_t ticks_ = 0;
  std::vector<std::shared_ptr<Timeline>> branches_;
};

/// What an operation does. An empty one only marks a point. It is destroyed with the lock held.
struct Task {
  /// The operation waits until this is true. It is asked again and again, with the lock.
  std::function<bool()> is_ready;
  /// Runs without the lock.
  std::function<Outcome(const Order&)> work;
  /// Runs afterwards, with the lock.
  std::function<void()> then;
  /// What must live until the operation has finished.
  std::shared_ptr<const void> keeps;
  bool runs_after_fault = false;
  /// The program can see that it has started, and so that all before it has finished.
  bool tells_host = false;
};

struct Operation {
  Task task;
  std::shared_ptr<Timeline> timeline;
  Order order;
  std::size_t unfinished_dependencies = 0;
  std::vector<std::shared_ptr<Operation>> dependents;
  bool is_done = false;
  std::chrono::steady_clock::time_point finished_at;
};

using OperationPtr = std::shared_ptr<Operation>;
/// Null ones count as finished.
using Operations = std::vector<OperationPtr>;

/// `after` must include the timeline's previous operation, or one that follows it. The timeline may be null.
OperationPtr submit(std::shared_ptr<Timeline> timeline, Task task, const Operations& after);
/// For an operation that is still waiting for another.
void add_dependency(const OperationPtr& operation, const OperationPtr& before);

/// Wakes threads for the operations that can start.
void dispatch();
/// Runs those on this thread instead, and all that they let start.
void run_ready_work();
/// The same for one operation, if it can start.
void run_if_ready(const OperationPtr& operation);

/// Both order the operations, once they have finished, before all that is queued later. Waiting releases the lock.
bool have_finished(const Operations& operations);
void wait_until_finished(const Operations& operations);
/// Also for what belongs to no stream.
void wait_until_idle();

/// A task that calls the program, which may not call the driver meanwhile.
Task callback_task(std::function<void()> callback, const void* data);
bool in_host_function();

}  // namespace cupola::emulator::driver
