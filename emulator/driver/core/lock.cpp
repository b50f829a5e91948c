#include "driver/core/lock.hpp"

#include <cfenv>
#include <csignal>
#include <mutex>
#include <thread>

#include "driver/core/layer.hpp"

namespace cupola::emulator::driver {
namespace {

constinit std::mutex mutex;

void lock() {
  layer().before_lock();
  mutex.lock();
}

void unlock() {
  mutex.unlock();
  layer().after_unlock();
}

}  // namespace

Locked::Locked() { lock(); }
Locked::~Locked() { unlock(); }
Unlocked::Unlocked() { unlock(); }
Unlocked::~Unlocked() { lock(); }

void wait(std::condition_variable& signal) {
  std::unique_lock held(mutex, std::adopt_lock);
  signal.wait(held);
  held.release();
}

void wait_for(std::condition_variable& signal, std::chrono::microseconds longest) {
  std::unique_lock held(mutex, std::adopt_lock);
  signal.wait_for(held, longest);
  held.release();
}

void start_thread(const char* name, void (*body)()) {
  std::thread([name, body] {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, own);
    pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
    // The thread that starts it may flush denormals, or round otherwise.
    std::fesetenv(FE_DFL_ENV);
    pthread_setname_np(pthread_self(), name);
    const Locked locked;
    body();
  }).detach();
}

}  // namespace cupola::emulator::driver
