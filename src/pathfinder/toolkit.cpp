#include "cupola/pathfinder/toolkit.hpp"

#include <algorithm>
#include <atomic>

#include "cupola/support/host.hpp"
#include "pathfinder/advice.hpp"
#include "pathfinder/state.hpp"

namespace cupola::pathfinder {
namespace {

std::atomic<const Selection*> settled;
std::atomic<const Toolkit*> described;

/// A wheel's root is its own folder in site-packages: nvidia/cu13, or nvidia for CUDA 12.
Path root_of(const Selection& selection) {
  const Place& home = selection.homes.front();
  if (home.layout != Place::Layout::wheels) return home.root;
  const Path wheel = selection.nvrtc.folder.parent_path();
  return selection.version.major == 12 ? wheel.parent_path() : wheel;
}

}  // namespace

const Selection* settled_toolkit() { return settled.load(std::memory_order_acquire); }

const Selection& settle_toolkit(const Selection& toolkit) { return publish(settled, toolkit); }

Toolkit describe_toolkit(Finder& finder, const Selection& selection, std::vector<Problem>& problems) {
  Toolkit result{root_of(selection), selection.nvrtc.file, selection.version, {}, selection.nvrtc.found_via};
  for (const Component* headers :
       {&component(Kind::headers, "cudart"), &component(Kind::headers, "cccl"), &crt_headers()}) {
    std::optional<Entry> entry = finder.own_copy(selection, *headers);
    if (!entry) {
      const Choice choice = finder.choose(*headers);
      if (!choice.chosen) continue;
      entry = *choice.get();
      std::ranges::move(review(finder, choice), std::back_inserter(problems));
    }
    if (std::ranges::count(result.include_dirs, entry->folder) == 0) result.include_dirs.push_back(entry->folder);
  }
  return result;
}

const Toolkit& toolkit() {
  if (const Toolkit* known = described.load(std::memory_order_acquire)) return *known;
  Finder finder = Finder::current();
  const Blocking blocking;
  const Choice choice = finder.choose(component(Kind::library, "nvrtc"));
  if (!choice.chosen) throw LibraryNotFound(report(finder, choice).explain());

  const Selection& selection = settle_toolkit(*finder.selection());
  if (selection.nvrtc.id != finder.selection()->nvrtc.id) return toolkit();  // Another thread has settled on another.
  std::vector<Problem> problems = review(finder, choice);
  const Toolkit& result = publish(described, describe_toolkit(finder, selection, problems));
  warn_once(problems);
  return result;
}

}  // namespace cupola::pathfinder
