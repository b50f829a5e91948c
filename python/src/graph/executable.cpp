// Graph, and the views that change its nodes.

#include <map>

#include "graph/graph.hpp"
#include "launch/converter.hpp"

CUPOLA_STR_ENUM("cupola.core.graph", "GraphUpdateOutcome", cupola::GraphUpdateOutcome, updated, reinstantiated);

namespace cupola::python {
namespace {

struct View {
  void update(const NodeParams& params) const { graph->update(node, params); }
  bool is_enabled() const { return graph->is_enabled(node); }
  template <bool Enabled>
  void set_enabled() const {
    graph->set_enabled(node, Enabled);
  }

  /// The Python object's own rather than a copy, so that closing that closes this.
  std::shared_ptr<const Graph> graph;
  GraphNode node;
};

template <NodeType Type>
struct ViewOf : View {};

std::map<NodeType, nb::object (*)(const View&)> view_makers;

nb::typed<nb::object, View> view_of(nb::pointer_and_handle<Graph> self, const GraphNode& node) {
  self.p->share();
  if (!node.is_valid()) throw StateError("this GraphNode has been destroyed");
  if (view_makers.contains(node.type())) return view_makers[node.type()]({{keep(self.h), self.p}, node});
  throw TypeError(concat(class_name(nb::cast(node)), " does not support updates in an executable graph"));
}

template <NodeType Type>
nb::class_<ViewOf<Type>, View> view_class(nb::module_& module, const char* name, const char* doc) {
  view_makers[Type] = [](const View& view) { return nb::cast(ViewOf<Type>{view}); };
  auto type = bind_class<ViewOf<Type>, View>(module, name, doc, "use graph[node]");
  if constexpr (Type <= NodeType::memset) {
    type.def_prop_ro("is_enabled", &View::is_enabled, "Whether it runs.")
        .def("enable", &View::set_enabled<true>, "Make it run again.")
        .def("disable", &View::set_enabled<false>, "Make later launches skip it.");
  }
  return type;
}

node::Memset whole_memset(const ArrayOrAddress& dst, const FillValue& value, Count<"width"> width,
                          Count<"height"> height, Count<"pitch"> pitch) {
  return to_memset(dst, value, width, height, pitch, nb::none());
}

node::Memcpy whole_memcpy(const ArrayOrAddress& dst, const ArrayOrAddress& src, Count<"size"> size) {
  return to_memcpy(dst, src, size, nb::none(), nb::none());
}

std::uintptr_t address(const Graph& self) { return reinterpret_cast<std::uintptr_t>(self.handle()); }

void bind_views(nb::module_& module) {
  using enum NodeType;
  bind_class<View>(module, "ExecutableGraphNode",
                   "A node as one Graph runs it. Changes reach that graph's later launches, and not the definition.",
                   "use graph[node]")
      .def("__repr__", [](nb::pointer_and_handle<View> self) {
        return concat("<", class_name(self.h), " graph=", hex(address(*self.p->graph)),
                      " node=", hex(reinterpret_cast<std::uintptr_t>(self.p->node.handle())), ">");
      });
  def_update(view_class<kernel>(module, "ExecutableKernelNode", "A KernelNode in a Graph."), to_launch, nb::kw_only(),
             "config"_a, "kernel"_a, "args"_a, "Replace the whole launch.");
  def_update(view_class<memset>(module, "ExecutableMemsetNode", "A MemsetNode in a Graph."), whole_memset,
             nb::kw_only(), "dst"_a, "value"_a, "width"_a, "height"_a = 1, "pitch"_a = 0, "Replace the whole fill.");
  def_update(view_class<memcpy>(module, "ExecutableMemcpyNode", "A MemcpyNode in a Graph."), whole_memcpy,
             nb::kw_only(), "dst"_a, "src"_a, "size"_a, "Replace the whole copy.");
  def_update(view_class<child>(module, "ExecutableChildGraphNode", "A ChildGraphNode in a Graph."), to_child, "child"_a,
             "Take the parameters of `child`, which must have the same shape.");
  def_update(view_class<event_record>(module, "ExecutableEventRecordNode", "An EventRecordNode in a Graph."),
             from_event<node::Record>, "event"_a, "Change the event.");
  def_update(view_class<event_wait>(module, "ExecutableEventWaitNode", "An EventWaitNode in a Graph."),
             from_event<node::Wait>, "event"_a, "Change the event.");
  def_update(view_class<callback>(module, "ExecutableHostCallbackNode", "A HostCallbackNode in a Graph."), to_callback,
             "fn"_a, nb::kw_only(), "user_data"_a = nb::none(), "Change the function, given as to GraphNode.callback.");
}

void update(const Graph& self, const Typed<"GraphBuilder | GraphDefinition">& source) {
  // As in cuda.core, a closed graph is reported before a bad source.
  self.share();
  self.update(from_python<Source>(source, "source"));
}

}  // namespace

void bind_executable(nb::module_& module) {
  auto type = bind_class<Graph>(module, "Graph",
                                "An executable graph. It keeps alive what it uses, until its last launch has finished.",
                                "use GraphBuilder.complete or GraphDefinition.instantiate");
  def_closing(type);
  register_argument<Graph>();
  bind_views(module);
  const auto handle = [](const Graph& self) { return driver_handle<"CUgraphExec">(address(self)); };
  const auto update_or_make = [](const Graph& self, const Source& source) {
    return self.update_or_instantiate(source);
  };
  type.def("launch", &Graph::launch, "stream"_a, "Queue a run, ordered against its arrays as a kernel's launch is.")
      .def("upload", &Graph::upload, "stream"_a, "Queue the set-up that the first launch would otherwise do.")
      .def("update", update, "source"_a,
           "Give later launches the parameters of a builder or definition of the same shape.\n\n"
           "Raises GraphUpdateError, which says what differs, and leaves the graph as it was.")
      .def("update_or_instantiate", update_or_make, "source"_a,
           "Update in place where the driver can, and otherwise instantiate again. Returns which it did.")
      .def("__getitem__", view_of, "node"_a, "A view that changes one node of the definition that was instantiated.")
      .def("to_dot", &Graph::to_dot, "A picture in Graphviz's DOT language, as of the last whole update.")
      .def("_repr_svg_", picture)
      .def_prop_ro("id", &Graph::driver_id, "Its number in the driver's DOT files. It needs CUDA 13.1.")
      .def_prop_ro("handle", handle, "The CUgraphExec.")
      .def("__repr__", [](const Graph& self) {
        return self.is_closed() ? "<Graph closed>" : concat("<Graph handle=", hex(address(self)), ">");
      });
}

}  // namespace cupola::python
