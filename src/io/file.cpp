#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "io/file_state.hpp"

namespace cupola::io {
namespace {

int open_flags(std::string_view mode) {
  std::string letters(mode);
  const auto binary = std::erase(letters, 'b');
  const auto both = std::erase(letters, '+');
  if (binary <= 1 && both <= 1) {
    const int writing = (both ? O_RDWR : O_WRONLY) | O_CREAT;
    if (letters == "r") return both ? O_RDWR : O_RDONLY;
    if (letters == "w") return writing | O_TRUNC;
    if (letters == "x") return writing | O_EXCL;
    // Not O_APPEND, with which Linux ignores offsets, and threads' chunks would land in any order.
    if (letters == "a") return writing;
  }
  throw ValueError(concat("mode must be \"r\", \"w\", \"x\" or \"a\", with or without \"+\", not \"", mode, '"'));
}

/// The file, and whether this call made it.
std::pair<std::shared_ptr<OpenFile>, bool> open_or_create(const std::filesystem::path& path, int flags) {
  try {
    if (flags & O_CREAT) return {std::make_shared<OpenFile>(path, flags | O_EXCL), true};
  } catch (const FileError& error) {
    if (error.code() != EEXIST || (flags & O_EXCL)) throw;
  }
  return {std::make_shared<OpenFile>(path, flags), false};
}

std::shared_ptr<FileState> open_file(const std::filesystem::path& path, std::string_view mode,
                                     const FileOptions& options) {
  const int flags = open_flags(mode);
  const Tuning tuning(options);
  const Blocking blocking;
  // The file is emptied only once nothing else can fail.
  auto [file, is_new] = open_or_create(path, flags & ~O_TRUNC);
  std::string reason;
  try {
    reason = choose_backend(*file, options.backend);
  } catch (const Error&) {
    // Left behind, it would make a second try with "x" fail.
    if (is_new && file->size() == 0) unlink(path.c_str());
    throw;
  }
  if ((flags & O_TRUNC) && file->size() > 0 && ftruncate(file->descriptor(), 0) != 0) {
    if (const int cause = errno; cause != EINVAL) throw FileError("cannot empty", path, cause);
  }
  const int access = (flags & O_ACCMODE) | (mode.find('a') == std::string_view::npos ? 0 : O_APPEND);
  return std::shared_ptr<FileState>(new FileState{std::move(file), tuning, access, std::move(reason)});
}

/// Forgets the transfers that have gone well. Gives those left.
std::vector<FileState::Pending> unsettled(FileState& state) {
  const std::lock_guard lock(state.mutex);
  std::erase_if(state.pending, [](const auto& entry) { return entry.transfer->is_settled(); });
  return state.pending;
}

/// The file's size for a read that wants it to reach `needed`. Writes under way may be about to make it longer.
std::uint64_t size_for_read(FileState& state, std::uint64_t needed) {
  if (const std::uint64_t size = state.file->size(); size >= needed) return size;
  for (const auto& [transfer, unattended] : unsettled(state)) {
    if (!transfer->is_write()) continue;
    // The failure of a future is for its holder to hear of.
    if (unattended) {
      transfer->wait({});
    } else {
      transfer->wait_for_end();
    }
  }
  return state.file->size();
}

Plan make_plan(FileState& state, bool write, std::span<const Range> ranges) {
  if ((state.access & O_ACCMODE) == (write ? O_RDONLY : O_WRONLY)) {
    throw FileError(
        write ? "cannot write to the file opened only for reading," : "cannot read the file opened only for writing,",
        state.file->path(), EBADF);
  }
  for (const auto& [transfer, unattended] : unsettled(state)) {
    if (unattended && transfer->is_done() && !transfer->is_settled()) transfer->wait({});
  }
  if (!write && (state.access & O_ACCMODE) == O_RDWR) {
    std::uint64_t needed = 0;
    for (const auto& [buffer, offset] : ranges) needed = std::max(needed, offset + buffer.size());
    size_for_read(state, needed);
  }
  Plan plan(write, state.tuning);
  plan.add(state.file, ranges);
  return plan;
}

/// Notes where a write ends, under the mutex. Appending never goes back, for writes under way are not yet in the size.
void advance(FileState& state, std::uint64_t end) {
  state.position = state.access & O_APPEND ? std::max(state.position, end) : end;
}

/// Plans the move of one buffer, or of its first `size` bytes.
Plan plan_one(FileState& state, bool write, const Buffer& buffer, const TransferOptions& options) {
  buffer.share();
  if (options.size > buffer.size()) {
    throw ValueError(concat("cannot ", write ? "write " : "read ", *options.size, " bytes ", write ? "from " : "into ",
                            buffer.size(), " bytes of memory"));
  }
  Range range{buffer.slice(0, options.size), options.offset.value_or(0)};
  Plan plan = make_plan(state, write, {&range, 1});
  if (write) {
    // Taken only now that the call cannot be refused, and in one step, so that threads' writes never overlap.
    const std::lock_guard lock(state.mutex);
    if (state.access & O_APPEND) state.position = std::max(state.position, state.file->size());
    range.offset = options.offset.value_or(state.position);
    advance(state, range.offset + range.buffer.size());
    for (Span& span : plan.spans) span.offset = range.offset;
  }
  return plan;
}

Plan plan_many(FileState& state, bool write, std::span<const Range> ranges, const TransferOptions& options) {
  if (options.offset || options.size) throw ValueError("a batch takes its offsets and sizes from its ranges");
  Plan plan = make_plan(state, write, ranges);
  if (write && !plan.spans.empty()) {
    std::uint64_t end = 0;
    for (const Span& span : plan.spans) end = std::max(end, span.offset + span.size);
    const std::lock_guard lock(state.mutex);
    advance(state, end);
  }
  return plan;
}

template <class Planner, class Memory>
Transfer begin(const std::shared_ptr<FileState>& state, Planner planner, bool write, const Memory& memory,
               const TransferOptions& options, bool unattended) {
  if (options.progress) throw ValueError("progress is only for a transfer that blocks");
  if (options.stream) options.stream->share();
  Plan plan = planner(*state, write, memory, options);
  Transfer transfer = options.stream ? enqueue(std::move(plan), *options.stream) : start(std::move(plan));
  const std::lock_guard lock(state->mutex);
  state->pending.push_back({transfer.share(), unattended});
  return transfer;
}

/// These take the state by value: another thread may close the file while they wait.
template <class Planner, class Memory>
Transfer begin_future(std::shared_ptr<FileState> state, Planner planner, bool write, const Memory& memory,  // NOLINT
                      const TransferOptions& options) {
  return begin(state, planner, write, memory, options, false);
}

template <class Planner, class Memory>
std::uint64_t perform(std::shared_ptr<FileState> state, Planner planner, bool write, const Memory& memory,  // NOLINT
                      const TransferOptions& options) {
  if (options.stream) return begin(state, planner, write, memory, options, true).bytes_total();
  return run(planner(*state, write, memory, options), options.progress);
}

void wait_for_all(FileState& state) {
  std::exception_ptr first;
  for (const auto& [transfer, unattended] : unsettled(state)) {
    try {
      if (!transfer->is_settled()) transfer->wait({});
    } catch (const Error& error) {
      if (!first && error.code() != ECANCELED) first = std::current_exception();
    }
  }
  if (first) std::rethrow_exception(first);
}

}  // namespace

File::File(const std::filesystem::path& path, std::string_view mode, const FileOptions& options)
    : File(open_file(path, mode, options)) {}

const std::filesystem::path& File::path() const { return share()->file->path(); }
std::uint64_t File::size() const { return share()->file->size(); }
Backend File::backend() const { return share()->file->registered ? Backend::cufile : Backend::ring; }
const std::string& File::reason() const { return share()->reason; }
const char* File::method() const { return share()->file->method; }

std::size_t File::read_size(const TransferOptions& options) const {
  const auto state = share();
  const std::uint64_t offset = options.offset.value_or(0);
  const std::uint64_t end = size_for_read(*state, options.size ? offset + *options.size : UINT64_MAX);
  if (offset > end || options.size > end - offset) state->file->throw_too_short(end, offset, options.size.value_or(0));
  return options.size.value_or(end - offset);
}

Buffer File::read(const TransferOptions& options) const {
  const File self = *this;
  const std::size_t size = self.read_size(options);
  Buffer buffer = allocate(size, options.stream ? *options.stream : Device::current().default_stream()).slice(0, size);
  self.read_into(buffer, options);
  return buffer;
}

std::size_t File::read_into(const Buffer& target, const TransferOptions& options) const {
  return perform(share(), plan_one, false, target, options);
}

std::size_t File::write(const Buffer& source, const TransferOptions& options) const {
  return perform(share(), plan_one, true, source, options);
}

std::uint64_t File::read_batch(std::span<const Range> ranges, const TransferOptions& options) const {
  return perform(share(), plan_many, false, ranges, options);
}

std::uint64_t File::write_batch(std::span<const Range> ranges, const TransferOptions& options) const {
  return perform(share(), plan_many, true, ranges, options);
}

Transfer File::read_async(const Buffer& target, const TransferOptions& options) const {
  return begin_future(share(), plan_one, false, target, options);
}

Transfer File::write_async(const Buffer& source, const TransferOptions& options) const {
  return begin_future(share(), plan_one, true, source, options);
}

Transfer File::read_batch_async(std::span<const Range> ranges, const TransferOptions& options) const {
  return begin_future(share(), plan_many, false, ranges, options);
}

Transfer File::write_batch_async(std::span<const Range> ranges, const TransferOptions& options) const {
  return begin_future(share(), plan_many, true, ranges, options);
}

void File::sync() const { wait_for_all(*std::shared_ptr(share())); }

void File::flush() const {
  const auto state = share();
  wait_for_all(*state);
  const Blocking blocking;
  if (fdatasync(state->file->descriptor()) == 0) return;
  // A device may have nothing to flush.
  if (const int cause = errno; cause != EINVAL) throw FileError("cannot flush", state->file->path(), cause);
}

void File::close() {
  if (is_closed()) return;
  const auto state = share();
  Handle::close();
  wait_for_all(*state);
  if ((state->access & O_ACCMODE) == O_RDONLY) return;
  // NFS and quotas report a failed write at close(2). Other copies may still need the descriptor, and closing a
  // duplicate of it reports the same.
  const Blocking blocking;
  const int duplicate = fcntl(state->file->descriptor(), F_DUPFD_CLOEXEC, 0);
  if (duplicate < 0 || ::close(duplicate) == 0) return;
  if (const int cause = errno; cause != EINTR) throw FileError("cannot finish writing", state->file->path(), cause);
}

}  // namespace cupola::io
