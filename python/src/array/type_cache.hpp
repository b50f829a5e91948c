#pragma once

#include <Python.h>

#include <array>

namespace cupola::python {

/// Remembers a value for each of the Python types seen lately. It holds no reference: CPython's version tag tells a
/// type from one that was changed since, or made later at the same address.
template <class Value>
class TypeCache {
 public:
  /// Null where the type is not known. The result lasts until the next `set`.
  const Value* find(PyTypeObject* type) const noexcept {
    const Entry& entry = entries_[type->tp_version_tag % entries_.size()];
    return entry.type == type && entry.tag == type->tp_version_tag ? &entry.value : nullptr;
  }

  /// A type has no tag until one of its attributes is looked up, and is not remembered before that.
  void set(PyTypeObject* type, const Value& value) {
    if (const unsigned tag = type->tp_version_tag) entries_[tag % entries_.size()] = {type, tag, value};
  }

 private:
  struct Entry {
    PyTypeObject* type = nullptr;
    unsigned tag = 0;
    Value value{};
  };
  std::array<Entry, 256> entries_;
};

}  // namespace cupola::python
