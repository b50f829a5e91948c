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
    if (letters == "a") return writing | O_APPEND;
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

/// Their failures are for whoever started them to hear of.
void wait_for_ends(const Scheduler::Transfers& transfers) {
  for (const auto& transfer : transfers) {
    while (!transfer->ends_soon()) check_interrupt();
  }
}

void empty_file(const OpenFile& file) {
  wait_for_ends(Scheduler::instance().on(file.id(), false));
  if (file.size() == 0 || ftruncate(file.descriptor(), 0) == 0) return;
  if (const int cause = errno; cause != EINVAL) throw FileError("cannot empty", file.path(), cause);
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
  if (flags & O_TRUNC) empty_file(*file);
  const Cursor cursor{file->appends() ? file->size() : 0};
  return std::shared_ptr<FileState>(
      new FileState{std::move(file), tuning, flags & O_ACCMODE, std::move(reason), cursor});
}

/// The file's size, for a read that wants it to reach `needed`. Writes under way may be about to make it longer.
std::uint64_t size_for_read(const FileState& state, std::uint64_t needed = UINT64_MAX) {
  if (const std::uint64_t size = state.file->size(); size >= needed) return size;
  wait_for_ends(Scheduler::instance().on(state.file->id(), true));
  return state.file->size();
}

Cursor cursor_of(FileState& state) {
  const std::lock_guard lock(state.mutex);
  return state.cursor;
}

std::uint64_t position_of(const FileState& state, const Cursor& cursor) {
  return cursor.position ? *cursor.position : size_for_read(state);
}

/// Throws the failure of an earlier transfer that has no other way to be heard.
void report_unattended(const FileState& state) {
  for (const auto& transfer : Scheduler::instance().unattended_failures(&state)) transfer->wait({});
}

/// Throws unless the file has these bytes. Gives its size.
std::uint64_t check_length(const FileState& state, std::uint64_t offset, std::optional<std::uint64_t> size,
                           bool offset_was_given) {
  const std::uint64_t end = size_for_read(state, size ? offset + *size : UINT64_MAX);
  if (offset <= end && size <= end - offset) return end;
  report_unattended(state);
  if (offset_was_given) state.file->throw_too_short(end, offset, size.value_or(0));
  throw FileError(concat("a read without an offset goes on from offset ", offset, ", and its ", size.value_or(0),
                         " bytes would run past the end at offset ", end, " of"),
                  state.file->path(), ENODATA);
}

void check_access(const FileState& state, bool write, bool offset_was_given) {
  const std::filesystem::path& path = state.file->path();
  if (state.access == (write ? O_RDONLY : O_WRONLY)) {
    throw FileError(
        write ? "cannot write to the file opened only for reading," : "cannot read the file opened only for writing,",
        path, EBADF);
  }
  if (write && offset_was_given && state.file->appends()) {
    throw ValueError(concat("in mode \"a\" every write goes to the end of ", path,
                            ", so it takes no offset; to write elsewhere, use mode \"r+\""));
  }
}

Plan make_plan(FileState& state, bool write, std::span<const Range> ranges, const TransferOptions& options) {
  report_unattended(state);
  Plan plan(write, state.tuning);
  plan.reporting.file = &state;
  plan.stream = options.stream;
  plan.add(state.file, ranges);
  plan.refuse_capture();
  return plan;
}

/// Where a transfer without an offset starts. An append ignores it.
std::uint64_t default_offset(const FileState& state, const Cursor& cursor, bool write) {
  if (write && state.file->appends()) return 0;
  const std::uint64_t position = position_of(state, cursor);
  if (write && cursor.process != getpid()) {
    throw ValueError(concat("this write to ", state.file->path(),
                            " needs an offset: a forked child has only a copy of its parent's position, so their "
                            "writes would land on the same bytes; to append, use mode \"a\""));
  }
  if (write && cursor.ambiguous) {
    throw ValueError(concat("this write to ", state.file->path(), " needs an offset: the last write ended at ",
                            cursor.write_end.value_or(0), ", and a read has since jumped and ended at ", position));
  }
  return position;
}

