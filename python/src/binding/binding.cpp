#include "binding/binding.hpp"

#include <utility>

#include <cmath>
#include "binding/options.hpp"
#include "interpreter/interpreter.hpp"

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
  refuse_type(options, "options", concat("a ", type.name(), " or a dict of its fields"));
}

bool flag(nb::handle options, const char* name) { return static_cast<bool>(nb::bool_(nb::getattr(options, name))); }

std::uintptr_t to_address(nb::handle value, const char* what) {
  const PyNumberMethods* methods = Py_TYPE(value.ptr())->tp_as_number;
  const double real = PyFloat_Check(value.ptr()) ? PyFloat_AS_DOUBLE(value.ptr()) : 0.5;
  const bool is_whole = real == std::trunc(real) && std::abs(real) <= 0x1p53;
  // Handles have __int__ alone. So has a float, which must be whole and below where floats start to round.
  if (!methods || !(is_whole || methods->nb_index || (methods->nb_int && !methods->nb_float))) {
    refuse_type(value, what, "an int or a handle");
  }
  const nb::int_ number(value);
  const unsigned long long address = PyLong_AsUnsignedLongLong(number.ptr());
  if (address == ~0ULL && PyErr_Occurred()) {
    PyErr_Clear();
    throw OverflowError(concat(what, " must be an address, from 0 to 2**64 - 1, not ", str_of(number)));
  }
  return address;
}

long long to_integer(nb::handle value, const char* what, long long lowest, long long highest) {
  if (!PyIndex_Check(value.ptr())) {
    // Programs write 1e6 and n / 2. cuda.core would also cut off a fraction, in silence.
    if (PyFloat_Check(value.ptr()) && nb::bool_(value.attr("is_integer")())) {
      return to_integer(nb::int_(value), what, lowest, highest);
    }
    refuse_type(value, what, "an int");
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

nb::object checked(PyObject* result) {
  if (!result) throw nb::python_error();
  return nb::steal(result);
}

std::string str_of(nb::handle object) {
  const nb::bytes text(checked(PyUnicode_AsEncodedString(nb::str(object).ptr(), "utf-8", "backslashreplace")));
  return {text.c_str(), text.size()};
}

nb::str to_readable(std::string_view text) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it is given the size
  return nb::str(checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace")));
}

std::string class_name(nb::handle object) {
  // NVIDIA's classes have the same names as ours, and "must be an Event, not Event" explains nothing.
  const std::string home = str_of(nb::getattr(object.type(), "__module__", nb::none()));
  return (home.starts_with("cuda.core.") ? "cuda.core." : "") + str_of(object.type().attr("__name__"));
}

void set_current_error() noexcept {
  const BindingLock lock;
  // nanobind's translators have no entry point of their own, so a bound function throws the exception again.
  static thread_local std::exception_ptr pending;
  static const nb::handle rethrow =
      nb::cpp_function([] { std::rethrow_exception(std::exchange(pending, nullptr)); }).release();
  pending = std::current_exception();
  Py_XDECREF(PyObject_CallNoArgs(rethrow.ptr()));
}

void refuse_type(nb::handle object, const char* what, std::string_view wanted) {
  throw TypeError(concat(what, " must be ", wanted, ", not ", class_name(object)));
}

void refuse_class(nb::handle object, const char* what, nb::handle wanted) {
  const std::string name = str_of(wanted.attr("__name__"));
  refuse_type(object, what, concat(name.find_first_of("AEIO") == 0 ? "an " : "a ", name));
}

nb::object allocate_instance(nb::handle type, nb::handle base) {
  if (!nb::type_check(type) || nb::type_info(type) != nb::type_info(base)) {
    throw TypeError(concat("this makes a ", nb::type_name(base).c_str(), ", not a ", repr_of(type)));
  }
  return nb::inst_alloc(type);
}

}  // namespace cupola::python
