#include "driver/core/queue.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include "driver/core/entry.hpp"

namespace cupola::emulator::driver {
namespace {

using namespace std::chrono_literals;

/// Kernels on different streams may wait for each other, so each gets a thread. A GPU runs as many at once.
constexpr int kMostWorkers = 128;

struct Queue {
  std::deque<OperationPtr> ready;
  Operations polled;
  std::size_t unfinished = 0;

  /// What the program has waited for, on any of its threads: they may have told each other.
  VectorClock known_to_host;
  VectorClock finished;
  std::vector<std::uint64_t> spare_numbers;
  std::uint64_t last_number = 0;

  int workers = 0;
  std::size_t idle_workers = 0;
  bool has_poller = false;
  std::condition_variable work_is_ready;
  std::condition_variable work_is_polled;
  std::condition_variable work_has_finished;
};

Queue& queue = *new Queue;
thread_local bool calling_back = false;

bool is_dropping_work() { return has_faulted() || has_shut_down(); }

/// Returns whether there is nothing to do for the operation, whose dependencies have finished.
bool begin(const OperationPtr& operation) {
  const Task& task = operation->task;
  if (operation->timeline) operation->timeline->advance(operation->order);
  if (task.is_ready) {
    queue.polled.push_back(operation);
  } else if (task.work || task.then) {
    queue.ready.push_back(operation);
  }
  return !task.is_ready && !task.work && !task.then;
}

void finish(OperationPtr first) {
  for (Operations done{std::move(first)}; !done.empty();) {
    const OperationPtr operation = std::move(done.back());
    done.pop_back();
    operation->is_done = true;
    operation->finished_at = std::chrono::steady_clock::now();
    operation->task = {};
    operation->timeline.reset();
    --queue.unfinished;
    queue.finished.join(operation->order.clock);
    for (const OperationPtr& next : std::exchange(operation->dependents, {})) {
      next->order.clock.join(operation->order.clock);
      if (--next->unfinished_dependencies == 0 && begin(next)) done.push_back(next);
    }
  }
  queue.work_has_finished.notify_all();
}

void perform(const Operation& operation) {
  const Task& task = operation.task;
  if (task.tells_host) queue.known_to_host.join(operation.order.clock);
  const Order unchecked;
  const Order& order = layer().checks_streams() ? operation.order : unchecked;
  Outcome outcome;
  {
    const Unlocked unlocked;
    if (task.work) outcome = task.work(order);
  }
  if (outcome) raise_fault(*outcome);
  if (task.then) task.then();
}

void run(const std::deque<OperationPtr>::iterator& position) {
  const OperationPtr operation = std::move(*position);
  queue.ready.erase(position);
  try {
    if (!has_shut_down() && (!has_faulted() || operation->task.runs_after_fault)) perform(*operation);
  } catch (const Failure& failure) {
    raise_fault(failure.status, failure.explanation);
  } catch (const std::bad_alloc&) {
    raise_fault(CUDA_ERROR_OUT_OF_MEMORY, "the emulated GPU has run out of the host's memory");
  } catch (const std::exception& error) {
    raise_fault(CUDA_ERROR_UNKNOWN, error.what());
  }
  finish(operation);
}

void poll() {
  for (const OperationPtr& operation : std::exchange(queue.polled, {})) {
    if (!is_dropping_work() && !operation->task.is_ready()) {
      queue.polled.push_back(operation);
      continue;
    }
    // Whatever has finished may be what it waited for.
    operation->order.clock.join(queue.finished);
    queue.ready.push_back(operation);
  }
}

void keep_polling() {
  for (;;) {
    while (queue.polled.empty()) wait(queue.work_is_polled);
    poll();
    dispatch();
    wait_for(queue.work_is_polled, 200us);
  }
}

void wake_workers(std::size_t wanted) {
  for (std::size_t i = 0; i < std::min(wanted, queue.idle_workers); ++i) queue.work_is_ready.notify_one();
  while (queue.idle_workers < wanted && queue.workers < kMostWorkers) {
    start_thread("cupola-stream", [] {
      for (;;) {
        while (queue.ready.empty() || layer().holds_work()) wait(queue.work_is_ready);
        if (queue.ready.size() > 1) wake_workers(queue.ready.size());
        --queue.idle_workers;
        run(queue.ready.begin());
        ++queue.idle_workers;
        if (!queue.polled.empty()) dispatch();
      }
    });
    ++queue.workers;
    ++queue.idle_workers;
  }
}

void wait_until(const std::function<bool()>& is_over) {
  for (layer().waiting(); !is_over(); layer().waiting()) {
    dispatch();
    wait_for(queue.work_has_finished, 50ms);
  }
  require(!has_shut_down(), CUDA_ERROR_DEINITIALIZED);
}

}  // namespace

Timeline::Timeline(std::string name) : name_(std::move(name)) {
  if (queue.spare_numbers.empty()) queue.spare_numbers.push_back(++queue.last_number);
  number_ = queue.spare_numbers.back();
  queue.spare_numbers.pop_back();
}

// Clocks stay short, since later timelines start from the host's.
Timeline::~Timeline() {
  if (is_known_to_host()) queue.spare_numbers.push_back(number_);
}

std::shared_ptr<Timeline> Timeline::branch(std::size_t index) {
  while (branches_.size() <= index) {
    const std::string graph = name_.find("a graph") == std::string::npos ? "a graph in " + name_ : name_;
    const std::string prefix = "branch " + std::to_string(branches_.size() + 1) + " of ";
    branches_.push_back(std::make_shared<Timeline>(branches_.empty() ? graph : prefix + graph));
  }
  return branches_[index];
}

void Timeline::advance(Order& order) {
  order.stream = number_;
  order.stream_name = name_;
  order.clock.tick(number_);
  ticks_ = order.clock[number_];
}

bool Timeline::is_known_to_host() const { return queue.known_to_host[number_] >= ticks_; }

OperationPtr submit(std::shared_ptr<Timeline> timeline, Task task, const Operations& after) {
  auto operation = std::make_shared<Operation>(Operation{std::move(task), std::move(timeline)});
  operation->order.clock = queue.known_to_host;
  ++queue.unfinished;
  for (const OperationPtr& before : after) add_dependency(operation, before);
  if (operation->unfinished_dependencies == 0 && begin(operation)) finish(operation);
  return operation;
}

void add_dependency(const OperationPtr& operation, const OperationPtr& before) {
  if (!before) return;
  if (before->is_done) return operation->order.clock.join(before->order.clock);
  before->dependents.push_back(operation);
  ++operation->unfinished_dependencies;
}

void dispatch() {
  if (!queue.polled.empty()) {
    if (!std::exchange(queue.has_poller, true)) start_thread("cupola-poll", keep_polling);
    queue.work_is_polled.notify_one();
  }
  if (!layer().holds_work()) wake_workers(queue.ready.size());
}

void run_ready_work() {
  for (poll(); !queue.ready.empty() && !layer().holds_work(); poll()) run(queue.ready.begin());
}

void run_if_ready(const OperationPtr& operation) {
  const auto position = std::ranges::find(queue.ready, operation);
  if (position != queue.ready.end() && !layer().holds_work()) run(position);
}

bool have_finished(const Operations& operations) {
  if (!std::ranges::all_of(operations, [](const auto& each) { return !each || each->is_done; })) return false;
  for (const OperationPtr& operation : operations) {
    if (operation) queue.known_to_host.join(operation->order.clock);
  }
  return true;
}

void wait_until_finished(const Operations& operations) {
  wait_until([&] { return have_finished(operations); });
}

void wait_until_idle() {
  wait_until([] { return queue.unfinished == 0; });
  queue.known_to_host.join(queue.finished);
}

Task callback_task(std::function<void()> callback, const void* data) {
  const auto work = [callback = std::move(callback), data](const Order&) -> Outcome {
    layer().calling_back(data);
    calling_back = true;
    const std::shared_ptr<void> at_end(nullptr, [](void* /*unused*/) { calling_back = false; });
    callback();
    return std::nullopt;
  };
  return {.work = work, .tells_host = true};
}

bool in_host_function() { return calling_back; }

}  // namespace cupola::emulator::driver
