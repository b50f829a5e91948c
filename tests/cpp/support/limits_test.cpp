#include "support/limits.hpp"

#include <gtest/gtest.h>

#include "io/scratch.hpp"

namespace cupola {
namespace {

TEST(CpuLimit, FollowsTheTightestQuota) {
  const io::Scratch system;
  const int all = cpu_limit(system.root());
  system.put("proc/self/cgroup", "0::/pod/app\n");
  system.put("sys/fs/cgroup/pod/app/cpu.max", "max 100000\n");
  EXPECT_EQ(cpu_limit(system.root()), all);
  system.put("sys/fs/cgroup/pod/cpu.max", "50000 100000\n");
  EXPECT_EQ(cpu_limit(system.root()), 1);

  system.put("proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/1\n");
  system.put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  system.put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cpu_limit(system.root()), all);
  system.put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n");
  EXPECT_EQ(cpu_limit(system.root()), 1);
}

TEST(AvailableMemory, FollowsTheMachineAndTheTightestLimit) {
  const io::Scratch system;
  system.put("proc/meminfo", "MemTotal:  64 kB\nMemAvailable:     8 kB\n");
  system.put("proc/self/cgroup", "0::/pod/app\n");
  system.put("sys/fs/cgroup/pod/app/memory.max", "max\n");
  EXPECT_EQ(available_memory(system.root()), 8192U);
  system.put("sys/fs/cgroup/pod/memory.max", "5000\n");
  system.put("sys/fs/cgroup/pod/memory.stat", "anon 1000\nfile 4000\n");
  EXPECT_EQ(available_memory(system.root()), 4000U);

  system.put("proc/self/cgroup", "4:memory:/docker/1\n");
  system.put("sys/fs/cgroup/memory/memory.limit_in_bytes", "700\n");
  system.put("sys/fs/cgroup/memory/memory.stat", "total_rss 900\n");
  EXPECT_EQ(available_memory(system.root()), 0U);
}

}  // namespace
}  // namespace cupola
