#include "binding/binding.hpp"

#include "support/interpreter.hpp"

namespace cupola::python {
namespace {

struct DropReference {
  void operator()(void* object) const noexcept {
    const AcquireGil gil;
    if (!gil) return;
    Py_DECREF(static_cast<PyObject*>(object));
    Py_XDECREF(companion);
  }

  PyObject* companion;
};

}  // namespace

nb::handle Lazy::get() const {
  if (!value_) value_ = nb::object(nb::module_::import_(module_).attr(name_)).release().ptr();
  return value_;
}

std::shared_ptr<void> keep(nb::handle object, nb::handle companion) {
  return {static_cast<void*>(object.inc_ref().ptr()), DropReference{companion.inc_ref().ptr()}};
}

nb::object kept(const std::shared_ptr<void>& owner) {
  if (!std::get_deleter<DropReference>(owner)) return nb::none();
  return nb::borrow(static_cast<PyObject*>(owner.get()));
}

nb::object to_options(nb::handle options, const Lazy& type) {
  if (options.is_none() || nb::isinstance(options, type.get())) return nb::borrow(options);
  if (nb::isinstance<nb::dict>(options)) return type.get()(**options);
  throw TypeError(concat("options must be a ", type.name(), " or a dict of its fields, not ", class_name(options)));
}

bool flag(nb::handle options, const char* name) { return static_cast<bool>(nb::bool_(nb::getattr(options, name))); }

nb::object driver_handle(const char* type, std::uintptr_t value) {
  static constinit Lazy driver("cupola.bindings.driver", "__dict__");
  return driver.get()[type](value);
}

std::uintptr_t to_address(nb::handle value, const char* what) {
  const PyNumberMethods* methods = Py_TYPE(value.ptr())->tp_as_number;
  // Handles have __int__ alone. So has a float, which is never an address.
  if (!methods || !(methods->nb_index || (methods->nb_int && !methods->nb_float))) {
    throw TypeError(concat(what, " must be an int or a handle, not ", class_name(value)));
  }
  const nb::int_ number(value);
  const unsigned long long address = PyLong_AsUnsignedLongLong(number.ptr());
  if (address == ~0ULL && PyErr_Occurred()) {
    PyErr_Clear();
    throw OverflowError(concat(what, " must be an address, from 0 to 2**64 - 1, not ", nb::str(number).c_str()));
  }
  return address;
}

long long to_integer(nb::handle value, const char* what, long long lowest, long long highest) {
  if (!PyIndex_Check(value.ptr())) {
    // Programs write 1e6 and n / 2. cuda.core would also cut off a fraction, in silence.
    if (PyFloat_Check(value.ptr()) && nb::bool_(value.attr("is_integer")())) {
      return to_integer(nb::int_(value), what, lowest, highest);
    }
    throw TypeError(concat(what, " must be an int, not ", class_name(value)));
  }
  int overflow = 0;
  const long long number = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  if (number == -1 && PyErr_Occurred()) throw nb::python_error();
  if (overflow || number < lowest || number > highest) [[unlikely]] {
    static constinit Lazy range_error("cupola.core._errors", "RangeError");
    PyErr_Format(range_error.get().ptr(), "%s must be from %lld to %lld, not %S", what, lowest, highest, value.ptr());
    throw nb::python_error();
  }
  return number;
}

std::string class_name(nb::handle object) {
  // NVIDIA's classes have the same names as ours, and "must be an Event, not Event" explains nothing.
  const nb::str home(nb::getattr(object.type(), "__module__", nb::none()));
  return concat(std::string_view(home.c_str()).starts_with("cuda.core.") ? "cuda.core." : "",
                nb::str(object.type().attr("__name__")).c_str());
}

void forbid_construction(nb::handle type, const char* advice) {
  nb::cpp_function_def(
      [advice](nb::handle self, const nb::args&, const nb::kwargs&) {
        throw StateError(concat(class_name(self), " cannot be constructed directly; ", advice));
      },
      nb::scope(type), nb::name("__init__"), nb::is_method(),
      nb::sig("def __init__(self, *args: object, **kwargs: object) -> None"));
}

void forbid_pickling(nb::handle type, const char* reason) {
  nb::cpp_function_def(
      [reason](nb::handle self) -> nb::tuple {
        throw TypeError(concat("cannot pickle a ", class_name(self), ": ", reason));
      },
      nb::scope(type), nb::name("__reduce__"), nb::is_method(), nb::sig("def __reduce__(self) -> typing.NoReturn"));
}

}  // namespace cupola::python
