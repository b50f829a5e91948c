#pragma once

#include <map>
#include <set>
#include <thread>
#include <vector>

#include "driver/core/queue.hpp"
#include "driver/runtime/device.hpp"

namespace cupola::emulator::driver {

struct Stream;

struct Context : Object {
  int device = 0;
  unsigned flags = 0;
  /// A primary context keeps its handle when it is reset, and gets another id.
  bool is_active = true;
  unsigned long long id = 0;
  bool is_primary = false;
  int retains = 0;

  std::map<CUlimit, std::size_t> limits{{CU_LIMIT_STACK_SIZE, 1024},
                                        {CU_LIMIT_PRINTF_FIFO_SIZE, 1 << 20},
                                        {CU_LIMIT_MALLOC_HEAP_SIZE, 8 << 20},
                                        {CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH, 2},
                                        {CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT, 2048},
                                        {CU_LIMIT_MAX_L2_FETCH_GRANULARITY, 64},
                                        {CU_LIMIT_PERSISTING_L2_CACHE_SIZE, 0}};
  CUfunc_cache cache_config = CU_FUNC_CACHE_PREFER_NONE;
  /// The devices whose kernels may use its memory, one bit each.
  std::uint32_t peers = 0;

  std::shared_ptr<Stream> legacy_stream;
  std::map<std::thread::id, std::shared_ptr<Stream>> per_thread_streams;
  /// All of them, and destroyed ones whose work the host has yet to wait for.
  std::vector<std::shared_ptr<Stream>> streams;
  /// What all later work follows.
  OperationPtr barrier;
};

/// `kind` is as for `add_object`.
CUcontext create_context(const char* kind, int device, unsigned flags);
/// Waits for its work, and takes its objects with it.
void destroy_context(CUcontext handle);

/// These fail unless there is such a context, and it is active.
CUcontext current_context();
int current_device();
Context& active(CUcontext handle);
CUcontext or_current(CUcontext handle);

/// The last operation of each of its streams.
Operations queued_work(const Context& context);
/// Waits for what is queued in every context, as a free does. A fault is left for the next sync to show.
void wait_for_all_contexts();

}  // namespace cupola::emulator::driver
