#include "cupola/system/diagnosis.hpp"

#include <cuda.h>

#include <algorithm>
#include <array>

#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "pathfinder/advice.hpp"
#include "pathfinder/variables.hpp"

namespace cupola::system {
namespace {

using namespace pathfinder;

constexpr Version kOldestGpuOfCuda13{7, 5};

/// The first toolkit that compiles for each GPU that is newer than CUDA 12.0.
struct FirstToolkit {
  Version gpu;
  Version toolkit;
};
constexpr std::array kFirstToolkits{FirstToolkit{{10, 0}, {12, 8}}, FirstToolkit{{10, 3}, {12, 9}},
                                    FirstToolkit{{11, 0}, {13, 0}}, FirstToolkit{{12, 0}, {12, 8}},
                                    FirstToolkit{{12, 1}, {12, 9}}};

/// What each check reads and adds to.
struct CheckContext {
  Finder& finder;
  Diagnosis& diagnosis;

  void add(Severity severity, std::string message, std::string fix = {}) const {
    diagnosis.problems.push_back({severity, std::move(message), std::move(fix)});
  }
  const Search& result(Kind kind, std::string_view name) const {
    return *std::ranges::find_if(diagnosis.components,
                                 [&](const Search& search) { return search.kind == kind && search.name == name; });
  }
};

using Value = decltype(ReportSection::Fact::value);

Value known(const std::string& text) { return text.empty() ? Value() : Value(text); }

void check_platform(const CheckContext& context) {
  const Platform& platform = context.diagnosis.machine.platform;
  context.diagnosis.sections.push_back({"platform",
                                        {{"system", known(platform.distribution)},
                                         {"kernel", known(platform.kernel)},
                                         {"machine", known(platform.machine)},
                                         {"board", known(platform.board)},
                                         {"tegra", platform.tegra},
                                         {"wsl", platform.wsl},
                                         {"container", platform.container}}});
}

/// "580.65.06", from libcuda.so.580.65.06.
std::string release_in_name(const Path& driver) {
  constexpr std::string_view prefix = "libcuda.so.";
  for (const Numbered& file : numbered({resolve(driver).filename()}, concat(prefix, '#'))) {
    if (file.version.major > 1) return file.name.substr(prefix.size());
  }
  return {};
}

void check_missing_driver(const CheckContext& context, const Problem& miss) {
  const Platform& platform = context.diagnosis.machine.platform;
  // A broken driver is among the components' problems already.
  if (miss.severity != Severity::note) return;
  if (platform.kernel_driver) {
    context.add(Severity::error,
                concat("NVIDIA's kernel module ", *platform.kernel_driver, " is loaded, but libcuda.so.1 is nowhere."),
                platform.container ? "start the container with --gpus all"
                                   : "install the driver's libraries, then run: sudo ldconfig");
  } else {
    context.add(Severity::note,
                "There is no NVIDIA driver. Code can be compiled here, and run only on the emulated GPU.",
                platform.wsl ? "install the NVIDIA driver on Windows, not inside WSL" : miss.fix);
  }
}

void check_driver(const CheckContext& context) {
  const MachineFacts& machine = context.diagnosis.machine;
  const Search& driver = context.result(Kind::library, "cuda");
  const std::string release = driver.found ? release_in_name(driver.found->path) : "";
  const std::string module = machine.platform.kernel_driver.value_or("");
  context.diagnosis.sections.push_back(
      {"driver",
       {{"library", known(driver.found ? driver.found->path.string() : "")},
        {"emulated", machine.emulated},
        {"release", known(release)},
        {"kernel_module", known(module)},
        {"cuda_version", known(machine.driver_cuda ? machine.driver_cuda->string() : "")}}});

  if (machine.emulated) {
    context.add(Severity::note,
                "The GPU is emulated: kernels run on the CPU, and their speed says nothing of a GPU's.");
  }
  const auto& variables = context.finder.places().environment().variables;
  if (!driver.found) {
    check_missing_driver(context, driver.problems.front());
  } else if (machine.driver_status == CUDA_ERROR_NO_DEVICE || (machine.driver_error.empty() && machine.gpus.empty())) {
    if (const auto visible = variables.find("CUDA_VISIBLE_DEVICES"); visible != variables.end()) {
      context.add(Severity::warning,
                  concat("No GPU is visible, and CUDA_VISIBLE_DEVICES is \"", visible->second, "\"."),
                  "unset CUDA_VISIBLE_DEVICES");
    } else {
      context.add(Severity::note,
                  "The driver sees no GPU. Code can be compiled here, and run only on the emulated GPU.",
                  "set CUPOLA_DRIVER=emulated");
    }
  } else if (!machine.driver_error.empty()) {
    // A library newer than the module is how forward compatibility works, so the two may differ while all is well.
    if (!release.empty() && !module.empty() && release != module) {
      context.add(
          Severity::error,
          concat("The driver's library is ", release, " and its kernel module is ", module, ": ", machine.driver_error),
          "reboot, if the driver has just been upgraded");
    } else {
      context.add(Severity::error, concat("The driver does not work: ", machine.driver_error));
    }
  }
}

void check_toolkit_against_machine(const CheckContext& context, Version toolkit) {
  const MachineFacts& machine = context.diagnosis.machine;
  if (machine.driver_cuda && toolkit.major == machine.driver_cuda->major &&
      release_of(toolkit) > *machine.driver_cuda) {
    context.add(Severity::note, concat("NVRTC ", release_of(toolkit), " is newer than the driver's CUDA ",
                                       *machine.driver_cuda, ". Its cubins run, but the driver will refuse its PTX."));
  }
  const std::string unpin = context.finder.places().pin().empty() ? "" : concat("unset ", kPinVariable, "; ");
  for (const GpuFacts& gpu : machine.gpus) {
    const std::string subject = concat(gpu.name, " has compute capability ", gpu.compute_capability, ", which ");
    const auto first = std::ranges::find(kFirstToolkits, gpu.compute_capability, &FirstToolkit::gpu);
    if (toolkit.major >= 13 && gpu.compute_capability < kOldestGpuOfCuda13) {
      context.add(Severity::error, concat(subject, "CUDA ", toolkit.major, " no longer compiles for."),
                  unpin + "pip uninstall nvidia-cuda-nvrtc; pip install 'cupola[cu12]'");
    } else if (first != kFirstToolkits.end() && toolkit < first->toolkit) {
      context.add(
          Severity::error, concat(subject, "needs NVRTC ", first->toolkit, " or later, not ", toolkit, '.'),
          concat(unpin, "pip install --upgrade --upgrade-strategy eager 'cupola[cu", first->toolkit.major, "]'"));
    }
  }
}

void check_toolkit(const CheckContext& context) {
  std::optional<Toolkit>& toolkit = context.diagnosis.toolkit;
  if (const Selection* selection = context.finder.selection()) {
    toolkit = describe_toolkit(context.finder, *selection, context.diagnosis.problems);
    check_toolkit_against_machine(context, toolkit->version);
    for (const char* name : {"cudart", "cccl"}) {
      const Search& headers = context.result(Kind::headers, name);
      if (headers.found) continue;
      const Problem& miss = headers.problems.front();
      context.add(Severity::warning, miss.message + " Code that includes them will not compile.", miss.fix);
    }
  } else if (context.result(Kind::library, "nvrtc").problems.front().severity == Severity::note) {
    const int major = std::clamp(context.finder.driver_major().value_or(kNewestMajor), kOldestMajor, kNewestMajor);
    const Path& pin = context.finder.places().pin();
    context.add(Severity::error,
                context.result(Kind::library, "nvrtc").problems.front().message + " Nothing can be compiled.",
                pin.empty() ? concat("pip install 'cupola[cu", major, "]'") : concat("unset ", kPinVariable));
  }
  context.diagnosis.sections.push_back({"toolkit",
                                        {{"version", known(toolkit ? toolkit->version.string() : "")},
                                         {"root", known(toolkit ? toolkit->root.string() : "")},
                                         {"found_via", known(toolkit ? toolkit->found_via : "")},
                                         {"pinned", !context.finder.places().pin().empty()}}});
}

void check_storage(const CheckContext& context) {
  const std::optional<Located>& library = context.result(Kind::library, "cufile").found;
  io::StorageFacts facts = context.diagnosis.machine.storage;
  facts.platform = context.diagnosis.machine.platform;
  facts.installed = library.has_value();
  facts.version = library ? library->version : std::nullopt;
  const io::Support support = io::support(facts);
  context.diagnosis.sections.push_back({"storage",
                                        {{"cufile", known(describe(support.mode))},
                                         {"reason", known(support.reason)},
                                         {"version", known(facts.version ? facts.version->string() : "")},
                                         {"nvidia_fs", facts.nvidia_fs},
                                         {"bar_size", known(support.bar)}}});
  if (!facts.configuration_error.empty()) {
    context.add(Severity::warning, concat("cuFile will not be opened, because ", facts.configuration_error, '.'));
  }
}

void check_variables(const CheckContext& context) {
  const Environment& environment = context.finder.places().environment();
  if (const CudaPath used = cuda_path(environment); !used.disagreement.empty()) {
    context.add(Severity::warning, used.disagreement,
                used.variable == "CUDA_HOME" ? "unset CUDA_PATH" : "unset CUDA_HOME");
  }
}

/// To give the report another section, add a function here.
constexpr std::array kChecks{check_platform, check_driver, check_toolkit, check_storage, check_variables};

void search_catalogue(const CheckContext& context) {
  const Path& pin = context.finder.places().pin();
  const bool stale_pin = !pin.empty() && !is_folder(pin);
  for (const Kind kind : kKinds) {
    for (const Component& row : catalogue(kind)) {
      const Search& result = context.diagnosis.components.emplace_back(search(context.finder, row));
      // A stale pin hides the whole toolkit. That is one fault, and NVRTC's miss tells it.
      const bool is_nvrtc = kind == Kind::library && row.name == "nvrtc";
      if (stale_pin && row.in_toolkit() && !result.found && !is_nvrtc) continue;
      for (const Problem& problem : result.problems) {
        // Most of the catalogue is optional, so a plain miss is no problem.
        if (result.found || problem.severity != Severity::note) context.diagnosis.problems.push_back(problem);
      }
    }
  }
}

Diagnosis run_checks(const MachineFacts& machine, Finder& finder) {
  const Blocking blocking;
  Diagnosis diagnosis{.machine = machine};
  finder.set_driver_major(machine.driver_cuda ? std::optional(machine.driver_cuda->major) : std::nullopt);
  const CheckContext context{finder, diagnosis};
  search_catalogue(context);
  for (const auto check : kChecks) check(context);

  std::vector<Problem> distinct;
  for (const Severity severity : {Severity::error, Severity::warning, Severity::note}) {
    for (const Problem& problem : diagnosis.problems) {
      if (problem.severity == severity && std::ranges::count(distinct, problem.message, &Problem::message) == 0) {
        distinct.push_back(problem);
      }
    }
  }
  diagnosis.problems = std::move(distinct);
  return diagnosis;
}

}  // namespace

bool Diagnosis::healthy() const { return std::ranges::count(problems, Severity::error, &Problem::severity) == 0; }

Diagnosis diagnose() {
  // The environment is read first: once the driver is loaded, a search no longer sees what was passed over for it.
  Finder finder = Finder::current();
  return run_checks(MachineFacts::read(), finder);
}

Diagnosis diagnose(const MachineFacts& machine, const Environment& environment) {
  Finder finder(environment);
  return run_checks(machine, finder);
}

}  // namespace cupola::system
