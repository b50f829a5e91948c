// Graph, and the views that change its nodes.

#include "graph/graph.hpp"
#include "launch/converter.hpp"

namespace cupola::python {
namespace {

constinit Lazy outcome_enum("cupola.core.graph._update", "GraphUpdateOutcome");

struct View {
  const Graph& graph() const {
    return *static_cast<const Graph*>(nb::inst_ptr<Graph>(static_cast<PyObject*>(owner.get())));
  }
  void update(const NodeParams& params) const { graph().update(node, params); }

  /// The Python Graph rather than a copy, so that closing that closes this.
  std::shared_ptr<void> owner;
  GraphNode node;
};

template <NodeType Type>
struct ViewOf : View {};

template <NodeType Type>
nb::object make(const View& view) {
  return nb::cast(ViewOf<Type>{view});
}

nb::typed<nb::object, View> view_of(nb::handle self, nb::handle item) {
  expect<Graph>(self, "self").share();
  const View view{keep(self), expect<Node>(item, "node").node};
  if (!view.node.is_valid()) throw StateError("this GraphNode has been destroyed");
  switch (view.node.type()) {
    case NodeType::kernel: return make<NodeType::kernel>(view);
    case NodeType::memset: return make<NodeType::memset>(view);
    case NodeType::memcpy: return make<NodeType::memcpy>(view);
    case NodeType::child: return make<NodeType::child>(view);
    case NodeType::event_record: return make<NodeType::event_record>(view);
    case NodeType::event_wait: return make<NodeType::event_wait>(view);
    case NodeType::callback: return make<NodeType::callback>(view);
    default: throw TypeError(concat(class_name(item), " does not support updates in an executable graph"));
  }
}

template <NodeType Type>
nb::class_<ViewOf<Type>, View> view_class(nb::module_& module, const char* name, const char* doc) {
  nb::class_<ViewOf<Type>, View> type(module, name, doc);
  forbid_construction(type, "use graph[node]");
  if constexpr (Type <= NodeType::memset) {
    type.def_prop_ro(
            "is_enabled", +[](const View& self) { return self.graph().is_enabled(self.node); }, "Whether it runs.")
        .def(
            "enable", +[](const View& self) { self.graph().set_enabled(self.node, true); }, "Make it run again.")
        .def(
            "disable", +[](const View& self) { self.graph().set_enabled(self.node, false); },
            "Make later launches skip it.");
  }
  return type;
}

void bind_views(nb::module_& module) {
  nb::class_<View> base(
      module, "ExecutableGraphNode", nb::is_weak_referenceable(),
      "A node as one Graph runs it. Changes reach that graph's later launches, and not the definition.");
  forbid_construction(base, "use graph[node]");
  forbid_pickling(base, "it belongs to this process");
  base.def("__repr__", [](nb::handle object) {
    const View& self = expect<View>(object, "self");
    return concat("<", class_name(object), " graph=", hex(reinterpret_cast<std::uintptr_t>(self.graph().handle())),
                  " node=", hex(reinterpret_cast<std::uintptr_t>(self.node.handle())), ">");
  });
  view_class<NodeType::kernel>(module, "ExecutableKernelNode", "A KernelNode in a Graph.")
      .def(
          "update",
          [](const View& self, nb::handle config, nb::handle kernel, nb::handle args) {
            self.update(to_launch(config, kernel, args));
          },
          nb::kw_only(), "config"_a, "kernel"_a, "args"_a, "Replace the whole launch.");
  view_class<NodeType::memset>(module, "ExecutableMemsetNode", "A MemsetNode in a Graph.")
      .def(
          "update",
          [](const View& self, nb::handle dst, nb::handle value, nb::handle width, nb::handle height,
             nb::handle pitch) { self.update(to_memset(dst, value, width, height, pitch, nb::none())); },
          nb::kw_only(), "dst"_a, "value"_a, "width"_a, "height"_a = 1, "pitch"_a = 0, "Replace the whole fill.");
  view_class<NodeType::memcpy>(module, "ExecutableMemcpyNode", "A MemcpyNode in a Graph.")
      .def(
          "update",
          [](const View& self, nb::handle dst, nb::handle src, nb::handle size) {
            self.update(to_memcpy(dst, src, size, nb::none(), nb::none()));
          },
          nb::kw_only(), "dst"_a, "src"_a, "size"_a, "Replace the whole copy.");
  view_class<NodeType::child>(module, "ExecutableChildGraphNode", "A ChildGraphNode in a Graph.")
      .def(
          "update", [](const View& self, nb::handle child) { self.update(node::Child{to_definition(child, "child")}); },
          "child"_a, "Take the parameters of `child`, which must have the same shape.");
  view_class<NodeType::event_record>(module, "ExecutableEventRecordNode", "An EventRecordNode in a Graph.")
      .def(
          "update",
          [](const View& self, nb::handle event) { self.update(node::Record{expect<Event>(event, "event")}); },
          "event"_a, "Change the event.");
  view_class<NodeType::event_wait>(module, "ExecutableEventWaitNode", "An EventWaitNode in a Graph.")
      .def(
          "update", [](const View& self, nb::handle event) { self.update(node::Wait{expect<Event>(event, "event")}); },
          "event"_a, "Change the event.");
  view_class<NodeType::callback>(module, "ExecutableHostCallbackNode", "A HostCallbackNode in a Graph.")
      .def(
          "update",
          [](const View& self, nb::handle function, nb::handle user_data) {
            self.update(to_callback(function, user_data));
          },
          "fn"_a, nb::kw_only(), "user_data"_a = nb::none(), "Change the function, given as to GraphNode.callback.");
}

void launch_graph(const Graph& self, nb::handle stream) { Graph(self).launch(to_stream(stream)); }

}  // namespace

void bind_executable(nb::module_& module) {
  nb::class_<Graph> type(module, "Graph", nb::is_weak_referenceable(),
                         "An executable graph. It keeps alive what it uses, until its last launch has finished.");
  forbid_construction(type, "use GraphBuilder.complete or GraphDefinition.instantiate");
  forbid_pickling(type, "it belongs to this process");
  def_closing(type);
  def_picture(type);
  register_argument<Graph>();
  bind_views(module);
  type.def("launch", launch_graph, "stream"_a.none(),
           "Queue a run. Raises RuntimeError if close() has freed a buffer that it uses.")
      .def(
          "upload", [](const Graph& self, nb::handle stream) { self.upload(to_stream(stream)); }, "stream"_a.none(),
          "Queue the set-up that the first launch would otherwise do.")
      .def(
          "update",
          [](const Graph& self, nb::handle source) {
            self.share();
            self.update(to_definition(source, "source"));
          },
          "source"_a,
          "Give later launches the parameters of a builder or definition of the same shape.\n\n"
          "Raises GraphUpdateError, which says what differs, and leaves the graph as it was.")
      .def(
          "update_or_instantiate",
          [](const Graph& self, nb::handle source) {
            const bool updated =
                self.update_or_instantiate(to_definition(source, "source")) == GraphUpdateOutcome::updated;
            return outcome_enum.get()(updated ? "updated" : "reinstantiated");
          },
          "source"_a,
          nb::sig("def update_or_instantiate(self, source: object) -> cupola.core.graph._update.GraphUpdateOutcome"),
          "Update in place where the driver can, and otherwise instantiate again. Returns which it did.")
      .def("__getitem__", view_of, "node"_a, "A view that changes one node of the definition that was instantiated.")
      .def("to_dot", &Graph::to_dot, "A picture in Graphviz's DOT language, as of the last whole update.")
      .def_prop_ro(
          "handle",
          [](const Graph& self) {
            return driver_handle<"CUgraphExec">(reinterpret_cast<std::uintptr_t>(self.handle()));
          },
          "The CUgraphExec.")
      .def("__repr__", [](const Graph& self) {
        return self.is_closed() ? "<Graph closed>"
                                : concat("<Graph handle=", hex(reinterpret_cast<std::uintptr_t>(self.handle())), ">");
      });
}

}  // namespace cupola::python
