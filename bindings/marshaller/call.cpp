// The course of a call, and the common kinds of parameter. arguments.cpp has the others.
#include "call.hpp"

#include <algorithm>
#include <cerrno>

namespace cupola::bindings {
namespace {

/// NVML_ERROR_INSUFFICIENT_SIZE. Only NVML has queried parameters.
constexpr int kInsufficientSize = 7;
/// A list of processes can grow between the call that counts it and the one that fetches it, but not for ever.
constexpr int kMaxFetches = 8;

Ref load_variant(const Type& type, std::byte* data, std::size_t size) {
  return type.kind == Kind::list ? load_list(*type.element, data, size / type.element->size) : load(type, data);
}

/// Ties `objects` to a new handle or struct.
void keep_alive(PyObject* result, Ref objects) {
  if (Storage* record = as_storage(result)) {
    record->kept = new std::vector<Kept>{{record->data, std::move(objects)}};
  } else {
    as_handle(result)->owner = objects.release();
  }
}

}  // namespace

inline void Call::prepare(const Param& param, PyObject* input) {
  const Type& type = *param.type;
  Word& word = words_[param.slot];
  Slot& slot = slots_[param.slot];
  const bool integral = type.kind == Kind::integer || type.kind == Kind::enumeration || type.kind == Kind::handle;
  if (param.role == Role::value && integral) {
    word = slot.cell = to_word(type, input);
  } else if (param.role == Role::cell) {
    slot.cell = input ? to_word(type, input) : param.constant;
    word = address_of(&slot.cell);
  } else {
    prepare_unusual(param, input);
  }
}

inline int Call::invoke() {
  const Word result = call_library(module_, function_, words_);
  if (function_.result == Result::status) [[likely]] {
    return static_cast<int>(result);
  }
  slots_[function_.arity].cell = result;
  if (function_.result == Result::status_pair) {
    driver_status_ = static_cast<int>(result >> 32);
    return static_cast<int>(result);
  }
  const auto count = static_cast<std::int64_t>(result);
  if (function_.result != Result::transferred || count >= 0) return 0;
  // Taking the GIL back preserves errno, which holds either the system's code or cuFile's.
  return count == -1 ? (errno ? errno : EIO) : static_cast<int>(-count);
}

void Call::hold_or_release(const Param& param) {
  // A list of texts for each live handle.
  static PyObject* const held = PyDict_New();
  const Ref handle = from_word(kAddress, slots_[0].cell);
  PyObject* texts = PyDict_SetDefault(held, handle.get(), Ref(PyList_New(0)).get());
  if (!texts) throw ErrorAlreadySet();
  if (param.has(kReleases)) {
    // Before the call, after which another thread may be given the same handle.
    scratch_.keep(Ref::borrow(texts));
    check(PyDict_DelItem(held, handle.get()));
  } else if (Word& word = words_[param.slot]) {
    const Ref copy(PyBytes_FromString(reinterpret_cast<const char*>(word)));
    check(PyList_Append(texts, copy.get()));
    word = address_of(PyBytes_AS_STRING(copy.get()));
  }
}

int Call::run() {
  for (const Param& param : function_.params) {
    current_ = &param;
    prepare(param, param.input >= 0 ? arguments_[param.input] : nullptr);
    if (param.has(kHeld | kReleases)) hold_or_release(param);
  }
  current_ = nullptr;
  const int status = invoke();
  return function_.flags & kQueries ? fetch_queried(status) : status;
}

int Call::fetch_queried(int status) {
  for (int fetches = 0; fetches < kMaxFetches && (status == kInsufficientSize || (!fetches && !status)); ++fetches) {
    bool grown = false;
    for (const Param& param : function_.params) grown |= param.has(kQueried) && grow(param);
    if (!grown) return fetches ? status : 0;
    status = invoke();
  }
  return status;
}

bool Call::grow(const Param& param) {
  Slot& slot = slots_[param.slot];
  if (param.length >= 0) {
    const std::size_t wanted = length(param);
    if (wanted <= slot.count) return false;
    allocate_output(param, wanted);
    return true;
  }
  bool grown = false;
  for (const Field& field : param.type->fields) {
    grown |= field.type->kind == Kind::list && grow_list(*as_storage(slot.object), field);
  }
  return grown;
}

inline Ref Call::output(const Param& param) {
  const Type& type = *param.type;
  Slot& slot = slots_[param.slot];
  std::byte* data = pointer_to(words_[param.slot]);
  switch (param.role) {
    case Role::cell:
    case Role::returned: return load(type, reinterpret_cast<std::byte*>(&slot.cell));
    case Role::array_out: return array_output(param);
    case Role::lent: return load_list(type, pointer_to(slot.cell), slot.cell ? length(param) : 0);
    case Role::variant: return load_variant(*slot.type, data, slot.count);
    case Role::variants_out: return variants_output(param);
    case Role::field: return load(type, data);
    case Role::text_out: {
      const char* text = slot.count ? reinterpret_cast<const char*>(data) : "";
      if (!type.has(kUnicode)) return Ref(PyBytes_FromStringAndSize(text, static_cast<Py_ssize_t>(slot.count)));
      return Ref(PyUnicode_DecodeUTF8(text, static_cast<Py_ssize_t>(strnlen(text, slot.count)), "replace"));
    }
    default: return Ref::borrow(slot.object);
  }
}

void Call::collect(PyObject** results) {
  for (const Param& param : function_.params) {
    if (param.output >= 0) {
      PyObject* result = results[param.output] = output(param).release();
      if (param.has(kKept)) keep_alive(result, scratch_.release());
    } else if (param.role == Role::array_in && param.has(kWritten)) {
      write_back(param);
    }
  }
}

Ref Call::array_output(const Param& param) {
  const Type& element = *param.type;
  const Slot& slot = slots_[param.slot];
  std::byte* data = pointer_to(words_[param.slot]);
  if (!module_.raises)
    return load_list(element, data, param.has(kUsed) ? std::min(slot.count, length(param)) : slot.count);
  const std::size_t count = std::min(slot.count, length(param));
  if (element.kind == Kind::record) return view_storage(element, as_storage(slot.object)->data, count, slot.object);
  const Ref array(PyImport_ImportModule("array"));
  return Ref(PyObject_CallMethod(array.get(), "array", "sy#", element.size == 8 ? "Q" : "I",
                                 as_storage(slot.object)->data, static_cast<Py_ssize_t>(count * element.size)));
}

Ref Call::variants_output(const Param& param) {
  const auto* values = reinterpret_cast<const Word*>(words_[param.slot]);
  const auto* attributes = reinterpret_cast<const unsigned*>(words_[param.key]);
  const auto* sizes = param.extra >= 0 ? reinterpret_cast<const std::size_t*>(words_[param.extra]) : nullptr;
  Ref list(PyList_New(0));
  for (std::size_t index = 0; index < slots_[param.slot].count; ++index) {
    const Type& type = *variant_case(*param.type, attributes[index]).type;
    check(PyList_Append(list.get(), load_variant(type, pointer_to(values[index]), sizes ? sizes[index] : 0).get()));
  }
  return list;
}

void Call::write_back(const Param& param) {
  PyObject* items = slots_[param.slot].object;
  for (Py_ssize_t index = 0; items && index < PyTuple_GET_SIZE(items); ++index) {
    const std::size_t size = param.type->size;
    std::memcpy(as_storage(PyTuple_GET_ITEM(items, index))->data, pointer_to(words_[param.slot]) + index * size, size);
  }
}

}  // namespace cupola::bindings
