#include "binding/classes.hpp"

namespace cupola::python {

nb::object allocate_instance(nb::handle type, nb::handle base) {
  if (!nb::type_check(type) || nb::type_info(type) != nb::type_info(base)) {
    throw TypeError(concat("this makes a ", nb::type_name(base).c_str(), ", not a ", nb::repr(type).c_str()));
  }
  return nb::inst_alloc(type);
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
