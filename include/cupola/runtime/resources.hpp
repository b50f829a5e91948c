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
  unsigned sm_count() const noexcept;
  /// The smallest group that a split can give.
  unsigned min_partition_size() const noexcept { return min_partition_size_; }
  /// The length of the runs of SMs that can share a cluster.
  unsigned coscheduled_alignment() const noexcept { return alignment_; }
  unsigned flags() const noexcept;
  bool is_dry_run() const noexcept { return origin_ == Origin::dry_run; }
  Device device() const noexcept { return device_; }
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

struct SMSplit {
  std::vector<SMResource> groups;
  /// What no group took. It may be empty.
  SMResource remainder;
};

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
  WorkqueueScope sharing_scope() const noexcept;
  unsigned concurrency_limit() const noexcept;
  Device device() const;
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
  explicit DeviceResources(const Device& device) : device_(device) {}
  explicit DeviceResources(const Context& context) : device_(context.device()), context_(context) {}

  SMResource sm() const;
  /// It needs a driver for CUDA 13.1.
  WorkqueueResource workqueue() const;

  Device device() const noexcept { return device_; }
  friend bool operator==(const DeviceResources&, const DeviceResources&) = default;

 private:
  void query(int type, CUdevResource& result) const;

  Device device_;
  std::optional<Context> context_;
};

struct ContextOptions {
  /// SMs must all come from one split.
  std::vector<std::variant<SMResource, WorkqueueResource>> resources;
};

}  // namespace cupola
