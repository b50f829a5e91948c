#include "support/variables.hpp"

#include <pthread.h>
#include <unistd.h>

#include <cstdlib>
#include <list>
#include <map>
#include <mutex>
#include <set>

#include "support/interrupt.hpp"

namespace cupola {
namespace {

constinit std::mutex mutex;
thread_local int snapshot_depth = 0;

// Registered first, so taken last: a fork waits for compiles to end, and they may need this lock to get there.
[[gnu::constructor(101)]] void guard_forks() {
  pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
}

struct State {
  std::vector<std::string> snapshot;
  /// The user's values of the variables that a ScopedVariable has set.
  std::map<std::string, std::optional<std::string>, std::less<>> replaced;
  /// What `environ` has pointed to. Another thread's getenv may still be reading any of it.
  std::list<std::vector<char*>> arrays;
  std::set<std::string> entries;
};

State& state() {
  static auto* const instance = new State;
  return *instance;
}

bool may_read_environ() { return !host_hooks().holds_lock || host_hooks().holds_lock(); }

void copy_environ(std::vector<std::string>& copy) {
  std::size_t count = 0;
  const auto add = [&](std::string_view entry) {
    (count++ < copy.size() ? copy[count - 1] : copy.emplace_back()) = entry;
  };
  for (char** next = environ; next && *next; ++next) {
    const std::string_view entry = *next;
    if (state().replaced.empty() || !state().replaced.contains(entry.substr(0, entry.find('=')))) add(entry);
  }
  for (const auto& [name, value] : state().replaced) {
    if (value) add(name + '=' + *value);
  }
  copy.resize(count);
}

/// Adds a variable as setenv would, but frees nothing.
void append_to_environ(const std::string& entry) {
  std::size_t count = 0;
  while (environ && environ[count]) ++count;
  auto& arrays = state().arrays;
  if (arrays.empty() || environ != arrays.back().data() || count + 2 > arrays.back().size()) {
    arrays.emplace_back(environ, environ + count).resize(count + 8);
    __atomic_store_n(&environ, arrays.back().data(), __ATOMIC_RELEASE);
  }
  environ[count + 1] = nullptr;
  char* text = const_cast<char*>(state().entries.insert(entry).first->c_str());
  __atomic_store_n(&environ[count], text, __ATOMIC_RELEASE);
}

void replace_in_environ(const std::string& name, const std::string& value) {
  // Replacing a value frees nothing.
  std::getenv(name.c_str()) ? void(setenv(name.c_str(), value.c_str(), 1)) : append_to_environ(name + '=' + value);
}

void write_environ(const std::function<void()>& change) {
  const auto locked = [&] {
    const std::lock_guard lock(mutex);
    change();
  };
  if (!host_hooks().run_locked || !host_hooks().run_locked(locked)) locked();
}

}  // namespace

std::optional<std::string> get_variable(std::string_view name) {
  const std::lock_guard lock(mutex);
  if (const auto found = state().replaced.find(name); found != state().replaced.end()) return found->second;
  if (may_read_environ()) {
    const char* value = std::getenv(std::string(name).c_str());
    return value ? std::optional<std::string>(value) : std::nullopt;
  }
  for (const std::string& entry : state().snapshot) {
    if (entry.starts_with(name) && entry[name.size()] == '=') return entry.substr(name.size() + 1);
  }
  return std::nullopt;
}

void set_variable(const std::string& name, const std::string& value) {
  write_environ([&] {
    replace_in_environ(name, value);
    copy_environ(state().snapshot);
  });
}

std::vector<std::string> all_variables() {
  const std::lock_guard lock(mutex);
  if (may_read_environ()) copy_environ(state().snapshot);
  return state().snapshot;
}

VariableSnapshot::VariableSnapshot() {
  if (snapshot_depth == 0 && host_hooks().run_locked) {
    host_hooks().run_locked([] {
      const std::lock_guard lock(mutex);
      copy_environ(state().snapshot);
    });
  }
  ++snapshot_depth;
}

VariableSnapshot::~VariableSnapshot() { --snapshot_depth; }

ScopedVariable::ScopedVariable(std::string name, const std::string& value) : name_(std::move(name)) {
  write_environ([&] {
    const char* before = std::getenv(name_.c_str());
    state().replaced[name_] = before ? std::optional<std::string>(before) : std::nullopt;
    replace_in_environ(name_, value);
  });
}

ScopedVariable::~ScopedVariable() {
  write_environ([&] {
    const std::optional<std::string> before = std::move(state().replaced.extract(name_).mapped());
    before ? setenv(name_.c_str(), before->c_str(), 1) : unsetenv(name_.c_str());
  });
}

}  // namespace cupola
