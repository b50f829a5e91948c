// The class of each type of node: what it does, and how to change that.

#include "graph/graph.hpp"

namespace cupola::python {
namespace {

using namespace node;

template <class Work>
using NodeClass = nb::class_<NodeOf<Work>, Node>;
template <Literal Name>
using NewSize = Arg<Name, std::optional<std::size_t>>;
using NewMemory = std::optional<ArrayOrAddress>;

/// The getter of a member of a node's work, or of a member of that.
template <class Work, class T, class... Inner>
auto field(T Work::* member, Inner... inner) {
  return [=](const Node& self) { return ((self.params().as<Work>().*member).*....*inner); };
}

template <class T>
T known(const std::optional<T>& value) {
  if (value) return *value;
  throw StateError(
      concat("this node has no ", T::kName, " of Cupola's: it was destroyed, or another library added it"));
}

void update_launch(Node& self, const Arg<"config", std::optional<LaunchConfig>>& config, const AnyKernel& kernel,
                   const std::optional<KernelArguments>& args) {
  if (!kernel.is_none() && !args) {
    if (!instance_of<ModuleKernel>(kernel)) expect<Kernel>(kernel, "kernel");
    throw ValueError(
        concat("giving a node the kernel ", str_of(kernel.attr("name")), " requires args as well, if only ()"));
  }
  auto launch = self.params().as<Launch>();
  launch.config = config->value_or(launch.config);
  self.update(
      args ? to_launch({launch.config}, kernel.is_none() ? AnyKernel(nb::cast(known(launch.kernel))) : kernel, *args)
           : launch);
}

Dim3 grid(const Node& self) {
  const LaunchConfig config = self.params().as<Launch>().config;
  const Dim3 cluster = config.cluster.value_or(Dim3());
  return {config.grid.x * cluster.x, config.grid.y * cluster.y, config.grid.z * cluster.z};
}

void update_memory(Memory& present, const NewMemory& memory, nb::handle owner, const char* name) {
  if (!memory && !owner.is_none()) throw ValueError(concat(name, "_owner requires ", name));
  if (memory) present = to_memory(*memory, owner, name);
}

void update_memset(Node& self, const NewMemory& dst, const std::optional<FillValue>& value, NewSize<"width"> width,
                   NewSize<"height"> height, NewSize<"pitch"> pitch, nb::handle owner) {
  auto memset = self.params().as<Memset>();
  update_memory(memset.dst, dst, owner, "dst");
  if (value) set_value(memset, *value);
  memset.width = width->value_or(memset.width);
  memset.height = height->value_or(memset.height);
  memset.pitch = pitch->value_or(memset.pitch);
  self.update(memset);
}

void update_memcpy(Node& self, const NewMemory& dst, const NewMemory& src, NewSize<"size"> size, nb::handle dst_owner,
                   nb::handle src_owner) {
  auto memcpy = self.params().as<Memcpy>();
  update_memory(memcpy.dst, dst, dst_owner, "dst");
  update_memory(memcpy.src, src, src_owner, "src");
  memcpy.size = size->value_or(memcpy.size);
  self.update(memcpy);
}

void bind_memory_nodes(nb::module_& module) {
  const auto device = [](const Node& self) { return *self.params().as<Allocate>().device; };
  const auto peers = [](const Node& self) { return to_tuple(self.params().as<Allocate>().peer_access); };
  NodeClass<Allocate>(module, "AllocNode", "A node that allocates memory.")
      .def_prop_ro("dptr", field(&Allocate::address), "The address, on every launch.")
      .def_prop_ro("bytesize", field(&Allocate::size), "The size in bytes.")
      .def_prop_ro("device_id", device, "The GPU that it is on.")
      .def_prop_ro("memory_type", field(&Allocate::memory_type), "'device', 'host' or 'managed'.")
      .def_prop_ro("peer_access", peers, "The other GPUs that may use it.");
  NodeClass<Free>(module, "FreeNode", "A node that frees an AllocNode's memory.")
      .def_prop_ro("dptr", field(&Free::address), "The address that it frees.");
  NodeClass<Memset>(module, "MemsetNode", "A node that fills memory.")
      .def("update", update_memset, nb::kw_only(), "dst"_a = nb::none(), "value"_a = nb::none(), "width"_a = nb::none(),
           "height"_a = nb::none(), "pitch"_a = nb::none(), "dst_owner"_a = nb::none(),
           "Change what is given, and keep the rest.")
      .def_prop_ro("dptr", field(&Memset::dst, &Memory::address), "Where it starts.")
      .def_prop_ro("value", field(&Memset::value), "One element's bits.")
      .def_prop_ro("element_size", field(&Memset::element_size), "1, 2 or 4 bytes.")
      .def_prop_ro("width", field(&Memset::width), "Elements in a row.")
      .def_prop_ro("height", field(&Memset::height), "The number of rows.")
      .def_prop_ro("pitch", field(&Memset::pitch), "Bytes from one row to the next.");
  NodeClass<Memcpy>(module, "MemcpyNode", "A node that copies memory.")
      .def("update", update_memcpy, nb::kw_only(), "dst"_a = nb::none(), "src"_a = nb::none(), "size"_a = nb::none(),
           "dst_owner"_a = nb::none(), "src_owner"_a = nb::none(), "Change what is given, and keep the rest.")
      .def_prop_ro("dst", field(&Memcpy::dst, &Memory::address), "The address written.")
      .def_prop_ro("src", field(&Memcpy::src, &Memory::address), "The address read.")
      .def_prop_ro("size", field(&Memcpy::size), "How many bytes.");
}

template <class Work>
void bind_event_node(nb::module_& module, const char* name, const char* doc) {
  def_update(NodeClass<Work>(module, name, doc), from_event<Work>, "event"_a, "Change the event.")
      .def_prop_ro("event", [](const Node& self) { return known(self.params().as<Work>().event); }, "Its event.");
}

template <std::size_t Index>
nb::typed<nb::object, GraphDefinition> body(const Node& self) {
  const GraphDefinition graph = self.bodies().at(Index);
  return the_same(graph, graph.id());
}

nb::typed<nb::tuple, GraphDefinition, nb::ellipsis> branches(const Node& self) {
  nb::list bodies;
  for (const GraphDefinition& graph : self.bodies()) bodies.append(the_same(graph, graph.id()));
  return nb::tuple(bodies);
}

std::optional<nb::typed<nb::object, GraphCondition>> condition(const Node& self) {
  const NodeParams params = self.params();
  const auto* work = std::get_if<Conditional>(&params);
  return work ? std::optional(the_same(work->condition, work->condition.handle)) : std::nullopt;
}

Typed<"cupola.core.typing.GraphConditionalType | None"> conditional_type(const Node& self) {
  static constinit Lazy type("cupola.core.typing", "GraphConditionalType");
  const NodeParams params = self.params();
  const auto* work = std::get_if<Conditional>(&params);
  return work ? type.get()(std::array{"if", "while", "switch"}.at(static_cast<std::size_t>(work->kind))) : nb::none();
}

void bind_conditional_nodes(nb::module_& module) {
  NodeClass<Conditional>(
      module, "ConditionalNode",
      "A node whose bodies run as a condition says. Before CUDA 13.2, one that another library added tells nothing.")
      .def_prop_ro("condition", condition, "The value that decides which body runs.")
      .def_prop_ro("cond_type", conditional_type, "'if', 'while' or 'switch'.")
      .def_prop_ro("branches", branches, "A definition for each body, to add nodes to.");
  nb::class_<IfNode, NodeOf<Conditional>>(module, "IfNode", "A node that runs a graph or not.")
      .def_prop_ro("then", body<0>, "What runs if the condition is not 0.");
  nb::class_<IfElseNode, NodeOf<Conditional>>(module, "IfElseNode", "A node that runs one of two graphs.")
      .def_prop_ro("then", body<0>, "What runs if the condition is not 0.")
      .def_prop_ro("else_", body<1>, "What runs if it is 0.");
  nb::class_<WhileNode, NodeOf<Conditional>>(module, "WhileNode", "A node that repeats a graph.")
      .def_prop_ro("body", body<0>, "What is repeated until the condition is 0.");
  const nb::class_<SwitchNode, NodeOf<Conditional>> last(module, "SwitchNode", "A node that runs one of its branches.");
}

}  // namespace

void bind_node_classes(nb::module_& module) {
  const auto kernel = [](const Node& self) { return known(self.params().as<Launch>().kernel); };
  const auto callable = [](const Node& self) { return callable_of(self.params().as<Callback>()); };
  const NodeClass<Empty> empty(module, "EmptyNode", "A node that does nothing, and so joins branches.");
  NodeClass<Launch>(module, "KernelNode", "A node that runs a kernel.")
      .def("update", update_launch, nb::kw_only(), "config"_a = nb::none(), "kernel"_a = nb::none(),
           "args"_a = nb::none(), "Change what is given, and keep the rest. A `kernel` needs `args` too.")
      .def_prop_ro("grid", grid, "Blocks in the grid.")
      .def_prop_ro("block", field(&Launch::config, &LaunchConfig::block), "Threads in a block.")
      .def_prop_ro("shmem_size", field(&Launch::config, &LaunchConfig::shmem_size), "Bytes of dynamic shared memory.")
      .def_prop_ro("config", field(&Launch::config), "The shape of the launch.")
      .def_prop_ro("kernel", kernel, "What it runs.");
  bind_memory_nodes(module);
  bind_event_node<Record>(module, "EventRecordNode", "A node that records an event.");
  bind_event_node<Wait>(module, "EventWaitNode", "A node that waits for an event.");
  def_update(NodeClass<Child>(module, "ChildGraphNode", "A node that runs its own copy of another graph."), to_child,
             "child"_a,
             "Replace the copy with one of `child`. The old `child_graph` and its nodes are no longer valid.")
      .def_prop_ro("child_graph", body<0>, "The copy, which can be changed in place.");
  def_update(NodeClass<Callback>(module, "HostCallbackNode", "A node that calls a function on the host."), to_callback,
             "fn"_a, nb::kw_only(), "user_data"_a = nb::none(), "Change the function, given as to GraphNode.callback.")
      .def_prop_ro("callback", callable, "The Python callable, or None for any other function.");
  bind_conditional_nodes(module);
}

}  // namespace cupola::python
