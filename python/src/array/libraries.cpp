#include "array/libraries.hpp"

#include <map>
#include <vector>

#include "cupola/runtime/host_callback.hpp"
#include "cupola/runtime/recording.hpp"
#include "interpreter/interpreter.hpp"

namespace cupola::python {
namespace {

/// More than NumPy has types of number. A program can make further dtype objects, which then take the slow way.
constexpr std::size_t kMostDTypes = 32;

nb::handle name(const char* text) { return PyUnicode_InternFromString(text); }

/// The module, if the program has imported it. Else a null handle.
nb::handle imported(nb::handle module) {
  PyObject* found = PyDict_GetItem(PyImport_GetModuleDict(), module.ptr());
  return found == Py_None ? nullptr : found;
}

bool is_true_of(nb::handle method, nb::handle object) {
  return checked(PyObject_CallOneArg(method.ptr(), object.ptr())).is(Py_True);
}

void* to_pointer(nb::handle number) {
  void* pointer = PyLong_AsVoidPtr(number.ptr());
  if (!pointer && PyErr_Occurred()) throw nb::python_error();
  return pointer;
}

DType dtype_from(nb::handle dtype) {
  static auto& known = *new std::vector<std::pair<nb::object, DType>>;
  for (const auto& [object, type] : known) {
    if (object.is(dtype)) return type;
  }
  if (known.size() == kMostDTypes) return {};
  return known.emplace_back(nb::borrow(dtype), DType::from_typestr(str_of(dtype.attr("str")))).second;
}

std::optional<Reading> read_plain_cupy(nb::handle array, std::int64_t& extent) {
  static const nb::handle contiguous = name("_c_contiguous"), dtype = name("dtype"), data = name("data"),
                          ptr = name("ptr"), device_id = name("device_id"), size = name("size");
  if (!nb::getattr(array, contiguous, nb::none()).is(Py_True)) return std::nullopt;
  const DType type = dtype_from(nb::getattr(array, dtype));
  const nb::object memory = nb::getattr(array, data);
  extent = nb::cast<std::int64_t>(nb::getattr(array, size));
  Reading reading{{.address = reinterpret_cast<CUdeviceptr>(to_pointer(nb::getattr(memory, ptr))),
                   .dtype = type,
                   .element_bits = type.bits,
                   .shape = {&extent, 1},
                   .place = ArrayInfo::gpu,
                   .device = nb::cast<int>(nb::getattr(memory, device_id))}};
  if (!type.is_known() || !reading.info.address || reading.info.device < 0) return std::nullopt;
  return reading;
}

/// Only a subclass that takes over torch's operators can do without.
bool lacks_storage(nb::handle tensor, nb::handle plain_type) {
  static const nb::handle dispatch = name("__torch_dispatch__");
  if (nb::getattr(tensor.type(), dispatch, nb::none()).is(nb::getattr(plain_type, dispatch, nb::none()))) return false;
  try {
    const nb::object storage = tensor.attr("untyped_storage")();
    return str_of(storage.attr("device")) == "meta" || !to_pointer(storage.attr("data_ptr")());
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_RuntimeError)) throw;
    return true;
  }
}

/// Asking a PyTorch that has not started CUDA would start it.
std::optional<CUstream> torch_stream_if_started(int device) {
  static const nb::handle torch = name("torch");
  static nb::handle started;
  static ArrayProtocol tensors;
  const nb::handle module = imported(torch);
  if (!module) return std::nullopt;
  if (!module.is(started)) {
    static const nb::handle cuda = name("cuda"), is_initialized = name("is_initialized");
    if (!nb::getattr(nb::getattr(module, cuda), is_initialized)().is(Py_True)) return std::nullopt;
    tensors = ArrayProtocol::of(module.attr("Tensor"));
    started = module.inc_ref();
  }
  return tensors.library ? std::optional(tensors.library->current_stream(tensors.table, device)) : std::nullopt;
}

