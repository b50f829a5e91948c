#include "core/arrays/cupy.hpp"

#include <vector>

namespace cupola::python {
namespace {

/// More than NumPy has types of number. A program can make further dtype objects, which then take the slow way.
constexpr std::size_t kMostDTypes = 32;

nb::handle name(const char* text) { return PyUnicode_InternFromString(text); }

DType dtype_from(nb::handle dtype) {
  static auto& known = *new std::vector<std::pair<nb::object, DType>>;
  for (const auto& [object, type] : known) {
    if (object.is(dtype)) return type;
  }
  if (known.size() == kMostDTypes) return {};
  return known.emplace_back(nb::borrow(dtype), DType::from_typestr(nb::str(dtype.attr("str")).c_str())).second;
}

void* to_pointer(nb::handle number) {
  void* pointer = PyLong_AsVoidPtr(number.ptr());
  if (!pointer && PyErr_Occurred()) throw nb::python_error();
  return pointer;
}

}  // namespace

bool is_cupy_array(PyTypeObject* type) { return derives_from(type, "cupy._core.core._ndarray_base"); }

std::optional<ForeignArray> read_plain_cupy(nb::handle object) {
  static const nb::handle contiguous = name("_c_contiguous"), dtype = name("dtype"), data = name("data"),
                          ptr = name("ptr"), device_id = name("device_id");
  if (!nb::getattr(object, contiguous, nb::none()).is(Py_True)) return std::nullopt;
  const DType type = dtype_from(nb::getattr(object, dtype));
  const nb::object memory = nb::getattr(object, data);
  ForeignArray array{.tensor = {.data = to_pointer(nb::getattr(memory, ptr)),
                                .device = {kDLCUDA, nb::cast<int>(nb::getattr(memory, device_id))},
                                .dtype = {type.kind, type.bits, type.lanes}}};
  if (!type.is_known() || !array.tensor.data || array.tensor.device.device_id < 0) return std::nullopt;
  return array;
}

CUstream current_cupy_stream(int device) {
  static constinit Lazy current("cupy.cuda", "get_current_stream");
  static const nb::handle ptr = name("ptr");
  // Before CuPy 13 it takes no GPU, and gives the current one's stream, which is also what its arrays name.
  static bool takes_device = true;
  nb::object stream;
  try {
    if (takes_device) stream = current.get()(device);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    takes_device = false;
  }
  if (!stream.is_valid()) stream = current.get()();
  return static_cast<CUstream>(to_pointer(nb::getattr(stream, ptr)));
}

}  // namespace cupola::python
