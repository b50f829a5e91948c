#pragma once

#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "cupola/runtime/device.hpp"

using CUdevResource = struct CUdevResource_st;

namespace cupola {

struct SMSplit;

/// One group wanted from a split. Where a number is 0 the driver chooses it.
struct SMGroup {
  unsigned count = 0;
  /// SMs come in runs of this many that can share a cluster. It needs a driver for CUDA 13.1.
  unsigned coscheduled = 0;
  /// Longer runs, where they can be had. It needs a driver for CUDA 13.1.
  unsigned preferred_coscheduled = 0;
  /// Makes the count up with SMs outside such runs.
  bool backfill = false;
};

/// Some or all of a GPU's multiprocessors.
class SMResource {
 public:
  /// How many multiprocessors it has. A remainder may have none.
  unsigned sm_count() const noexcept;
  /// The smallest group that a split can give.
  unsigned min_partition_size() const noexcept { return min_partition_size_; }
  /// The length of the runs of SMs that can share a cluster.
  unsigned coscheduled_alignment() const noexcept { return alignment_; }
  /// The driver's flags for the group, such as whether it was backfilled.
  unsigned flags() const noexcept;
  /// Whether it came from a dry run, and so cannot make a context.
  bool is_dry_run() const noexcept { return origin_ == Origin::dry_run; }
  /// The GPU that the SMs are part of.
  Device device() const noexcept { return device_; }
  /// The driver's description, which lasts as long as any copy does.
  const CUdevResource* handle() const noexcept { return resource_.get(); }

  /// Divides the SMs into disjoint groups. Before CUDA 13.1 the groups must be alike, and counts are rounded up.
  /// The results of a dry run tell their sizes but cannot make a context.
  SMSplit split(const std::vector<SMGroup>& groups, bool dry_run = false) const;

 private:
  friend class DeviceResources;
  enum class Origin { query, split, dry_run };
  SMResource(const CUdevResource& resource, Device device, Origin origin);

  std::shared_ptr<const CUdevResource> resource_;
  Device device_;
  Origin origin_;
  unsigned min_partition_size_;
  unsigned alignment_;
};

/// What `SMResource::split` gives: the groups in the order asked for, and the rest.
struct SMSplit {
  std::vector<SMResource> groups;
  /// What no group took. It may be empty.
  SMResource remainder;
};

/// With whom a context shares its work queues. Streams on one queue can hold each other up.
enum class WorkqueueScope {
  /// Shares the GPU's queues with every other context.
  device_ctx,
  /// Keeps clear of other balanced green contexts, where there are queues enough.
  green_ctx_balanced,
};

/// What is not given stays as it is.
struct WorkqueueOptions {
  std::optional<WorkqueueScope> sharing_scope;
  /// How many streams are expected to run at once.
  std::optional<unsigned> concurrency_limit;
};

/// The settings of the queues through which a context's streams reach the GPU.
class WorkqueueResource {
 public:
  /// With whom a context made from it would share the queues.
  WorkqueueScope sharing_scope() const noexcept;
  /// How many streams the driver expects to run at once.
  unsigned concurrency_limit() const noexcept;
  /// The GPU that the queues lead to.
  Device device() const;
  /// The driver's description. `configure` makes an earlier result stale.
  const CUdevResource* handle() const noexcept { return resource_.get(); }

  /// Changes this copy, for the contexts made from it later.
  void configure(const WorkqueueOptions& options);

 private:
  friend class DeviceResources;
  explicit WorkqueueResource(const CUdevResource& resource);

  std::shared_ptr<CUdevResource> resource_;
};

/// What a GPU has, or what a context was given of it.
class DeviceResources {
 public:
  /// Everything that the GPU has.
  explicit DeviceResources(const Device& device) : device_(device) {}
  /// The share of `context`, which is kept alive.
  explicit DeviceResources(const Context& context) : device_(context.device()), context_(context) {}

  /// The multiprocessors, to count or to split.
  SMResource sm() const;
  /// The settings of the work queues. It needs a driver for CUDA 13.1.
  WorkqueueResource workqueue() const;

  /// The GPU that they belong to.
  Device device() const noexcept { return device_; }
  friend bool operator==(const DeviceResources&, const DeviceResources&) = default;

 private:
  void query(int type, CUdevResource& result) const;

  Device device_;
  std::optional<Context> context_;
};

/// What a green context is given. It is the argument of `Device::create_context`.
struct ContextOptions {
  /// SMs must all come from one split.
  std::vector<std::variant<SMResource, WorkqueueResource>> resources;
};

}  // namespace cupola
