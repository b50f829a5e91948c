#include "support/limits.hpp"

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

/// The number after `label` at the start of a line.
std::optional<std::uint64_t> figure(const Path& file, std::string_view label) {
  const std::string text = read_start(file);
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with(label)) return parse_unsigned(split(trim(line.substr(label.size())), ' ').front());
  }
  return std::nullopt;
}

/// What one cgroup has left. Cached files give way, so they do not count.
std::uint64_t memory_left_in(const Path& group) {
  const auto limit =
      parse_unsigned(trim(read_start(group / "memory.max") + read_start(group / "memory.limit_in_bytes")));
  if (!limit) return UINT64_MAX;
  const Path figures = group / "memory.stat";
  return *limit - std::min(*limit, figure(figures, "anon ").value_or(figure(figures, "total_rss ").value_or(0)));
}

/// The least that `limit_of` gives for this process's cgroup and those above it.
std::uint64_t tightest(const Path& system_root, std::string_view controller, std::uint64_t (*limit_of)(const Path&)) {
  std::uint64_t limit = UINT64_MAX;
  const std::string groups = read_start(system_root / "proc/self/cgroup");
  for (const std::string_view line : split(groups, '\n')) {
    // "0::/a/b", or in version 1 "4:cpu,cpuacct:/a/b".
    const std::vector<std::string_view> fields = split(line, ':');
    if (fields.size() < 3) continue;
    const bool unified = fields[1].empty();
    if (!unified && std::ranges::count(split(fields[1], ','), controller) == 0) continue;
    Path group = system_root / "sys/fs/cgroup" / (unified ? "" : controller);
    limit = std::min(limit, limit_of(group));
    const std::string_view name = line.substr(fields[0].size() + fields[1].size() + 2);
    for (const auto& part : Path(name).relative_path()) limit = std::min(limit, limit_of(group /= part));
  }
  return limit;
}

}  // namespace

int cpu_limit(const Path& system_root) {
  cpu_set_t allowed;
  const std::uint64_t count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
  return static_cast<int>(std::min(count, tightest(system_root, "cpu", quota_of)));
}

std::uint64_t available_memory(const Path& system_root) {
  const std::optional<std::uint64_t> kibibytes = figure(system_root / "proc/meminfo", "MemAvailable:");
  return std::min(kibibytes ? *kibibytes << 10 : UINT64_MAX, tightest(system_root, "memory", memory_left_in));
}

}  // namespace cupola
