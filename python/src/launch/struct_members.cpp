#include "launch/struct_members.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "array/protocols.hpp"
#include "array/type_cache.hpp"

namespace cupola::python {
namespace {

using Members = std::vector<Argument::Member>;

/// All of a kernel's parameters hold less, so a larger value is refused for its size.
constexpr std::size_t kSizeLimit = 32768;
constexpr int kDepthLimit = 64;
constexpr std::size_t kDtypesRemembered = 1024;

std::size_t size_at(nb::handle object, const char* name) { return nb::cast<std::size_t>(object.attr(name)); }

[[noreturn]] void refuse_objects() {
  throw TypeError("a kernel cannot take Python objects; give the struct's members types of numbers");
}

[[noreturn]] void refuse_byte_order() {
  throw TypeError("a struct or array given by value is big-endian, and the GPU is little-endian; convert it first");
}

/// Flattens a type's description. Where the type of some bytes is not known, they become one opaque member.
class Flattener {
 public:
  /// The list lasts until the process ends. Bytes alone give null, as they may stand for anything.
  const Members* intern(bool is_record) && {
    const auto is_byte = [](const Argument::Member& member) {
      return !member.type.is_known() || (member.type.is_integer() && member.type.bits == 8);
    };
    if (!is_record && std::ranges::all_of(members_, is_byte)) return nullptr;
    std::ranges::sort(members_, {}, &Argument::Member::offset);
    static auto& lists = *new std::set<Members, Order>;
    return &*lists.insert(std::move(members_)).first;
  }

  void add_dtype(nb::handle dtype, std::size_t offset, std::size_t size, int depth = 0) {
    if (nb::bool_(dtype.attr("hasobject"))) refuse_objects();
    const nb::object base = dtype.attr("base");
    const nb::object names = base.attr("names");
    const std::size_t step = size_at(base, "itemsize");
    if (step == 0 || depth == kDepthLimit) return add({}, offset, size);
    if (!base.is(dtype)) return add_dtype(base, offset, size, depth + 1);
    if (names.is_none()) {
      if (!nb::bool_(dtype.attr("isnative"))) refuse_byte_order();
      const bool is_time = std::string_view("mM").find(str_of(dtype.attr("kind"))) != std::string_view::npos;
      return add(is_time ? dtype_of<std::int64_t>() : DType::from_name(str_of(dtype.attr("name"))), offset, size);
    }
    const nb::object fields = dtype.attr("fields");
    for (std::size_t at = offset; at < offset + size; at += step) {
      for (const nb::handle name : names) {
        const nb::object field = fields[name];
        add_dtype(field[0], at + nb::cast<std::size_t>(field[1]), size_at(field[0], "itemsize"), depth + 1);
      }
    }
  }

  void add_ctype(nb::handle type, std::size_t offset, std::size_t size, int depth = 0) {
    const auto is_a = [&](const char* base) { return derives_from(reinterpret_cast<PyTypeObject*>(type.ptr()), base); };
    if (size == 0 || depth == kDepthLimit || is_a("_ctypes.Union")) return add({}, offset, size);
    if (is_a("_ctypes.Array")) {
      const std::size_t step = size / size_at(type, "_length_");
      for (std::size_t at = 0; at < size; at += step) add_ctype(type.attr("_type_"), offset + at, step, depth + 1);
    } else if (is_a("_ctypes.Structure")) {
      for (const nb::handle each : type.attr("__mro__")) add_fields(each, offset, depth);
    } else if (is_a("_ctypes._SimpleCData")) {
      if (size > 1 && !nb::getattr(type, "__ctype_le__", type).is(type) && nb::getattr(type, "__ctype_be__").is(type)) {
        refuse_byte_order();
      }
      add_code(str_of(type.attr("_type_"))[0], size, offset, size);
    } else {
      add(dtype_of<std::uint64_t>(), offset, size);  // A pointer to data or to a function.
    }
  }

  /// `code` is a letter of the struct module.
  void add_code(char code, std::size_t item_size, std::size_t offset, std::size_t size) {
    if (code == 'O') refuse_objects();
    const auto is_one_of = [&](std::string_view codes) { return codes.find(code) != std::string_view::npos; };
    DType type{.bits = static_cast<std::uint8_t>(item_size * 8)};
    if (is_one_of("bhilqn")) type.kind = DType::signed_int;
    if (is_one_of("BHILQNPzZ")) type.kind = DType::unsigned_int;
    if (is_one_of("efd")) type.kind = DType::floating;
    if (code == '?') type.kind = DType::boolean;
    add(type, offset, size);
  }

