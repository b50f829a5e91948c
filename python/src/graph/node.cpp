// GraphNode itself: its identity, its edges and its repr.

#include <nanobind/stl/vector.h>

#include <unordered_map>

#include "cupola/memory/location.hpp"
#include "graph/graph.hpp"

namespace cupola::python {
namespace {

constinit Lazy adjacency_type("cupola.core.graph._adjacency", "AdjacencySetProxy");

struct Known {
  const Node* node;
  PyObject* object;
};

/// By GraphNode::id, under the GIL.
std::unordered_map<std::uintptr_t, Known>& known() {
  static auto& instances = *new std::unordered_map<std::uintptr_t, Known>;
  return instances;
}

template <class T>
nb::object make(const GraphNode& node) {
  nb::object object = nb::inst_alloc(nb::type<T>());
  new (nb::inst_ptr<T>(object)) T(node);
  nb::inst_mark_ready(object);
  return object;
}

nb::object make_conditional(const GraphNode& node, const node::Conditional* conditional) {
  using Kind = node::Conditional::Kind;
  if (!conditional) return make<NodeOf<NodeType::conditional>>(node);
  if (conditional->kind == Kind::while_loop) return make<BranchingOf<Branching::while_loop>>(node);
  if (conditional->kind == Kind::switch_on) return make<BranchingOf<Branching::switch_on>>(node);
  return conditional->branches == 1 ? make<BranchingOf<Branching::if_then>>(node)
                                    : make<BranchingOf<Branching::if_else>>(node);
}

nb::object make_by_type(const GraphNode& node, const NodeParams& params) {
  switch (node.type()) {
    case NodeType::kernel: return make<NodeOf<NodeType::kernel>>(node);
    case NodeType::memcpy: return make<NodeOf<NodeType::memcpy>>(node);
    case NodeType::memset: return make<NodeOf<NodeType::memset>>(node);
    case NodeType::callback: return make<NodeOf<NodeType::callback>>(node);
    case NodeType::child: return make<NodeOf<NodeType::child>>(node);
    case NodeType::event_wait: return make<NodeOf<NodeType::event_wait>>(node);
    case NodeType::event_record: return make<NodeOf<NodeType::event_record>>(node);
    case NodeType::allocation: return make<NodeOf<NodeType::allocation>>(node);
    case NodeType::free: return make<NodeOf<NodeType::free>>(node);
    case NodeType::conditional: return make_conditional(node, std::get_if<node::Conditional>(&params));
    case NodeType::empty: return node.handle() ? make<NodeOf<NodeType::empty>>(node) : make<Node>(node);
    default: return make<Node>(node);
  }
}

std::array<std::uint64_t, 3> numbers_of(const GraphNode& node, const NodeParams& params) {
  if (const auto* work = std::get_if<node::Launch>(&params)) return {work->kernel ? work->kernel->id() : 0};
  if (const auto* work = std::get_if<node::Memset>(&params)) return {work->dst.address, work->value};
  if (const auto* work = std::get_if<node::Memcpy>(&params)) return {work->dst.address, work->src.address, work->size};
  if (const auto* work = std::get_if<node::Allocate>(&params)) return {work->address, work->size};
  if (const auto* work = std::get_if<node::Free>(&params)) return {work->address};
  if (const auto* work = std::get_if<node::Record>(&params)) return {work->event ? work->event->id() : 0};
  if (const auto* work = std::get_if<node::Wait>(&params)) return {work->event ? work->event->id() : 0};
  if (const auto* work = std::get_if<node::Conditional>(&params)) return {work->condition.handle};
  if (const auto* work = std::get_if<node::Callback>(&params))
    return {reinterpret_cast<std::uintptr_t>(work->function)};
  if (node.type() == NodeType::child) return {node.bodies().front().address()};
  return {};
}

Node::Shown to_show(const GraphNode& node, const NodeParams& params) {
  Node::Shown shown{numbers_of(node, params)};
  if (const auto* copy = std::get_if<node::Memcpy>(&params)) {
    for (const CUdeviceptr address : {copy->dst.address, copy->src.address}) {
      const MemoryKind kind = MemoryKind::at(address);
      shown.text += kind.host_accessible && kind.device_accessible && !kind.managed ? 'H' : 'D';
    }
  } else if (const auto* callback = std::get_if<node::Callback>(&params)) {
    const nb::object callable = callable_of(*callback);
    if (!callable.is_none())
      shown.text = nb::str(nb::getattr(callable, "__name__", callable.type().attr("__name__"))).c_str();
  }
  return shown;
}

std::string show(nb::handle object) {
  const Node& self = expect<Node>(object, "self");
  if (self.node.is_valid() && !self.node.handle()) return "<GraphNode entry>";
  const auto [first, second, third] = self.shown.numbers;
  const std::string& text = self.shown.text;
  std::string details;
  switch (self.node.type()) {
    case NodeType::kernel: details = concat(" kernel=", hex(first)); break;
    case NodeType::memset: details = concat(" dptr=", hex(first), " value=", second); break;
    case NodeType::memcpy:
      details = concat(" dst=", hex(first), "(", text[0], ") src=", hex(second), "(", text[1], ") size=", third);
      break;
    case NodeType::allocation: details = concat(" dptr=", hex(first), " size=", second); break;
    case NodeType::callback: details = text.empty() ? concat(" cfunc=", hex(first)) : concat(" callback=", text); break;
    case NodeType::free: details = concat(" dptr=", hex(first)); break;
    case NodeType::event_record:
    case NodeType::event_wait: details = concat(" event=", hex(first)); break;
    case NodeType::child: details = concat(" child=", hex(first)); break;
    case NodeType::conditional: details = first ? concat(" condition=", hex(first)) : ""; break;
    default: break;
  }
  return concat("<", class_name(object), " handle=", hex(reinterpret_cast<std::uintptr_t>(self.node.handle())), details,
                ">");
}

void edit(const Node& self, bool forward, GraphNode::Edit how, nb::handle nodes) {
  const std::vector<GraphNode> others = to_nodes(nodes);
  forward ? self.node.edit_successors(how, others) : self.node.edit_predecessors(how, others);
}

void def_edges(nb::class_<Node>& type, const char* name, bool forward, const char* doc) {
  type.def_prop_rw(
      name, [forward](nb::handle self) { return adjacency_type.get()(self, forward); },
      [forward](const Node& self, nb::handle nodes) { edit(self, forward, GraphNode::Edit::replace, nodes); }, doc,
      nb::for_getter(
          nb::sig(concat("def ", name, "(self) -> cupola.core.graph._adjacency.AdjacencySetProxy").c_str())));
}

}  // namespace

Node::~Node() {
  const auto found = known().find(node.id());
  if (found != known().end() && found->second.node == this) known().erase(found);
}

nb::typed<nb::object, Node> to_python(const GraphNode& node, const NodeParams* params) {
  const auto living = [&]() -> PyObject* {
    const auto found = known().find(node.id());
    // A weak reference's callback can get here while the object is on its way out.
    return found != known().end() && Py_REFCNT(found->second.object) > 0 ? found->second.object : nullptr;
  };
  if (PyObject* object = living()) return nb::borrow(object);
  std::optional<NodeParams> read;
  if (!params) params = &read.emplace(node.params());
  const auto shown = to_show(node, *params);
  // Those let other threads run.
  if (PyObject* object = living()) return nb::borrow(object);
  nb::object object = make_by_type(node, *params);
  Node* made = nb::inst_ptr<Node>(object);
  made->shown = shown;
  known()[node.id()] = {made, object.ptr()};
  return object;
}

std::vector<GraphNode> to_nodes(nb::handle items) {
  std::vector<GraphNode> nodes;
  for (const nb::handle item : items) nodes.push_back(expect<Node>(item, "each node").node);
  return nodes;
}

void update_node(Node& self, const NodeParams& params) {
  self.node.update(params);
  self.shown = to_show(self.node, params);
}

void bind_nodes(nb::module_& module) {
  nb::class_<Node> type(module, "GraphNode", nb::is_weak_referenceable(),
                        "One step of a GraphDefinition. Its methods that add a node make that wait for this one.");
  forbid_construction(type, "use the methods of a GraphDefinition");
  forbid_pickling(type, "it belongs to this process");
  def_edges(type, "pred", false, "The nodes that it waits for, as a set whose changes go to the graph.");
  def_edges(type, "succ", true, "The nodes that wait for it, as a set whose changes go to the graph.");
  type.def_prop_ro(
          "type",
          [](const Node& self) {
            return self.node.handle()
                       ? nb::object(driver_handle<"CUgraphNodeType">(static_cast<std::uintptr_t>(self.node.type())))
                       : nb::none();
          },
          "The CUgraphNodeType, or None once it is destroyed.")
      .def_prop_ro(
          "handle",
          [](const Node& self) {
            const auto handle = reinterpret_cast<std::uintptr_t>(self.node.handle());
            return handle ? nb::object(driver_handle<"CUgraphNode">(handle)) : nb::none();
          },
          "The CUgraphNode, or None once it is destroyed.")
      .def_prop_ro(
          "graph", [](const Node& self) { return self.node.graph(); }, "The definition that it is in.")
      .def_prop_ro(
          "is_valid", [](const Node& self) { return self.node.is_valid(); }, "False once it or its graph is destroyed.")
      .def(
          "destroy", [](const Node& self) { self.node.destroy(); },
          "Remove it with its edges, and let go of what it used.")
      .def(
          "describe", [](const Node& self) { return self.node.describe(); }, "Such as 'kernel saxpy<float>'.")
      .def("_neighbours",
           [](const Node& self, bool forward) {
             std::vector<nb::typed<nb::object, Node>> found;
             for (const GraphNode& node : forward ? self.node.successors() : self.node.predecessors())
               found.push_back(to_python(node));
             return found;
           })
      .def("_link",
           [](const Node& self, bool forward, nb::handle nodes) { edit(self, forward, GraphNode::Edit::add, nodes); })
      .def("_unlink", [](const Node& self, bool forward,
                         nb::handle nodes) { edit(self, forward, GraphNode::Edit::remove, nodes); })
      .def("__repr__", show);
  bind_node_classes(module);
}

}  // namespace cupola::python
