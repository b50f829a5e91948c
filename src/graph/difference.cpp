// Finding why one graph cannot update another.

#include <algorithm>
#include <map>

#include "cupola/support/text.hpp"
#include "graph/native_params.hpp"
#include "graph/shape.hpp"

namespace cupola {
namespace {

constexpr std::size_t kUnpaired = SIZE_MAX;

/// For each step of the new graph, the position of its partner in the old.
using Pairing = std::vector<std::size_t>;

std::string named(const Shape& shape, std::size_t position) {
  return concat("node ", position, " (", shape.steps[position].label(), ")");
}

std::vector<std::size_t> exits(const Shape& shape) {
  std::vector<bool> awaited(shape.steps.size());
  for (const Step& step : shape.steps) {
    for (const std::size_t from : step.after) awaited[from] = true;
  }
  std::vector<std::size_t> found;
  for (std::size_t i = 0; i < awaited.size(); ++i) {
    if (!awaited[i]) found.push_back(i);
  }
  return found;
}

/// As the driver pairs them: back from the last nodes, edge by edge. Nothing where the topologies differ.
std::optional<Pairing> pair_by_edges(const Shape& old, const Shape& fresh) {
  Pairing partner(fresh.steps.size(), kUnpaired);
  std::vector<bool> taken(old.steps.size());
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
    if (!match(old.steps[partner[next]].after, fresh.steps[next].after)) return std::nullopt;
  }
  if (std::ranges::count(partner, kUnpaired) > 0) return std::nullopt;
  return partner;
}

std::string count_difference(const Shape& old, const Shape& fresh) {
  const bool grew = fresh.steps.size() > old.steps.size();
  const Shape& larger = grew ? fresh : old;
  std::map<std::string, int> unmatched;
  for (const Step& step : (grew ? old : fresh).steps) ++unmatched[step.label()];
  std::size_t extra = 0;
  while (unmatched[larger.steps[extra].label()]-- > 0) ++extra;
  return concat(old.steps.size(), old.steps.size() == 1 ? " node" : " nodes", " against ", fresh.steps.size(),
                " in the new graph, which ", grew ? "adds " : "lacks ", named(larger, extra));
}

/// With no pairing to go by, nodes are matched in the order that they were added.
std::string edge_difference(const Shape& old, const Shape& fresh) {
  std::string reordered;
  for (std::size_t to = 0; to < old.steps.size(); ++to) {
    std::vector<std::size_t> before = old.steps[to].after;
    std::vector<std::size_t> now = fresh.steps[to].after;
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

std::string in_full(const Step& step) {
  const std::string details = step.details();
  return details.empty() ? step.label() : concat(step.label(), " with ", details);
}

}  // namespace

std::string first_difference(const Shape& old, const Shape& fresh, CUgraphNode blamed) {
  if (old.steps.size() != fresh.steps.size()) return count_difference(old, fresh);
  const std::optional<Pairing> partner = pair_by_edges(old, fresh);
  if (!partner) return edge_difference(old, fresh);

  std::string at_blamed;
  for (std::size_t i = 0; i < fresh.steps.size(); ++i) {
    const Step& was = old.steps[(*partner)[i]];
    const Step& now = fresh.steps[i];
    if (was.type != now.type) {
      return concat(named(old, (*partner)[i]), " was a ", name_of(was.type), " node and became a ", now.label());
    }
    if (was.bodies.size() != now.bodies.size()) {
      return concat(named(fresh, i), " has ", was.bodies.size(), " branches against ", now.bodies.size(),
                    " in the new graph");
    }
    for (std::size_t body = 0; body < now.bodies.size(); ++body) {
      if (const std::string inner = first_difference(was.bodies[body], now.bodies[body], blamed); !inner.empty()) {
        return concat("in body ", body, " of ", named(fresh, i), ", ", inner);
      }
    }
    if (now.handle != blamed) continue;
    at_blamed = in_full(was) == in_full(now)
                    ? concat("the driver names ", named(fresh, i))
                    : concat("node ", i, " was a ", in_full(was), " and is now a ", in_full(now));
  }
  return at_blamed;
}

}  // namespace cupola
