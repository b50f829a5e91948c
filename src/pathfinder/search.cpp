#include "cupola/pathfinder/search.hpp"

#include <algorithm>

#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "pathfinder/advice.hpp"
#include "pathfinder/dependencies.hpp"
#include "pathfinder/state.hpp"

namespace cupola::pathfinder {

const char* describe(Severity severity) noexcept {
  if (severity == Severity::note) return "note";
  return severity == Severity::warning ? "warning" : "error";
}

Kind kind_named(std::string_view name) {
  for (const Kind kind : kKinds) {
    if (name == describe(kind)) return kind;
  }
  throw ValueError(concat("unknown kind of component: ", name));
}

std::string Problem::string() const { return fix.empty() ? message : concat(message, " To fix it: ", fix); }

std::string Search::explain() const {
  std::vector<std::string> lines;
  if (found) {
    lines.push_back(concat("the ", name, ' ', describe(kind), found->version ? concat(' ', *found->version) : "", ": ",
                           found->path, " (", found->found_via, ')'));
  }
  for (const Problem& problem : problems) lines.push_back(problem.string());
  lines.emplace_back("Places tried:");
  for (const Step& step : steps) {
    lines.push_back(step.path.empty() ? concat("  ", step.origin, ' ', step.outcome)
                                      : concat("  ", step.origin, ": ", step.path, ' ', step.outcome));
  }
  return join(lines, "\n");
}

Search search(Finder& finder, const Component& wanted) {
  const Choice choice = finder.choose(wanted);
  Search result = report(finder, choice);
  if (choice.chosen) std::ranges::move(unmet_needs(finder, choice), std::back_inserter(result.problems));
  return result;
}

Search search(Kind kind, std::string_view name) {
  Finder finder = Finder::current();
  const Blocking blocking;
  return search(finder, component(kind, name));
}

Search search(Kind kind, std::string_view name, const Environment& environment) {
  const Blocking blocking;
  Finder finder(environment);
  return search(finder, component(kind, name));
}

std::optional<Located> locate(Kind kind, std::string_view name) {
  const Search result = search(kind, name);
  warn_once(result.problems);
  return result.found;
}

}  // namespace cupola::pathfinder
