#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "cupola/io/support.hpp"
#include "cupola/pathfinder/platform.hpp"
#include "cupola/pathfinder/search.hpp"
#include "cupola/pathfinder/toolkit.hpp"

namespace cupola::system {

/// What the driver says about one GPU.
struct GpuFacts {
  std::string name;
  Version compute_capability;
  /// In bytes.
  std::uint64_t memory = 0;
  /// Whether it shares the host's memory, as on Jetson and GB10.
  bool integrated = false;
};

/// What a diagnosis knows of the hardware and its driver. It is plain data, so that any machine can be described.
struct MachineFacts {
  pathfinder::Platform platform;
  /// The newest CUDA version that the driver runs. Empty where no driver answers.
  std::optional<Version> driver_cuda;
  /// The CUresult with which the driver refused to start, or 0.
  int driver_status = 0;
  /// Why the driver could not be loaded or started, or "".
  std::string driver_error;
  /// Whether the driver is Cupola's emulated GPU.
  bool emulated = false;
  std::vector<GpuFacts> gpus;
  /// What bears on cuFile. The diagnosis fills in the platform and the library.
  io::StorageFacts storage;

  /// Asks this machine. It starts the driver, if there is one, but makes no context.
  static MachineFacts read();
};

/// A group of facts in the report.
struct ReportSection {
  /// One line of the report.
  struct Fact {
    /// In snake case; the text shows it with spaces.
    std::string key;
    /// The text leaves out what is unknown or false.
    std::variant<std::monostate, bool, std::string> value;
  };

  std::string key;
  std::vector<Fact> facts;
};

/// How a diagnosis is laid out as text.
struct ReportStyle {
  int width = 100;
  /// Whether to use a terminal's colours.
  bool color = false;
};

/// The state of CUDA on a machine: what `cupola doctor` shows.
struct Diagnosis {
  MachineFacts machine;
  /// The toolkit that a process would choose.
  std::optional<pathfinder::Toolkit> toolkit;
  /// The search for everything in the catalogue, found or not.
  std::vector<pathfinder::Search> components;
  /// The worst come first.
  std::vector<pathfinder::Problem> problems;
  /// The platform, the driver, the toolkit and storage, for display.
  std::vector<ReportSection> sections;

  /// Whether no problem is an error. To have no GPU is not one.
  bool healthy() const;
  /// The report as `cupola doctor` prints it.
  std::string text(const ReportStyle& style = {}) const;
  /// The report as `cupola doctor --json` prints it. A byte of a path that is not UTF-8 becomes U+FFFD.
  std::string json() const;
};

/// Examines this machine and process. Of NVIDIA's libraries it loads only the driver.
Diagnosis diagnose();

/// Examines a described machine, with the files that `environment` leads to.
Diagnosis diagnose(const MachineFacts& machine, const pathfinder::Environment& environment);

}  // namespace cupola::system
