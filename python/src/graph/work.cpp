// From Python's arguments to the structs that describe a node's work.

#include <climits>
#include <cstring>

#include "array/views.hpp"
#include "cupola/graph/host_launch.hpp"
#include "cupola/runtime/host_callback.hpp"
#include "graph/graph.hpp"
#include "interpreter/interpreter.hpp"
#include "launch/arguments.hpp"

namespace cupola::python {
namespace {

/// There is no caller to raise to, so an exception goes to sys.unraisablehook, which prints it.
void call_python(void* callable) noexcept {
  const HostCallback no_cuda_calls;
  const AcquireGil gil(AcquireGil::For::user_code);
  if (!gil) return;
  PyObject* result = PyObject_CallNoArgs(static_cast<PyObject*>(callable));
  if (!result) PyErr_WriteUnraisable(static_cast<PyObject*>(callable));
  Py_XDECREF(result);
}

node::Callback from_ctypes(nb::handle function, const std::optional<FillValue>& user_data) {
  static constinit Lazy void_pointer("ctypes", "c_void_p");
  const nb::object parameters = function.attr("argtypes");
  if (!function.attr("restype").is_none() || parameters.is_none() ||
      !nb::tuple(parameters).equal(nb::make_tuple(void_pointer.get()))) {
    throw TypeError(concat(
        "a ctypes callback must be a CUhostFn, as from ctypes.CFUNCTYPE(None, ctypes.c_void_p); this has restype ",
        repr_of(function.attr("restype")), " and argtypes ", repr_of(parameters)));
  }
  node::Callback callback{.owner = keep(function)};
  std::memcpy(&callback.function, convert_bytes(function).bytes.data, sizeof callback.function);
  if (user_data && PyLong_Check(user_data->ptr())) {
    callback.data = reinterpret_cast<void*>(to_address(*user_data, "user_data"));
  } else if (user_data) {
    nb::bytearray copy(PyObject_CheckBuffer(user_data->ptr()) ? nb::borrow(*user_data) : nb::bytes(*user_data));
    callback.data = copy.size() > 0 ? copy.data() : nullptr;
    callback.owner = keep(function, copy);
  }
  const bool is_packed =
      callback.data && (PyLong_Check(user_data->ptr()) || nb::bytearray(*user_data).size() == sizeof(HostCopy));
  if (callback.function == copy_on_host && !is_packed)
    throw ValueError("HOST_COPY_FN takes its user_data from pack_host_copy_args");
  return callback;
}

}  // namespace

node::Launch to_launch(const Arg<"config", LaunchConfig>& config, const AnyKernel& given, const KernelArguments& args) {
  const nb::tuple objects{nb::handle(args)};
  const std::span<PyObject* const> items(PySequence_Fast_ITEMS(objects.ptr()), objects.size());
  const Kernel kernel = kernel_for(given, items);
  Arguments converted(&kernel.signature(), {}, items);
  node::Launch launch{*config, kernel, node::Arguments(converted.finish(nullptr))};
  // Any of them may own what an address among them points to.
  if (!objects.empty()) launch.arguments->keep(keep(objects));
  return launch;
}

node::Memory to_memory(nb::handle memory, nb::handle owner, const char* name) {
  // An array of one integer would pass for an address.
  const Unchecked* unchecked = instance_of<Unchecked>(memory);
  if (protocol_of(unchecked ? nb::handle(unchecked->array) : memory).kind != ArrayProtocol::none) {
    if (owner.is_none()) return Array{nb::borrow(memory)}.bytes(std::string_view(name) == "dst").buffer;
    throw ValueError(concat(name, "_owner cannot be used with a Buffer or an array, which owns its memory"));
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

node::Memset to_memset(const ArrayOrAddress& dst, const FillValue& value, Count<"width"> width, Count<"height"> height,
                       Count<"pitch"> pitch, nb::handle owner) {
  node::Memset memset{.dst = to_memory(dst, owner, "dst"), .width = width, .height = height, .pitch = pitch};
  set_value(memset, value);
  return memset;
}

node::Memcpy to_memcpy(const ArrayOrAddress& dst, const ArrayOrAddress& src, Count<"size"> size, nb::handle dst_owner,
                       nb::handle src_owner) {
  return {to_memory(dst, dst_owner, "dst"), to_memory(src, src_owner, "src"), size};
}

node::Callback to_callback(const HostFunction& function, const std::optional<FillValue>& user_data) {
  if (derives_from(Py_TYPE(function.ptr()), "_ctypes.CFuncPtr")) return from_ctypes(function, user_data);
  if (!PyCallable_Check(function.ptr())) refuse_type(function, "a callback", "callable");
  if (!user_data) return {call_python, function.ptr(), keep(function)};
  throw ValueError("user_data is only for ctypes function pointers; bind a callable's with functools.partial");
}

std::optional<HostFunction> callable_of(const node::Callback& callback) {
  // With no owner, the callable may be gone.
  if (callback.function != call_python || !callback.owner) return std::nullopt;
  return nb::borrow(static_cast<PyObject*>(callback.data));
}

}  // namespace cupola::python
