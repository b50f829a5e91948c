#include "ptx/flow_graph.hpp"

#include <algorithm>

namespace cupola::ptx {
namespace {

/// So few of a pointer's lowest bits tell its alignment, and cannot lead back to its memory.
constexpr int kAlignmentBits = 16;

}  // namespace

FlowGraph::Node FlowGraph::add_node(bool is_origin) {
  if (is_origin) origins_.push_back(nodes_.size());
  nodes_.emplace_back();
  return nodes_.size() - 1;
}

void FlowGraph::add_flow(Node from, Node to, Flow flow) {
  edges_.push_back({from, to, flow, nodes_[to].first_input, nodes_[from].first_output});
  nodes_[to].first_input = nodes_[from].first_output = edges_.size() - 1;
}

/// For each node, how many of its lowest bits reach a sink from `least` on. The count only rises, and stops at 64.
/// The flows in `cut` are left out.
std::vector<std::uint8_t> FlowGraph::demanded_bits(Sink least, bool addresses_only,
                                                   const std::set<std::pair<Node, Node>>& cut) const {
  std::vector<std::uint8_t> demanded(nodes_.size());
  std::vector<Node> pending;
  const auto demand = [&](Node node, int bits) {
    if (bits <= demanded[node]) return;
    demanded[node] = bits;
    pending.push_back(node);
  };
  for (const Use& use : sinks_) demand(use.node, use.sink >= least ? 64 : 0);
  while (!pending.empty()) {
    const Node node = pending.back();
    pending.pop_back();
    for (auto at = nodes_[node].first_input; at != kNone; at = edges_[at].next_input) {
      const Flow& flow = edges_[at].flow;
      if ((addresses_only && !flow.keeps_address) || cut.contains({edges_[at].from, node})) continue;
      demand(edges_[at].from, std::min(std::min(demanded[node], flow.width) + flow.shift, 64));
    }
  }
  return demanded;
}

/// For each node, the origin that it can hold an address from, or kNone, or kSeveral.
std::vector<FlowGraph::Node> FlowGraph::sole_origins() const {
  std::vector<Node> origin(nodes_.size(), kNone);
  std::vector<Node> pending = origins_;
  for (const Node node : origins_) origin[node] = node;
  while (!pending.empty()) {
    const Node node = pending.back();
    pending.pop_back();
    for (auto at = nodes_[node].first_output; at != kNone; at = edges_[at].next_output) {
      Node& known = origin[edges_[at].to];
      if (!edges_[at].flow.keeps_address || known == origin[node] || known == kSeveral) continue;
      known = known == kNone ? origin[node] : kSeveral;
      pending.push_back(edges_[at].to);
    }
  }
  return origin;
}

/// The nodes that can hold one of these addresses, without its passing through `except`.
std::vector<bool> FlowGraph::holders_of(std::vector<Node> addresses, Node except) const {
  std::vector<bool> holds(nodes_.size());
  while (!addresses.empty()) {
    const Node node = addresses.back();
    addresses.pop_back();
    if (holds[node] || node == except) continue;
    holds[node] = true;
    for (auto at = nodes_[node].first_output; at != kNone; at = edges_[at].next_output) {
      if (edges_[at].flow.keeps_address) addresses.push_back(edges_[at].to);
    }
  }
  return holds;
}

bool FlowGraph::accesses_through(Node source, const std::set<Node>& others) const {
  std::vector<Node> bases = origins_;
  std::erase_if(bases, [&](Node node) { return others.contains(node); });
  const std::vector<bool> from_source = holders_of({source}), from_base = holders_of(bases, source);
  return std::ranges::any_of(sinks_, [&](const Use& use) {
    return (use.sink == Sink::load || use.sink == Sink::store) && from_source[use.node] && !from_base[use.node];
  });
}

std::vector<ParameterUse> FlowGraph::solve() const {
  using Role = ParameterUse::Role;
  using Store = ParameterUse::Store;
  const std::vector<std::uint8_t> used = demanded_bits(Sink::number, false);
  const std::vector<std::uint8_t> addressed = demanded_bits(Sink::load, true);
  std::vector<std::uint8_t> stored = demanded_bits(Sink::store, false);
  const std::vector<Node> origin = sole_origins();

  // The difference of two addresses in one array is an index, which does not lead back to that array.
  std::set<std::pair<Node, Node>> cut;
  std::vector<Node> cancelled;
  for (const auto [a, b, result] : differences_) {
    if (origin[a] >= kSeveral || origin[a] != origin[b]) continue;
    cut.insert({{a, result}, {b, result}});
    cancelled.push_back(origin[a]);
  }
  if (!cut.empty()) {
    const std::vector<std::uint8_t> without = demanded_bits(Sink::store, false, cut);
    for (const Node node : cancelled) stored[node] = without[node];
  }

  std::vector<ParameterUse> uses(nodes_.size());
  for (Node node = 0; node < nodes_.size(); ++node) {
    if (used[node] > 0) uses[node].role = addressed[node] > 0 ? Role::address_part : Role::number;
    if (stored[node] > kAlignmentBits) uses[node].store = Store::possible;
  }
  for (const auto [node, sink] : sinks_) {
    if (origin[node] >= kSeveral || sink == Sink::number || sink == Sink::unknown) continue;
    uses[origin[node]].include({Role::address, sink == Sink::store ? Store::certain : Store::none});
  }
  return uses;
}

}  // namespace cupola::ptx
