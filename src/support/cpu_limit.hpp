#pragma once

#include <filesystem>

namespace cupola {

/// How many CPUs this process may use: by its affinity, and by the quota of its cgroup and of those above.
int cpu_limit(const std::filesystem::path& system_root = "/");

}  // namespace cupola
