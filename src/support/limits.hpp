#pragma once

#include <cstdint>
#include <filesystem>

namespace cupola {

/// How many CPUs this process may use: by its affinity, and by the quota of its cgroup and of those above.
int cpu_limit(const std::filesystem::path& system_root = "/");

/// How many more bytes it can use: by what the machine has free, and by the limits of those cgroups.
std::uint64_t available_memory(const std::filesystem::path& system_root = "/");

}  // namespace cupola
