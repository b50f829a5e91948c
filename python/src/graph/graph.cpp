// GraphDefinition, and what the graph classes share: options, errors and the release of what graphs owned.

#include "graph/graph.hpp"

#include <nanobind/stl/filesystem.h>

#include "binding/errors.hpp"
#include "cupola/runtime/release_queue.hpp"
#include "interpreter/errors.hpp"
#include "launch/converter.hpp"
#include "runtime/runtime.hpp"

namespace cupola::python {
namespace {

constinit Lazy complete_options_type("cupola.core.graph._options", "GraphCompleteOptions");
constinit Lazy print_options_type("cupola.core.graph._options", "GraphDebugPrintOptions");
constinit Lazy update_error_type("cupola.core.graph._update", "GraphUpdateError");
constinit Lazy update_reason_enum("cupola.core.graph._update", "GraphUpdateReason");
constinit Lazy render("cupola.core.graph._picture", "render");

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
  try {
    std::rethrow_exception(error);
  } catch (const GraphUpdateError& e) {
    const nb::object exception = make_exception(update_error_type.get(), e);
    exception.attr("reason") = update_reason_enum.get()(static_cast<int>(e.reason()));
    exception.attr("difference") = e.difference();
    if (e.node()) exception.attr("node") = to_python(*e.node());
    if (e.from_node()) exception.attr("from_node") = to_python(*e.from_node());
    set_exception(exception);
  } catch (const InstantiationError& e) {
    set_exception(make_exception(instantiation_error_type, e));
  } catch (const UnsupportedNodeError& e) {
    set_error(PyExc_NotImplementedError, e.what());
  }
}

template <class T, class Key>
void def_value_identity(nb::class_<T>& type, Key key) {
  forbid_pickling(type, "it belongs to this process");
  type.def("__eq__", equals<T>, "other"_a.none()).def("__hash__", [key](const T& self) {
    return static_cast<Py_hash_t>(std::invoke(key, self) >> 1);
  });
}

void bind_condition(nb::module_& module) {
  nb::class_<GraphCondition> type(module, "GraphCondition", nb::is_weak_referenceable(),
                                  "A value that picks a branch or keeps a loop going. Pass it to a kernel, which sets "
                                  "it with cudaGraphSetConditional.");
  forbid_construction(type, "use create_condition");
  def_value_identity(type, &GraphCondition::handle);
  register_argument<GraphCondition>();
  type.def_prop_ro(
          "handle", [](const GraphCondition& self) { return self.handle; }, "The CUgraphConditionalHandle, as an int.")
      .def("__repr__",
           [](const GraphCondition& self) { return concat("<GraphCondition handle=", hex(self.handle), ">"); });
}

void bind_definition(nb::class_<GraphDefinition>& type) {
  def_value_identity(type, &GraphDefinition::id);
  def_picture(type);
  type.def(nb::init<>())
      .def(
          "instantiate",
          [](const GraphDefinition& self, nb::handle options) { return Graph(self, complete_options(options)); },
          "options"_a = nb::none(), "Make an executable Graph of it as it is now.")
      .def(
          "empty",
          [](const GraphDefinition& self) -> nb::typed<nb::object, NodeOf<NodeType::empty>> {
            return nb::object(to_python(self.add(node::Empty{})));
          },
          "Add a node that does nothing.")
      .def(
          "create_condition",
          [](const GraphDefinition& self, nb::handle value) { return self.create_condition(to_default_value(value)); },
          "default_value"_a = nb::none(),
          "A condition for one conditional node. Each launch starts it at `default_value`, if given.")
      .def("clone", &GraphDefinition::clone,
           "A copy that can be changed apart. It may have no conditional, allocation or free nodes.")
      .def(
          "nodes",
          [](const GraphDefinition& self) {
            nb::set nodes;
            for (const GraphNode& node : self.nodes()) nodes.add(to_python(node));
            return nb::typed<nb::set, Node>(nodes);
          },
          "Its own nodes, without those in the bodies of child and conditional nodes.")
      .def(
          "edges",
          [](const GraphDefinition& self) {
            nb::set edges;
            for (const auto& [from, to] : self.edges()) edges.add(nb::make_tuple(to_python(from), to_python(to)));
            return nb::typed<nb::set, nb::typed<nb::tuple, Node, Node>>(edges);
          },
          "Pairs of a node and one that waits for it.")
      .def("to_dot", &GraphDefinition::to_dot,
           "A picture in Graphviz's DOT language, with kernels named as in their source.")
      .def("debug_dot_print", debug_dot_print, "path"_a, "options"_a = nb::none(), "Write the driver's own DOT file.")
      .def_prop_ro("_entry", [](const GraphDefinition& self) { return to_python(self.entry()); })
      .def_prop_ro("is_valid", &GraphDefinition::is_valid,
                   "False for the body of a node that was destroyed or replaced.")
      .def_prop_ro(
          "handle",
          [](const GraphDefinition& self) {
            return driver_handle<"CUgraph">(reinterpret_cast<std::uintptr_t>(self.handle()));
          },
          "The CUgraph.")
      .def("__repr__",
           [](const GraphDefinition& self) { return concat("<GraphDefinition handle=", hex(self.address()), ">"); });
}

}  // namespace

GraphCompleteOptions complete_options(nb::handle options) {
  if (options.is_none()) return {};
  const nb::object given = to_options(options, complete_options_type);
  const nb::object stream = given.attr("upload_stream");
  return {.auto_free_on_launch = flag(given, "auto_free_on_launch"),
          .upload_stream = stream.is_none() ? std::nullopt : std::optional(to_stream(stream)),
          .device_launch = flag(given, "device_launch"),
          .use_node_priority = flag(given, "use_node_priority")};
}

void debug_dot_print(const GraphDefinition& graph, nb::handle path, nb::handle options) {
  const unsigned flags =
      options.is_none() ? 0 : nb::cast<unsigned>(to_options(options, print_options_type).attr("_to_flags")());
  std::filesystem::path file;
  if (!nb::try_cast(path, file))
    throw TypeError(concat("path must be a str or a Path with no NUL, not ", nb::repr(path).c_str()));
  graph.debug_dot_print(file, flags);
}

void def_picture(nb::handle type) {
  nb::cpp_function_def([](nb::handle self) { return render.get()(self); }, nb::scope(type), nb::name("_repr_svg_"),
                       nb::is_method());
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
  bind_executable(module);
  bind_definition(definition);
  bind_adders(definition, nb::type<Node>());
  bind_builder(module);
}

}  // namespace cupola::python
