#include "cupola/system/checkpoint.hpp"

#include <climits>

#include "nvml/binding.hpp"

namespace cupola::python {
namespace {

using checkpoint::Process;

long long to_number(nb::handle value, const char* what, long long lowest, long long highest) {
  if (PyBool_Check(value.ptr()) || PyFloat_Check(value.ptr())) {
    throw TypeError(concat(what, " must be an int, not ", class_name(value)));
  }
  return to_integer(value, what, lowest, highest);
}

/// From text, or from a CUuuid or uuid.UUID, which both have `bytes`.
std::string to_uuid(nb::handle value) {
  if (nb::isinstance<nb::str>(value)) return nb::cast<std::string>(value);
  const nb::object bytes = nb::getattr(value, "bytes", nb::none());
  if (!nb::isinstance<nb::bytes>(bytes))
    throw TypeError(concat("a GPU UUID is a str or a CUuuid, not ", class_name(value)));
  return nb::cast<std::string>(bytes.attr("hex")());
}

void restore(const Process& self, nb::handle mapping) {
  std::vector<std::pair<std::string, std::string>> pairs;
  if (!mapping.is_none()) {
    if (!nb::hasattr(mapping, "items")) {
      throw TypeError(concat("gpu_mapping must be a mapping from old UUIDs to new ones, not ", class_name(mapping)));
    }
    for (const nb::handle item : mapping.attr("items")()) pairs.emplace_back(to_uuid(item[0]), to_uuid(item[1]));
  }
  self.restore(pairs);
}

}  // namespace

void bind_checkpoint(nb::module_& module) {
  nb::class_<Process>(
      module, "Process", nb::is_weak_referenceable(),
      "Moves a process's GPU state into its host memory and back, so that the GPU is free meanwhile.\n\n"
      "The steps are lock, checkpoint, restore and unlock. It needs a driver for CUDA 12.8.")
      .def(
          "__init__",
          [](Process* self, nb::handle pid) {
            new (self) Process(static_cast<int>(to_number(pid, "pid", 1, INT_MAX)));
          },
          "pid"_a)
      .def_prop_ro("pid", &Process::pid, "The operating system's number for it.")
      .def_prop_ro(
          "state", [](const Process& self) { return name_of(self.state()); },
          nb::sig("def state(self) -> cupola.core.typing.ProcessStateType"),
          "'running', 'locked', 'checkpointed' or 'failed'.")
      .def_prop_ro("restore_thread_id", &Process::restore_thread_id,
                   "The driver's thread in the process, which must be running for a restore.")
      .def(
          "lock",
          [](const Process& self, nb::handle timeout) {
            self.lock(std::chrono::milliseconds(to_number(timeout, "timeout_ms", 0, UINT_MAX)));
          },
          "timeout_ms"_a = 0, "Wait for its GPU work, and hold up its further CUDA calls. 0 sets no limit.")
      .def("checkpoint", &Process::checkpoint, "Copy a locked process's GPU memory to the host, and release its GPUs.")
      .def("restore", restore, "gpu_mapping"_a = nb::none(),
           "Put it back, leaving it locked. `gpu_mapping` moves it by UUID, and must then name every GPU.")
      .def("unlock", &Process::unlock, "Let a locked process go on.")
      .def("__hash__", &Process::pid)
      .def(
          "__eq__",
          [](const Process& self, nb::handle other) -> nb::object {
            const Process* peer = instance_of<Process>(other);
            return peer ? nb::object(nb::bool_(self == *peer)) : nb::not_implemented();
          },
          "other"_a.none())
      .def("__reduce__",
           [](const Process& self) { return nb::make_tuple(nb::type<Process>(), nb::make_tuple(self.pid())); })
      .def("__repr__", [](const Process& self) { return concat("<Process pid=", self.pid(), ">"); });
}

}  // namespace cupola::python
