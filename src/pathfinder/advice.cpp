#include "pathfinder/advice.hpp"

#include <algorithm>

#include "cupola/support/text.hpp"
#include "pathfinder/emulator.hpp"
#include "pathfinder/variables.hpp"

namespace cupola::pathfinder {
namespace {

using enum Entry::State;

std::string pip_requirement(const Component& component, int major, const std::optional<Version>& release) {
  const std::string wheel = component.wheel(major);
  // Its wheel is numbered apart from the toolkit, whose own package knows which one goes with it.
  if (component.name == "cccl" && release)
    return shell_quote(concat("cuda-toolkit[cccl]==", release_of(*release), ".*"));
  return wheel.empty() || !release ? wheel : shell_quote(concat(wheel, "==", release_of(*release), ".*"));
}

std::string title(const Component& component) { return concat("the ", component.name, ' ', describe(component.kind)); }

/// Whether the pin would hide any other copy, so that installing one cures nothing.
bool is_confined(Finder& finder, const Component& component) {
  return !finder.places().pin().empty() && component.in_toolkit();
}

/// Installs a component for `cuda_major`, or else to suit the toolkit and the driver.
std::string install_command(Finder& finder, const Component& component, int cuda_major = 0) {
  if (component.name == "cuda") {
    return "install the NVIDIA driver, or start the container with --gpus all. To run kernels with no GPU, on the "
           "emulated one, set CUPOLA_DRIVER=emulated";
  }
  if (component.family == Family::driver) return "install the NVIDIA driver, or start the container with --gpus all";
  if (is_confined(finder, component)) return concat("unset ", kPinVariable);
  const Selection* toolkit = finder.selection();
  const int runnable = std::clamp(finder.driver_major().value_or(kNewestMajor), kOldestMajor, kNewestMajor);
  const int major = cuda_major ? cuda_major : toolkit ? std::min(toolkit->version.major, runnable) : runnable;
  const bool must_match = toolkit && toolkit->version.major == major && component.family == Family::compiler;
  const std::string requirement =
      pip_requirement(component, major, must_match ? std::optional(toolkit->version) : std::nullopt);
  if (!requirement.empty()) return "pip install " + requirement;
  return concat("install ", component.in_toolkit() ? "the CUDA Toolkit" : component.name, ", and set CUDA_PATH to it");
}

std::string repair_command(Finder& finder, const Component& component, const Entry& entry) {
  if (!entry.fix.empty()) return entry.fix;
  if (entry.verdict == kStubVerdict) {
    return entry.in_process ? concat("do not load or link ", entry.file, " at run time")
                            : concat("remove ", entry.folder, " from the loader's path (LD_LIBRARY_PATH), or ",
                                     "delete the stub from it");
  }
  if (entry.place.layout == Place::Layout::wheels) {
    const std::string wheel = component.wheel(entry.cuda_major ? entry.cuda_major : kNewestMajor);
    const std::optional<Version> version = finder.versions().of(component, entry);
    if (!wheel.empty()) {
      return concat("pip install --force-reinstall --no-deps ",
                    shell_quote(version ? concat(wheel, "==", *version, ".*") : wheel));
    }
  }
  return concat("reinstall the package that owns ", entry.file, ", or remove the file");
}

bool is_stale_variable(const Entry& entry) {
  return entry.place.from_variable && !entry.place.root.empty() && !is_folder(entry.place.root);
}

Problem stale_variable(const Entry& entry) {
  const bool looks_unexpanded = entry.place.root.native().find_first_of("\"'~$: \t\r\n") != std::string::npos;
  return {Severity::warning,
          concat(entry.place.origin, " names ", entry.place.root, ", which ", entry.verdict, '.',
                 looks_unexpanded ? " Its value is taken as written, with any quotes, blanks, colons, ~ or $." : ""),
          concat("unset ", entry.place.origin)};
}

/// What was passed over on the way to the chosen copy.
void review_passed_over(Finder& finder, const Choice& choice, std::vector<Problem>& problems) {
  const Entry& chosen = *choice.get();
  for (const Entry& entry : choice.entries) {
    if (&entry == &chosen) break;
    const std::string instead = concat(entry.file, ' ', entry.verdict, ". ", chosen.file, " is used instead.");
    if (entry.state == broken) {
      problems.push_back({Severity::error, instead, repair_command(finder, *choice.component, entry)});
    } else if (entry.usable() && !entry.verdict.empty() && entry.id != chosen.id) {
      // Two copies in one process may each get the other's calls.
      const bool is_twin = entry.in_process && !chosen.in_process && entry.elf.soname == chosen.elf.soname;
      problems.push_back({is_twin ? Severity::warning : Severity::note, instead});
    } else if (is_stale_variable(entry)) {
      problems.push_back(stale_variable(entry));
    }
  }
  if (chosen.place.origin == "CUDA_PATH") {
    if (std::string text = cuda_path(finder.places().environment()).disagreement; !text.empty()) {
      problems.push_back({Severity::warning, std::move(text), "unset CUDA_HOME"});
    }
  }
}

void review_pin(Finder& finder, const Choice& choice, std::vector<Problem>& problems) {
  const Entry& chosen = *choice.get();
  if (!chosen.in_process || !is_confined(finder, *choice.component)) return;
  const auto is_pinned_copy = [&](const Entry& entry) { return !entry.in_process && entry.id == chosen.id; };
  if (std::ranges::any_of(choice.entries, is_pinned_copy)) return;
  problems.push_back({Severity::warning,
                      concat(kPinVariable, " names ", finder.places().pin(), ", but ", chosen.file,
                             " was in the process already, and is used."),
                      concat("load ", choice.component->name, " through Cupola before other code loads it")});
}

void review_nvrtc(Finder& finder, const Choice& choice, const Selection& toolkit, std::vector<Problem>& problems) {
  const Entry& nvrtc = *choice.get();
  if (!toolkit.builtins.usable()) {
    const std::string cause = toolkit.builtins.state == absent
                                  ? "has no libnvrtc-builtins of its own version"
                                  : concat("needs ", toolkit.builtins.file, ", which ", toolkit.builtins.verdict);
    problems.push_back({Severity::error, concat(nvrtc.file, ' ', cause, ", so it cannot compile."),
                        repair_command(finder, *choice.component, nvrtc)});
  }
  if (const auto driver = finder.driver_major(); driver && toolkit.version.major > *driver) {
    const std::string other_toolkit = is_confined(finder, *choice.component)
                                          ? concat("set ", kPinVariable, " to a toolkit of CUDA ", *driver)
                                          : concat("pip install 'cupola[cu", *driver, "]'");
    problems.push_back({Severity::error,
                        concat(nvrtc.file, " is for CUDA ", toolkit.version, ", and the driver runs only CUDA ",
                               *driver, ", so what it compiles will not run."),
                        *driver < kOldestMajor ? "upgrade the NVIDIA driver" : other_toolkit});
  }
}

void review_against_driver(Finder& finder, const Choice& choice, std::vector<Problem>& problems) {
  const Entry& entry = *choice.get();
  if (entry.cuda_major <= kOldestMajor) return;
  if (const auto driver = finder.driver_major(); driver && entry.cuda_major > *driver) {
    problems.push_back(
        {Severity::warning,
         concat(entry.file, " is for CUDA ", entry.cuda_major, ", and the driver runs only CUDA ", *driver, '.'),
         install_command(finder, *choice.component)});
  }
}

/// Whether a part of the compiler suits NVRTC.
void review_part(Finder& finder, const Choice& choice, const Selection& toolkit, std::vector<Problem>& problems) {
  const Component& part = *choice.component;
  const Entry& entry = *choice.get();
  const std::optional<Version> version = finder.versions().of(part, entry);
  const int major = version ? version->major : entry.cuda_major;
  const Version wanted = release_of(toolkit.version);
  const auto mix = [&](Severity severity, const char* consequence) {
    const std::string label = version ? concat(" (", *version, ')') : major ? concat(" (CUDA ", major, ')') : "";
    problems.push_back(
        {severity,
         concat("NVRTC is ", toolkit.nvrtc.file, " (", toolkit.version, "), but for ", title(part), " it must use ",
                part.kind == Kind::headers ? entry.folder : entry.file, label, ", ", consequence, '.'),
         install_command(finder, part)});
  };

  if (part.kind == Kind::library && part.name == "nvJitLink") {
    if (version ? *version < wanted : major && major < wanted.major) {
      mix(Severity::error, "which is older and cannot link what NVRTC compiles");
    }
  } else if (major && major != wanted.major) {
    mix(Severity::error, "from another major version");
  } else if (!version || release_of(*version) != wanted) {
    const std::optional<Entry> own = finder.own_copy(toolkit, part);
    if (!own || own->id != entry.id) {
      mix(Severity::warning, "from another installation");
    } else if (version && part.name != "cccl") {
      // CCCL numbers its releases apart from the toolkit that ships it.
      mix(Severity::note, "from another release");
    }
  }
}

/// Releases of one package may share their sonames, so the loader will pair any two.
void review_companion(Finder& finder, const Choice& choice, std::vector<Problem>& problems) {
  const Entry& entry = *choice.get();
  const Choice companion = finder.choose(component(Kind::library, choice.component->comes_with));
  const Entry* other = companion.get();
  if (!other || (entry.cuda_major && other->cuda_major && entry.cuda_major != other->cuda_major)) return;
  if (same_file(entry.folder / other->file.filename(), other->file)) return;
  problems.push_back({Severity::warning,
                      concat(entry.file, " was not installed with ", other->file, ", the ", companion.component->name,
                             " that a search finds first. Both must be of one release."),
                      "keep one installation that has both, and remove the other"});
}

/// The first thing to know about a miss, with its cure.
Problem miss(Finder& finder, const Choice& choice) {
  const Component& wanted = *choice.component;
  const std::string what = concat("cannot find ", title(wanted), " (", replace_all(choice.names, " ", " or "), ')');
  for (const Entry& entry : choice.entries) {
    if (entry.state == broken) {
      return {Severity::error, concat("cannot use ", title(wanted), ": ", entry.file, ' ', entry.verdict, '.'),
              repair_command(finder, wanted, entry)};
    }
  }
  if (const Path& pin = finder.places().pin(); is_confined(finder, wanted)) {
    return {is_folder(pin) ? Severity::note : Severity::error,
            concat(what, ": ", kPinVariable, " confines the search to ", pin,
                   is_folder(pin) ? ", which does not have it." : ", which is not a folder that exists."),
            concat("unset ", kPinVariable)};
  }
  if (wanted.family == Family::driver && emulator_is_chosen(finder.places().environment())) {
    if (wanted.name != "cuda") return {Severity::note, concat(what, ": the emulated GPU does not have it.")};
    return {Severity::error, concat("cannot find the emulated GPU, which belongs in ", emulator_folder(), '.'),
            "install Cupola again, or build its target emulated_driver"};
  }
  if (wanted.family == Family::driver) {
    return {Severity::note, concat(what, ": no NVIDIA driver is installed, or the loader cannot see it."),
            install_command(finder, wanted)};
  }
  if (!wanted.note.empty()) {
    const Choice companion = finder.choose(component(Kind::library, wanted.comes_with));
    if (const Entry* other = companion.get()) {
      const std::optional<Version> version = finder.versions().of(*companion.component, *other);
      const std::string number = version ? concat(' ', version->major, '.', version->minor, '.', version->patch) : "";
      return {Severity::note,
              concat(what, ", although ", wanted.comes_with, number, " is at ", other->file, ". ", wanted.note)};
    }
  }
  return {Severity::note, what + '.', install_command(finder, wanted, major_of_soname(choice.names))};
}

/// Files that look like what was wanted, such as another version of it.
std::string lookalikes(const Places& places, const Choice& choice, const Entry& entry) {
  if (choice.component->kind != Kind::library || entry.place.root.empty()) return {};
  const std::string stem = choice.names.substr(0, choice.names.find(".so") + 3);
  std::vector<std::string> names;
  for (const std::string& folder : places.folders(entry.place, *choice.component)) {
    for (std::string& name : list_folder(entry.place.root / folder)) {
      if (name.starts_with(stem) && std::ranges::count(names, name) == 0) names.push_back(std::move(name));
    }
  }
  return names.empty() ? "" : concat(", only ", join(names, ", ", 4));
}

}  // namespace

std::vector<Problem> review(Finder& finder, const Choice& choice) {
  std::vector<Problem> problems;
  const Component& found = *choice.component;
  review_passed_over(finder, choice, problems);
  review_pin(finder, choice, problems);
  if (found.kind == Kind::library && !choice.for_toolkit) review_against_driver(finder, choice, problems);
  if (!found.comes_with.empty()) review_companion(finder, choice, problems);
  if (const Selection* toolkit = choice.for_toolkit ? finder.selection() : nullptr) {
    if (found.kind == Kind::library && found.name == "nvrtc") {
      review_nvrtc(finder, choice, *toolkit, problems);
    } else {
      review_part(finder, choice, *toolkit, problems);
    }
  }
  return problems;
}

Search report(Finder& finder, const Choice& choice) {
  const Component& wanted = *choice.component;
  const Entry* chosen = choice.get();
  Search search{.kind = wanted.kind, .name = std::string(wanted.name)};
  if (chosen) {
    search.found = {wanted.kind == Kind::headers ? chosen->folder : chosen->file, chosen->found_via,
                    finder.versions().of(wanted, *chosen)};
    search.problems = review(finder, choice);
  } else {
    search.problems = {miss(finder, choice)};
  }
  for (const Entry& entry : choice.entries) {
    std::string outcome = &entry == chosen ? "is chosen" : entry.verdict.empty() ? "is not needed" : entry.verdict;
    if (!chosen && entry.state == absent) outcome += lookalikes(finder.places(), choice, entry);
    if (!chosen && is_stale_variable(entry) && entry.place.origin != kPinVariable) {
      search.problems.push_back(stale_variable(entry));
    }
    search.steps.push_back(
        {entry.place.origin, entry.file.empty() ? entry.place.root : entry.file, std::move(outcome)});
  }
  return search;
}

}  // namespace cupola::pathfinder
