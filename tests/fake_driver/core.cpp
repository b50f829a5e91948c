// The function registry, the script and the ledger.

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <map>
#include <sstream>
#include <thread>
#include <utility>
#include <vector>

#include "fake_driver/control.hpp"
#include "fake_driver/fake.hpp"

namespace fake {
namespace {

struct Failure {
  std::string function;
  CUresult status;
  int skip;
};

struct Listed {
  const char* kind;
  std::shared_ptr<Object> object;
};

struct State {
  std::map<std::string, std::map<int, void*>, std::less<>> functions;
  std::map<const void*, Listed> objects;
  std::uintptr_t next_handle = 0x1000;
  std::vector<Failure> failures;
  std::vector<void (*)()> reset_hooks;
  std::string calls;
  int call_count = 0;
  std::string misuse;
  std::map<std::string, int, std::less<>> delays;
  int (*flag_test)() = nullptr;
  CUresult fault = CUDA_SUCCESS;
  bool started = false;
};

thread_local const char* running = nullptr;
std::atomic<bool> forked;
std::atomic<bool> shut_down;

/// Leaked: a test's statics may call in while the process exits.
State& state() {
  static State& instance = *new State;
  return instance;
}

constexpr int kCallsKept = 100'000;

bool cleans_up(std::string_view name) {
  for (const char* word :
       {"Destroy", "Free", "Release", "Unload", "Unmap", "PopCurrent", "ThreadExchange", "CtxGetId"}) {
    if (name.find(word) != std::string_view::npos) return true;
  }
  return false;
}

/// What needs no context, or only finds or binds one.
bool survives_fault(std::string_view name) {
  for (const char* word : {"cuInit", "cuDevice", "cuGetError", "Current", "cuCtxGetDevice", "ThreadExchange"}) {
    if (name.find(word) != std::string_view::npos) return true;
  }
  return false;
}

/// Checked before the lock, which a forked child may have inherited from a thread that it lacks.
const char* admit() {
  require(!forked, CUDA_ERROR_NOT_INITIALIZED);
  require(!shut_down, CUDA_ERROR_DEINITIALIZED);
  return running;
}

void apply_script(const char* name) {
  auto& failures = state().failures;
  for (auto failure = failures.begin(); failure != failures.end(); ++failure) {
    const bool matches = failure->function == name || (failure->function == "*" && !cleans_up(name));
    if (matches && failure->skip-- == 0) {
      const CUresult status = failure->status;
      failures.erase(failure);
      fail(status);
    }
  }
}

const char* stable(std::string text) {
  thread_local std::string kept;
  kept = std::move(text);
  return kept.c_str();
}

}  // namespace

void fail(CUresult status) { throw status; }

void trace(const std::string& details) {
  if (state().call_count <= kCallsKept && !state().calls.empty())
    state().calls.insert(state().calls.size() - 1, " " + details);
}

std::string hex(const void* handle) {
  std::ostringstream text;
  text << "0x" << std::hex << reinterpret_cast<std::uintptr_t>(handle);
  return text.str();
}

int setting(const char* variable, int fallback) {
  const char* value = std::getenv(variable);
  return value ? std::stoi(value) : fallback;
}

bool on_reset(void (*hook)()) {
  state().reset_hooks.push_back(hook);
  return true;
}

void* add_object(const char* kind, std::shared_ptr<Object> object) {
  void* handle = reinterpret_cast<void*>(state().next_handle += 16);
  state().objects[handle] = {kind, std::move(object)};
  return handle;
}

Object* find_object(const void* handle) {
  const auto found = state().objects.find(handle);
  return found == state().objects.end() ? nullptr : found->second.object.get();
}

void remove_object(const void* handle) {
  // Out of the table first: its destructor may remove others.
  const auto node = state().objects.extract(handle);
}

void remove_objects(const std::function<bool(Object&)>& test) {
  std::erase_if(state().objects, [&](const auto& entry) { return test(*find_object(entry.first)); });
}

void misuse(const std::string& what, CUresult status) {
  state().misuse += std::string(running ? running : "?") + ": " + what + "\n";
  fail(status);
}

bool has_faulted() { return state().fault != CUDA_SUCCESS; }

void require_no_fault() { require(!has_faulted(), state().fault); }

int driver_version() { return setting("FAKE_CUDA_VERSION", 13030); }

Call::Call(const char* name) : outer_(admit()) {
  State& all = state();
  all.call_count = std::min(all.call_count + 1, kCallsKept + 1);
  if (all.call_count <= kCallsKept) all.calls.append(name).push_back('\n');
  if (all.flag_test && all.flag_test()) trace("flagged");
  if (!all.failures.empty()) apply_script(name);
  if (!all.delays.empty()) {
    const auto delay = all.delays.extract(name);
    if (delay) std::this_thread::sleep_for(std::chrono::milliseconds(delay.mapped()));
  }
  require(all.started || std::strcmp(name, "cuInit") == 0, CUDA_ERROR_NOT_INITIALIZED);
  if (in_callback()) misuse(std::string(name) + " was called from a callback", CUDA_ERROR_NOT_PERMITTED);
  if (has_faulted() && !survives_fault(name)) fail(all.fault);
  running = name;
}

Call::~Call() { running = outer_; }

bool register_function(const char* name, int version, void* address) {
  state().functions[name][version] = address;
  return true;
}

// NVIDIA's packages ask for these to word an error.
FAKE(cuGetErrorName, 6000, CUresult /*status*/, const char** name) { *name = "CUDA_ERROR"; }

FAKE(cuGetErrorString, 6000, CUresult /*status*/, const char** text) { *text = "the fake driver refused"; }

FAKE(cuInit, 2000, unsigned flags) {
  require(flags == 0);
  const auto status = static_cast<CUresult>(setting("FAKE_CUDA_INIT", 0));
  require(status == CUDA_SUCCESS, status);
  require(device_count() > 0, CUDA_ERROR_NO_DEVICE);
  if (std::exchange(state().started, true)) return;
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
  std::atexit([] { shut_down = true; });
}

}  // namespace fake