/// A library that is half imported or broken has no stream. A destructor may ask, with an exception on its way up.
template <class Ask>
std::optional<CUstream> quietly(Ask ask) {
  std::optional<nb::error_scope> outer;
  if (PyErr_Occurred()) outer.emplace();
  try {
    return ask();
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

capture::LibraryStreams default_capture_streams() {
  const AcquireGil gil;
  if (!gil) return {};
  return {quietly([]() -> std::optional<CUstream> {
    static const nb::handle graphs = name("torch.cuda.graphs");
    const nb::handle module = imported(graphs);
    const nb::object stream = module ? module.attr("graph").attr("default_capture_stream") : nb::none();
    if (stream.is_none()) return std::nullopt;
    return static_cast<CUstream>(to_pointer(stream.attr("cuda_stream")));
  })};
}

/// The private names that tell whether PyTorch may be tracing. Every write asks, before cupola.torch is imported.
struct TraceSignals {
  /// Null until PyTorch has been imported.
  static const TraceSignals* get() {
    static const nb::handle native_name = name("torch._C"), modes_name = name("torch.utils._python_dispatch");
    static const TraceSignals* found = nullptr;
    if (found) return found;
    const nb::handle native = imported(native_name), modes = imported(modes_name);
    if (!native || !modes) return nullptr;
    return found = new TraceSignals{nb::borrow(modes), nb::getattr(native, "_len_torch_dispatch_stack", nb::none()),
                                    nb::getattr(native, "_is_tracing", nb::none())};
  }

  bool has_mode() const {
    // A mode that comes before the dispatcher is on no stack.
    static const nb::handle flag = name("_is_in_torch_dispatch_mode");
    return is_set(count_modes) || nb::getattr(modes, flag, nb::none()).is(Py_True);
  }
  static bool is_set(nb::handle ask) {
    return !ask.is_none() && PyObject_IsTrue(checked(PyObject_CallNoArgs(ask.ptr())).ptr()) > 0;
  }

  nb::object modes;
  nb::object count_modes;
  nb::object is_jit_tracing;
};

}  // namespace

bool has_torch_mode() {
  const TraceSignals* signals = TraceSignals::get();
  return signals && signals->has_mode();
}

const Torch* Torch::of(PyTypeObject* type) {
  PyTypeObject* base = derives_from(type, "torch._C.TensorBase");
  if (!base) base = derives_from(type, "torch._C._TensorBase");
  const nb::handle module = base ? imported(nb::str("torch")) : nb::handle();
  if (!module) return nullptr;
  static auto& known = *new std::map<PyTypeObject*, Torch>;
  if (const auto found = known.find(base); found != known.end()) return &found->second;
  const nb::handle methods(reinterpret_cast<PyObject*>(base));
  Torch torch{nb::borrow(module),     nb::getattr(module.attr("autograd"), "forward_ad", nb::none()),
              methods.attr("is_neg"), methods.attr("is_conj"),
              module.attr("Tensor"),  nb::none()};
  // Before the exchange table, it took one tensor in some releases and several in others.
  if (exchange_table(reinterpret_cast<PyObject*>(type))) {
    torch.increment_versions = nb::getattr(module.attr("_C"), "_increment_version", nb::none());
  }
  return &known.emplace(base, std::move(torch)).first->second;
}

Reading Torch::read(nb::handle tensor, const DLPackExchangeAPI* table) const {
  if (!tensor.type().is(tensor_type) && lacks_storage(tensor, tensor_type)) {
    const std::string kind = class_name(tensor);
    const bool is_traced = kind == "FakeTensor" || kind == "FunctionalTensor";
    throw TypeError(concat("the array is a ", kind, ", which has no storage of its own; ",
                           is_traced ? "to be traced, write kernel[grid, block](...) inside the traced function"
                                     : "pass the plain tensor that holds its values"));
  }
  // Neither protocol tells of these. A tensor that is refused need not be read.
  if (is_true_of(is_neg, tensor)) return {{.place = ArrayInfo::host, .is_negated = true}};
  if (!table && is_true_of(is_conj, tensor)) return {{.place = ArrayInfo::host, .is_conjugated = true}};
  Reading reading;
  if (table) {
    reading = read_exchange(tensor, *table, false);
  } else {
    const bool on_gpu = nb::object(tensor.attr("is_cuda")).is(Py_True);
    reading = read_dlpack(tensor.attr("detach")(), on_gpu ? nb::object(nb::int_(-1)) : nb::none());
  }
  ArrayInfo& info = reading.info;
  info.is_conjugated = info.dtype.kind == DType::complex && is_true_of(is_conj, tensor);
  if (info.place == ArrayInfo::host && tensor.attr("is_pinned")().is(Py_True)) info.place = ArrayInfo::pinned;
  return reading;
}

CUstream Torch::current_stream(const DLPackExchangeAPI* table, int device) const {
  if (table) return python::current_stream(*table, device);
  return static_cast<CUstream>(to_pointer(module.attr("cuda").attr("current_stream")(device).attr("cuda_stream")));
}

bool Torch::is_graph_memory(CUdeviceptr address, unsigned long long capture) const {
  struct Segment {
    CUdeviceptr end;
    bool is_private;
  };
  // A snapshot is slow, and no segment is freed during a capture. So it is taken again only for a new address.
  static auto& segments = *new std::map<CUdeviceptr, Segment>;
  static unsigned long long known_capture = 0;
  const auto find = [&]() -> const Segment* {
    const auto after = segments.upper_bound(address);
    return after != segments.begin() && address < std::prev(after)->second.end ? &std::prev(after)->second : nullptr;
  };
  if (std::exchange(known_capture, capture) != capture) segments.clear();
  const nb::object cuda = module.attr("cuda");
  if (!find() && cuda.attr("get_allocator_backend")().equal(nb::str("native"))) {
    for (const nb::handle segment : cuda.attr("memory_snapshot")()) {
      const auto start = nb::cast<CUdeviceptr>(segment["address"]);
      segments[start] = {start + nb::cast<CUdeviceptr>(segment["total_size"]),
                         !nb::tuple(segment["segment_pool_id"]).equal(nb::make_tuple(0, 0))};
    }
  }
  if (!find()) segments[address] = {address + 1, false};
  return find()->is_private;
}

void Torch::check_write(nb::handle tensor) const {
  if (const auto* signals = TraceSignals::get();
      signals && (signals->has_mode() || TraceSignals::is_set(signals->is_jit_tracing))) {
    nb::module_::import_("cupola.torch._launch").attr("refuse_untraced_write")();
  }
  static const nb::handle requires_grad = name("requires_grad");
  if (nb::getattr(tensor, requires_grad).is(Py_True) && module.attr("is_grad_enabled")().is(Py_True)) {
    throw ValueError(
        "the tensor requires grad, so autograd would not follow the write; write it under torch.no_grad() or in a "
        "torch.autograd.Function");
  }
  // The level is private, and only saves the slow public question.
  static const nb::handle current_level = name("_current_level");
  if (forward_ad.is_none() || nb::getattr(forward_ad, current_level, nb::none()).is(nb::int_(-1))) return;
  if (!nb::object(forward_ad.attr("unpack_dual")(tensor).attr("tangent")).is_none()) {
    throw ValueError(
        "the tensor has a tangent, which would not follow the write; write it in a torch.autograd.Function");
  }
}

void Torch::note_write(nb::handle tensor) const {
  if (increment_versions.is_none())
    return void(module.attr("autograd").attr("graph").attr("increment_version")(tensor));
  checked(PyObject_CallOneArg(increment_versions.ptr(), checked(PyTuple_Pack(1, tensor.ptr())).ptr()));
}

bool is_cupy_array(PyTypeObject* type) { return derives_from(type, "cupy._core.core._ndarray_base"); }

Reading read_cupy(nb::handle array, std::int64_t* size) {
  if (std::optional<Reading> plain = size ? read_plain_cupy(array, *size) : std::nullopt) return std::move(*plain);
  // DLPack has neither records nor a byte order.
  const nb::object dtype = array.attr("dtype");
  if (flag(dtype, "isnative") && dtype.attr("names").is_none()) {
    try {
      return read_dlpack(array, nb::int_(-1));
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_BufferError)) throw;
    }
  }
  return read_interface(array, array.attr("__cuda_array_interface__"), false);
}

