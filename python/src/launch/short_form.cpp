// kernel[grid, block](*args) and kernel.over(size)(*args)

#include <algorithm>

#include "launch/launch.hpp"

namespace cupola::python {
namespace {

using Launcher = Typed<"collections.abc.Callable[..., None]">;

/// More than any GPU has, and less than any address of a stream.
constexpr int kMostSharedMemory = 4 << 20;

/// What `kernel[grid, block]` gives is a plain CPython function, for the same reason as `launch`. Its `self` is a tuple
/// of the kernel, the shape and the stream or None, so that the garbage collector sees the stream.
PyObject* call_launcher(PyObject* self, PyObject* const* args, Py_ssize_t count, PyObject* names) {
  return guarded([&] {
    auto [config, over] = *nb::inst_ptr<LaunchShape>(PyTuple_GET_ITEM(self, 1));
    nb::handle stream = PyTuple_GET_ITEM(self, 2);
    for (Py_ssize_t i = 0; names && i < PyTuple_GET_SIZE(names); ++i) {
      const nb::handle name = PyTuple_GET_ITEM(names, i);
      const auto is = [&](const char* keyword) { return PyUnicode_CompareWithASCIIString(name.ptr(), keyword) == 0; };
      const nb::handle value = args[count + i];
      if (is("shmem_size")) {
        config.shmem_size = from_python<SharedMemorySize>(value, "")->value_or(0);
      } else if (!is("stream")) {
        throw TypeError(
            concat("a kernel's arguments go by position, and the only keywords are stream and shmem_size, not ",
                   str_of(name)));
      } else if (!value.is_none()) {
        stream = value;
      }
    }
    launch_objects(from_python<std::optional<Stream>>(stream, "stream"), config, PyTuple_GET_ITEM(self, 0),
                   {args, args + count}, over ? &*over : nullptr);
    return nb::none();
  });
}

PyMethodDef launcher_method{"launch", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call_launcher)),
                            METH_FASTCALL | METH_KEYWORDS, "Launch the kernel with these arguments."};

Launcher launcher(nb::handle kernel, const LaunchShape& shape, nb::handle stream) {
  return checked(PyCFunction_New(&launcher_method, nb::make_tuple(kernel, instance_in({}, shape), stream).ptr()));
}

WorkSize to_work_size(nb::handle given, const char* what) {
  if (!PyTuple_Check(given.ptr()) && !PyList_Check(given.ptr())) return from_python<std::uint64_t>(given, what);
  auto sizes = from_python<std::vector<std::uint64_t>>(given, what);
  if (sizes.size() > 3) throw ValueError(concat(what, " must have at most 3 dimensions, not ", sizes.size()));
  sizes.resize(3, 1);
  return {sizes[0], sizes[1], sizes[2]};
}

bool has_no_blocks(nb::handle grid) {
  const auto is_zero = [](nb::handle size) { return PyIndex_Check(size.ptr()) && !nb::bool_(size); };
  return PyTuple_Check(grid.ptr()) ? std::any_of(grid.begin(), grid.end(), is_zero) : is_zero(grid);
}

/// A handle of either package's bindings is an integer too.
nb::object as_stream_if_handle(nb::handle item) {
  const std::string type = PyLong_Check(item.ptr()) || !PyIndex_Check(item.ptr()) ? "" : class_name(item);
  if (type != "CUstream" && type != "cudaStream_t") return nb::borrow(item);
  return nb::cast(Stream::borrow(from_python<Address>(item, "stream").as<CUstream>()));
}

