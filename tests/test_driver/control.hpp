#pragma once

// How tests script and inspect the test driver, which is the emulated GPU under a layer that only tests have. The layer
// makes its devices resemble an H100, and fakes what the emulator lacks: green contexts, clusters, tensor maps, OpenGL
// and checkpoints. It also loads code that the emulator refuses, which can be launched unless the driver is live.
//
// Read from the environment when it loads:
//   FAKE_CUDA_VERSION   the driver's CUDA version (13050); newer functions and attributes are missing
//   FAKE_CUDA_DEVICES   how many GPUs there are (2)
//   FAKE_CUDA_FIRST     1 swaps the UUIDs of each pair of GPUs, as CUDA_VISIBLE_DEVICES can (0)
//   FAKE_CUDA_ARCH      their compute capability (90)
//   FAKE_CUDA_INIT      what cuInit returns (0)
//   FAKE_CUDA_LIVE      see fake_set_live (0)

#include <cstddef>

extern "C" {

struct FakeLaunch {
  /// How many launches there have been since fake_reset.
  int count;
  unsigned grid[3];
  unsigned block[3];
  /// Zeros where there is none.
  unsigned cluster[3];
  unsigned shared_memory;
  int cooperative;
  int programmatic;
  int priority;
  int cluster_policy;
  int device;
  const void* stream;
  /// As the kernel would see them, with zeros between.
  const char* parameters;
  std::size_t parameters_size;
  /// Its CUlaunchAttributes, but for events.
  const void* attributes;
  std::size_t attribute_count;
};

const FakeLaunch* fake_last_launch();

/// Live, kernels run and streams are asynchronous, as in the driver that is shipped. Otherwise a launch is only
/// recorded, and all work is done inside the call that queues it: the trace is the same in every run, and streams
/// cannot race.
void fake_set_live(int live);

/// Forgets the scripted failures and attributes, the calls made, and the last launch.
void fake_reset();

/// Makes `function` return `status` once, after letting `skip` calls of it pass. "*" stands for any function that
/// neither releases something nor restores the thread's state.
void fake_fail(const char* function, int status, int skip);
/// Whether a failure scripted by fake_fail has yet to happen.
int fake_failure_pending();

/// Acts as if a kernel had faulted: work in flight is dropped, and whatever needs a context returns `status` from now
/// on.
void fake_fault(int status);

/// Makes the next call of `function` take this long, during which every other call waits.
void fake_delay(const char* function, int milliseconds);

void fake_set_attribute(int device, int attribute, int value);

/// Whether events and streams report that their work is still running, until they are synchronised. Work that is
/// queued meanwhile stays in flight until then.
void fake_set_busy(int busy);

/// The same for a length of time, as if a long kernel ran: calls that synchronise block, and a thread of the driver's
/// then runs what is in flight. Another call sets a new end, and 0 ends it now.
void fake_stall(int milliseconds);

/// Holds up one CUstream for a length of time, while the others go on.
void fake_delay_stream(void* stream, int milliseconds);

/// Makes the next cuGraphExecUpdate give this CUgraphExecUpdateResult, and name the last node.
void fake_refuse_update(int reason);

/// The live objects, as "event: 1, stream: 2", or "". Primary contexts are left out.
const char* fake_ledger();

/// Calls with a handle that was never made or is already destroyed, one a line. A real driver may crash on these.
const char* fake_misuse();

/// Until fake_reset, adds " flagged" to the line of each call during which `test` is true, such as PyGILState_Check.
void fake_flag_calls(int (*test)());

/// The calls since fake_reset, one a line, some with details after the name. Only the first 100,000 are kept.
const char* fake_calls();
}
