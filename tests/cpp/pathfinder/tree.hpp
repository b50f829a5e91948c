#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "cupola/pathfinder/environment.hpp"
#include "cupola/pathfinder/search.hpp"
#include "cupola/support/text.hpp"
#include "pathfinder/tiny_library.hpp"
#include "testing.hpp"

namespace cupola {

/// A machine in a temporary folder, with nothing of the real one in sight. Paths are given relative to its root.
class TreeTest : public testing::Test {
 protected:
  using Path = std::filesystem::path;
  using Kind = pathfinder::Kind;

  TreeTest() {
    std::string name = std::filesystem::canonical(std::filesystem::temp_directory_path()) / "cupola-tree-XXXXXX";
    root = mkdtemp(name.data());
    environment.system_root = root;
  }
  ~TreeTest() override { std::filesystem::remove_all(root); }

  Path write(const Path& path, const std::string& bytes = "content") const {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path, std::ios::binary) << bytes;
    return root / path;
  }
  Path link(const Path& path, const Path& target) const {
    std::filesystem::create_directories((root / path).parent_path());
    std::filesystem::create_symlink(target, root / path);
    return root / path;
  }
  Path library(const Path& path, std::vector<std::string> needed = {}) const {
    return write(path, TinyLibrary{path.filename(), std::move(needed)}.bytes());
  }
  /// A file with its full version in its name, and the link to it that ldconfig would make.
  Path versioned(const Path& path, const std::string& rest) const {
    write(concat(path, rest), TinyLibrary{path.filename()}.bytes());
    return link(path, concat(path.filename(), rest));
  }
  void cuda_headers(const Path& folder, Version version) const {
    write(folder / "cuda_runtime.h");
    write(folder / "cuda_runtime_api.h", concat("#define CUDART_VERSION  ", version.major * 1000 + version.minor * 10));
  }
  void nvrtc(const Path& folder, Version version) const {
    library(folder / concat("libnvrtc.so.", version.major));
    library(folder / concat("libnvrtc-builtins.so.", version));
  }
  Path nvjitlink(const Path& folder, Version version) const {
    const std::string soname = concat("libnvJitLink.so.", version.major);
    return write(folder / soname, TinyLibrary{soname,
                                              {},
                                              {concat("__nvJitLinkCreate_", version.major, "_0"),
                                               concat("__nvJitLinkCreate_", version.major, '_', version.minor)}}
                                      .bytes());
  }

  /// A whole toolkit, as NVIDIA's installer lays it out.
  Path install(const Path& prefix, Version version) const {
    nvrtc(prefix / "lib64", version);
    nvjitlink(prefix / "lib64", version);
    library(prefix / concat("lib64/libcudart.so.", version.major));
    library(prefix / "nvvm/lib64/libnvvm.so.4");
    write(prefix / "nvvm/libdevice/libdevice.10.bc");
    cuda_headers(prefix / "include", version);
    write(prefix / (version.major == 12 ? "include" : "include/cccl") / "cuda/std/version");
    return root / prefix;
  }
  /// A whole toolkit as wheels.
  void install_wheels(const Path& site, Version version) {
    const auto part = [&](const char* name) { return site / "nvidia" / (version.major == 12 ? name : "cu13"); };
    nvrtc(part("cuda_nvrtc") / "lib", version);
    nvjitlink(part("nvjitlink") / "lib", version);
    library(part("cuda_runtime") / concat("lib/libcudart.so.", version.major));
    library(part("cuda_nvcc") / (version.major == 12 ? "nvvm/lib64/libnvvm.so" : "lib/libnvvm.so.4"));
    write(part("cuda_nvcc") / "nvvm/libdevice/libdevice.10.bc");
    cuda_headers(part("cuda_runtime") / "include", version);
    write(part("cuda_cccl") / (version.major == 12 ? "include" : "include/cccl") / "cuda/std/version");
    environment.site_directories.push_back(root / site);
  }
  void driver(const std::string& release) const {
    write("usr/lib/libcuda.so." + release, TinyLibrary{"libcuda.so.1"}.bytes());
    link("usr/lib/libcuda.so.1", "libcuda.so." + release);
  }
  void set(const std::string& variable, const Path& path) { environment.variables[variable] = root / path; }

  pathfinder::Search search(std::string_view name, Kind kind = Kind::library) const {
    return pathfinder::search(kind, name, environment);
  }
  /// "usr/lib/libcuda.so.1 system-search", or "nothing".
  std::string found(std::string_view name, Kind kind = Kind::library) const {
    const auto result = search(name, kind).found;
    return result ? concat(result->path.lexically_relative(root), ' ', result->found_via) : "nothing";
  }
  /// The problems that would be warned of, with the root left out of their paths.
  std::string warnings(std::string_view name, Kind kind = Kind::library) const {
    std::vector<std::string> lines;
    for (const auto& problem : search(name, kind).problems) {
      if (problem.severity != pathfinder::Severity::note) lines.push_back(problem.string());
    }
    return without_root(join(lines, "\n"));
  }
  std::string without_root(std::string text) const {
    const std::string prefix = concat(root, '/');
    for (std::size_t at = 0; (at = text.find(prefix)) != std::string::npos;) text.erase(at, prefix.size());
    return text;
  }

  Path root;
  pathfinder::Environment environment;
};

}  // namespace cupola

#define EXPECT_HAS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, std::string(text))
