#include "support/cpu_limit.hpp"

#include <sched.h>

#include <algorithm>
#include <climits>

#include "support/paths.hpp"
#include "support/strings.hpp"

namespace cupola {
namespace {

/// The CPUs that one cgroup allows, rounded up. Version 2 has "<quota> <period>" in one file; version 1 has two.
std::uint64_t quota_of(const std::filesystem::path& group) {
  const auto text = [&](const char* name) { return std::string(trim(read_start(group / name))); };
  std::string setting = text("cpu.max");
  if (setting.empty()) setting = concat(text("cpu.cfs_quota_us"), ' ', text("cpu.cfs_period_us"));
  const std::vector<std::string_view> words = split(setting, ' ');
  const std::uint64_t quota = parse_unsigned(words.front()).value_or(0);
  const std::uint64_t period = parse_unsigned(words.back()).value_or(0);
  return quota && period ? (quota + period - 1) / period : INT_MAX;
}

}  // namespace

int cpu_limit(const std::filesystem::path& system_root) {
  cpu_set_t allowed;
  std::uint64_t limit = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
  const std::string groups = read_start(system_root / "proc/self/cgroup");
  for (const std::string_view line : split(groups, '\n')) {
    // "0::/a/b", or in version 1 "4:cpu,cpuacct:/a/b".
    const std::vector<std::string_view> fields = split(line, ':');
    if (fields.size() < 3) continue;
    const bool unified = fields[1].empty();
    if (!unified && std::ranges::count(split(fields[1], ','), "cpu") == 0) continue;
    std::filesystem::path group = system_root / (unified ? "sys/fs/cgroup" : "sys/fs/cgroup/cpu");
    limit = std::min(limit, quota_of(group));
    const std::string_view name = line.substr(fields[0].size() + fields[1].size() + 2);
    for (const auto& part : std::filesystem::path(name).relative_path())
      limit = std::min(limit, quota_of(group /= part));
  }
  return static_cast<int>(limit);
}

}  // namespace cupola
