#include "pathfinder/dependencies.hpp"

#include <algorithm>
#include <set>

#include "cupola/support/text.hpp"
#include "pathfinder/advice.hpp"

namespace cupola::pathfinder {
namespace {

std::string check_needs(const Places& places, const Entry& entry, bool absence_counts, std::set<std::string>& seen) {
  for (const std::string& soname : entry.elf.needed) {
    if (library_with_soname(soname) || places.environment().loaded.contains(soname) || !seen.insert(soname).second) {
      continue;
    }
    std::vector<Place> where;
    where.reserve(entry.elf.run_path.size());
    for (const Path& folder : entry.elf.run_path) where.push_back({.root = folder});
    std::ranges::move(places.for_sonames(soname), std::back_inserter(where));

    // Whether the run path or LD_LIBRARY_PATH comes first depends on how the library was linked, so check them all.
    const Entry* sound = nullptr;
    const std::vector<Entry> copies = find_candidates(places, Component{}, where, soname);
    for (const Entry& copy : copies) {
      if (sound && copy.place.origin != "the loader's path") continue;
      if (!copy.elf.defect.empty() && !copy.elf.foreign) return concat("needs ", copy.file, ", which ", copy.verdict);
      if (!sound && copy.usable()) sound = &copy;
    }
    if (!sound && absence_counts) return concat("needs ", soname, ", which the loader cannot find");
    if (std::string fault = sound ? check_needs(places, *sound, false, seen) : ""; !fault.empty()) return fault;
  }
  return {};
}

}  // namespace

std::vector<Dependency> dependencies(const Component& library, const Entry& entry) {
  std::vector<Dependency> needs;
  for (const std::string& soname : entry.elf.needed) {
    if (const Component* needed = library_with_soname(soname)) needs.push_back({needed, soname});
  }
  for (const bool optional : {false, true}) {
    for (const std::string_view name : words(optional ? library.may_use : library.needs)) {
      const Component* needed = &component(Kind::library, name);
      if (std::ranges::count(needs, needed, &Dependency::library) == 0) needs.push_back({needed, "", optional});
    }
  }
  return needs;
}

std::string check_other_needs(const Places& places, const Entry& entry, bool absence_counts) {
  std::set<std::string> seen;
  return check_needs(places, entry, absence_counts, seen);
}

std::vector<Problem> unmet_needs(Finder& finder, const Choice& choice) {
  std::vector<Problem> problems;
  const Entry& entry = *choice.get();
  if (entry.in_process) return problems;
  for (const Dependency& need : dependencies(*choice.component, entry)) {
    if (need.optional) continue;
    const Choice found = finder.choose(*need.library, {need.soname, &entry});
    if (found.chosen) continue;
    const Problem miss = report(finder, found).problems.front();
    problems.push_back({Severity::error, concat(entry.file, " will not load: ", miss.message), miss.fix});
  }
  if (const std::string fault = check_other_needs(finder.places(), entry, true); !fault.empty()) {
    problems.push_back({Severity::error, concat(entry.file, " will not load: it ", fault, '.'),
                        "install the system's package that has that library"});
  }
  return problems;
}

}  // namespace cupola::pathfinder
