#include "binding/classes.hpp"

namespace cupola::python {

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

nb::object first_living(const nb::tuple& key, nb::handle fresh) {
  static constinit Lazy weak_dictionary("weakref", "WeakValueDictionary");
  // Not a static with a guard: the import lets other threads in.
  static PyObject* known = nullptr;
  if (!known) known = weak_dictionary.get()().release().ptr();
  const nb::handle objects = known;
  nb::object found = objects.attr("setdefault")(key, fresh);
  // One caller's close() must not take the object from later ones.
  if (nb::getattr(found, "is_closed", nb::none()).is(Py_True)) objects[key] = found = nb::borrow(fresh);
  return found;
}

}  // namespace cupola::python
