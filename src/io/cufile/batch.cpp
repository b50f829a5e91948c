#include <algorithm>
#include <cerrno>

#include "cupola/support/text.hpp"
#include "io/cufile/objects.hpp"
#include "memory/submission.hpp"

namespace cupola::io::cufile {

struct BatchState {
  ~BatchState() {
    if (!handle || !process::may_release()) return;
    const Blocking blocking;
    while (outstanding > 0 && collect().err == CU_FILE_SUCCESS) continue;
    api::cuFileBatchIODestroy(handle);
  }

  /// Files the results that arrive within a moment. They come in any order; the cookie is the request's index.
  CUfileError_t collect() {
    const std::lock_guard lock(mutex);
    if (outstanding == 0) return {};
    std::vector<CUfileIOEvents_t> events(requests.size());
    unsigned count = outstanding;
    timespec timeout{.tv_sec = 0, .tv_nsec = 50'000'000};
    const CUfileError_t status = api::cuFileBatchIOGetStatus.unchecked(handle, 1, &count, events.data(), &timeout);
    if (status.err != CU_FILE_SUCCESS) return status;
    for (const CUfileIOEvents_t& event : std::span(events).first(count)) {
      if (event.status == CUFILE_WAITING || event.status == CUFILE_PENDING) continue;
      CUfileIOEvents_t& result = results.at(reinterpret_cast<std::uintptr_t>(event.cookie));
      if (result.status == CUFILE_WAITING) --outstanding;
      result = event;
    }
    return status;
  }

  std::vector<Batch::Request> requests;
  std::vector<CUfileIOParams_t> entries;
  std::vector<CUfileIOEvents_t> results;
  CUfileBatchHandle_t handle = nullptr;
  std::mutex mutex;
  std::atomic<unsigned> outstanding = 0;
};

namespace {

std::shared_ptr<BatchState> submit(std::vector<Batch::Request> requests) {
  auto state = std::make_shared<BatchState>();
  state->requests = std::move(requests);
  for (const Batch::Request& request : state->requests) {
    request.file.share();
    const std::size_t index = state->results.size();
    // cuFile's batches can fail on pageable memory, which its plain calls take.
    if (!request.buffer.is_device_accessible()) {
      const std::size_t moved = request.write ? request.file.write(request.buffer, request.offset)
                                              : request.file.read(request.buffer, request.offset);
      state->results.push_back({.status = CUFILE_COMPLETE, .ret = moved});
      continue;
    }
    wait_for_access(request.buffer, !request.write);
    CUfileIOParams_t entry{};
    entry.mode = CUFILE_BATCH;
    entry.u.batch = {reinterpret_cast<void*>(request.buffer.handle()), static_cast<off_t>(request.offset), 0,
                     request.buffer.size()};
    entry.fh = request.file.handle();
    entry.opcode = request.write ? CUFILE_WRITE : CUFILE_READ;
    entry.cookie = reinterpret_cast<void*>(index);
    state->entries.push_back(entry);
    state->results.push_back({.status = CUFILE_WAITING});
  }
  if (state->entries.empty()) return state;

  CUfileDrvProps_t properties{};
  api::cuFileDriverGetProperties(&properties);
  check_limits({0, properties.max_batch_io_size}, state->entries.size(),
               "the number of requests in a batch, which io_batchsize limits,");

  const auto count = static_cast<unsigned>(state->entries.size());
  const BufferScope scope(state->requests[reinterpret_cast<std::uintptr_t>(state->entries[0].cookie)].buffer);
  const Guard guard;
  api::cuFileBatchIOSetUp(&state->handle, count);
  api::cuFileBatchIOSubmit(state->handle, count, state->entries.data(), 0);
  state->outstanding = count;
  return state;
}

}  // namespace

Batch::Batch(std::vector<Request> requests) : Batch(submit(std::move(requests))) {}

std::vector<std::size_t> Batch::wait() const {
  const auto state = share();
  for (; state->outstanding > 0; check_interrupt()) {
    const Blocking blocking;
    if (const CUfileError_t status = state->collect(); status.err) api::cuFileBatchIOGetStatus.fail(status);
  }
  std::vector<std::size_t> moved;
  for (const CUfileIOEvents_t& result : state->results) {
    const auto count = static_cast<ssize_t>(result.ret);
    if (result.status != CUFILE_COMPLETE || count < 0) {
      const Request& request = state->requests[moved.size()];
      const int otherwise = result.status == CUFILE_CANCELED ? ECANCELED : EIO;
      request.file.share()->fail(count < 0 ? api::cufile_failure(count, 0) : otherwise, request.write, request.offset);
    }
    moved.push_back(result.ret);
  }
  return moved;
}

void Batch::cancel() const {
  const auto state = share();
  const Blocking blocking;
  const std::lock_guard lock(state->mutex);
  if (state->outstanding == 0) return;
  api::cuFileBatchIOCancel(state->handle);
  // A cancelled batch reports nothing further.
  for (CUfileIOEvents_t& result : state->results) {
    if (result.status == CUFILE_WAITING) result.status = CUFILE_CANCELED;
  }
  state->outstanding = 0;
}

}  // namespace cupola::io::cufile
