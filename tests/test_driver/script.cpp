// Scripted failures, the trace and the ledger.

#include <algorithm>

#include "test_driver/control.hpp"
#include "test_driver/layer.hpp"

namespace cupola::emulator::driver {
namespace {

constexpr int kCallsKept = 100'000;

struct ScriptedFailure {
  std::string function;
  CUresult status;
  int skip;
};

struct Script {
  std::vector<ScriptedFailure> failures;
  std::map<std::string, int> delays;
  int (*flag_test)() = nullptr;
  std::string calls;
  int call_count = 0;
  std::string misuse;
};

/// Leaked: a test's statics may call in while the process exits.
Script& script = *new Script;
thread_local const char* running = "?";

std::vector<void (*)()>& reset_hooks() {
  static auto& hooks = *new std::vector<void (*)()>;
  return hooks;
}

bool cleans_up(std::string_view name) {
  for (const char* word :
       {"Destroy", "Free", "Release", "Unload", "Unmap", "PopCurrent", "ThreadExchange", "CtxGetId"}) {
    if (name.find(word) != std::string_view::npos) return true;
  }
  return false;
}

const char* stable(std::string text) {
  thread_local std::string kept;
  kept = std::move(text);
  return kept.c_str();
}

}  // namespace

void trace(const std::string& details) {
  if (script.call_count <= kCallsKept && !script.calls.empty()) {
    script.calls.insert(script.calls.size() - 1, " " + details);
  }
}

bool on_reset(void (*hook)()) {
  reset_hooks().push_back(hook);
  return true;
}

void apply_script(const char* name) {
  running = name;
  script.call_count = std::min(script.call_count + 1, kCallsKept + 1);
  if (script.call_count <= kCallsKept) script.calls.append(name).push_back('\n');
  if (script.flag_test && script.flag_test()) trace("flagged");
  for (auto failure = script.failures.begin(); failure != script.failures.end(); ++failure) {
    const bool matches = failure->function == name || (failure->function == "*" && !cleans_up(name));
    if (matches && failure->skip-- == 0) {
      const CUresult status = failure->status;
      script.failures.erase(failure);
      fail(status);
    }
  }
  if (script.delays.empty()) return;
  if (const auto delay = script.delays.extract(name)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(delay.mapped()));
  }
}

void record_misuse(const std::string& what) { script.misuse += concat(running, ": ", what, "\n"); }

WRAP(cuInit, 2000, unsigned flags) {
  const auto status = static_cast<CUresult>(setting("FAKE_CUDA_INIT", 0));
  require(status == CUDA_SUCCESS, status);
  next(flags);
}

extern "C" {

void fake_reset() {
  const Locked locked;
  script.flag_test = nullptr;
  for (const auto hook : reset_hooks()) hook();
  clear_fault();
  script = {};
  script.calls.shrink_to_fit();
}

void fake_fail(const char* function, int status, int skip) {
  const Locked locked;
  script.failures.push_back({function, static_cast<CUresult>(status), skip});
}

int fake_failure_pending() {
  const Locked locked;
  return !script.failures.empty();
}

void fake_fault(int status) {
  const Locked locked;
  raise_fault(static_cast<CUresult>(status), "");
  try {
    reveal_fault();
  } catch (const Failure&) {
    dispatch();
  }
}

void fake_delay(const char* function, int milliseconds) {
  const Locked locked;
  script.delays[function] = milliseconds;
}

const char* fake_ledger() {
  const Locked locked;
  std::map<std::string, int> counts;
  for_each_object([&](const void*, const char* kind, Object&) {
    if (kind) ++counts[kind];
  });
  std::vector<std::string> entries;
  entries.reserve(counts.size());
  for (const auto& [kind, count] : counts) entries.push_back(concat(kind, ": ", count));
  return stable(join(entries));
}

const char* fake_misuse() {
  const Locked locked;
  return stable(script.misuse);
}

void fake_flag_calls(int (*test)()) {
  const Locked locked;
  script.flag_test = test;
}

const char* fake_calls() {
  const Locked locked;
  return stable(script.calls);
}
}

}  // namespace cupola::emulator::driver