CUstream current_cupy_stream(int device) {
  static const nb::handle cuda = name("cupy.cuda"), get_current_stream = name("get_current_stream"), ptr = name("ptr");
  const nb::handle module = imported(cuda);
  if (!module) throw StateError("cupy.cuda is not imported, so CuPy's stream is not known");
  nb::object stream = nb::getattr(module, get_current_stream)(device);
  // While a function is recorded, a stream that refuses CuPy's work stands for the program's own.
  if (recording::open_count > 0) stream = nb::getattr(stream, "outer", stream);
  return static_cast<CUstream>(to_pointer(nb::getattr(stream, ptr)));
}

bool is_jax_array(PyTypeObject* type) {
  for (const nb::handle base : nb::borrow<nb::tuple>(type->tp_mro)) {
    if (nb::type_name(base).equal(nb::str("jax.Array"))) return true;
  }
  return false;
}

capture::LibraryStreams current_library_streams(int device) {
  const AcquireGil gil;
  if (!gil) return {};
  static const nb::handle cupy = name("cupy.cuda");
  return {quietly([&] { return torch_stream_if_started(device); }),
          imported(cupy) ? quietly([&] { return current_cupy_stream(device); }) : std::nullopt};
}

void bind_array_libraries() {
  // A library's own thread may be one that the holder of the GIL is waiting for.
  const auto can_ask = []() noexcept { return PyGILState_GetThisThreadState() && !HostCallback::is_running(); };
  capture::set_library_hooks({can_ask, current_library_streams, default_capture_streams});
}

}  // namespace cupola::python