/// Needs the mutex.
void move_cursor(FileState& state, bool write, std::uint64_t start, std::uint64_t end) {
  if (!write || !state.file->appends()) {
    state.cursor = state.cursor.after(write, start, end);
  } else if (end > start) {
    state.cursor.position.reset();
  }
}

/// Plans the move of one buffer, or of its first `size` bytes.
Plan plan_one(FileState& state, bool write, const Buffer& buffer, const TransferOptions& options) {
  buffer.share();
  if (options.size > buffer.size()) {
    throw ValueError(concat("cannot ", write ? "write " : "read ", *options.size, " bytes ", write ? "from " : "into ",
                            buffer.size(), " bytes of memory"));
  }
  check_access(state, write, options.offset.has_value());
  Range range{buffer.slice(0, options.size)};
  const std::size_t size = range.buffer.size();
  // The cursor moves only once the call cannot be refused. If another thread has moved it meanwhile, this starts again.
  while (true) {
    const Cursor before = cursor_of(state);
    range.offset = options.offset ? *options.offset : default_offset(state, before, write);
    if (!write && range.offset <= INT64_MAX) check_length(state, range.offset, size, options.offset.has_value());
    Plan plan = make_plan(state, write, {&range, 1}, options);
    const std::lock_guard lock(state.mutex);
    if (!options.offset && state.cursor != before) continue;
    move_cursor(state, write, range.offset, range.offset + size);
    return plan;
  }
}

Plan plan_many(FileState& state, bool write, std::span<const Range> ranges, const TransferOptions& options) {
  if (options.offset || options.size) throw ValueError("a batch takes its offsets and sizes from its ranges");
  check_access(state, write, !ranges.empty());
  std::uint64_t start = UINT64_MAX;
  std::uint64_t end = 0;
  for (const auto& [buffer, offset] : ranges) {
    if (buffer.size() == 0) continue;
    start = std::min(start, offset);
    end = std::max(end, offset + buffer.size());
  }
  if (!write) size_for_read(state, end);
  Plan plan = make_plan(state, write, ranges, options);
  const std::lock_guard lock(state.mutex);
  if (start < end) move_cursor(state, write, start, end);
  return plan;
}

/// These take the state by value: another thread may close the file while they wait.
template <class Planner, class Memory>
Transfer begin(std::shared_ptr<FileState> state, Planner planner, bool write, const Memory& memory,  // NOLINT
               const TransferOptions& options, bool unattended = false) {
  if (options.progress) throw ValueError("progress is only for a transfer that blocks");
  if (options.stream) options.stream->share();
  Plan plan = planner(*state, write, memory, options);
  plan.reporting.unattended = unattended;
  return options.stream ? enqueue(std::move(plan)) : start(std::move(plan));
}

template <class Planner, class Memory>
std::uint64_t perform(std::shared_ptr<FileState> state, Planner planner, bool write, const Memory& memory,  // NOLINT
                      const TransferOptions& options) {
  if (options.stream) return begin(state, planner, write, memory, options, true).bytes_total();
  return run(planner(*state, write, memory, options), options.progress);
}

void wait_for_all(FileState& state) {
  std::exception_ptr first;
  for (const auto& transfer : Scheduler::instance().started_by(&state)) {
    // Another thread's blocking call hears of its own end.
    if (!transfer->is_detached() || (transfer->is_done() && transfer->is_reported())) continue;
    try {
      transfer->wait({});
    } catch (const Error& error) {
      if (!first && error.code() != ECANCELED) first = std::current_exception();
    }
  }
  if (first) std::rethrow_exception(first);
}

