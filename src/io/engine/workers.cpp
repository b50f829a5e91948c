#include "io/engine/workers.hpp"

#include <pthread.h>

#include <thread>

namespace cupola::io {

void Workers::post(std::function<void()> task, int width) {
  std::unique_lock lock(mutex_);
  if (idle_ <= tasks_.size() && threads_ < width) {
    try {
      std::thread([this] { serve(); }).detach();
      ++threads_;
    } catch (const std::system_error&) {
      // At a limit on threads, those that there are will do.
      if (threads_ == 0) throw;
    }
  }
  tasks_.push_back(std::move(task));
  lock.unlock();
  arrived_.notify_one();
}

void Workers::serve() {
  pthread_setname_np(pthread_self(), "cupola-io");
  for (std::unique_lock lock(mutex_);; lock.lock()) {
    ++idle_;
    arrived_.wait(lock, [this] { return !tasks_.empty(); });
    --idle_;
    const std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
  }
}

}  // namespace cupola::io
