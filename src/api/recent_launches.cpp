#include "api/recent_launches.hpp"

#include <mutex>
#include <set>

#include "cupola/support/text.hpp"

namespace cupola::api {

const char* intern_kernel_name(const std::string& name) {
  static std::mutex mutex;
  static auto& names = *new std::set<std::string>;
  const std::lock_guard lock(mutex);
  return names.insert(name).first->c_str();
}

std::string recent_launches() {
  std::vector<std::string> found;
  const std::size_t count = recent::names.size();
  for (std::size_t age = 0, latest = recent::latest; age < count; ++age) {
    if (const char* name = recent::names[(latest + count - age) % count]) found.emplace_back(name);
  }
  return join(found);
}

}  // namespace cupola::api