/// With neither an offset nor a size, `read` takes the whole file.
TransferOptions for_read(TransferOptions options) {
  if (!options.offset && !options.size) options.offset = 0;
  return options;
}

Buffer allocate_for(const File& file, const TransferOptions& options, const std::optional<Device>& device) {
  if (options.stream && device && *device != options.stream->device()) {
    throw ValueError("the stream is on another GPU than device; give only the stream");
  }
  const std::size_t size = file.read_size(options);
  if (options.stream) return allocate(size, *options.stream).slice(0, size);
  return allocate(size, (device ? *device : Device::current()).default_stream()).slice(0, size);
}

}  // namespace

File::File(const std::filesystem::path& path, std::string_view mode, const FileOptions& options)
    : File(open_file(path, mode, options)) {}

const std::filesystem::path& File::path() const { return share()->file->path(); }
std::uint64_t File::size() const { return share()->file->size(); }
Backend File::backend() const { return share()->file->registered ? Backend::cufile : Backend::ring; }
const std::string& File::reason() const { return share()->reason; }
const char* File::method() const { return share()->file->method; }

std::uint64_t File::tell() const {
  const auto state = share();
  return position_of(*state, cursor_of(*state));
}

std::uint64_t File::seek(std::int64_t offset, int whence) const {
  const auto state = share();
  if (whence != SEEK_SET && whence != SEEK_CUR && whence != SEEK_END) {
    throw ValueError(concat("whence must be SEEK_SET, SEEK_CUR or SEEK_END, not ", whence));
  }
  std::uint64_t base = 0;
  if (whence != SEEK_SET) base = whence == SEEK_CUR ? position_of(*state, cursor_of(*state)) : size_for_read(*state);
  std::int64_t position = 0;
  if (__builtin_add_overflow(base, offset, &position) || position < 0) {
    throw FileError(concat("cannot seek ", offset, " bytes from offset ", base, " of"), state->file->path(), EINVAL);
  }
  const std::lock_guard lock(state->mutex);
  state->cursor = {position};
  return position;
}

std::size_t File::read_size(const TransferOptions& options) const {
  const auto state = share();
  check_access(*state, false, false);
  const std::optional<std::uint64_t> given = for_read(options).offset;
  const std::uint64_t offset = given ? *given : position_of(*state, cursor_of(*state));
  const std::uint64_t end = check_length(*state, offset, options.size, given.has_value());
  return options.size.value_or(end - offset);
}

Buffer File::read(const TransferOptions& options, const std::optional<Device>& device) const {
  const File self = *this;
  Buffer buffer = allocate_for(self, options, device);
  self.read_into(buffer, for_read(options));
  return buffer;
}

std::pair<Buffer, Transfer> File::read_async(const TransferOptions& options,
                                             const std::optional<Device>& device) const {
  const File self = *this;
  const Buffer buffer = allocate_for(self, options, device);
  return {buffer, self.read_async(buffer, for_read(options))};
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
  return begin(share(), plan_one, false, target, options);
}

Transfer File::write_async(const Buffer& source, const TransferOptions& options) const {
  return begin(share(), plan_one, true, source, options);
}

Transfer File::read_batch_async(std::span<const Range> ranges, const TransferOptions& options) const {
  return begin(share(), plan_many, false, ranges, options);
}

Transfer File::write_batch_async(std::span<const Range> ranges, const TransferOptions& options) const {
  return begin(share(), plan_many, true, ranges, options);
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
  if (state->access == O_RDONLY) return;
  // NFS and quotas report a failed write at close(2). Other copies may still need the descriptor, and closing a
  // duplicate of it reports the same.
  const Blocking blocking;
  const int duplicate = fcntl(state->file->descriptor(), F_DUPFD_CLOEXEC, 0);
  if (duplicate < 0 || ::close(duplicate) == 0) return;
  if (const int cause = errno; cause != EINTR) throw FileError("cannot finish writing", state->file->path(), cause);
}

}  // namespace cupola::io
