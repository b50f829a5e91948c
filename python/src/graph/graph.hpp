#pragma once

#include <array>

#include "cupola/graph/builder.hpp"
#include "launch/launch.hpp"

namespace cupola::python {

/// A Python GraphNode. There is one for each node, so that `is` holds.
struct Node {
  explicit Node(GraphNode node) noexcept : node(std::move(node)) {}
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  GraphNode node;
  /// What repr shows, which must not ask the driver. It is put into words only then.
  struct Shown {
    std::array<std::uint64_t, 3> numbers{};
    std::string text;
  } shown;
};

/// Gives each class of node a C++ type of its own, which nanobind needs.
template <NodeType Type>
struct NodeOf : Node {
  using Node::Node;
};
enum class Branching { if_then, if_else, while_loop, switch_on };
template <Branching Kind>
struct BranchingOf : NodeOf<NodeType::conditional> {
  using NodeOf::NodeOf;
};

/// The Python object of a node, of the class for its type. `params`, where given, spares asking the driver.
nb::typed<nb::object, Node> to_python(const GraphNode& node, const NodeParams* params = nullptr);
/// The nodes in an iterable. Anything else in it raises TypeError.
std::vector<GraphNode> to_nodes(nb::handle items);
/// Updates a node, and what its repr shows.
void update_node(Node& self, const NodeParams& params);

/// From Python's arguments for each kind of work.
node::Launch to_launch(nb::handle config, nb::handle kernel, nb::handle arguments);
node::Operand to_operand(nb::handle memory, nb::handle owner, const char* name);
void set_value(node::Memset& memset, nb::handle value);
node::Memset to_memset(nb::handle dst, nb::handle value, nb::handle width, nb::handle height, nb::handle pitch,
                       nb::handle owner);
node::Memcpy to_memcpy(nb::handle dst, nb::handle src, nb::handle size, nb::handle dst_owner, nb::handle src_owner);
node::Allocate to_allocate(nb::handle size, nb::handle device, nb::handle memory_type, nb::handle peer_access);
node::Callback to_callback(nb::handle function, nb::handle user_data);
/// The Python callable behind a callback, or None.
nb::object callable_of(const node::Callback& callback);
GraphCondition to_condition(nb::handle condition);
std::optional<unsigned> to_default_value(nb::handle value);
unsigned to_branch_count(nb::handle count);

GraphCompleteOptions complete_options(nb::handle options);
void debug_dot_print(const GraphDefinition& graph, nb::handle path, nb::handle options);
/// A GraphDefinition, or the graph of a GraphBuilder that has ended. `name` is the parameter's, for errors.
GraphDefinition to_definition(nb::handle source, const char* name);
/// Gives a class that has `to_dot` its picture in notebooks.
void def_picture(nb::handle type);

void bind_nodes(nb::module_& module);
void bind_node_classes(nb::module_& module);
void bind_adders(nb::handle definition, nb::handle node);
void bind_executable(nb::module_& module);
void bind_builder(nb::module_& module);

}  // namespace cupola::python