 private:
  struct Order {
    bool operator()(const Members& a, const Members& b) const {
      const auto key = [](const Argument::Member& member) {
        return std::tuple(member.offset, member.type.kind, member.type.bits, member.type.lanes);
      };
      return std::ranges::lexicographical_compare(a, b, {}, key, key);
    }
  };

  /// The fields that this very class declares. Those of its bases come before them.
  void add_fields(nb::handle type, std::size_t offset, int depth) {
    const nb::object own = type.attr("__dict__");
    for (const nb::handle field : own.attr("get")("_fields_", nb::tuple())) {
      const std::size_t at = offset + size_at(own[field[0]], "offset");
      const auto size = nb::cast<std::size_t>(nb::module_::import_("ctypes").attr("sizeof")(field[1]));
      const bool is_bit_field = nb::len(field) > 2;
      is_bit_field ? add({}, at, size) : add_ctype(field[1], at, size, depth + 1);
    }
  }

  /// Fills `size` bytes with numbers of `type`.
  void add(DType type, std::size_t offset, std::size_t size) {
    if (type.kind == DType::complex) type = {DType::floating, static_cast<std::uint8_t>(type.bits / 2)};
    if (!type.is_known()) type = {DType::opaque, 8, static_cast<std::uint16_t>(size)};
    for (std::size_t at = 0; at < size; at += type.size()) members_.push_back({offset + at, type});
    // Only fields that overlap can be so many.
    if (members_.size() > 4 * kSizeLimit) throw TypeError("a struct given by value has too many overlapping members");
  }

  Members members_;
};

const Members* numpy_members(nb::handle object, std::size_t size) {
  static const nb::handle known = nb::dict().release();
  const nb::object dtype = object.attr("dtype");
  const nb::tuple key = nb::make_tuple(dtype, size);
  if (PyObject* found = PyDict_GetItem(known.ptr(), key.ptr())) return static_cast<Members*>(PyLong_AsVoidPtr(found));
  Flattener flattener;
  flattener.add_dtype(dtype, 0, size);
  const Members* members = std::move(flattener).intern(!dtype.attr("names").is_none());
  if (nb::len(known) >= kDtypesRemembered) PyDict_Clear(known.ptr());
  known[key] = reinterpret_cast<std::uintptr_t>(members);
  return members;
}

const Members* buffer_members(nb::handle object, std::size_t size) {
  const nb::object view = checked(PyMemoryView_FromObject(object.ptr()));
  const Py_buffer& buffer = *PyMemoryView_GET_BUFFER(view.ptr());
  std::string_view format = buffer.format ? buffer.format : "B";
  if (format.size() == 2 && format.find_first_of("@=<>!") == 0) {
    if (buffer.itemsize > 1 && format.find_first_of(">!") == 0) refuse_byte_order();
    format.remove_prefix(1);
  }
  if (format.size() != 1 || format == "B" || buffer.itemsize < 1 || buffer.itemsize > 8) return nullptr;
  Flattener flattener;
  flattener.add_code(format[0], buffer.itemsize, 0, size);
  return std::move(flattener).intern(false);
}

constinit TypeCache<const Members*> known_ctypes;

}  // namespace

const Members* members_of(nb::handle object, std::size_t size) {
  PyTypeObject* type = Py_TYPE(object.ptr());
  if (PyBytes_Check(object.ptr()) || size > kSizeLimit) return nullptr;
  if (const auto* known = known_ctypes.find(type)) return *known;
  if (derives_from(type, "numpy.ndarray") || derives_from(type, "numpy.generic")) return numpy_members(object, size);
  if (!derives_from(type, "_ctypes._CData")) return buffer_members(object, size);
  Flattener flattener;
  flattener.add_ctype(object.type(), 0, size);
  const Members* members = std::move(flattener).intern(derives_from(type, "_ctypes.Structure"));
  known_ctypes.set(type, members);
  return members;
}

}  // namespace cupola::python