/// CUDA C++ puts the shared memory first and Numba the stream, so they go by type. Both write 0 for "none".
void read_size_or_stream(nb::handle item, LaunchConfig& config, nb::object& stream) {
  if (item.is_none()) return;
  const bool is_size = PyIndex_Check(item.ptr()) && !nb::hasattr(item, "__cuda_stream__");
  if (is_size && nb::int_(item).equal(nb::int_(0))) return;
  // A stream's address is an integer too, as in `k[grid, block, stream.cuda_stream]`, but far above any size.
  if (is_size && nb::int_(item) > nb::int_(kMostSharedMemory)) {
    throw TypeError(concat(repr_of(item),
                           " is too large for a shared-memory size; if it is a stream's address, "
                           "pass the stream itself, or Stream.from_handle(address)"));
  }
  if (is_size ? config.shmem_size != 0 : !stream.is_none()) {
    throw TypeError(
        "a launch takes one shared-memory size and one stream; Stream.from_handle wraps a stream's address");
  }
  if (is_size) config.shmem_size = from_python<unsigned>(item, "shmem_size");
  if (!is_size) stream = nb::borrow(item);
}

Launcher make_launcher(nb::handle kernel, const Typed<"cupola._types.LaunchKey">& key) {
  PyObject* only = key.ptr();
  std::span<PyObject* const> items(&only, 1);
  if (PyTuple_Check(only)) items = {&PyTuple_GET_ITEM(only, 0), nb::len(key)};
  const LaunchConfig* whole = items.empty() ? nullptr : instance_of<LaunchConfig>(items[0]);
  if (!whole && (items.size() < 2 || items.size() > 4)) {
    throw TypeError("index a kernel with [grid, block] or [config], then if wanted a stream and a shared-memory size");
  }
  LaunchShape shape{whole ? *whole : LaunchConfig()};
  if (!whole) {
    if (has_no_blocks(items[0])) shape.over = to_work_size(items[0], "grid");
    if (!shape.over) shape.config.grid = from_python<Dim3>(items[0], "grid");
    shape.config.block = from_python<Dim3>(items[1], "block");
  }
  nb::object stream = nb::none();
  for (const nb::handle item : items.subspan(whole ? 1 : 2)) {
    read_size_or_stream(as_stream_if_handle(item), shape.config, stream);
  }
  return launcher(kernel, shape, stream);
}

Launcher over(nb::handle kernel, const Typed<"int | collections.abc.Sequence[int]">& size) {
  return launcher(kernel, {.over = to_work_size(size, "size")}, nb::none());
}

template <class T>
void def_short_form() {
  extend<T>()
      .def("over", over, "size"_a,
           "`kernel.over(n)(*args)` launches at least `n` threads, or nothing if `n` is 0. A tuple is (x, y, z).\n\n"
           "The last block may have spare threads, so the kernel must check its index.")
      .def("__getitem__", make_launcher,
           "`kernel[grid, block](*args)` launches. A stream and a shared-memory size may follow `block`, and a\n"
           "LaunchConfig may stand for `grid, block`. With no stream it runs on its arrays' current one.");
  // cuda.core's Kernel is not callable, and programs tell it from a function by that.
  if constexpr (std::is_same_v<T, ModuleKernel>) {
    extend<T>().def("__call__", [](const T& self, const nb::args&, const nb::kwargs&) {
      throw TypeError(concat("give the launch its shape first: ", self.name(), "[grid, block](*args), or ", self.name(),
                             ".over(n)(*args)"));
    });
  }
}

}  // namespace

LauncherParts parts_of_launcher(nb::handle launcher) {
  if (!PyCFunction_Check(launcher.ptr()) || PyCFunction_GET_FUNCTION(launcher.ptr()) != launcher_method.ml_meth) {
    refuse_type(launcher, "launch", "kernel[grid, block] or kernel.over(size)");
  }
  PyObject* parts = PyCFunction_GET_SELF(launcher.ptr());
  return {PyTuple_GET_ITEM(parts, 0), *nb::inst_ptr<LaunchShape>(PyTuple_GET_ITEM(parts, 1)),
          PyTuple_GET_ITEM(parts, 2)};
}

void bind_short_form(nb::module_& module) {
  const nb::class_<LaunchShape> shape(module, "_LaunchShape", nb::pooled());
  def_short_form<Kernel>();
  def_short_form<ModuleKernel>();
}

}  // namespace cupola::python
