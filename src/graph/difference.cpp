// Finding why one graph cannot update another.

#include <algorithm>
#include <map>

#include "cupola/support/text.hpp"
#include "graph/native_params.hpp"
#include "graph/summary.hpp"

namespace cupola {
namespace {

constexpr std::size_t kUnpaired = SIZE_MAX;

/// For each node of the new graph, the position of its partner in the old.
using Pairing = std::vector<std::size_t>;

std::string named(const GraphSummary& graph, std::size_t position) {
  return concat("node ", position, " (", graph.nodes[position].label(), ")");
}

std::vector<std::size_t> exits(const GraphSummary& graph) {
  std::vector<bool> awaited(graph.nodes.size());
  for (const NodeSummary& node : graph.nodes) {
    for (const std::size_t from : node.after) awaited[from] = true;
  }
  std::vector<std::size_t> found;
  for (std::size_t i = 0; i < awaited.size(); ++i) {
    if (!awaited[i]) found.push_back(i);
  }
  return found;
}

/// As the driver pairs them: back from the last nodes, edge by edge. Nothing where the topologies differ.
std::optional<Pairing> pair_by_edges(const GraphSummary& old, const GraphSummary& fresh) {
  Pairing partner(fresh.nodes.size(), kUnpaired);
  std::vector<bool> taken(old.nodes.size());
  std::vector<std::size_t> open;
  const auto match = [&](const std::vector<std::size_t>& olds, const std::vector<std::size_t>& news) {
    if (olds.size() != news.size()) return false;
    for (std::size_t i = 0; i < news.size(); ++i) {
      if (partner[news[i]] == olds[i]) continue;
      if (partner[news[i]] != kUnpaired || taken[olds[i]]) return false;
      partner[news[i]] = olds[i];
      taken[olds[i]] = true;
      open.push_back(news[i]);
    }
    return true;
  };
  if (!match(exits(old), exits(fresh))) return std::nullopt;
  while (!open.empty()) {
    const std::size_t next = open.back();
    open.pop_back();
    if (!match(old.nodes[partner[next]].after, fresh.nodes[next].after)) return std::nullopt;
  }
  if (std::ranges::count(partner, kUnpaired) > 0) return std::nullopt;
  return partner;
}

std::string count_difference(const GraphSummary& old, const GraphSummary& fresh) {
  const bool grew = fresh.nodes.size() > old.nodes.size();
  const GraphSummary& larger = grew ? fresh : old;
  std::map<std::string, int> unmatched;
  for (const NodeSummary& node : (grew ? old : fresh).nodes) ++unmatched[node.label()];
  std::size_t extra = 0;
  while (unmatched[larger.nodes[extra].label()]-- > 0) ++extra;
  return concat(old.nodes.size(), old.nodes.size() == 1 ? " node" : " nodes", " against ", fresh.nodes.size(),
                " in the new graph, which ", grew ? "adds " : "lacks ", named(larger, extra));
}

/// With no pairing to go by, nodes are matched in the order that they were added.
std::string edge_difference(const GraphSummary& old, const GraphSummary& fresh) {
  std::string reordered;
  for (std::size_t to = 0; to < old.nodes.size(); ++to) {
    std::vector<std::size_t> before = old.nodes[to].after;
    std::vector<std::size_t> now = fresh.nodes[to].after;
    if (before == now) continue;
    std::ranges::sort(before);
    std::ranges::sort(now);
    for (const std::size_t from : now) {
      if (!std::ranges::binary_search(before, from)) {
        return concat("the new graph adds an edge from ", named(fresh, from), " to ", named(fresh, to));
      }
    }
    for (const std::size_t from : before) {
      if (!std::ranges::binary_search(now, from)) {
        return concat("the new graph lacks the edge from ", named(old, from), " to ", named(old, to));
      }
    }
    if (reordered.empty()) reordered = concat(named(fresh, to), " has its dependencies in another order");
  }
  return reordered;
}

std::string in_full(const NodeSummary& node) {
  const std::string details = node.details();
  return details.empty() ? node.label() : concat(node.label(), " with ", details);
}

}  // namespace

std::string first_difference(const GraphSummary& old, const GraphSummary& fresh, CUgraphNode error_node) {
  if (old.nodes.size() != fresh.nodes.size()) return count_difference(old, fresh);
  const std::optional<Pairing> partner = pair_by_edges(old, fresh);
  if (!partner) return edge_difference(old, fresh);

  std::string at_blamed;
  for (std::size_t i = 0; i < fresh.nodes.size(); ++i) {
    const NodeSummary& was = old.nodes[(*partner)[i]];
    const NodeSummary& now = fresh.nodes[i];
    if (was.type != now.type) {
      return concat(named(old, (*partner)[i]), " was a ", name_of(was.type), " node and became a ", now.label());
    }
    if (was.bodies.size() != now.bodies.size()) {
      return concat(named(fresh, i), " has ", was.bodies.size(), " branches against ", now.bodies.size(),
                    " in the new graph");
    }
    for (std::size_t body = 0; body < now.bodies.size(); ++body) {
      if (const std::string inner = first_difference(was.bodies[body], now.bodies[body], error_node); !inner.empty()) {
        return concat("in body ", body, " of ", named(fresh, i), ", ", inner);
      }
    }
    if (now.handle != error_node) continue;
    at_blamed = in_full(was) == in_full(now)
                    ? concat("the driver names ", named(fresh, i))
                    : concat("node ", i, " was a ", in_full(was), " and is now a ", in_full(now));
  }
  return at_blamed;
}

}  // namespace cupola
