// How the Finder chooses the toolkit: by its NVRTC, weighed by what is installed with it.

#include <algorithm>

#include "cupola/support/text.hpp"
#include "pathfinder/finder.hpp"

namespace cupola::pathfinder {
namespace {

using enum Entry::State;

// Each fault outweighs all the lesser ones together.
constexpr int kNoBuiltins = 16;
constexpr int kBeyondDriver = 8;
constexpr int kNoHeaders = 4;
constexpr int kAgainstLoadedCompiler = 2;
constexpr int kAgainstLoadedRuntime = 1;

}  // namespace

const Selection* Finder::selection() {
  if (fixed_) return fixed_;
  if (!has_selected_) choose(component(Kind::library, "nvrtc"));
  return selection_ ? &*selection_ : nullptr;
}

std::optional<Entry> Finder::own_copy(const Selection& toolkit, const Component& component) {
  for (Entry& entry : find_candidates(places_, component, toolkit.homes, component.files)) {
    if (!entry.usable()) continue;
    // One root may hold two majors, or the remains of one.
    const int major = entry.cuda_major ? entry.cuda_major : versions_.of(component, entry).value_or(Version{}).major;
    if (!major || major == toolkit.version.major) return std::move(entry);
  }
  return std::nullopt;
}

Selection Finder::consider(const Entry& nvrtc) {
  const Component& row = component(Kind::library, "nvrtc");
  Selection candidate{.nvrtc = nvrtc,
                      .builtins = versions_.builtins_of(nvrtc),
                      .version = versions_.of(row, nvrtc).value_or(Version{nvrtc.cuda_major})};
  const Place as_found = places_.installation_of(row, nvrtc.folder);
  const Place real = places_.installation_of(row, resolve(nvrtc.file).parent_path());
  if (nvrtc.place.layout != Place::Layout::folder) {
    candidate.homes = {nvrtc.place, real};
  } else if (as_found.layout == Place::Layout::wheels) {
    candidate.homes = {as_found};
  } else {
    // A link in the loader's folders, such as /usr/local/lib, says little of where the rest is.
    candidate.homes = {real, as_found};
  }
  return candidate;
}

int Finder::weigh(const Selection& candidate, std::string& verdict) {
  int weight = 0;
  const auto fault = [&](int cost, std::string phrase) {
    if (weight == 0) verdict = std::move(phrase);
    weight |= cost;
  };
  const Version release = release_of(candidate.version);
  if (!candidate.builtins.usable()) fault(kNoBuiltins, "has no libnvrtc-builtins of its own version");
  if (const auto driver = driver_major(); driver && release.major > *driver) {
    fault(kBeyondDriver, concat("is for CUDA ", release.major, ", and the driver runs only ", *driver));
  }
  if (!own_copy(candidate, component(Kind::headers, "cudart"))) {
    fault(kNoHeaders, concat("has no CUDA ", release.major, " headers installed with it"));
  }

  for (const std::string_view name : {"nvJitLink", "nvvm", "cudart"}) {
    const Component& library = component(Kind::library, name);
    const std::vector<Entry> loaded = find_loaded_candidates(places_, library, library.files);
    const bool fits = loaded.empty() || std::ranges::any_of(loaded, [&](const Entry& entry) {
                        if (entry.cuda_major && entry.cuda_major != release.major) return false;
                        const std::optional<Version> version =
                            name == "cudart" ? std::nullopt : versions_.of(library, entry);
                        return !version || (name == "nvvm" ? release_of(*version) == release : *version >= release);
                      });
    if (!fits) {
      fault(name == "cudart" ? kAgainstLoadedRuntime : kAgainstLoadedCompiler,
            concat("does not suit ", loaded.front().file, ", which is in the process"));
    }
  }
  return weight;
}

void Finder::choose_nvrtc(Choice& choice) {
  std::vector<Entry>& entries = choice.entries;
  if (fixed_) {
    auto same = std::ranges::find_if(entries, [&](const Entry& entry) {
      return entry.state != unsuited && !entry.file.empty() && same_file(entry.file, fixed_->nvrtc.file);
    });
    if (same == entries.end()) {
      Entry now = examine(places_, *choice.component, fixed_->nvrtc.place, fixed_->nvrtc.folder,
                          fixed_->nvrtc.file.filename().native());
      same = entries.insert(entries.end(), std::move(now));
      if (same->state == absent || rejected_.contains(fixed_->nvrtc.file)) {
        same->file = fixed_->nvrtc.file;
        same->refuse(broken, "was chosen as the toolkit's, and can no longer be loaded");
      }
    }
    if (same->usable()) choice.chosen = same - entries.begin();
    for (Entry& entry : entries) {
      if (entry.usable() && &entry != &*same) entry.verdict = "is not the NVRTC that this process has settled on";
    }
    return;
  }

  selection_.reset();
  has_selected_ = true;
  const bool is_loaded = !entries.empty() && entries.front().in_process;
  int lightest = 0;
  for (std::size_t i = 0; i < entries.size() && (!selection_ || lightest > 0); ++i) {
    Entry& entry = entries[i];
    if (!entry.usable() || entry.in_process != is_loaded) continue;
    Selection candidate = consider(entry);
    // NVRTC would load such builtins by itself, and die of them.
    if (candidate.builtins.state == broken && !entry.in_process) {
      entry.refuse(broken, concat("needs ", candidate.builtins.file, ", which ", candidate.builtins.verdict));
      continue;
    }
    const int weight = weigh(candidate, entry.verdict);
    if (!selection_ || weight < lightest) {
      // To lose for want of builtins is a sign of damage.
      if (choice.chosen && lightest >= kNoBuiltins) entries[*choice.chosen].state = broken;
      selection_ = std::move(candidate);
      choice.chosen = i;
      lightest = weight;
    }
  }
}

}  // namespace cupola::pathfinder
