// The methods that add a node. A definition and a node have the same ones: the node's depend on it.

#include "graph/graph.hpp"

namespace cupola::python {
namespace {

using node::Conditional;

nb::object add(nb::handle self, const NodeParams& params, std::vector<GraphNode> after = {}) {
  const Node* node = instance_of<Node>(self);
  if (node) after.insert(after.begin(), *node);
  const GraphDefinition& graph = node ? node->graph() : expect<GraphDefinition>(self, "self");
  // An allocation has no address until the driver gives it one.
  return node_object(graph.add(params, after), std::holds_alternative<node::Allocate>(params) ? nullptr : &params);
}

template <class Function, class... Extra>
void def_on_both(const char* name, Function function, const Extra&... extra) {
  for (const nb::handle type : {nb::type<GraphDefinition>(), nb::type<Node>()}) {
    nb::cpp_function_def(Function(function), nb::scope(type), nb::name(name), nb::is_method(), extra...);
  }
}

/// The method has the parameters of `make`, and gives a `Class`, by default that of its work.
template <class Class = void, class Work, class... Args, class... Extra>
void def_adder(const char* name, Work (*make)(Args...), const Extra&... extra) {
  using Added = nb::typed<nb::object, std::conditional_t<std::is_void_v<Class>, NodeOf<Work>, Class>>;
  def_on_both(name, [make](nb::handle self, Args... args) -> Added { return add(self, make(args...)); }, extra...);
}

nb::typed<nb::object, NodeOf<node::Empty>> join_nodes(nb::handle self, const nb::args& nodes) {
  return add(self, node::Empty{}, from_python<std::vector<GraphNode>>(nodes, "the nodes"));
}

node::Launch launch(const Arg<"config", LaunchConfig>& config, const AnyKernel& kernel, const nb::args& args) {
  return to_launch(config, kernel, nb::object(args));
}

node::Allocate allocate(Count<"size"> size, std::optional<Device> device,
                        Arg<"memory_type", std::optional<node::MemoryType>> type,
                        const Arg<"peer_access", std::vector<Device>>& peers) {
  node::Allocate work{.size = size, .memory_type = type->value_or(node::MemoryType::device)};
  if (device) work.device = device->id();
  for (const Device& peer : *peers) work.peer_access.push_back(peer.id());
  return work;
}

node::Free deallocate(Arg<"dptr", Address> dptr) { return {dptr->value}; }

template <Conditional::Kind Kind, unsigned Branches = 1>
Conditional branch(Condition condition) {
  return {condition, Kind, Branches};
}

Conditional switch_on(Condition condition, Arg<"count", unsigned> count) {
  return {condition, Conditional::Kind::switch_on, count};
}

}  // namespace

void bind_adders() {
  def_on_both("join", join_nodes, "nodes"_a, nb::sig("def join(self, *nodes: GraphNode) -> EmptyNode"),
              "Add an empty node that also waits for `nodes`.");
  def_adder("launch", launch, "config"_a, "kernel"_a, "args"_a,
            "Add a node that runs a kernel. The graph keeps the kernel and its arguments alive.");
  def_adder("allocate", allocate, "size"_a, nb::kw_only(), "device"_a = nb::none(), "memory_type"_a = "device",
            "peer_access"_a = nb::none(), "Add a node that allocates `size` bytes, at its `dptr` on every launch.");
  def_adder("deallocate", deallocate, "dptr"_a, "Add a node that frees an allocation node's memory.");
  def_adder("memset", to_memset, "dst"_a, "value"_a, "width"_a, "height"_a = 1, "pitch"_a = 0, nb::kw_only(),
            "dst_owner"_a = nb::none(),
            "Add a node that fills rows of `width` elements with a byte, given as an int, or with an object's 1, 2 or "
            "4 bytes.\n\n`dst` is a Buffer, or an address whose `dst_owner` the graph keeps alive.");
  def_adder("memcpy", to_memcpy, "dst"_a, "src"_a, "size"_a, nb::kw_only(), "dst_owner"_a = nb::none(),
            "src_owner"_a = nb::none(),
            "Add a node that copies `size` bytes. Each side is a Buffer, or an address whose owner the graph keeps.");
  def_adder("embed", to_child, "child"_a, "Add a node that runs a copy of another graph.");
  def_adder("record", from_event<node::Record>, "event"_a, "Add a node that records an event.");
  def_adder("wait", from_event<node::Wait>, "event"_a, "Add a node that waits for an event.");
  def_adder("callback", to_callback, "fn"_a, nb::kw_only(), "user_data"_a = nb::none(),
            "Add a node that calls `fn` on the host. It must make no CUDA call; what it raises goes to "
            "sys.unraisablehook.\n\nA ctypes function gets `user_data`: an address, or bytes, which are copied.");
  def_adder<IfNode>("if_then", branch<Conditional::Kind::if_then>, "condition"_a,
                    "Add a node that runs its `then` graph if the condition is not 0.");
  def_adder<IfElseNode>("if_else", branch<Conditional::Kind::if_then, 2>, "condition"_a,
                        "Add a node that runs its `then` graph if the condition is not 0, and otherwise its `else_`.");
  def_adder<WhileNode>("while_loop", branch<Conditional::Kind::while_loop>, "condition"_a,
                       "Add a node that repeats its `body` until the condition is 0.");
  def_adder<SwitchNode>("switch", switch_on, "condition"_a, "count"_a,
                        "Add a node that runs the one of its `count` branches that the condition numbers, if any.");
}

}  // namespace cupola::python
