// GraphNode itself: its identity, its edges and its repr.

#include <unordered_map>

#include "cupola/memory/location.hpp"
#include "graph/graph.hpp"

namespace cupola::python {
namespace {

using Nodes = nb::typed<nb::iterable, Node>;

/// The living objects, by GraphNode::id, under the GIL.
std::unordered_map<std::uintptr_t, nb::handle>& objects() {
  static auto& instances = *new std::unordered_map<std::uintptr_t, nb::handle>;
  return instances;
}

nb::object living_object(const GraphNode& node) {
  const auto found = objects().find(node.id());
  if (found == objects().end()) return {};
  // A weak reference's callback, or another thread, can get here while the object is on its way out.
#ifdef Py_GIL_DISABLED
  return PyUnstable_TryIncRef(found->second.ptr()) ? nb::steal(found->second) : nb::object();
#else
  return Py_REFCNT(found->second.ptr()) > 0 ? nb::borrow(found->second) : nb::object();
#endif
}

nb::object make_object(const Node& node, const NodeParams& params) {
  using Kind = node::Conditional::Kind;
  if (const auto* work = std::get_if<node::Conditional>(&params)) {
    if (work->kind == Kind::while_loop) return nb::cast(WhileNode{{node}});
    if (work->kind == Kind::switch_on) return nb::cast(SwitchNode{{node}});
    return work->branches == 1 ? nb::cast(IfNode{{node}}) : nb::cast(IfElseNode{{node}});
  }
  if (node.type() == NodeType::conditional) return nb::cast(NodeOf<node::Conditional>{node});
  if (!node.handle() || std::holds_alternative<node::Opaque>(params)) return nb::cast(Node(node));
  return std::visit([&]<class Work>(const Work&) { return nb::cast(NodeOf<Work>{node}); },
                    static_cast<const NodeParams::variant&>(params));
}

std::string place(CUdeviceptr address) {
  const MemoryKind kind = MemoryKind::at(address);
  return concat(hex(address), kind.host_accessible && kind.device_accessible && !kind.managed ? "(H)" : "(D)");
}

std::string details_of(const GraphNode& owner, const NodeParams& params) {
  using namespace node;
  const auto id = [](const auto& handle) { return hex(handle ? handle->id() : 0); };
  if (const auto* work = get_if<Launch>(&params)) return concat(" kernel=", id(work->kernel));
  if (const auto* work = get_if<Memset>(&params))
    return concat(" dptr=", hex(work->dst.address), " value=", work->value);
  if (const auto* work = get_if<Memcpy>(&params))
    return concat(" dst=", place(work->dst.address), " src=", place(work->src.address), " size=", work->size);
  if (const auto* work = get_if<Allocate>(&params)) return concat(" dptr=", hex(work->address), " size=", work->size);
  if (const auto* work = get_if<Free>(&params)) return concat(" dptr=", hex(work->address));
  if (const auto* work = get_if<Record>(&params)) return concat(" event=", id(work->event));
  if (const auto* work = get_if<Wait>(&params)) return concat(" event=", id(work->event));
  if (const auto* work = get_if<Conditional>(&params)) return concat(" condition=", hex(work->condition.handle));
  if (const auto* work = get_if<Callback>(&params)) {
    const auto function = callable_of(*work);
    if (!function) return concat(" cfunc=", hex(reinterpret_cast<std::uintptr_t>(work->function)));
    return concat(" callback=", str_of(nb::getattr(*function, "__name__", function->type().attr("__name__"))));
  }
  return owner.type() == NodeType::child ? concat(" child=", hex(owner.bodies().front().address())) : "";
}

std::uintptr_t address(const Node& self) { return reinterpret_cast<std::uintptr_t>(self.handle()); }

std::string repr(nb::pointer_and_handle<Node> self) {
  if (self.p->is_valid() && !self.p->handle()) return "<GraphNode entry>";
  return concat("<", class_name(self.h), " handle=", hex(address(*self.p)), self.p->details, ">");
}

template <GraphNode::Edit How>
void edit(const Node& self, bool forward, const Nodes& nodes) {
  const auto others = from_python<std::vector<GraphNode>>(nodes, "the nodes");
  forward ? self.edit_successors(How, others) : self.edit_predecessors(How, others);
}

void def_edges(nb::class_<Node>& type, const char* name, bool forward, const char* doc) {
  static constinit Lazy proxy("cupola.core.graph._adjacency", "AdjacencySetProxy");
  using Proxy = Typed<"cupola.core.graph._adjacency.AdjacencySetProxy">;
  type.def_prop_rw(
      name, [=](nb::handle self) -> Proxy { return proxy.get()(self, forward); },
      [=](const Node& self, const Nodes& nodes) { edit<GraphNode::Edit::replace>(self, forward, nodes); }, doc);
}

}  // namespace

Node::~Node() {
  const BindingLock lock;
  const auto found = objects().find(id());
  if (found != objects().end() && nb::inst_ptr<Node>(found->second) == this) objects().erase(found);
}

void Node::update(const NodeParams& params) {
  GraphNode::update(params);
  details = details_of(*this, params);
}

nb::object node_object(const GraphNode& node, const NodeParams* params) {
  if (nb::object object = living_object(node)) return object;
  std::optional<NodeParams> read;
  if (!params) params = &read.emplace(node.params());
  nb::object made = make_object({node, details_of(node, *params)}, *params);
  // Asking the driver has let other threads run.
  if (nb::object object = living_object(node)) return object;
#ifdef Py_GIL_DISABLED
  PyUnstable_EnableTryIncRef(made.ptr());
#endif
  objects()[node.id()] = made;
  return made;
}

void bind_nodes(nb::module_& module) {
  auto type = bind_class<Node>(module, "GraphNode",
                               "One step of a GraphDefinition. Its methods that add a node make that wait for this.",
                               "use the methods of a GraphDefinition");
  def_edges(type, "pred", false, "The nodes that it waits for, as a set whose changes go to the graph.");
  def_edges(type, "succ", true, "The nodes that wait for it, as a set whose changes go to the graph.");
  const auto node_type = [](const Node& self) {
    return self.handle() ? std::optional(driver_handle<"CUgraphNodeType">(int(self.type()))) : std::nullopt;
  };
  const auto handle = [](const Node& self) {
    return self.handle() ? std::optional(driver_handle<"CUgraphNode">(address(self))) : std::nullopt;
  };
  type.def_prop_ro("type", node_type, "The CUgraphNodeType, or None once it is destroyed.")
      .def_prop_ro(
          "local_id", [](const Node& self) { return self.local_id(); },
          "Its number within its graph. It needs CUDA 13.1.")
      .def_prop_ro(
          "tools_id", [](const Node& self) { return self.tools_id(); },
          "The number that profilers know it by. It needs CUDA 13.1.")
      .def_prop_ro("handle", handle, "The CUgraphNode, or None once it is destroyed.")
      .def_prop_ro("graph", &Node::graph, nb::rv_policy::copy, "The definition that it is in.")
      .def_prop_ro("is_valid", &Node::is_valid, "False once it or its graph is destroyed.")
      .def("destroy", &Node::destroy, "Remove it with its edges, and let go of what it used.")
      .def("describe", &Node::describe, "Such as 'kernel saxpy<float>'.")
      .def("_neighbours", [](const Node& self, bool fwd) { return fwd ? self.successors() : self.predecessors(); })
      .def("_link", edit<GraphNode::Edit::add>)
      .def("_unlink", edit<GraphNode::Edit::remove>)
      .def("__repr__", repr);
}

}  // namespace cupola::python
