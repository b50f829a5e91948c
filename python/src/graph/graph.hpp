#pragma once

// The casters of the graph classes, and the functions that turn Python's arguments into a node's work.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "binding/enums.hpp"
#include "cupola/graph/builder.hpp"
#include "launch/launch.hpp"
#include "memory/memory.hpp"

CUPOLA_OPTIONS("cupola.core.graph", "GraphCompleteOptions", cupola::GraphCompleteOptions, auto_free_on_launch,
               upload_stream, device_launch, use_node_priority);
CUPOLA_STR_ENUM("cupola.core.typing", "GraphMemoryType", cupola::node::MemoryType, device, host, managed);

namespace cupola::python {

/// A Python GraphNode. There is one for each node, so that `is` holds.
struct Node : GraphNode {
  ~Node();
  void update(const NodeParams& params);

  /// The end of its repr, which must not ask the driver.
  std::string details;
};

/// Each class of node has a C++ type of its own, which nanobind needs.
template <class Work>
struct NodeOf : Node {};
struct IfNode : NodeOf<node::Conditional> {};
struct IfElseNode : NodeOf<node::Conditional> {};
struct WhileNode : NodeOf<node::Conditional> {};
struct SwitchNode : NodeOf<node::Conditional> {};

/// The Python object of a node. `params`, where given, spares asking the driver.
nb::object node_object(const GraphNode& node, const NodeParams* params = nullptr);

/// A GraphDefinition, or the graph of a GraphBuilder that has ended.
struct Source : GraphDefinition {};

template <Literal Name>
using Count = Arg<Name, std::size_t>;
using Condition = Arg<"condition", GraphCondition>;
using DefaultValue = Arg<"default_value", std::optional<unsigned>>;
using ArrayOrAddress = Typed<"cupola._types.Array | typing.SupportsInt">;
using FillValue = Typed<"int | cupola._types.BufferProtocol">;
using KernelArguments = Typed<"collections.abc.Iterable[object]">;
using HostFunction = Typed<"collections.abc.Callable[..., object]">;
using DebugOptions = Typed<"cupola.core.graph.GraphDebugPrintOptions | dict[str, bool]">;

node::Launch to_launch(const Arg<"config", LaunchConfig>& config, const AnyKernel& kernel, const KernelArguments& args);
node::Memory to_memory(nb::handle memory, nb::handle owner, const char* name);
void set_value(node::Memset& memset, nb::handle value);
node::Memset to_memset(const ArrayOrAddress& dst, const FillValue& value, Count<"width"> width, Count<"height"> height,
                       Count<"pitch"> pitch, nb::handle owner);
node::Memcpy to_memcpy(const ArrayOrAddress& dst, const ArrayOrAddress& src, Count<"size"> size, nb::handle dst_owner,
                       nb::handle src_owner);
void bind_host_launch(nb::module_& module);
node::Callback to_callback(const HostFunction& function, const std::optional<FillValue>& user_data);
/// The Python callable behind a callback.
std::optional<HostFunction> callable_of(const node::Callback& callback);
inline node::Child to_child(const Arg<"child", Source>& child) { return {*child}; }
template <class Work>
Work from_event(const Event& event) {
  return {event};
}

/// Gives a class of nodes, of a definition or of an executable graph, an `update` with the parameters of `make`.
template <class Class, class Work, class... Args, class... Extra>
Class def_update(Class type, Work (*make)(Args...), const Extra&... extra) {
  return type.def("update", [make](typename Class::Type& self, Args... args) { self.update(make(args...)); }, extra...);
}

void debug_dot_print(const GraphDefinition& graph, const Arg<"path", std::filesystem::path>& path,
                     const std::optional<DebugOptions>& options);
/// The `_repr_svg_` of a class that has `to_dot`.
Typed<"str | None"> picture(nb::handle self);

void bind_nodes(nb::module_& module);
void bind_node_classes(nb::module_& module);
void bind_adders();
void bind_executable(nb::module_& module);
void bind_builder(nb::module_& module);

}  // namespace cupola::python

template <>
struct nanobind::detail::type_caster<cupola::GraphNode> : cupola::python::Caster<cupola::GraphNode> {
  static constexpr auto Name = const_name<cupola::python::Node>();
  static constexpr const char* kWhat = "node";
  static cupola::GraphNode read(handle source, const char* what) {
    return cupola::python::expect<cupola::python::Node>(source, what);
  }
  static object write(const cupola::GraphNode& node) { return cupola::python::node_object(node); }
};

template <>
struct nanobind::detail::type_caster<cupola::python::Source> : cupola::python::Caster<cupola::python::Source> {
  static constexpr auto Name = const_name("GraphBuilder | GraphDefinition");
  static constexpr const char* kWhat = "source";
  static cupola::python::Source read(handle source, const char* what);
};
