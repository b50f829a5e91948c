// The class of each type of node: what it does, and how to change that.

#include <nanobind/stl/vector.h>

#include "binding/classes.hpp"
#include "graph/graph.hpp"
#include "memory/memory.hpp"

namespace cupola::python {
namespace {

constinit Lazy memory_type_enum("cupola.core.typing", "GraphMemoryType");
constinit Lazy conditional_type_enum("cupola.core.typing", "GraphConditionalType");

template <class T>
T work(const Node& self) {
  return self.node.params().as<T>();
}

template <NodeType Type>
nb::class_<NodeOf<Type>, Node> node_class(nb::module_& module, const char* name, const char* doc) {
  return {module, name, doc};
}

nb::typed<nb::tuple, int, int, int> to_tuple(const Dim3& size) { return nb::make_tuple(size.x, size.y, size.z); }

template <class T>
T known(std::optional<T> value, const char* what) {
  if (!value)
    throw StateError(concat("this node has no ", what, " of Cupola's: it was destroyed, or another library added it"));
  return *value;
}

void update_operand(node::Operand& operand, nb::handle memory, nb::handle owner, const char* name) {
  if (!memory.is_none()) {
    operand = to_operand(memory, owner, name);
  } else if (!owner.is_none()) {
    throw ValueError(concat(name, "_owner requires ", name));
  }
}

void update_size(std::size_t& size, nb::handle value, const char* name) {
  if (!value.is_none()) size = to_size(value, name);
}

void update_launch(Node& self, nb::handle config, nb::handle kernel, nb::handle args) {
  if (!kernel.is_none() && args.is_none()) {
    throw ValueError(concat("giving a node the kernel ", expect<Kernel>(kernel, "kernel").name(),
                            " requires args as well, if only ()"));
  }
  auto launch = work<node::Launch>(self);
  if (!config.is_none()) launch.config = expect<LaunchConfig>(config, "config");
  if (!args.is_none()) {
    launch = to_launch(nb::cast(launch.config),
                       kernel.is_none() ? nb::cast(known(launch.kernel, "Kernel")) : nb::borrow(kernel), args);
  }
  update_node(self, launch);
}

void bind_launch_node(nb::module_& module) {
  node_class<NodeType::kernel>(module, "KernelNode", "A node that runs a kernel.")
      .def("update", update_launch, nb::kw_only(), "config"_a = nb::none(), "kernel"_a = nb::none(),
           "args"_a = nb::none(), "Change what is given, and keep the rest. A `kernel` needs `args` too.")
      .def_prop_ro(
          "grid",
          [](const Node& self) {
            const LaunchConfig config = work<node::Launch>(self).config;
            const Dim3 cluster = config.cluster.value_or(Dim3());
            return to_tuple({config.grid.x * cluster.x, config.grid.y * cluster.y, config.grid.z * cluster.z});
          },
          "Blocks in the grid.")
      .def_prop_ro(
          "block", [](const Node& self) { return to_tuple(work<node::Launch>(self).config.block); },
          "Threads in a block.")
      .def_prop_ro(
          "shmem_size", [](const Node& self) { return work<node::Launch>(self).config.shmem_size; },
          "Bytes of dynamic shared memory.")
      .def_prop_ro(
          "config", [](const Node& self) { return work<node::Launch>(self).config; }, "The shape of the launch.")
      .def_prop_ro(
          "kernel", [](const Node& self) { return known(work<node::Launch>(self).kernel, "Kernel"); }, "What it runs.");
}

void bind_memory_nodes(nb::module_& module) {
  node_class<NodeType::allocation>(module, "AllocNode", "A node that allocates memory.")
      .def_prop_ro(
          "dptr", [](const Node& self) { return work<node::Allocate>(self).address; }, "The address, on every launch.")
      .def_prop_ro(
          "bytesize", [](const Node& self) { return work<node::Allocate>(self).size; }, "The size in bytes.")
      .def_prop_ro(
          "device_id", [](const Node& self) { return *work<node::Allocate>(self).device; }, "The GPU that it is on.")
      .def_prop_ro(
          "memory_type",
          [](const Node& self) {
            constexpr std::array kNames{"device", "host", "managed"};
            return memory_type_enum.get()(kNames.at(static_cast<std::size_t>(work<node::Allocate>(self).memory_type)));
          },
          "'device', 'host' or 'managed'.")
      .def_prop_ro(
          "peer_access",
          [](const Node& self) {
            return nb::typed<nb::tuple, int, nb::ellipsis>(nb::tuple(nb::cast(work<node::Allocate>(self).peer_access)));
          },
          "The other GPUs that may use it.");
  node_class<NodeType::free>(module, "FreeNode", "A node that frees an AllocNode's memory.")
      .def_prop_ro(
          "dptr", [](const Node& self) { return work<node::Free>(self).address; }, "The address that it frees.");
  node_class<NodeType::memset>(module, "MemsetNode", "A node that fills memory.")
      .def(
          "update",
          [](Node& self, nb::handle dst, nb::handle value, nb::handle width, nb::handle height, nb::handle pitch,
             nb::handle owner) {
            auto memset = work<node::Memset>(self);
            update_operand(memset.dst, dst, owner, "dst");
            if (!value.is_none()) set_value(memset, value);
            update_size(memset.width, width, "width");
            update_size(memset.height, height, "height");
            update_size(memset.pitch, pitch, "pitch");
            update_node(self, memset);
          },
          nb::kw_only(), "dst"_a = nb::none(), "value"_a = nb::none(), "width"_a = nb::none(), "height"_a = nb::none(),
          "pitch"_a = nb::none(), "dst_owner"_a = nb::none(), "Change what is given, and keep the rest.")
      .def_prop_ro(
          "dptr", [](const Node& self) { return work<node::Memset>(self).dst.address; }, "Where it starts.")
      .def_prop_ro(
          "value", [](const Node& self) { return work<node::Memset>(self).value; }, "One element's bits.")
      .def_prop_ro(
          "element_size", [](const Node& self) { return work<node::Memset>(self).element_size; }, "1, 2 or 4 bytes.")
      .def_prop_ro(
          "width", [](const Node& self) { return work<node::Memset>(self).width; }, "Elements in a row.")
      .def_prop_ro(
          "height", [](const Node& self) { return work<node::Memset>(self).height; }, "The number of rows.")
      .def_prop_ro(
          "pitch", [](const Node& self) { return work<node::Memset>(self).pitch; }, "Bytes from one row to the next.");
  node_class<NodeType::memcpy>(module, "MemcpyNode", "A node that copies memory.")
      .def(
          "update",
          [](Node& self, nb::handle dst, nb::handle src, nb::handle size, nb::handle dst_owner, nb::handle src_owner) {
            auto memcpy = work<node::Memcpy>(self);
            update_operand(memcpy.dst, dst, dst_owner, "dst");
            update_operand(memcpy.src, src, src_owner, "src");
            update_size(memcpy.size, size, "size");
            update_node(self, memcpy);
          },
          nb::kw_only(), "dst"_a = nb::none(), "src"_a = nb::none(), "size"_a = nb::none(), "dst_owner"_a = nb::none(),
          "src_owner"_a = nb::none(), "Change what is given, and keep the rest.")
      .def_prop_ro(
          "dst", [](const Node& self) { return work<node::Memcpy>(self).dst.address; }, "The address written.")
      .def_prop_ro(
          "src", [](const Node& self) { return work<node::Memcpy>(self).src.address; }, "The address read.")
      .def_prop_ro("size", [](const Node& self) { return work<node::Memcpy>(self).size; }, "How many bytes.");
}

template <NodeType Type, class Work>
void bind_event_node(nb::module_& module, const char* name, const char* doc) {
  node_class<Type>(module, name, doc)
      .def(
          "update", [](Node& self, nb::handle event) { update_node(self, Work{expect<Event>(event, "event")}); },
          "event"_a, "Change the event.")
      .def_prop_ro(
          "event", [](const Node& self) { return known(work<Work>(self).event, "Event"); },
          "The event that it records or waits for.");
}

std::optional<node::Conditional> conditional_of(const Node& self) {
  const NodeParams params = self.node.params();
  const auto* conditional = std::get_if<node::Conditional>(&params);
  return conditional ? std::optional(*conditional) : std::nullopt;
}

template <std::size_t Index>
nb::typed<nb::object, GraphDefinition> body(const Node& self) {
  const GraphDefinition graph = self.node.bodies().at(Index);
  return the_same(graph, graph.id());
}

void bind_conditional_nodes(nb::module_& module) {
  using Base = NodeOf<NodeType::conditional>;
  node_class<NodeType::conditional>(
      module, "ConditionalNode",
      "A node whose bodies run as a condition says. Before CUDA 13.2, one that another library added tells nothing.")
      .def_prop_ro(
          "condition",
          [](const Node& self) {
            const auto conditional = conditional_of(self);
            return conditional ? std::optional(the_same(conditional->condition, conditional->condition.handle))
                               : std::nullopt;
          },
          "The value that decides which body runs.")
      .def_prop_ro(
          "cond_type",
          [](const Node& self) {
            constexpr std::array kNames{"if", "while", "switch"};
            const auto conditional = conditional_of(self);
            return conditional ? conditional_type_enum.get()(kNames.at(static_cast<std::size_t>(conditional->kind)))
                               : nb::none();
          },
          "'if', 'while' or 'switch'.")
      .def_prop_ro(
          "branches",
          [](const Node& self) {
            nb::list bodies;
            for (const GraphDefinition& graph : self.node.bodies()) bodies.append(the_same(graph, graph.id()));
            return nb::typed<nb::tuple, GraphDefinition, nb::ellipsis>(nb::tuple(bodies));
          },
          "A definition for each body, to add nodes to.");
  nb::class_<BranchingOf<Branching::if_then>, Base>(module, "IfNode", "A node that runs a graph or not.")
      .def_prop_ro("then", body<0>, "What runs if the condition is not 0.");
  nb::class_<BranchingOf<Branching::if_else>, Base>(module, "IfElseNode", "A node that runs one of two graphs.")
      .def_prop_ro("then", body<0>, "What runs if the condition is not 0.")
      .def_prop_ro("else_", body<1>, "What runs if it is 0.");
  nb::class_<BranchingOf<Branching::while_loop>, Base>(module, "WhileNode", "A node that repeats a graph.")
      .def_prop_ro("body", body<0>, "What is repeated until the condition is 0.");
  const nb::class_<BranchingOf<Branching::switch_on>, Base> switch_node(module, "SwitchNode",
                                                                        "A node that runs one of its `branches`.");
}

}  // namespace

void bind_node_classes(nb::module_& module) {
  node_class<NodeType::empty>(module, "EmptyNode", "A node that does nothing, and so joins branches.");
  bind_launch_node(module);
  bind_memory_nodes(module);
  bind_event_node<NodeType::event_record, node::Record>(module, "EventRecordNode", "A node that records an event.");
  bind_event_node<NodeType::event_wait, node::Wait>(module, "EventWaitNode", "A node that waits for an event.");
  node_class<NodeType::child>(module, "ChildGraphNode", "A node that runs its own copy of another graph.")
      .def(
          "update", [](Node& self, nb::handle child) { update_node(self, node::Child{to_definition(child, "child")}); },
          "child"_a, "Replace the copy with one of `child`. The old `child_graph` and its nodes are no longer valid.")
      .def_prop_ro("child_graph", body<0>, "The copy, which can be changed in place.");
  node_class<NodeType::callback>(module, "HostCallbackNode", "A node that calls a function on the host.")
      .def(
          "update",
          [](Node& self, nb::handle function, nb::handle user_data) {
            update_node(self, to_callback(function, user_data));
          },
          "fn"_a, nb::kw_only(), "user_data"_a = nb::none(), "Change the function, given as to GraphNode.callback.")
      .def_prop_ro(
          "callback", [](const Node& self) { return callable_of(work<node::Callback>(self)); },
          "The Python callable, or None for any other function.");
  bind_conditional_nodes(module);
}

}  // namespace cupola::python
