// The Python objects that stand for C values: handles, structs and enums.
#pragma once

#include <cstddef>
#include <vector>

#include "python.hpp"
#include "tables.hpp"

namespace cupola::bindings {

/// What a pointer inside a struct was set from.
struct Kept {
  std::byte* at;
  Ref objects;
  /// For a list: its field, where it pointed and how long it was.
  const Field* field = nullptr;
  Word target = 0;
  std::size_t length = 0;
};

/// A handle: one word of its own, or a view of one that `owner` holds.
struct Handle {
  PyObject base;
  const Type* type;
  std::byte* data;
  PyObject* owner;
  Word word;
};

/// `count` values in memory of its own, or a view of memory that `owner` holds.
struct Storage {
  PyObject base;
  const Type* type;
  std::byte* data;
  PyObject* owner;
  void* memory;
  std::size_t count;
  /// Only the outermost struct keeps things: its views use its list.
  std::vector<Kept>* kept;
  bool readonly;

  /// The object that must outlive views of this one.
  Storage& holder() noexcept;
};

/// The classes that all handles, and all structs and records, derive from. Struct derives from Storage.
extern PyTypeObject *handle_class, *storage_class, *struct_class;

inline Handle* as_handle(PyObject* object) noexcept {
  return PyObject_TypeCheck(object, handle_class) ? reinterpret_cast<Handle*>(object) : nullptr;
}

inline Storage* as_storage(PyObject* object) noexcept {
  return PyObject_TypeCheck(object, storage_class) ? reinterpret_cast<Storage*>(object) : nullptr;
}

inline Storage& storage_of(const Ref& object) noexcept { return *reinterpret_cast<Storage*>(object.get()); }

/// The entry of a class or of the nearest of its bases that has one, or null.
const Type* type_of_class(PyTypeObject* cls) noexcept;

/// The same, for a class that is about to be instantiated. Refuses the abstract bases.
const Type& require_type(PyTypeObject* cls);

/// Creates the base classes.
void make_handle_base();
void make_storage_bases();

/// Creates the class of an enum, handle or record, and adds it to `scope` if it is a public one.
void make_class(const Module& module, const Type& type, PyObject* scope);

/// A handle with this value.
Ref new_handle(const Type& type, Word value);

/// A handle that reads and writes `data`.
Ref view_handle(const Type& type, std::byte* data, PyObject* owner);

void delete_handle(PyObject* self);

/// `count` zeroed values, with their initial fields set. `cls` defaults to the type's own.
Ref new_storage(const Type& type, std::size_t count = 1, PyTypeObject* cls = nullptr);

/// A view of `count` values at `data`.
Ref view_storage(const Type& type, std::byte* data, std::size_t count, PyObject* owner, PyTypeObject* cls = nullptr);

/// The attributes for a struct's fields.
PyGetSetDef* field_attributes(const Type& type);

/// A struct's fields, one to a line.
PyObject* show_struct(PyObject* self);

/// Points a list field to as many zeroed elements as its count field asks for. False if it already has as many.
bool grow_list(Storage& record, const Field& field);

/// Refuses a struct that claims a longer list than it was given.
void check_lists(Storage& record);

/// The member of an enum, or a nameless one where the headers knew no such value.
Ref enum_member(const Type& type, const Ref& value);

/// The value of an enumerator or constant.
Ref member_value(const Member& member);

}  // namespace cupola::bindings
