// GraphDefinition, and what the graph classes share: options, errors and the release of what graphs owned.

#include "graph/graph.hpp"

#include "binding/errors.hpp"
#include "cupola/runtime/release_queue.hpp"
#include "interpreter/errors.hpp"
#include "launch/converter.hpp"

namespace cupola::python {
namespace {

nb::handle instantiation_error_type;
std::atomic<bool> wake_pending;

/// Finalizers belong on the main thread, between two of its instructions.
void wake_main_thread() noexcept {
  const auto release = [](void* /*unused*/) {
    wake_pending = false;
    release_queued();
    return 0;
  };
  // Python's own queue is short. If it is full, the next release or sync tries again.
  if (!wake_pending.exchange(true) && Py_AddPendingCall(release, nullptr) != 0) wake_pending = false;
}

void translate(const std::exception_ptr& error, void* /*unused*/) {
  static constinit Lazy update_error_type("cupola.core.graph", "GraphUpdateError");
  static constinit Lazy update_reason_enum("cupola.core.graph", "GraphUpdateReason");
  try {
    std::rethrow_exception(error);
  } catch (const GraphUpdateError& e) {
    const nb::object exception = make_exception(update_error_type.get(), e);
    exception.attr("reason") = update_reason_enum.get()(static_cast<int>(e.reason()));
    exception.attr("difference") = e.difference();
    exception.attr("node") = e.node();
    exception.attr("from_node") = e.from_node();
    set_exception(exception);
  } catch (const InstantiationError& e) {
    set_exception(make_exception(instantiation_error_type, e));
  } catch (const UnsupportedNodeError& e) {
    set_error(PyExc_NotImplementedError, e.what());
  }
}

void bind_condition(nb::module_& module) {
  bind_class<GraphCondition>(
      module, "GraphCondition",
      "A value that picks a branch or keeps a loop going. Pass it to a kernel, for cudaGraphSetConditional.",
      "use create_condition")
      .def_ro("handle", &GraphCondition::handle, "The CUgraphConditionalHandle, as an int.")
      .def("__eq__", equals<GraphCondition>, "other"_a.none())
      .def("__hash__", [](GraphCondition self) { return self.handle >> 1; })
      .def("__repr__", [](GraphCondition self) { return concat("<GraphCondition handle=", hex(self.handle), ">"); });
  register_argument<GraphCondition>();
}

void bind_definition(nb::class_<GraphDefinition>& type) {
  using Self = const GraphDefinition&;
  const auto instantiate = [](Self self, const GraphCompleteOptions& options) { return Graph(self, options); };
  const auto empty = [](Self self) -> nb::typed<nb::object, NodeOf<node::Empty>> {
    return node_object(self.add(node::Empty{}));
  };
  const auto create_condition = [](Self self, DefaultValue value) { return self.create_condition(value); };
  const auto nodes = [](Self self) -> nb::typed<nb::set, Node> { return nb::set(nb::cast(self.nodes())); };
  const auto edges = [](Self self) -> nb::typed<nb::set, std::pair<Node, Node>> {
    return nb::set(nb::cast(self.edges()));
  };
  const auto handle = [](Self self) {
    return driver_handle<"CUgraph">(reinterpret_cast<std::uintptr_t>(self.handle()));
  };
  def_identity(type);
  forbid_pickling(type, "it belongs to this process");
  type.def(nb::init<>())
      .def("instantiate", instantiate, "options"_a = nb::none(), "Make an executable Graph of it as it is now.")
      .def("empty", empty, "Add a node that does nothing.")
      .def("create_condition", create_condition, "default_value"_a = nb::none(),
           "A condition for one conditional node. Each launch starts it at `default_value`, if given.")
      .def("clone", &GraphDefinition::clone,
           "A copy that can be changed apart. It may have no conditional, allocation or free nodes.")
      .def("nodes", nodes, "Its own nodes, without those in the bodies of child and conditional nodes.")
      .def("edges", edges, "Pairs of a node and one that waits for it.")
      .def("to_dot", &GraphDefinition::to_dot,
           "A picture in Graphviz's DOT language, with kernels named as in their source.")
      .def("debug_dot_print", debug_dot_print, "path"_a, "options"_a = nb::none(), "Write the driver's own DOT file.")
      .def("_repr_svg_", picture)
      .def_prop_ro("_entry", &GraphDefinition::entry)
      .def_prop_ro("is_valid", &GraphDefinition::is_valid, "False for the body of a node that is gone or replaced.")
      .def_prop_ro("id", &GraphDefinition::driver_id, "Its number in the driver's DOT files. It needs CUDA 13.1.")
      .def_prop_ro("handle", handle, "The CUgraph.")
      .def("__repr__", [](Self self) { return concat("<GraphDefinition handle=", hex(self.address()), ">"); });
}

}  // namespace

void debug_dot_print(const GraphDefinition& graph, const Arg<"path", std::filesystem::path>& path,
                     const std::optional<DebugOptions>& options) {
  static constinit Lazy type("cupola.core.graph", "GraphDebugPrintOptions");
  graph.debug_dot_print(*path, options ? nb::cast<unsigned>(to_options(*options, type).attr("_to_flags")()) : 0);
}

Typed<"str | None"> picture(nb::handle self) {
  static constinit Lazy render("cupola.core.graph._picture", "render");
  return render.get()(self);
}

void bind_graph(nb::module_& module) {
  instantiation_error_type = define_exception(
      module, "GraphInstantiationError", nb::make_tuple(cuda_error_type(), nb::handle(PyExc_RuntimeError)),
      "The driver cannot make a Graph of a definition. The text says why, and at which node.");
  nb::register_exception_translator(translate);
  set_release_waker(wake_main_thread);

  nb::class_<GraphDefinition> definition(
      module, "GraphDefinition", nb::is_weak_referenceable(),
      "Work and the order among it, built node by node. It keeps alive all that its nodes use.");
  bind_condition(module);
  bind_nodes(module);
  bind_node_classes(module);
  bind_executable(module);
  bind_definition(definition);
  bind_adders();
  bind_builder(module);
}

}  // namespace cupola::python
