// What cupola.graphed records and replays with.

#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>

#include "binding/errors.hpp"
#include "cupola/graph/recorder.hpp"
#include "graph/collector_pause.hpp"
#include "graph/torch_settings.hpp"
#include "interpreter/interpreter.hpp"
#include "launch/sized_arguments.hpp"

namespace cupola::python {
namespace {

using Kind = ArrayOrigin::Kind;
using AnyObject = Typed<"typing.Any">;

nb::handle recording_error;

/// The base of the class that stands for a number.
struct Number {
  nb::object value;
  NumberStandIn stand_in;
};

/// Python may keep this past the recording.
struct RecorderAccess {
  const Recorder& get() const {
    if (!recorder) throw StateError("the recording is over");
    return *recorder;
  }

  const Recorder* recorder;
};

Argument convert_number(nb::handle object, DType /*type*/) {
  const Number& number = *instance_of<Number>(object);
  const Converter converter = converter_for(number.value);
  return number.stand_in.mark(converter.convert(number.value, converter.type));
}

/// Whether it is an array or a number beyond doubt. Python sees to the rest.
bool is_leaf(nb::handle object) {
  if (PyLong_CheckExact(object.ptr()) || PyFloat_CheckExact(object.ptr())) return true;
  if (instance_of<Buffer>(object) || instance_of<StridedMemoryView>(object)) return true;
  const ArrayProtocol::Kind kind = converter_for(object).array.kind;
  return kind != ArrayProtocol::none && kind != ArrayProtocol::host_interface;
}

/// The attributes that the program has set count by their identity. The recording keeps them alive.
void add_tensor_to_key(std::string& key, nb::handle tensor) {
  static const nb::handle requires_grad = PyUnicode_InternFromString("requires_grad");
  static const nb::handle dict = PyUnicode_InternFromString("__dict__");
  key += nb::getattr(tensor, requires_grad).is(Py_True) ? 'g' : '-';
  for (const auto [name, value] : nb::borrow<nb::dict>(nb::getattr(tensor, dict))) {
    add_to_key(key, name.ptr());
    add_to_key(key, value.ptr());
  }
}

/// A replay would not run a torch mode's code.
bool is_bypassed() { return RecordingCache::is_bypassed() || has_users_torch_mode(); }

/// Adds what Python can see of the leaves, and C++ cannot.
void add_objects_to_key(std::string& key, std::span<PyObject* const> leaves, std::span<const Argument> arguments) {
  for (std::size_t index = 0; index < leaves.size(); ++index) {
    const nb::handle leaf = leaves[index];
    const Argument& argument = arguments[index];
    add_to_key(key, Py_TYPE(leaf.ptr()));
    if (converter_for(leaf).array.kind == ArrayProtocol::torch) add_tensor_to_key(key, leaf);
    if (argument.axes.rank >= 0 && !argument.type.is_known()) key += repr_of(nb::getattr(leaf, "dtype", nb::none()));
  }
  add_torch_settings_to_key(key);
  for (const Overlap& group : find_overlaps(arguments)) {
    for (const std::size_t index : group.members) {
      add_to_key(key, *std::ranges::find(group.members, leaves[index], [&](std::size_t each) { return leaves[each]; }));
    }
  }
}

/// `record(recorder, leaves, has_stand_ins)` gives `(allocate, build, ...)`, or None to try again with plain numbers.
Recording record_with(std::optional<Recorder>& place, nb::handle record, const nb::tuple& leaves,
                      std::span<const Argument> arguments) {
  for (bool has_stand_ins = true;; has_stand_ins = false) {
    Recorder& recorder = place.emplace(arguments);
    // Until the function starts, only a signal handler can queue work.
    recorder.before_each_step([] { return false; });
    const nb::object access = instance_in({}, RecorderAccess{&recorder});
    const std::shared_ptr<void> ending(
        nullptr, [&](void* /*unused*/) { instance_of<RecorderAccess>(access)->recorder = nullptr; });
    const nb::object makers = record(access, leaves, has_stand_ins);
    if (makers.is_none()) continue;
    Recording recording = recorder.finish();
    recording.result = keep(makers);
    return recording;
  }
}

/// A result may refer back to the graphed function, as a closure over the model that owns it does.
int traverse_cache(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  if (!nb::inst_ready(self)) return 0;
  int status = 0;
  nb::inst_ptr<RecordingCache>(self)->for_each([&](const Recording& recording) {
    if (status == 0) status = visit(static_cast<PyObject*>(recording.result.get()), arg);
  });
  return status;
}

const PyType_Slot kCacheSlots[] = {{Py_tp_traverse, reinterpret_cast<void*>(traverse_cache)}, {0, nullptr}};

/// `structure` numbers how the leaves make up the arguments. With 0 they are the arguments, if they are leaves at all.
AnyObject call(RecordingCache& cache, std::uint64_t structure, const nb::tuple& leaves, nb::handle record) {
  const std::span<PyObject* const> objects = items_of(leaves);
  if (structure == 0 && (is_bypassed() || !std::ranges::all_of(objects, is_leaf))) {
    return nb::borrow(Py_NotImplemented);
  }
  SizedArguments given("a graphed function", objects);
  const std::span<const Argument> arguments = given.finish(nullptr);
  std::string key;
  key.reserve(64 * objects.size() + 32);
  add_to_key(key, structure);
  RecordingCache::add_to_key(key, arguments);
  add_objects_to_key(key, objects, arguments);
  std::shared_ptr<const Recording> found = cache.find(key, arguments);
  // An unrelated finalizer that waits for a stream would make a recording fail at random.
  std::optional<CollectorPause> pause;
  std::optional<Recorder> recorder;
  nb::object makers, foreign;
  try {
    if (!found) {
      pause.emplace();
      found = cache.add(std::move(key), record_with(recorder, record, leaves, arguments));
    }
    makers = kept(found->result);
    const nb::handle allocate = PyTuple_GET_ITEM(makers.ptr(), 0);
    foreign = allocate.is_none() ? nb::tuple() : nb::tuple(allocate());
  } catch (...) {
    if (recorder) recorder->abandon();
    throw;
  }

  SizedArguments allocated("a graphed function", items_of(nb::borrow<nb::tuple>(foreign)));
  const std::vector<Buffer> allocations = found->replay(arguments, allocated.finish(nullptr));
  if (recorder) recorder->check();
  recorder.reset();
  const nb::handle build = PyTuple_GET_ITEM(makers.ptr(), 1);
  if (build.is_none()) return nb::none();
  nb::list buffers;
  for (const Buffer& each : allocations) buffers.append(each);
  return build(leaves, buffers, foreign);
}

template <class Action>
auto with_argument(nb::handle array, Action action) {
  PyObject* only = array.ptr();
  SizedArguments arguments("a graphed function's result", {&only, 1});
  return action(arguments.finish(nullptr)[0]);
}

/// A function that gives the like of `array` at an offset from the address of another array.
AnyObject maker_of(nb::handle array) {
  if (const auto* buffer = instance_of<Buffer>(array)) {
    return nb::cpp_function([size = buffer->size()](nb::handle base, std::int64_t offset) {
      const BindingLock lock;
      const StridedMemoryView whole = import_view(base, kLaterStream);
      return whole.buffer().slice(whole.ptr() + offset - whole.buffer().handle(), size);
    });
  }
  const auto& view = expect<StridedMemoryView>(array, "array");
  return nb::cpp_function(
      [layout = view.layout(), dtype = view.dtype(), readonly = view.readonly()](nb::handle base, std::int64_t offset) {
        const BindingLock lock;
        const StridedMemoryView whole = import_view(base, kLaterStream);
        return StridedMemoryView::at(whole.buffer(), whole.ptr() + offset, layout, dtype, readonly);
      });
}

void translate_recording_error(const std::exception_ptr& error, void* /*unused*/) {
  try {
    std::rethrow_exception(error);
  } catch (const RecordingError& refusal) {
    set_exception(recording_error(to_readable(refusal.what())));
  }
}

}  // namespace

void bind_graphed(nb::module_& module) {
  recording_error = define_exception(module, "RecordingError", PyExc_RuntimeError,
                                     "A function given to `graphed` did something that a replay could not repeat.");
  nb::register_exception_translator(translate_recording_error);

  nb::class_<Number>(module, "_Number")
      .def("__init__", [](Number* self, const RecorderAccess& access, std::size_t index,
                          const AnyObject& value) { new (self) Number{nb::borrow(value), access.get().number(index)}; })
      .def("_read", [](const Number& self) {
        self.stand_in.note_read();
        return AnyObject(self.value);
      });
  register_argument(nb::type<Number>(), {convert_number});

  nb::class_<RecorderAccess>(module, "_Recorder")
      .def("buffer", [](const RecorderAccess& self, std::size_t index) { return self.get().buffer(index); })
      .def("view", [](const RecorderAccess& self, std::size_t index) { return self.get().view(index); })
      .def("bind",
           [](const RecorderAccess& self, const AnyObject& array, bool is_argument, std::size_t index) {
             with_argument(array, [&](const Argument& argument) {
               self.get().bind(argument, is_argument ? Kind::argument : Kind::foreign_allocation, index);
             });
           })
      .def("run",
           [](const RecorderAccess& self, const AnyObject& function) {
             nb::object result;
             self.get().run([&] { result = function(); });
             return AnyObject(result);
           })
      .def("has_driver_call", [](const RecorderAccess& self) { return self.get().has_driver_call(); })
      .def("origin_of",
           [](const RecorderAccess& self, const AnyObject& array) {
             const auto [kind, index, offset] =
                 with_argument(array, [&](const Argument& each) { return self.get().origin_of(each); });
             return std::tuple(static_cast<int>(kind), index, offset);
           })
      .def("refusal", [](const RecorderAccess& self) { return self.get().refusal(); })
      .def("check", [](const RecorderAccess& self) { self.get().check(); })
      .def("before_each_step",
           [](const RecorderAccess& self, const AnyObject& is_own) {
             self.get().before_each_step([is_own] {
               const AcquireGil gil;
               return !gil || is_own().is(Py_True);
             });
           })
      .def("has_steps", [](const RecorderAccess& self) { return self.get().has_steps(); })
      .def("has_live_allocation", [](const RecorderAccess& self) { return self.get().has_live_allocation(); });

  nb::class_<RecordingCache>(module, "_RecordingCache", nb::type_slots(kCacheSlots))
      .def(nb::init<std::size_t>())
      .def("call", call)
      .def("info",
           [](const RecordingCache& self) {
             const auto [hits, misses, size, max_size] = self.info();
             return std::tuple(hits, misses, max_size, size);
           })
      .def("clear", &RecordingCache::clear)
      .def_static("is_bypassed", is_bypassed);

  module.def("_is_recording", [] { return recording::current() != nullptr; })
      .def("_forbid", [](std::string_view what) { recording::forbid(what); })
      .def("_call_unwatched",
           [](const AnyObject& function) {
             const api::DriverWatch::Pause pause;
             return AnyObject(function());
           })
      .def("_resume_collector", CollectorPause::end_all)
      .def("_maker_of", maker_of)
      .def("_fill",
           [](const Array& array, const nb::bytes& element) {
             array.view(kLaterStream).fill({static_cast<const std::byte*>(element.data()), element.size()});
           })
      .def("_copy", [](const Array& target, const Array& source) {
        target.view(kLaterStream).copy_from(source.view(kLaterStream));
      });
}

}  // namespace cupola::python
