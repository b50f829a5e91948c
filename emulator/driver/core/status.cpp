#include "driver/core/status.hpp"

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

#include "cupola/support/text.hpp"
#include "driver/core/entry.hpp"
#include "driver/core/interrupts.hpp"
#include "driver/core/queue.hpp"

namespace cupola::emulator::driver {
namespace {

struct StatusName {
  CUresult status;
  const char* name;
};

constexpr StatusName kNames[] = {
#define CUPOLA_STATUS(name) {name, #name},
#include "statuses.inc"
};

auto& fault = *new Failure{CUDA_SUCCESS};
bool is_revealed = false;

/// Plain data, so that it still works while a thread's or the process's destructors run.
struct Note {
  CUresult status;
  char text[2048];
};
thread_local Note last_failure;

/// Callers keep the pointer.
const char* keep_forever(const std::string& text) {
  static auto& texts = *new std::set<std::string>;
  return texts.insert(text).first->c_str();
}

const char* name_of(CUresult status) {
  const auto* found = std::ranges::find(kNames, status, &StatusName::status);
  return found == std::end(kNames) ? nullptr : found->name;
}

CUresult status_of(Fault::Kind kind) {
  switch (kind) {
    case Fault::Kind::out_of_bounds:
    case Fault::Kind::use_after_free: return CUDA_ERROR_ILLEGAL_ADDRESS;
    case Fault::Kind::misaligned: return CUDA_ERROR_MISALIGNED_ADDRESS;
    case Fault::Kind::stack_overflow: return CUDA_ERROR_HARDWARE_STACK_ERROR;
    case Fault::Kind::invalid_call: return CUDA_ERROR_INVALID_PC;
    case Fault::Kind::illegal_instruction: return CUDA_ERROR_ILLEGAL_INSTRUCTION;
    case Fault::Kind::assertion: return CUDA_ERROR_ASSERT;
    case Fault::Kind::cancelled: return CUDA_ERROR_LAUNCH_TIMEOUT;
    default: return CUDA_ERROR_LAUNCH_FAILED;
  }
}

bool is_usable() { return !is_forked() && !has_shut_down() && !in_host_function(); }

}  // namespace

void fail(CUresult status, std::string explanation) { throw Failure{status, std::move(explanation)}; }

void refuse(CUresult status, const std::string& explanation) {
  static auto& printed = *new std::set<std::string>;
  if (printed.insert(explanation).second) layer().print(explanation);
  fail(status, explanation);
}

void unsupported(const std::string& what) {
  refuse(CUDA_ERROR_NOT_SUPPORTED, "the emulated GPU does not support " + what);
}

void misuse(const std::string& what, CUresult status) {
  layer().note_misuse(what);
  fail(status, what);
}

CUresult note_failure(const Failure& failure) noexcept {
  last_failure.status = failure.status;
  last_failure.text[failure.explanation.copy(last_failure.text, sizeof last_failure.text - 1)] = '\0';
  return failure.status;
}

void raise_fault(CUresult status, const std::string& report) {
  if (has_faulted() || has_shut_down()) return;
  fault = {status, report};
  // Other kernels may be waiting for the one that failed.
  stop_flag() = true;
  if (!report.empty()) layer().print(report);
}

void raise_fault(const Fault& found) { raise_fault(status_of(found.kind), found.message); }

bool has_faulted() { return fault.status != CUDA_SUCCESS; }

CUresult fault_status() { return fault.status; }

void reveal_fault() {
  is_revealed = has_faulted();
  require_no_revealed_fault();
}

void require_no_revealed_fault() {
  if (is_revealed) fail(fault.status);
}

void clear_fault() {
  if (!has_faulted()) return;
  wait_until_idle();
  is_revealed = false;
  stop_flag() = false;
  fault = {CUDA_SUCCESS};
}

// The log is always empty, since a refusal's reason goes into the error itself.
DRIVER_FUNCTION(cuLogsDumpToMemory, 12090, CUlogIterator* /*position*/, char* /*buffer*/, size_t* size,
                unsigned flags) {
  require(flags == 0);
  deref(size) = 0;
}

DRIVER_FUNCTION(cuGetErrorName, 6000, CUresult status, const char** name) {
  require((deref(name) = name_of(status)) != nullptr);
}

DRIVER_FUNCTION(cuGetErrorString, 6000, CUresult status, const char** text) {
  cuGetErrorName_6000(status, text);
  if (status == CUDA_SUCCESS) {
    *text = "no error";
  } else if (status == fault.status && !fault.explanation.empty()) {
    *text = keep_forever(fault.explanation);
  } else {
    std::string words = *text + std::strlen("CUDA_ERROR_");
    for (char& letter : words) letter = letter == '_' ? ' ' : static_cast<char>(std::tolower(letter));
    *text = keep_forever(words);
  }
}

DRIVER_EXPORT const char* cupola_emulator_explain(int status) {
  if (!is_forked()) {
    const Locked locked;
    if (is_revealed && status == fault.status) return keep_forever(fault.explanation);
  }
  return std::exchange(last_failure.status, CUDA_SUCCESS) == status ? last_failure.text : "";
}

DRIVER_EXPORT const char* cupola_emulator_finish() try {
  if (!is_usable()) return "";
  const Locked locked;
  wait_until_idle();
  return has_faulted() && !std::exchange(is_revealed, true) ? keep_forever(fault.explanation) : "";
} catch (const Failure&) {
  return "";  // The process is exiting.
}

DRIVER_EXPORT void cupola_emulator_clear_fault() try {
  if (!is_usable()) return;
  const Locked locked;
  raise_fault(CUDA_ERROR_LAUNCH_TIMEOUT, "");
  clear_fault();
} catch (const Failure&) {
  return;  // The process is exiting.
}

}  // namespace cupola::emulator::driver
