// Reads and writes the fields of structs, and keeps alive what their pointers were set from.
#include <algorithm>

#include "convert.hpp"

namespace cupola::bindings {
namespace {

Storage& self_of(PyObject* object) { return *reinterpret_cast<Storage*>(object); }

/// What the count field says, for the field at `at`.
std::size_t stated_length(const Field& field, const std::byte* at) {
  return read_word(*field.count()->type, at - field.offset + field.count()->offset);
}

/// The list that the pointer at `at` was set from, unless C code has pointed it elsewhere since.
const Kept* find_list(Storage& record, const std::byte* at) {
  if (const auto* kept = record.holder().kept) {
    for (const Kept& entry : *kept) {
      if (entry.at == at && entry.field && entry.target == read_word(kAddress, at)) return &entry;
    }
  }
  return nullptr;
}

/// Replaces what is kept for `size` bytes at `at`.
void replace_kept(Storage& record, const std::byte* at, std::size_t size, std::vector<Kept> entries) {
  auto*& kept = record.holder().kept;
  if (!kept && entries.empty()) return;
  if (!kept) kept = new std::vector<Kept>;
  for (const Kept& entry : *kept) {
    if (entry.at < at || entry.at >= at + size) entries.push_back(entry);
  }
  // The old objects go last, since that can run any code.
  kept->swap(entries);
}

void point_list(Storage& record, const Field& field, Ref elements) {
  std::byte* at = record.data + field.offset;
  const std::size_t length = storage_of(elements).count;
  const Word target = length ? address_of(storage_of(elements).data) : 0;
  write_word(kAddress, at, target);
  replace_kept(record, at, sizeof(Word), {{at, std::move(elements), &field, target, length}});
}

/// Copies a struct over the one at `at`, and keeps what the original keeps.
void copy_record(Storage& record, const Type& type, std::byte* at, PyObject* value) {
  Storage& source = to_record(type, value);
  std::vector<Kept> entries;
  if (const auto* kept = source.holder().kept) {
    for (const Kept& entry : *kept) {
      if (entry.at < source.data || entry.at >= source.data + type.size) continue;
      entries.emplace_back(entry).at = at + (entry.at - source.data);
    }
  }
  std::memmove(at, source.data, type.size);
  replace_kept(record, at, type.size, std::move(entries));
}

void set_value(Storage& record, const Type& type, std::byte* at, PyObject* value) {
  if (type.kind == Kind::record) return copy_record(record, type, at, value);
  Scratch scratch;
  store(type, at, value, scratch);
  if (Ref objects = scratch.release(); objects.get()) {
    replace_kept(record, at, type.size, {{at, std::move(objects)}});
  } else if (type.kind == Kind::address || type.kind == Kind::kernel_params) {
    // The new value may be an address inside what was kept, as in `p.kernelParams = p.kernelParams`.
    if (read_word(type, at) == 0) replace_kept(record, at, type.size, {});
  }
}

/// Sets a list, or an array of which a count field says how much is in use.
void set_elements(Storage& record, const Field& field, PyObject* value) {
  const Type &type = *field.type, &element = *type.element;
  const Ref items = value == Py_None ? Ref(PyTuple_New(0)) : to_items(value);
  const std::size_t length = PyTuple_GET_SIZE(items.get());
  if (type.kind == Kind::array && length > type.size / element.size) {
    refuse_size("has room for " + std::to_string(type.size / element.size) + " elements, not " +
                std::to_string(length));
  }
  Ref elements = new_storage(element, length, storage_class);
  for (std::size_t index = 0; index < length; ++index) {
    Storage& copy = storage_of(elements);
    set_value(copy, element, copy.data + index * element.size, PyTuple_GET_ITEM(items.get(), index));
  }
  if (type.kind == Kind::array) {
    std::memcpy(record.data + field.offset, storage_of(elements).data, length * element.size);
  } else {
    point_list(record, field, std::move(elements));
  }
  if (type.has(kNumpy)) write_word(*field.count()->type, record.data + field.count()->offset, length);
}

Ref get_elements(PyObject* self, const Field& field) {
  const Type &type = *field.type, &element = *type.element;
  std::byte* data = self_of(self).data + field.offset;
  std::size_t length = field.count() ? stated_length(field, data) : 1;
  Ref owner = Ref::borrow(self);
  if (type.kind == Kind::array) {
    const std::size_t capacity = type.size / element.size;
    length = field.count() ? std::min(length, capacity) : capacity;
  } else {
    if (const Kept* list = find_list(self_of(self), data)) {
      length = type.has(kNumpy) ? std::min(length, list->length) : list->length;
      owner = list->objects;
    }
    data = pointer_to(read_word(type, data));
    if (!data && type.has(kFilled)) {
      owner = new_storage(element, length);
      data = storage_of(owner).data;
    }
    if (!data || !length) return Ref(PyList_New(0));
  }
  if (!type.has(kNumpy)) {
    Ref list = load_list(element, data, length, owner.get());
    // cuda-bindings gives copies, which programs change and then add to another list.
    for (std::size_t index = 0; element.kind == Kind::record && index < length; ++index) {
      Ref copy = new_storage(element, 1);
      copy_record(storage_of(copy), element, storage_of(copy).data, PyList_GET_ITEM(list.get(), index));
      check(PyList_SetItem(list.get(), static_cast<Py_ssize_t>(index), copy.release()));
    }
    return list;
  }
  Ref view = view_storage(element, data, length, owner.get());
  if (element.kind == Kind::record) return view;
  const Ref as_array = package_attribute("_records", "as_array");
  return Ref(PyObject_CallFunctionObjArgs(as_array.get(), view.get(), dtype_spec(element).get(), nullptr));
}

/// Whether Python, with NumPy, serves the field: a record array gives plain values only for one record's scalars.
bool is_column(const Storage& record, const Field& field) {
  const Kind kind = field.type->kind;
  const bool compound = kind == Kind::record || kind == Kind::array || kind == Kind::text;
  return record.type->has(kColumns) && (record.count != 1 || compound);
}

PyObject* get_field(PyObject* self, void* closure) {
  const Field& field = *static_cast<const Field*>(closure);
  return guarded(field.name, [&] {
    if (is_column(self_of(self), field)) return Ref(PyObject_CallMethod(self, "__getitem__", "s", field.name));
    if (field.type->kind == Kind::array || field.type->kind == Kind::list) return get_elements(self, field);
    return load(*field.type, self_of(self).data + field.offset, self);
  });
}

int set_field(PyObject* self, PyObject* value, void* closure) {
  const Field& field = *static_cast<const Field*>(closure);
  Storage& record = self_of(self);
  const python::BindingLock lock;
  try {
    if (!value) throw ArgumentError{PyExc_AttributeError, "cannot be deleted"};
    if (record.readonly) throw ArgumentError{PyExc_ValueError, "is read-only"};
    if (is_column(record, field) && !(record.count == 1 && as_storage(value))) {
      return PyMapping_SetItemString(self, field.name, value);
    }
    if (field.type->kind == Kind::list || field.count()) {
      set_elements(record, field, value);
    } else {
      set_value(record, *field.type, record.data + field.offset, value);
    }
    return 0;
  } catch (...) {
    set_python_error(std::string(record.type->name) + "." + field.name);
    return -1;
  }
}

void show_fields(PyObject* self, const std::string& indent, std::string& text) {
  for (const Field& field : self_of(self).type->root().fields) {
    const Type& type = *field.type;
    const std::string_view name = field.name;
    const std::string_view stem = name.substr(0, name.find_first_of("0123456789"));
    if (stem == "reserved" || stem == "padding" || stem == "unused") continue;
    text += (text.empty() ? "" : "\n") + indent + field.name + " :";
    const std::byte* at = self_of(self).data + field.offset;
    // In a union, the bytes of a list that we did not set may be another member's, and no pointer at all.
    const bool unknown = type.kind == Kind::list && !find_list(self_of(self), at) &&
                         (read_word(type, at) || (type.has(kFilled) && stated_length(field, at)));
    Ref value = unknown ? from_word(type, read_word(type, at)) : Ref(get_field(self, const_cast<Field*>(&field)));
    if (type.kind == Kind::record) {
      show_fields(value.get(), indent + "    ", text);
      continue;
    }
    if (unknown || (type.kind == Kind::address && type.has(kHex))) value = Ref(PyNumber_ToBase(value.get(), 16));
    if (type.kind == Kind::bytes && type.has(kHex)) value = Ref(PyObject_CallMethod(value.get(), "hex", nullptr));
    if (type.kind == Kind::text) value = Ref(PyUnicode_FromEncodedObject(value.get(), nullptr, "replace"));
    const Ref shown(PyObject_Str(value.get()));
    const std::string_view lines = PyUnicode_AsUTF8(shown.get());
    // An array of structs takes several lines, which go under its name.
    const std::string new_line = "\n" + indent + "    ";
    text += lines.find('\n') == std::string_view::npos ? " " : new_line;
    for (const char character : lines) text += character == '\n' ? new_line : std::string(1, character);
  }
}

}  // namespace

PyGetSetDef* field_attributes(const Type& type) {
  // The class keeps pointers into this for as long as the process runs.
  auto* attributes = new PyGetSetDef[type.fields.size() + 1]();
  std::ranges::transform(type.fields, attributes, [&](const Field& field) {
    // Setting a list sets its count, and a count set alone would let C read past the list.
    const bool is_hidden = std::ranges::any_of(
        type.fields, [&](const Field& list) { return list.type->has(kNumpy) && list.count() == &field; });
    const char* name = is_hidden ? (new std::string("_field_" + std::string(field.name)))->c_str() : field.name;
    return PyGetSetDef{name, get_field, set_field, nullptr, const_cast<Field*>(&field)};
  });
  return attributes;
}

PyObject* show_struct(PyObject* self) {
  return guarded("a field", [&] {
    std::string text;
    show_fields(self, "", text);
    return Ref(PyUnicode_FromString(text.c_str()));
  });
}

bool grow_list(Storage& record, const Field& field) {
  const std::byte* at = record.data + field.offset;
  const Kept* list = find_list(record, at);
  const std::size_t length = stated_length(field, at);
  if (length <= (list ? list->length : 0)) return false;
  point_list(record, field, new_storage(*field.type->element, length, storage_class));
  return true;
}

void check_lists(Storage& record) {
  const auto* kept = record.holder().kept;
  if (!kept) return;
  for (const Kept& entry : *kept) {
    const bool inside = entry.at >= record.data && entry.at < record.data + record.type->size;
    if (!inside || !entry.field || !entry.field->count() || entry.target != read_word(kAddress, entry.at)) continue;
    if (const std::size_t stated = stated_length(*entry.field, entry.at); stated > entry.length) {
      refuse_size(std::string("has ") + entry.field->count()->name + " = " + std::to_string(stated) + ", but its " +
                  entry.field->name + " holds only " + std::to_string(entry.length));
    }
  }
}

}  // namespace cupola::bindings
