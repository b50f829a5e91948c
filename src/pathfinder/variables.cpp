#include "pathfinder/variables.hpp"

#include "cupola/support/text.hpp"

namespace cupola::pathfinder {
namespace {

std::string_view value_of(const Environment& environment, std::string_view name) {
  const auto entry = environment.variables.find(std::string(name));
  return entry == environment.variables.end() ? std::string_view() : entry->second;
}

/// One line of a pyvenv.cfg.
std::string setting(std::string_view config, std::string_view key) {
  for (const std::string_view line : split(config, '\n')) {
    const std::size_t equals = line.find('=');
    if (equals != std::string_view::npos && trim(line.substr(0, equals)) == key) {
      return std::string(trim(line.substr(equals + 1)));
    }
  }
  return {};
}

/// Adds `site`, then the folders that its .pth files add, as those of editable installs do.
void add_site(std::vector<Path>& sites, const Path& site) {
  if (!is_folder(site)) return;
  sites.push_back(site);
  for (const std::string& name : list_folder(site)) {
    if (!name.ends_with(".pth") || name.starts_with('.')) continue;
    const std::string lines = read_start(site / name);
    for (const std::string_view line : split(lines, '\n')) {
      const std::string_view entry = trim(line);
      if (!entry.empty() && !entry.starts_with('#') && is_folder(site / entry)) sites.push_back(tidy(site / entry));
    }
  }
}

/// The site-packages of the newest Python under `prefix`.
Path site_under(const Path& prefix) {
  for (const char* pattern : {"lib/python#/site-packages", "lib/python#t/site-packages"}) {
    if (const std::vector<Path> sites = expand(prefix, pattern); !sites.empty()) return sites.front();
  }
  return {};
}

}  // namespace

Path folder_variable(const Environment& environment, std::string_view name) { return value_of(environment, name); }

CudaPath cuda_path(const Environment& environment) {
  const Path path = folder_variable(environment, "CUDA_PATH");
  const Path home = folder_variable(environment, "CUDA_HOME");
  if (path.empty()) return home.empty() ? CudaPath{} : CudaPath{"CUDA_HOME", home};
  if (home.empty() || same_file(tidy(path), tidy(home))) return {"CUDA_PATH", path};

  const bool stale = !is_folder(path) && is_folder(home);
  return {stale ? "CUDA_HOME" : "CUDA_PATH", stale ? home : path,
          concat("CUDA_PATH (", path, ") and CUDA_HOME (", home, ") differ; ",
                 stale ? "the first does not exist, so CUDA_HOME is used." : "CUDA_PATH is used.")};
}

std::vector<Path> active_site_directories(const Environment& environment) {
  std::vector<Path> sites;
  const Path venv = folder_variable(environment, "VIRTUAL_ENV");
  const Path prefix = venv.empty() ? folder_variable(environment, "CONDA_PREFIX") : venv;
  const Path site = prefix.empty() ? Path() : site_under(tidy(prefix));
  if (site.empty()) return sites;
  add_site(sites, site);

  const std::string config = venv.empty() ? "" : read_start(venv / "pyvenv.cfg");
  if (lower_case(setting(config, "include-system-site-packages")) != "true") return sites;
  const Path python = "lib" / site.parent_path().filename();
  if (value_of(environment, "PYTHONNOUSERSITE").empty()) {
    const Path base = folder_variable(environment, "PYTHONUSERBASE");
    add_site(sites, (base.empty() ? Path(value_of(environment, "HOME")) / ".local" : base) / python / "site-packages");
  }
  const Path base_prefix = Path(setting(config, "home")).parent_path();
  add_site(sites, base_prefix / python / "site-packages");
  add_site(sites, base_prefix / "local" / python / "dist-packages");
  return sites;
}

}  // namespace cupola::pathfinder
