#include "cupola/system/checkpoint.hpp"

#include "binding/classes.hpp"

namespace cupola::python {

/// An integer that may not be given as a bool or a float.
template <class T>
struct StrictInt {
  T value;
};

/// Pairs of old and new GPU UUIDs.
struct GpuMapping : std::vector<std::pair<std::string, std::string>> {};

}  // namespace cupola::python

template <class T>
struct nanobind::detail::type_caster<cupola::python::StrictInt<T>>
    : cupola::python::Caster<cupola::python::StrictInt<T>> {
  static constexpr auto Name = const_name("int");
  static cupola::python::StrictInt<T> read(handle source, const char* what) {
    if (isinstance<bool_>(source) || isinstance<float_>(source)) cupola::python::refuse_type(source, what, "an int");
    return {cupola::python::from_python<T>(source, what)};
  }
};

template <>
struct nanobind::detail::type_caster<cupola::python::GpuMapping> : cupola::python::Caster<cupola::python::GpuMapping> {
  static constexpr auto Name = const_name("cupola._types.GpuMapping");
  /// From text, or from a CUuuid or uuid.UUID, which both have `bytes`.
  static std::string to_uuid(handle value) {
    if (isinstance<str>(value)) return cast<std::string>(value);
    const object raw = getattr(value, "bytes", none());
    if (!isinstance<bytes>(raw)) cupola::python::refuse_type(value, "a GPU UUID", "a str or a CUuuid");
    return cast<std::string>(raw.attr("hex")());
  }
  static cupola::python::GpuMapping read(handle source, const char* /*what*/) {
    cupola::python::GpuMapping pairs;
    if (source.is_none()) return pairs;
    if (!hasattr(source, "items")) cupola::python::refuse_type(source, "gpu_mapping", "a mapping of old UUIDs to new");
    for (const handle item : source.attr("items")()) pairs.emplace_back(to_uuid(item[0]), to_uuid(item[1]));
    return pairs;
  }
};

namespace cupola::python {

void bind_checkpoint(nb::module_& module) {
  using checkpoint::Process;
  nb::class_<Process>(
      module, "Process", nb::is_weak_referenceable(),
      "Moves a process's GPU state into its host memory and back, so that the GPU is free meanwhile.\n\n"
      "The steps are lock, checkpoint, restore and unlock. It needs a driver for CUDA 12.8.")
      .def(
          "__init__", [](Process* self, Arg<"pid", StrictInt<int>> pid) { new (self) Process(pid->value); }, "pid"_a)
      .def_prop_ro("pid", &Process::pid, "The operating system's number for it.")
      .def_prop_ro(
          "state", [](const Process& self) { return name_of(self.state()); },
          nb::sig("def state(self) -> cupola.core.typing.ProcessStateType"),
          "'running', 'locked', 'checkpointed' or 'failed'.")
      .def_prop_ro("restore_thread_id", &Process::restore_thread_id,
                   "The driver's thread in the process, which must be running for a restore.")
      .def(
          "lock",
          [](const Process& self, Arg<"timeout_ms", StrictInt<unsigned>> timeout) {
            self.lock(std::chrono::milliseconds(timeout->value));
          },
          "timeout_ms"_a = 0, "Wait for its GPU work, and hold up its further CUDA calls. 0 sets no limit.")
      .def("checkpoint", &Process::checkpoint, "Copy a locked process's GPU memory to the host, and release its GPUs.")
      .def(
          "restore", [](const Process& self, const GpuMapping& mapping) { self.restore(mapping); },
          "gpu_mapping"_a = nb::none(),
          "Put it back, leaving it locked. `gpu_mapping` moves it by UUID, and must then name every GPU.")
      .def("unlock", &Process::unlock, "Let a locked process go on.")
      .def("__hash__", &Process::pid)
      .def("__eq__", equals<Process>, "other"_a.none())
      .def("__reduce__",
           [](const Process& self) { return nb::make_tuple(nb::type<Process>(), nb::make_tuple(self.pid())); })
      .def("__repr__", [](const Process& self) { return concat("<Process pid=", self.pid(), ">"); });
}

}  // namespace cupola::python
