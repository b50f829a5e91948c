#include "compiler/backends/tools.hpp"

#include <array>
#include <atomic>
#include <memory>

#include "cupola/api/symbols.hpp"
#include "cupola/pathfinder/libraries.hpp"
#include "cupola/pathfinder/search.hpp"
#include "cupola/pathfinder/toolkit.hpp"
#include "cupola/support/text.hpp"

namespace cupola::compiler {
namespace {

Tool describe(const std::filesystem::path& file, const Version& version) {
  std::error_code ignored;
  return {{file}, concat(version, " ", std::filesystem::file_size(file, ignored))};
}

const char* library_of(Backend backend) {
  if (backend == Backend::driver) return "cuda";
  if (backend == Backend::nvrtc) return "nvrtc";
  return backend == Backend::nvvm ? "nvvm" : "nvJitLink";
}

Tool find_tool(Backend backend) {
  if (backend == Backend::driver) {
    return describe(pathfinder::load_library("cuda").path, Version::from_cuda(api::driver_version()));
  }
  if (backend == Backend::nvrtc) {
    const pathfinder::Toolkit& toolkit = pathfinder::toolkit();
    Tool tool = describe(toolkit.nvrtc, toolkit.version);
    tool.files.push_back(toolkit.nvrtc.parent_path() /
                         concat("libnvrtc-builtins.so.", toolkit.version.major, ".", toolkit.version.minor));
    return tool;
  }
  const char* name = library_of(backend);
  const auto found = pathfinder::locate(pathfinder::Kind::library, name);
  // Loading gives the error that says where it was looked for.
  if (!found) return describe(pathfinder::load_library(name).path, {});
  return describe(found->path, found->version.value_or(Version{}));
}

}  // namespace

const Tool& tool_of(Backend backend) {
  static std::array<std::atomic<const Tool*>, 4> known;
  std::atomic<const Tool*>& slot = known.at(static_cast<std::size_t>(backend));
  const Tool* tool = slot.load();
  if (tool) return *tool;
  auto fresh = std::make_unique<const Tool>(find_tool(backend));
  return slot.compare_exchange_strong(tool, fresh.get()) ? *fresh.release() : *tool;
}

void load_tool(Backend backend) { pathfinder::load_library(library_of(backend)); }

std::filesystem::path find_libdevice() {
  const pathfinder::Search search = pathfinder::search(pathfinder::Kind::bitcode, "device");
  if (!search.found) throw Error(search.explain());
  return search.found->path;
}

void watch_tool(Backend backend, Dependencies& dependencies) {
  for (const std::filesystem::path& file : tool_of(backend).files) dependencies.watch_tool(file);
}

}  // namespace cupola::compiler
