// From C to Python.
#include "convert.hpp"

namespace cupola::bindings {
namespace {

Ref load_text(const Type& type, const char* text, std::size_t length) {
  const auto size = static_cast<Py_ssize_t>(length);
  return Ref(type.has(kUnicode) ? PyUnicode_DecodeUTF8(text, size, "replace") : PyBytes_FromStringAndSize(text, size));
}

Ref load_record(const Type& type, std::byte* data, PyObject* owner) {
  if (owner) return view_storage(type, data, 1, owner);
  // The class may be another module's, whose entry is then the one that describes it.
  Ref copy = new_storage(require_type(reinterpret_cast<PyTypeObject*>(type.python_class)));
  std::memcpy(storage_of(copy).data, data, type.size);
  return copy;
}

template <class Real>
Ref load_real(const std::byte* data) {
  Real value = 0;
  std::memcpy(&value, data, sizeof(value));
  return Ref(PyFloat_FromDouble(value));
}

}  // namespace

Ref load(const Type& type, std::byte* data, PyObject* owner) {
  const char* text = reinterpret_cast<const char*>(data);
  switch (type.kind) {
    case Kind::boolean: return Ref(PyBool_FromLong(read_word(type, data) != 0));
    case Kind::real: return type.size == sizeof(float) ? load_real<float>(data) : load_real<double>(data);
    case Kind::handle: return owner ? view_handle(type, data, owner) : load_word(type, data);
    case Kind::record: return load_record(type, data, owner);
    case Kind::bytes: return load_text(type, text, type.size);
    case Kind::text: return load_text(type, text, strnlen(text, type.size));
    case Kind::array: return load_list(*type.element, data, type.size / type.element->size, owner);
    case Kind::string:
      text = reinterpret_cast<const char*>(read_word(type, data));
      return text ? load_text(type, text, std::strlen(text)) : Ref::borrow(Py_None);
    default: return load_word(type, data);
  }
}

Ref load_list(const Type& element, std::byte* data, std::size_t count, PyObject* owner) {
  Ref list(PyList_New(static_cast<Py_ssize_t>(count)));
  for (std::size_t index = 0; index < count; ++index) {
    PyList_SET_ITEM(list.get(), index, load(element, data + index * element.size, owner).release());
  }
  return list;
}

Ref dtype_spec(const Type& type) {
  if (type.kind == Kind::text) return Ref(Py_BuildValue("s(I)", "i1", type.size));
  if (type.kind == Kind::array) {
    return Ref(Py_BuildValue("O(I)", dtype_spec(*type.element).get(), type.size / type.element->size));
  }
  if (type.kind != Kind::record) {
    const bool is_unsigned = type.kind == Kind::boolean || (type.kind == Kind::integer && !type.has(kSigned));
    return Ref(PyUnicode_FromFormat("%c%u", type.kind == Kind::real ? 'f' : is_unsigned ? 'u' : 'i', type.size));
  }
  const Ref names(PyList_New(0)), formats(PyList_New(0)), offsets(PyList_New(0));
  for (const Field& field : type.root().fields) {
    check(PyList_Append(names.get(), Ref(PyUnicode_FromString(field.name)).get()));
    check(PyList_Append(formats.get(), dtype_spec(*field.type).get()));
    check(PyList_Append(offsets.get(), Ref(PyLong_FromSize_t(field.offset)).get()));
  }
  return Ref(Py_BuildValue("{sOsOsOsI}", "names", names.get(), "formats", formats.get(), "offsets", offsets.get(),
                           "itemsize", type.size));
}

}  // namespace cupola::bindings
