// The Python object for a library function.
#include <algorithm>

#include "call.hpp"

namespace cupola::bindings {
namespace {

struct Callable {
  PyObject base;
  vectorcallfunc vectorcall;
  const Module* module;
  const Function* function;
  /// `(SUCCESS,)`, which is the whole result of most calls. Null if failure raises.
  PyObject* success;
  PyObject* weak_references;
};

PyTypeObject* function_class;

const Callable& self_of(PyObject* object) { return *reinterpret_cast<Callable*>(object); }

const Param& input_at(const Function& function, int position) {
  return *std::ranges::find(function.params, position, &Param::input);
}

std::string signature(const Function& function) {
  std::string text;
  for (int position = 0; position < function.inputs; ++position) {
    const Param& param = input_at(function, position);
    text += std::string(position ? ", " : "") + param.name + (param.has(kDefault) ? "=0" : "");
  }
  return "(" + text + ")";
}

[[noreturn]] void refuse_call(const Function& function, const std::string& problem) {
  throw ArgumentError{PyExc_TypeError, problem + "; it takes " + signature(function)};
}

/// Puts positional and keyword arguments in order.
void bind(const Function& function, PyObject* const* given, Py_ssize_t count, PyObject* keywords, PyObject** bound) {
  if (count > function.inputs) refuse_call(function, "got " + std::to_string(count) + " arguments");
  std::fill(std::copy_n(given, count, bound), bound + function.inputs, nullptr);
  for (Py_ssize_t index = 0; keywords && index < PyTuple_GET_SIZE(keywords); ++index) {
    const char* name = PyUnicode_AsUTF8(PyTuple_GET_ITEM(keywords, index));
    if (!name) throw ErrorAlreadySet();
    const auto param = std::ranges::find_if(function.params,
                                            [&](const Param& p) { return p.input >= 0 && !std::strcmp(p.name, name); });
    if (param == function.params.end())
      refuse_call(function, std::string("got an unexpected keyword argument '") + name + "'");
    if (bound[param->input]) refuse_call(function, std::string("got multiple values for argument '") + name + "'");
    bound[param->input] = given[count + index];
  }
  for (const Param& param : function.params) {
    if (param.input < 0 || bound[param.input] || param.has(kDefault)) continue;
    refuse_call(function, std::string("is missing the argument '") + param.name + "'");
  }
}

Ref fail(const Callable& self, int status, int driver_status, PyObject* const* arguments) {
  const Function& function = *self.function;
  if (self.success) {
    Ref result(PyTuple_New(1 + function.outputs));
    PyTuple_SET_ITEM(result.get(), 0, enum_member(*self.module->status, Ref(PyLong_FromLong(status))).release());
    for (int index = 1; index <= function.outputs; ++index) PyTuple_SET_ITEM(result.get(), index, Py_NewRef(Py_None));
    return result;
  }
  const Ref values(PyDict_New()), make_error = package_attribute("_errors", "make_error");
  for (int position = 0; position < function.inputs; ++position) {
    if (arguments[position])
      check(PyDict_SetItemString(values.get(), input_at(function, position).name, arguments[position]));
  }
  const Ref error(PyObject_CallFunction(make_error.get(), "ssOii", self.module->name, function.name, values.get(),
                                        status, driver_status));
  PyErr_SetObject(reinterpret_cast<PyObject*>(Py_TYPE(error.get())), error.get());
  throw ErrorAlreadySet();
}

/// The results of a call that succeeded. `collect` writes the outputs to their places.
template <class Collect>
Ref succeed(const Callable& self, Collect collect) {
  const int outputs = self.function->outputs, first = self.success ? 1 : 0;
  if (outputs == 0 || first + outputs == 1) {
    PyObject* only = nullptr;
    collect(&only);
    return only ? Ref(only) : Ref::borrow(self.success ? self.success : Py_None);
  }
  Ref result(PyTuple_New(first + outputs));
  if (first) PyTuple_SET_ITEM(result.get(), 0, Py_NewRef(PyTuple_GET_ITEM(self.success, 0)));
  collect(reinterpret_cast<PyTupleObject*>(result.get())->ob_item + first);
  return result;
}

void report(const Function& function, const Param* param) noexcept {
  const char* role = param && param->input < 0 ? "(): result '" : "(): argument '";
  set_python_error(function.name + (param ? role + std::string(param->name) + "'" : "()"));
}

PyObject* call_function(PyObject* object, PyObject* const* arguments, std::size_t count, PyObject* keywords) noexcept {
  const python::BindingLock lock;
  const Callable& self = self_of(object);
  const Function& function = *self.function;
  PyObject* bound[kMaxSlots];
  const bool in_order = !keywords && PyVectorcall_NARGS(count) == function.inputs;
  Call call(*self.module, function, in_order ? arguments : bound);
  try {
    if (!in_order) bind(function, arguments, PyVectorcall_NARGS(count), keywords, bound);
    const int status = call.run();
    if (status) return fail(self, status, call.driver_status(), in_order ? arguments : bound).release();
    return succeed(self, [&](PyObject** results) { call.collect(results); }).release();
  } catch (...) {
    report(function, call.current());
    return nullptr;
  }
}

/// Most functions need none of what a Call offers, and they are the ones whose own cost is least.
PyObject* call_simple(PyObject* object, PyObject* const* arguments, std::size_t count, PyObject* keywords) noexcept {
  const python::BindingLock lock;
  const Callable& self = self_of(object);
  const Function& function = *self.function;
  if (keywords || PyVectorcall_NARGS(count) != function.inputs)
    return call_function(object, arguments, count, keywords);
  Word words[kMaxSlots], cells[kMaxSlots];
  alignas(16) std::byte stack[512];
  Scratch scratch(stack);
  const Param* current = nullptr;
  try {
    for (const Param& param : function.params) {
      current = &param;
      if (param.role == Role::cell) {
        cells[param.slot] = param.input >= 0 ? to_word(*param.type, arguments[param.input]) : param.constant;
        words[param.slot] = address_of(cells + param.slot);
        continue;
      }
      PyObject* input = arguments[param.input];
      if (param.type->kind == Kind::kernel_params) {
        words[param.slot] = pack_kernel_params(input, scratch);
      } else if (param.role == Role::value || PyLong_CheckExact(input)) {
        words[param.slot] = to_word(*param.type, input);
      } else {
        return call_function(object, arguments, count, keywords);  // A buffer, whose length must be checked.
      }
    }
    current = nullptr;
    const auto status = static_cast<int>(call_library(*self.module, function, words));
    if (status) return fail(self, status, 0, arguments).release();
    if (!function.outputs) return Py_NewRef(self.success ? self.success : Py_None);

    const auto collect = [&](PyObject** results) {
      for (const Param& param : function.params) {
        if (param.output >= 0) results[param.output] = load_word(*param.type, cells + param.slot).release();
      }
    };
    return succeed(self, collect).release();
  } catch (...) {
    report(function, current);
    return nullptr;
  }
}

std::string module_name(const Callable& self) { return std::string("cupola.bindings.") + self.module->name; }

std::string name_of(const Callable& self) { return self.function->name; }

std::string qualified_name(const Callable& self) {
  const bool checked = !self.module->raises && !self.success && self.function->result != Result::bare;
  return (checked ? "checked." : "") + name_of(self);
}

std::string text_signature(const Callable& self) { return signature(*self.function); }

std::string documentation(const Callable& self) {
  const std::string outputs = self.function->output_hints;
  const std::string text = std::string("Calls ") + self.function->prototype + ".\n\n";
  if (self.success) {
    const std::string rest = outputs.empty() ? ",)." : ", " + outputs + "). All but the status are None on failure.";
    return text + "Returns (status: " + self.module->status->name + rest;
  }
  const std::string results = self.function->outputs > 1 ? "(" + outputs + ")" : outputs.empty() ? "None" : outputs;
  return text + "Returns " + results + ". Raises on failure.";
}

template <std::string (*Text)(const Callable&)>
PyObject* get_text(PyObject* self, void* /*unused*/) {
  return guarded("", [&] { return Ref(PyUnicode_FromString(Text(self_of(self)).c_str())); });
}

PyObject* show(PyObject* self) {
  const Callable& callable = self_of(self);
  return PyUnicode_FromFormat("<function %s.%s>", module_name(callable).c_str(), qualified_name(callable).c_str());
}

/// Pickled by name, like any function.
PyObject* reduce(PyObject* self, PyObject* /*unused*/) { return get_text<qualified_name>(self, nullptr); }

/// Having __get__ is what makes `inspect` and `help` take it for a function.
PyObject* get_unbound(PyObject* self, PyObject* /*instance*/, PyObject* /*owner*/) { return Py_NewRef(self); }

}  // namespace

void make_function_class() {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Callable, vectorcall), READONLY, nullptr},
      {"__weaklistoffset__", T_PYSSIZET, offsetof(Callable, weak_references), READONLY, nullptr},
      {}};
  static PyMethodDef methods[] = {{"__reduce__", reduce, METH_NOARGS, nullptr}, {}};
  static PyGetSetDef attributes[] = {{"__name__", get_text<name_of>},
                                     {"__qualname__", get_text<qualified_name>},
                                     {"__module__", get_text<module_name>},
                                     {"__doc__", get_text<documentation>},
                                     {"__text_signature__", get_text<text_signature>},
                                     {}};
  PyType_Slot slots[] = {{Py_tp_call, slot(PyVectorcall_Call)},
                         {Py_tp_repr, slot(show)},
                         {Py_tp_descr_get, slot(get_unbound)},
                         {Py_tp_members, members},
                         {Py_tp_methods, methods},
                         {Py_tp_getset, attributes},
                         {}};
  PyType_Spec spec{"cupola.bindings._native.function", sizeof(Callable), 0,
                   Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  function_class = reinterpret_cast<PyTypeObject*>(Ref(PyType_FromSpec(&spec)).release());
}

Ref new_function(const Module& module, const Function& function, const Ref& success) {
  Ref object(function_class->tp_alloc(function_class, 0));
  auto& callable = *reinterpret_cast<Callable*>(object.get());
  callable.vectorcall = function.flags & kSimple ? call_simple : call_function;
  callable.module = &module;
  callable.function = &function;
  // Never released: a function lasts as long as its module's classes, which is for ever.
  callable.success = function.result == Result::bare ? nullptr : Py_XNewRef(success.get());
  return object;
}

std::pair<const Module*, const Function*> entries_of(PyObject* object) {
  if (!Py_IS_TYPE(object, function_class)) refuse_type(object, "a function of cupola.bindings");
  return {self_of(object).module, self_of(object).function};
}

}  // namespace cupola::bindings
