#include "pathfinder/finder.hpp"

#include <algorithm>
#include <functional>
#include <set>

#include "cupola/support/text.hpp"
#include "pathfinder/driver_probe.hpp"
#include "pathfinder/emulator.hpp"

namespace cupola::pathfinder {
namespace {

using enum Entry::State;

/// Takes the usable entry of the lowest cost, and among equals the first.
void take_cheapest(Choice& choice, const std::function<int(Entry&)>& cost) {
  int lowest = 0;
  for (std::size_t i = 0; i < choice.entries.size() && (!choice.chosen || lowest > 0); ++i) {
    if (!choice.entries[i].usable()) continue;
    if (const int price = cost(choice.entries[i]); !choice.chosen || price < lowest) {
      choice.chosen = i;
      lowest = price;
    }
  }
}

/// Whether `entry` is the copy that `dependent` was installed with.
bool is_near(const Entry& entry, const Entry* dependent) {
  if (!dependent) return false;
  const auto holds_it = [&](const Path& folder) { return file_id(folder / entry.file.filename()) == entry.id; };
  return holds_it(dependent->folder) || std::ranges::any_of(dependent->elf.run_path, holds_it);
}

/// With the emulated GPU chosen, NVIDIA's driver is never taken. `entries` has the one in the process, if any.
void keep_to_emulator(const Places& places, const Component& driver, std::vector<Entry>& entries) {
  if (entries.empty()) {
    const Place place{Place::Layout::folder, emulator_folder(), via::kSystemDir, std::string(kDriverVariable)};
    entries = find_candidates(places, driver, {place}, driver.files);
  } else if (!emulator_is_loaded()) {
    entries.front().refuse(broken, concat("was loaded before ", kDriverVariable, " could choose the emulated GPU"));
    entries.front().fix = concat("start the program with LD_LIBRARY_PATH=", emulator_folder());
  }
}

}  // namespace

Finder::Finder(Environment environment, const Selection* fixed)
    : places_(std::move(environment)), versions_(places_), fixed_(fixed) {}

Finder Finder::current() { return Finder(Environment::current(), settled_toolkit()); }

void Finder::reject(const Path& file, LoadFailure failure) {
  rejected_[file] = std::move(failure);
  has_selected_ = false;
}

std::optional<int> Finder::driver_major() {
  if (!driver_major_) {
    const Choice driver = choose(component(Kind::library, "cuda"));
    driver_major_.emplace(driver.get() ? major_of_driver(*driver.get()) : std::nullopt);
  }
  return *driver_major_;
}

std::vector<Entry> Finder::gather(const Component& component, std::string_view names, std::vector<Place> extra) {
  std::vector<Entry> entries = find_loaded_candidates(places_, component, names);
  if (component.name == "cuda" && emulator_is_chosen(places_.environment())) {
    keep_to_emulator(places_, component, entries);
  } else if (entries.empty() || component.family != Family::driver) {
    // The driver is asked for on the way to much else, and one that is loaded has no rival.
    std::vector<Place> where = places_.for_component(component);
    if (places_.pin().empty() || !component.in_toolkit()) std::ranges::move(extra, std::back_inserter(where));
    std::ranges::move(find_candidates(places_, component, where, names), std::back_inserter(entries));
  }
  for (Entry& entry : entries) {
    for (const auto& [file, failure] : rejected_) {
      if (!entry.usable() || !same_file(file, entry.file)) continue;
      entry.refuse(broken, failure.verdict);
      entry.fix = failure.fix;
    }
  }
  return entries;
}

Choice Finder::choose(const Component& component, const Constraints& constraints) {
  Choice choice{.component = &component,
                .names = std::string(constraints.soname.empty() ? component.files : constraints.soname)};
  const bool is_nvrtc = &component == &pathfinder::component(Kind::library, "nvrtc");
  const Selection* toolkit =
      component.family == Family::compiler && (!is_nvrtc || constraints.dependent) ? selection() : nullptr;
  // A library that was built for another major needs that major's NVRTC or nvJitLink, whatever the toolkit is.
  if (toolkit && constraints.dependent && constraints.dependent->cuda_major &&
      constraints.dependent->cuda_major != toolkit->version.major) {
    toolkit = nullptr;
  }

  std::vector<Place> extra = toolkit ? toolkit->homes : std::vector<Place>{};
  if (constraints.dependent) {
    const std::string origin = concat("beside ", constraints.dependent->file.filename());
    const std::string_view found_via =
        constraints.dependent->in_process ? via::kLoader : constraints.dependent->place.found_via;
    extra.push_back({Place::Layout::folder, constraints.dependent->folder, found_via, origin});
    for (const Path& folder : constraints.dependent->elf.run_path) {
      extra.push_back({Place::Layout::folder, tidy(folder), found_via, origin});
    }
  }
  choice.entries = gather(component, choice.names, std::move(extra));

  choice.for_toolkit = toolkit || (is_nvrtc && !constraints.dependent);
  if (component.family == Family::driver) {
    choose_driver(choice);
  } else if (is_nvrtc && !constraints.dependent) {
    choose_nvrtc(choice);
  } else if (toolkit) {
    choose_for_toolkit(choice, *toolkit, constraints);
  } else {
    choose_in_order(choice, constraints);
  }
  return choice;
}

void Finder::choose_driver(Choice& choice) {
  // Every other library in the process would get the stub from the loader, so stepping round it would only hide it.
  bool behind_stub = false;
  for (Entry& entry : choice.entries) {
    if (behind_stub && entry.usable()) entry.refuse(unsuited, "is hidden by the stub");
    behind_stub = behind_stub || entry.verdict == kStubVerdict;
    if (entry.usable()) break;
  }
  take_cheapest(choice, [](Entry&) { return 0; });
}

void Finder::choose_in_order(Choice& choice, const Constraints& constraints) {
  std::set<int> majors;
  for (const Entry& entry : choice.entries) {
    if (entry.usable() && entry.cuda_major) majors.insert(entry.cuda_major);
  }
  const int dependent_major = constraints.dependent ? constraints.dependent->cuda_major : 0;
  const auto has_twin_of_major = [&](const Entry& entry, int major) {
    return std::ranges::any_of(choice.entries, [&](const Entry& other) {
      return other.usable() && other.cuda_major == major && other.place.root == entry.place.root;
    });
  };

  take_cheapest(choice, [&](Entry& entry) {
    if (entry.in_process) return 0;
    int cost = constraints.dependent && !is_near(entry, constraints.dependent) ? 1 : 0;
    if (majors.size() < 2 || !entry.cuda_major) return cost;
    if (dependent_major) {
      if (entry.cuda_major == dependent_major) return cost;
      entry.verdict = concat("is for CUDA ", entry.cuda_major, ", not ", dependent_major);
      return cost + 2;
    }
    if (const auto driver = driver_major(); driver && entry.cuda_major > *driver) {
      entry.verdict = concat("is for CUDA ", entry.cuda_major, ", and the driver runs only ", *driver);
      return cost + 4;
    }
    // The toolkit decides only between two majors in one place: a wheel that the user installed beats the system's.
    if (const Selection* toolkit = selection();
        toolkit && entry.cuda_major != toolkit->version.major && has_twin_of_major(entry, toolkit->version.major)) {
      entry.verdict = concat("is for CUDA ", entry.cuda_major, ", and the toolkit is ", toolkit->version);
      return cost + 2;
    }
    return cost;
  });
}

void Finder::choose_for_toolkit(Choice& choice, const Selection& toolkit, const Constraints& constraints) {
  const Component& part = *choice.component;
  const bool is_linker = part.kind == Kind::library && part.name == "nvJitLink";
  const Version wanted = release_of(toolkit.version);
  const std::optional<Entry> own = own_copy(toolkit, part);

  // From the best to the worst.
  enum Fit {
    loaded,
    beside_dependent,
    loaded_other_major,
    own_part,
    same_release,
    same_major,
    unknown,
    newer,
    older,
    other
  };
  take_cheapest(choice, [&](Entry& entry) {
    const std::optional<Version> version = versions_.of(part, entry);
    const int major = version ? version->major : entry.cuda_major;
    const bool major_fits = !major || major == wanted.major;
    if (entry.in_process && major_fits) return loaded;
    // One of another major that Cupola loaded itself was for some other library's sake.
    if (entry.found_via == via::kProcess) return loaded_other_major;
    if (!major_fits) {
      entry.verdict = concat("is for CUDA ", major, ", and the toolkit is ", toolkit.version);
      return is_linker && major > wanted.major && major <= driver_major().value_or(major) ? newer : other;
    }
    if (is_linker && version && *version < wanted) {
      entry.verdict = concat("is version ", *version, ", older than the toolkit's NVRTC, ", toolkit.version);
      return older;
    }
    // Any nvJitLink that is new enough will do, and cuSPARSE fails on one older than the one it was installed with.
    if (is_linker && is_near(entry, constraints.dependent)) return beside_dependent;
    if ((is_linker && version) || (own && own->id == entry.id)) return own_part;
    entry.verdict = "is not in the toolkit's installation";
    if (!version) return unknown;
    return release_of(*version) == wanted ? same_release : same_major;
  });
}

}  // namespace cupola::pathfinder
