#include "cupola/pathfinder/environment.hpp"

#include "pathfinder/loader.hpp"
#include "pathfinder/state.hpp"
#include "pathfinder/variables.hpp"
#include "support/variables.hpp"

namespace cupola::pathfinder {

Environment Environment::current() {
  Environment environment{.loader_path = pathfinder::loader_path(), .loaded = loaded_libraries()};
  const VariableSnapshot snapshot;
  for (const std::string_view text : all_variables()) {
    if (const std::size_t equals = text.find('='); equals != std::string_view::npos) {
      environment.variables.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  environment.system_root = Shared()->system_root;
  const std::optional<std::vector<Path>> given = Shared()->site_directories;
  environment.site_directories = given ? *given : active_site_directories(environment);
  return environment;
}

void set_site_directories(std::vector<std::filesystem::path> directories) {
  for (Path& directory : directories) directory = tidy(directory);
  Shared()->site_directories = std::move(directories);
}

void set_system_root(std::filesystem::path root) { Shared()->system_root = std::move(root); }

}  // namespace cupola::pathfinder
