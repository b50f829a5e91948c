// From Python's arguments to the structs that describe a node's work.

#include <climits>
#include <cstring>

#include "array/type_cache.hpp"
#include "array/views.hpp"
#include "cupola/runtime/host_callback.hpp"
#include "graph/graph.hpp"
#include "graph/host_callback.hpp"
#include "launch/arguments.hpp"
#include "memory/memory.hpp"

namespace cupola::python {
namespace {

constinit Lazy void_pointer_type("ctypes", "c_void_p");

node::Callback from_ctypes(nb::handle function, nb::handle user_data) {
  const nb::object parameters = function.attr("argtypes");
  if (!function.attr("restype").is_none() || parameters.is_none() ||
      !nb::tuple(parameters).equal(nb::make_tuple(void_pointer_type.get()))) {
    throw TypeError(concat(
        "a ctypes callback must be a CUhostFn, as from ctypes.CFUNCTYPE(None, ctypes.c_void_p); this has restype ",
        nb::repr(function.attr("restype")).c_str(), " and argtypes ", nb::repr(parameters).c_str()));
  }
  auto owned = std::make_shared<std::pair<std::shared_ptr<void>, std::vector<char>>>();
  owned->first = keep(function);
  node::Callback callback{.owner = owned};
  std::memcpy(&callback.function, convert_bytes(function).bytes.data, sizeof callback.function);
  if (PyLong_Check(user_data.ptr())) {
    callback.data = reinterpret_cast<void*>(to_address(user_data, "user_data"));
  } else if (PyObject_CheckBuffer(user_data.ptr())) {
    const auto bytes = nb::steal<nb::bytes>(PyBytes_FromObject(user_data.ptr()));
    if (!bytes) throw nb::python_error();
    owned->second.assign(bytes.c_str(), bytes.c_str() + bytes.size());
    callback.data = owned->second.data();
  } else if (!user_data.is_none()) {
    throw TypeError(concat("user_data must be an address or bytes-like, not ", class_name(user_data)));
  }
  return callback;
}

unsigned to_unsigned(nb::handle value, const char* what) {
  if (!PyIndex_Check(value.ptr())) throw TypeError(concat(what, " must be an int, not ", class_name(value)));
  const Py_ssize_t number = PyNumber_AsSsize_t(value.ptr(), nullptr);
  if (PyErr_Occurred()) throw nb::python_error();
  if (number < 0 || number > UINT_MAX) {
    throw OverflowError(concat(what, " must be from 0 to ", UINT_MAX, ", not ", nb::str(value).c_str()));
  }
  return static_cast<unsigned>(number);
}

}  // namespace

node::Launch to_launch(nb::handle config, nb::handle kernel, nb::handle arguments) {
  node::Launch launch{expect<LaunchConfig>(config, "config"), expect<Kernel>(kernel, "kernel")};
  const nb::tuple objects(arguments);
  Arguments converted(launch.kernel->signature(), {PySequence_Fast_ITEMS(objects.ptr()), objects.size()});
  launch.arguments.emplace(converted.finish(nullptr));
  // Any of them may own what an address among them points to.
  if (!objects.empty()) launch.arguments->keep(keep(objects));
  return launch;
}

node::Operand to_operand(nb::handle memory, nb::handle owner, const char* name) {
  const bool is_written = std::string_view(name) == "dst";
  // An array of one integer would pass for an address.
  const bool is_array = instance_of<Unchecked>(memory) || protocol_of(memory).kind != ArrayProtocol::none;
  if (const auto array = is_array ? import_bytes(memory, is_written) : std::nullopt) {
    if (!owner.is_none()) {
      throw ValueError(concat(name, "_owner cannot be used with a Buffer or an array, which owns its memory"));
    }
    return array->buffer;
  }
  const CUdeviceptr address = to_address(memory, name);
  if (const Buffer* buffer = instance_of<Buffer>(owner)) return {address, buffer->share()};
  return {address, owner.is_none() ? nullptr : keep_storage(owner)};
}

void set_value(node::Memset& memset, nb::handle value) {
  const std::string pattern = to_fill_pattern(value);
  memset.value = 0;
  std::memcpy(&memset.value, pattern.data(), std::min(pattern.size(), sizeof memset.value));
  memset.element_size = static_cast<unsigned>(std::min<std::size_t>(pattern.size(), UINT_MAX));
}

node::Memset to_memset(nb::handle dst, nb::handle value, nb::handle width, nb::handle height, nb::handle pitch,
                       nb::handle owner) {
  node::Memset memset{.dst = to_operand(dst, owner, "dst"),
                      .width = to_size(width, "width"),
                      .height = to_size(height, "height"),
                      .pitch = to_size(pitch, "pitch")};
  set_value(memset, value);
  return memset;
}

node::Memcpy to_memcpy(nb::handle dst, nb::handle src, nb::handle size, nb::handle dst_owner, nb::handle src_owner) {
  return {to_operand(dst, dst_owner, "dst"), to_operand(src, src_owner, "src"), to_size(size)};
}

node::Allocate to_allocate(nb::handle size, nb::handle device, nb::handle memory_type, nb::handle peer_access) {
  node::Allocate allocate{to_size(size)};
  if (!device.is_none()) allocate.device = to_device(device).id();
  if (memory_type.equal(nb::str("host"))) {
    allocate.memory_type = node::MemoryType::host;
  } else if (memory_type.equal(nb::str("managed"))) {
    allocate.memory_type = node::MemoryType::managed;
  } else if (!memory_type.is_none() && !memory_type.equal(nb::str("device"))) {
    throw ValueError(concat("memory_type must be 'device', 'host' or 'managed', not ", nb::repr(memory_type).c_str()));
  }
  if (peer_access.is_none()) return allocate;
  for (const nb::handle peer : peer_access) allocate.peer_access.push_back(to_device(peer).id());
  return allocate;
}

node::Callback to_callback(nb::handle function, nb::handle user_data) {
  if (derives_from(Py_TYPE(function.ptr()), "_ctypes.CFuncPtr")) return from_ctypes(function, user_data);
  if (!PyCallable_Check(function.ptr()))
    throw TypeError(concat("a callback must be callable, not ", class_name(function)));
  if (!user_data.is_none()) {
    throw ValueError("user_data is only for ctypes function pointers; bind a callable's with functools.partial");
  }
  defer_drops_in_callbacks();
  return {call_python, function.ptr(), keep(function)};
}

nb::object callable_of(const node::Callback& callback) {
  // With no owner, the callable may be gone.
  return callback.function == call_python && callback.owner ? nb::borrow(static_cast<PyObject*>(callback.data))
                                                            : nb::none();
}

GraphCondition to_condition(nb::handle condition) { return expect<GraphCondition>(condition, "condition"); }

std::optional<unsigned> to_default_value(nb::handle value) {
  return value.is_none() ? std::nullopt : std::optional(to_unsigned(value, "default_value"));
}

unsigned to_branch_count(nb::handle count) { return to_unsigned(count, "count"); }

}  // namespace cupola::python
