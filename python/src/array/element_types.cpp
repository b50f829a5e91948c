// Element types, as Python's libraries name them.

#include "array/views.hpp"

namespace cupola::python {
namespace {

constinit Lazy numpy_dtype_type("numpy", "dtype");

}  // namespace

nb::object numpy_dtype(DType type) {
  const std::string name = type.string();
  const auto unsupported = [&](const char* reason) {
    PyErr_Format(PyExc_NotImplementedError, "NumPy has no dtype for %s%s", name.c_str(), reason);
    return nb::python_error();
  };
  if (type.lanes != 1) throw unsupported(": vector dtypes are not supported");
  if (DType::from_name(name) != type)
    throw TypeError(concat("unsupported dtype: DLPack's code ", static_cast<int>(type.kind), " with ",
                           static_cast<int>(type.bits), " bits"));
  if (!type.typestr().empty()) return numpy_dtype_type.get()(name);
  const nb::object extension = nb::steal(PyImport_ImportModule("ml_dtypes"));
  if (!extension.is_valid()) throw unsupported(" unless the ml_dtypes package is installed");
  if (!nb::hasattr(extension, name.c_str())) throw unsupported(", nor has ml_dtypes");
  return numpy_dtype_type.get()(extension.attr(name.c_str()));
}

}  // namespace cupola::python

cupola::python::ElementType nanobind::detail::type_caster<cupola::python::ElementType>::read(handle source,
                                                                                             const char* /*what*/) {
  using namespace cupola;
  using namespace cupola::python;
  // Neither a plain name nor PyTorch's "torch.float32" needs NumPy.
  const std::string text = str_of(source);
  const bool is_name = nb::isinstance<nb::str>(source) || text.starts_with("torch.");
  if (const DType type = DType::from_name(text.substr(text.rfind('.') + 1)); is_name && type.is_known())
    return {type, type.size()};

  const nb::object numpy = numpy_dtype_type.get()(source);
  if (flag(numpy, "hasobject")) throw TypeError("an array of Python objects cannot be shared with a GPU");
  DType type = DType::from_name(str_of(numpy.attr("name")));
  // ml_dtypes pads a number narrower than a byte, and DLPack packs it.
  if (type.bits % 8 != 0) type = {};
  // `isnative` overlooks the arrays inside a record.
  if (flag(numpy, "names") ? !numpy.equal(numpy.attr("newbyteorder")("=")) : !flag(numpy, "isnative"))
    type = {DType::byte_swapped};
  return {type, nb::cast<std::size_t>(numpy.attr("itemsize")), numpy};
}
