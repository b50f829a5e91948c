#include "cupola/pathfinder/libraries.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>

#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "pathfinder/advice.hpp"
#include "pathfinder/dependencies.hpp"
#include "pathfinder/driver_probe.hpp"
#include "pathfinder/emulator.hpp"
#include "pathfinder/loader_scope.hpp"
#include "pathfinder/state.hpp"

namespace cupola::pathfinder {
namespace {

/// Global, because NVIDIA's libraries and the programs built on them look each other's symbols up by name.
constexpr int kOpenFlags = RTLD_NOW | RTLD_GLOBAL;

constexpr std::size_t kMostLibraries = 256;
std::array<std::atomic<const LoadedLibrary*>, kMostLibraries> remembered;

std::atomic<const LoadedLibrary*>& slot_of(const Component& library) {
  return remembered.at(&library - catalogue(Kind::library).data());
}

/// An undefined symbol means that something the library needs is older than what it was built against.
LoadFailure loader_failure(const Entry& entry, std::string_view error) {
  const std::string cause = replace_all(error, concat(entry.file, ": "), "");
  LoadFailure failure{"does not load: " + cause};
  if (!cause.starts_with("undefined symbol")) return failure;

  std::map<std::string, Path> suspects = loaded_libraries();
  std::erase_if(suspects, [&](const auto& loaded) {
    return !library_with_soname(loaded.first) || std::ranges::count(entry.elf.needed, loaded.first) == 0;
  });
  // Most symbols carry their library's name, as ncclWaitSignal does.
  const auto is_named = [&](const auto& loaded) {
    return cause.find(library_with_soname(loaded.first)->name) < cause.size();
  };
  if (std::ranges::any_of(suspects, is_named)) std::erase_if(suspects, std::not_fn(is_named));

  std::vector<std::string> files, wheels;
  for (const auto& [soname, file] : suspects) {
    files.push_back(file);
    const std::string wheel = library_with_soname(soname)->wheel(entry.cuda_major ? entry.cuda_major : kNewestMajor);
    if (!wheel.empty() && std::ranges::count(wheels, wheel) == 0) wheels.push_back(wheel);
  }
  if (!files.empty()) failure.verdict += "; it was built against a newer release of " + join(files, " or ");
  if (!wheels.empty()) failure.fix = "pip install --upgrade " + join(wheels, " ");
  return failure;
}

/// Loads one library and what it needs. Threads that race open the same files, which is harmless.
class Loading {
 public:
  /// Throws LibraryNotFound.
  LoadedLibrary load(const Component& library) {
    if (std::optional<LoadedLibrary> loaded = try_load(library, {})) return *loaded;
    throw LibraryNotFound(report(finder_, finder_.choose(library)).explain());
  }

  const std::vector<Problem>& problems() const { return problems_; }

 private:
  /// Takes the first copy that loads. The finder remembers those that did not, and why.
  std::optional<LoadedLibrary> try_load(const Component& library, const Constraints& constraints) {
    for (;;) {
      const Choice choice = finder_.choose(library, constraints);
      if (!choice.chosen) return std::nullopt;
      const Entry& entry = *choice.get();
      const std::size_t depth = underway_.size();
      try {
        underway_.push_back(&library);
        LoadedLibrary loaded = open(library, entry);
        underway_.resize(depth);
        std::ranges::move(review(finder_, choice), std::back_inserter(problems_));
        return loaded;
      } catch (const LoadFailure& failure) {
        underway_.resize(depth);
        finder_.reject(entry.file, failure);
      }
    }
  }

  void load_needs(const Component& library, const Entry& entry) {
    for (const Dependency& need : dependencies(library, entry)) {
      if (std::ranges::count(underway_, need.library) > 0) continue;
      const LoadedLibrary* known = slot_of(*need.library).load(std::memory_order_acquire);
      if (known && (need.soname.empty() || known->path.filename() == need.soname)) continue;
      const Constraints constraints{need.soname, &entry};
      if (const std::optional<LoadedLibrary> loaded = try_load(*need.library, constraints)) {
        // A part of the compiler that another library pulls in may be of another major than the toolkit.
        if (need.library->family != Family::compiler) publish(slot_of(*need.library), *loaded);
      } else if (!need.optional && !entry.in_process) {
        Problem miss = report(finder_, finder_.choose(*need.library, constraints)).problems.front();
        miss.message.pop_back();
        throw LoadFailure{concat("needs ", need.library->name, ": ", miss.message), miss.fix};
      }
    }
  }

  /// NVRTC opens its builtins by soname when it first compiles, and not every build of it has a run path.
  void load_builtins(const Entry& nvrtc) {
    const Entry builtins = finder_.versions().builtins_of(nvrtc);
    if (builtins.usable() && !finder_.places().environment().loaded.contains(builtins.file.filename())) {
      if (!dlopen(builtins.file.c_str(), kOpenFlags) && !nvrtc.in_process) {
        throw LoadFailure{concat("needs builtins that do not load: ", dlerror())};
      }
    }
  }

  LoadedLibrary open(const Component& library, const Entry& entry) {
    load_needs(library, entry);
    const LoaderScope scope;
    if (library.name == "nvrtc") load_builtins(entry);
    // The aarch64 wheels of cuFile 1.15 use librt without naming it.
    if (library.name == "cufile") dlopen("librt.so.1", kOpenFlags);

    // By its soname, since the file may have been replaced or removed since it was loaded.
    void* handle = entry.in_process ? dlopen(entry.elf.soname.c_str(), RTLD_LAZY | RTLD_NOLOAD) : nullptr;
    if (!handle) {
      if (std::string fault = check_other_needs(finder_.places(), entry, false); !fault.empty()) {
        throw LoadFailure{std::move(fault)};
      }
      if (!entry.in_process) Shared()->opened.emplace(tidy(entry.file), entry.found_via);
      handle = dlopen(entry.file.c_str(), kOpenFlags | (library.deep_bind ? RTLD_DEEPBIND : 0));
      if (!handle) throw loader_failure(entry, dlerror());
    }
    if (library.name == "cuda" && !emulator_is_loaded() && is_stub_driver(handle)) {
      dlclose(handle);
      throw LoadFailure{std::string(kStubVerdict)};
    }
    if (library.name == "nvrtc" && underway_.size() == 1) settle_toolkit(*finder_.selection());
    return {entry.file, handle, entry.found_via == via::kProcess, entry.found_via};
  }

  Finder finder_ = Finder::current();
  /// The libraries that are being loaded, outermost first. Their needs may form a cycle.
  std::vector<const Component*> underway_;
  std::vector<Problem> problems_;
};

}  // namespace

const LoadedLibrary& load_library(std::string_view name) {
  const Component& library = component(Kind::library, name);
  if (const LoadedLibrary* known = slot_of(library).load(std::memory_order_acquire)) return *known;
  Loading loading;
  const Blocking blocking;
  const LoadedLibrary& result = publish(slot_of(library), loading.load(library));
  warn_once(loading.problems());
  return result;
}

}  // namespace cupola::pathfinder