using fake::state;

extern "C" {

CUresult cuInit(unsigned flags) { return fake::Entry<fake::cuInit_2000, fake::cuInit_2000_name>::call(flags); }

CUresult cuDriverGetVersion(int* version) {
  *version = fake::driver_version();
  return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char* name, void** address, int version, cuuint64_t /*flags*/,
                          CUdriverProcAddressQueryResult* result) {
  if (version > fake::driver_version()) return CUDA_ERROR_INVALID_VALUE;
  *address = std::strcmp(name, "cuDriverGetVersion") == 0 ? reinterpret_cast<void*>(cuDriverGetVersion) : nullptr;
  if (const auto known = state().functions.find(name); known != state().functions.end()) {
    for (const auto& [since, function] : known->second) {
      if (since <= version) *address = function;
    }
  }
  if (result) *result = *address ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  return CUDA_SUCCESS;
}

/// NVRTC asks for private tables, and calls this without checking that it exists.
CUresult cuGetExportTable(const void** table, const CUuuid* /*id*/) {
  *table = nullptr;
  return CUDA_ERROR_NOT_SUPPORTED;
}

void fake_reset() {
  const fake::Locked locked;
  state().failures.clear();
  state().delays.clear();
  state().flag_test = nullptr;
  state().fault = CUDA_SUCCESS;
  state().calls.clear();
  state().calls.shrink_to_fit();
  state().call_count = 0;
  state().misuse.clear();
  for (const auto hook : state().reset_hooks) hook();
}

void fake_fail(const char* function, int status, int skip) {
  const fake::Locked locked;
  state().failures.push_back({function, static_cast<CUresult>(status), skip});
}

void fake_fault(int status) {
  const fake::Locked locked;
  state().fault = static_cast<CUresult>(status);
}

void fake_delay(const char* function, int milliseconds) {
  const fake::Locked locked;
  state().delays[function] = milliseconds;
}

int fake_failure_pending() {
  const fake::Locked locked;
  return !state().failures.empty();
}

const char* fake_ledger() {
  const fake::Locked locked;
  std::map<std::string, int> counts;
  for (const auto& [handle, listed] : state().objects) {
    if (listed.kind) ++counts[listed.kind];
  }
  std::ostringstream text;
  for (const auto& [kind, count] : counts) text << (text.tellp() > 0 ? ", " : "") << kind << ": " << count;
  return fake::stable(text.str());
}

const char* fake_misuse() {
  const fake::Locked locked;
  return fake::stable(state().misuse);
}

void fake_flag_calls(int (*test)()) {
  const fake::Locked locked;
  state().flag_test = test;
}

const char* fake_calls() {
  const fake::Locked locked;
  return fake::stable(state().calls);
}
}
