// The methods that add a node. A definition and a node have the same ones: the node's depend on it.

#include "graph/graph.hpp"

namespace cupola::python {
namespace {

template <NodeType Type>
using Added = nb::typed<nb::object, NodeOf<Type>>;
template <Branching Kind>
using AddedBranching = nb::typed<nb::object, BranchingOf<Kind>>;
using Kind = node::Conditional::Kind;

nb::object add_after(nb::handle self, const NodeParams& params, std::vector<GraphNode> after = {}) {
  const Node* node = instance_of<Node>(self);
  if (node) after.insert(after.begin(), node->node);
  const GraphDefinition& graph = node ? node->node.graph() : expect<GraphDefinition>(self, "self");
  // An allocation has no address until the driver gives it one.
  return to_python(graph.add(params, after), std::holds_alternative<node::Allocate>(params) ? nullptr : &params);
}

}  // namespace

void bind_adders(nb::handle definition, nb::handle node) {
  const auto def = [&](const char* name, auto function, const auto&... extras) {
    for (const nb::handle type : {definition, node}) {
      nb::cpp_function_def(+function, nb::scope(type), nb::name(name), nb::is_method(), extras...);
    }
  };
  def(
      "launch",
      [](nb::handle self, nb::handle config, nb::handle kernel, const nb::args& args) -> Added<NodeType::kernel> {
        return add_after(self, to_launch(config, kernel, args));
      },
      "config"_a, "kernel"_a, "args"_a,
      "Add a node that runs a kernel. The graph keeps the kernel and its arguments alive.");
  def(
      "join",
      [](nb::handle self, const nb::args& nodes) -> Added<NodeType::empty> {
        return add_after(self, node::Empty{}, to_nodes(nodes));
      },
      "nodes"_a, "Add an empty node that also waits for `nodes`.");
  def(
      "allocate",
      [](nb::handle self, nb::handle size, nb::handle device, nb::handle memory_type,
         nb::handle peer_access) -> Added<NodeType::allocation> {
        return add_after(self, to_allocate(size, device, memory_type, peer_access));
      },
      "size"_a, nb::kw_only(), "device"_a = nb::none(), "memory_type"_a.none() = "device", "peer_access"_a = nb::none(),
      "Add a node that allocates `size` bytes, at its `dptr` on every launch.");
  def(
      "deallocate",
      [](nb::handle self, nb::handle dptr) -> Added<NodeType::free> {
        return add_after(self, node::Free{to_address(dptr, "dptr")});
      },
      "dptr"_a, "Add a node that frees an allocation node's memory.");
  def(
      "memset",
      [](nb::handle self, nb::handle dst, nb::handle value, nb::handle width, nb::handle height, nb::handle pitch,
         nb::handle owner) -> Added<NodeType::memset> {
        return add_after(self, to_memset(dst, value, width, height, pitch, owner));
      },
      "dst"_a, "value"_a, "width"_a, "height"_a = 1, "pitch"_a = 0, nb::kw_only(), "dst_owner"_a = nb::none(),
      "Add a node that fills rows of `width` elements with a byte, given as an int, or with an object's 1, 2 or 4 "
      "bytes.\n\n"
      "`dst` is a Buffer, or an address whose `dst_owner` the graph keeps alive.");
  def(
      "memcpy",
      [](nb::handle self, nb::handle dst, nb::handle src, nb::handle size, nb::handle dst_owner, nb::handle src_owner)
          -> Added<NodeType::memcpy> { return add_after(self, to_memcpy(dst, src, size, dst_owner, src_owner)); },
      "dst"_a, "src"_a, "size"_a, nb::kw_only(), "dst_owner"_a = nb::none(), "src_owner"_a = nb::none(),
      "Add a node that copies `size` bytes. Each side is a Buffer, or an address whose owner the graph keeps alive.");
  def(
      "embed",
      [](nb::handle self, nb::handle child) -> Added<NodeType::child> {
        return add_after(self, node::Child{to_definition(child, "child")});
      },
      "child"_a, "Add a node that runs a copy of another graph.");
  def(
      "record",
      [](nb::handle self, nb::handle event) -> Added<NodeType::event_record> {
        return add_after(self, node::Record{expect<Event>(event, "event")});
      },
      "event"_a, "Add a node that records an event.");
  def(
      "wait",
      [](nb::handle self, nb::handle event) -> Added<NodeType::event_wait> {
        return add_after(self, node::Wait{expect<Event>(event, "event")});
      },
      "event"_a, "Add a node that waits for an event.");
  def(
      "callback",
      [](nb::handle self, nb::handle function, nb::handle user_data) -> Added<NodeType::callback> {
        return add_after(self, to_callback(function, user_data));
      },
      "fn"_a, nb::kw_only(), "user_data"_a = nb::none(),
      "Add a node that calls `fn` on the host. It must make no CUDA call; what it raises goes to "
      "sys.unraisablehook.\n\n"
      "A ctypes function gets `user_data`: an address, or bytes, which are copied.");
  def(
      "if_then",
      [](nb::handle self, nb::handle condition) -> AddedBranching<Branching::if_then> {
        return add_after(self, node::Conditional{to_condition(condition)});
      },
      "condition"_a, "Add a node that runs its `then` graph if the condition is not 0.");
  def(
      "if_else",
      [](nb::handle self, nb::handle condition) -> AddedBranching<Branching::if_else> {
        return add_after(self, node::Conditional{to_condition(condition), Kind::if_then, 2});
      },
      "condition"_a, "Add a node that runs its `then` graph if the condition is not 0, and otherwise its `else_`.");
  def(
      "while_loop",
      [](nb::handle self, nb::handle condition) -> AddedBranching<Branching::while_loop> {
        return add_after(self, node::Conditional{to_condition(condition), Kind::while_loop});
      },
      "condition"_a, "Add a node that repeats its `body` until the condition is 0.");
  def(
      "switch",
      [](nb::handle self, nb::handle condition, nb::handle count) -> AddedBranching<Branching::switch_on> {
        return add_after(self, node::Conditional{to_condition(condition), Kind::switch_on, to_branch_count(count)});
      },
      "condition"_a, "count"_a,
      "Add a node that runs the one of its `count` branches that the condition numbers, if any.");
}

}  // namespace cupola::python
