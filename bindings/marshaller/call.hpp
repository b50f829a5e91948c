// One call of a library function.
#pragma once

#include "convert.hpp"
#include "cupola/runtime/recording.hpp"

namespace cupola::bindings {

/// The library's code for a function, found on first use. Throws if the library or the function is missing.
void* resolve(const Module& module, const Function& function);

/// The same, but null where the library lacks the function.
void* find_address(const Module& module, const Function& function);

/// Calls one of the compilers or linkers, which a fork and the exit of the process must wait for.
Word call_tool(const Function& function, void* address, const Word* words);

/// Calls `recording::admit` for a function that queues work or moves data, which a graphed function would not repeat.
void admit_queued_work(const Function& function);

/// Calls the C function, without the GIL if it can block.
inline Word call_library(const Module& module, const Function& function, const Word* words) {
  const api::DriverWatch::Pause pause;
  void* address = function.address ? function.address : resolve(module, function);
  if (function.flags & kQuick) return function.invoke(address, words);
  if (const Library from = module.library;
      from == Library::nvrtc || from == Library::nvjitlink || from == Library::nvvm || from == Library::nvfatbin) {
    return call_tool(function, address, words);
  }
  if (recording::open_count > 0) admit_queued_work(function);
  const python::ReleaseGil released;
  return function.invoke(address, words);
}

/// Converts the arguments, calls, and converts the results, all as the function's parameters say.
class Call {
 public:
  /// `arguments` has one entry for each input. Null stands for a default.
  Call(const Module& module, const Function& function, PyObject* const* arguments) noexcept
      : module_(module),
        function_(function),
        arguments_(arguments),
        scratch_(function.flags & kKeeps ? std::span<std::byte>() : stack_) {}

  /// Makes the call. It returns the status, which is 0 for success.
  int run();
  /// After success: writes each output, as a new reference, to its place in `results`.
  void collect(PyObject** results);
  /// After a failure of cuFile: the driver's status.
  int driver_status() const noexcept { return driver_status_; }
  /// The parameter being converted, for error messages.
  const Param* current() const noexcept { return current_; }

 private:
  /// What is known of a C argument besides its word.
  struct Slot {
    Word cell;
    std::size_t count;
    PyObject* object;
    const Type* type;
  };

  void prepare(const Param& param, PyObject* input);
  void prepare_unusual(const Param& param, PyObject* input);
  Word pointer_to_input(const Param& param, PyObject* input);
  Word buffer(const Param& param, PyObject* input);
  Word array_in(const Param& param, PyObject* input);
  Word variant(const Param& param, PyObject* input);
  Word variants_out(const Param& param);
  Word options(const Param& param, PyObject* input);
  void allocate_output(const Param& param, std::size_t count);
  std::size_t length(const Param& param);
  void hold_or_release(const Param& param);
  int invoke();
  int fetch_queried(int status);
  bool grow(const Param& param);
  Ref output(const Param& param);
  Ref array_output(const Param& param);
  Ref variants_output(const Param& param);
  void write_back(const Param& param);

  const Module& module_;
  const Function& function_;
  PyObject* const* arguments_;
  const Param* current_ = nullptr;
  int driver_status_ = 0;
  Word words_[kMaxSlots];
  Slot slots_[kMaxSlots];
  alignas(16) std::byte stack_[1024];
  Scratch scratch_;
  Ref keeper_;
};

/// The case of a variant for an attribute's value.
const Field& variant_case(const Type& variant, Word attribute);

/// Creates the class of function objects.
void make_function_class();

/// A Python function that makes calls. `success` is the tuple `(SUCCESS,)`, or empty if failure is to raise.
Ref new_function(const Module& module, const Function& function, const Ref& success);

/// The table entries behind a function object.
std::pair<const Module*, const Function*> entries_of(PyObject* object);

}  // namespace cupola::bindings
