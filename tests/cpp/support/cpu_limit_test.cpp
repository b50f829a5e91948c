#include "support/cpu_limit.hpp"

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

}  // namespace
}  // namespace cupola
