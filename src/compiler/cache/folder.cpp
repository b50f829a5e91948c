#include "compiler/cache/folder.hpp"

#include <pwd.h>
#include <unistd.h>

#include <cstdlib>
#include <vector>

#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"

namespace cupola::compiler {
namespace {

/// The home of `user`, or of this process's user if that is empty. Empty if there is none.
std::string home_of(const std::string& user) {
  if (const char* home = std::getenv("HOME"); user.empty() && home && *home) return home;
  std::vector<char> buffer(1 << 16);
  passwd entry{};
  passwd* found = nullptr;
  if (user.empty()) {
    ::getpwuid_r(::geteuid(), &entry, buffer.data(), buffer.size(), &found);
  } else {
    ::getpwnam_r(user.c_str(), &entry, buffer.data(), buffer.size(), &found);
  }
  return found ? found->pw_dir : "";
}

}  // namespace

std::string read_variable(const char* name) {
  const char* value = std::getenv(name);
  const std::string_view text = trim(value ? value : "");
  const bool is_quoted = text.size() >= 2 && (text[0] == '"' || text[0] == '\'') && text.back() == text[0];
  return std::string(is_quoted ? trim(text.substr(1, text.size() - 2)) : text);
}

std::filesystem::path expand_path(const std::string& path, std::string_view setting) {
  if (!path.starts_with('~') && !path.starts_with('$')) return path;
  const std::string first = path.substr(0, path.find('/'));
  std::string name = first.substr(1);
  if (name.starts_with('{') && name.ends_with('}')) name = name.substr(1, name.size() - 2);
  const std::string start = path[0] == '~' ? home_of(name) : read_variable(name.c_str());
  if (start.empty()) {
    throw ValueError(concat(setting, " is \"", path, "\", but ", first,
                            path[0] == '~' ? " is nobody's home" : " is not set", "; give a full path"));
  }
  return start + path.substr(first.size());
}

std::filesystem::path cache_home() {
  // The XDG specification says to ignore a relative path.
  if (const char* home = std::getenv("XDG_CACHE_HOME"); home && *home == '/') return home;
  const char* home = std::getenv("HOME");
  return home && *home ? std::filesystem::path(home) / ".cache" : std::filesystem::path();
}

}  // namespace cupola::compiler
