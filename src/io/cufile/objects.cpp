#include "io/cufile/objects.hpp"

#include <fcntl.h>

#include <cerrno>

#include "api/driver.hpp"
#include "cupola/support/text.hpp"
#include "memory/submission.hpp"
#include "runtime/context_state.hpp"

namespace cupola::io::cufile {

struct RegistrationState {
  ~RegistrationState() {
    const Blocking blocking;
    if (registered) api::cuFileBufDeregister.release(reinterpret_cast<void*>(buffer.handle()));
  }

  Buffer buffer;
  Session session;
  bool registered = false;
};

struct StreamOperationState {
  ~StreamOperationState() {
    const Blocking blocking;
    api::cuEventSynchronize.release(end.handle());
  }

  FileHandle file;
  Buffer buffer;
  Event end;
  bool write;
  // cuFile reads and writes these when the stream gets there.
  std::size_t size;
  off_t offset;
  off_t skip = 0;
  ssize_t moved = 0;
};

namespace {

std::shared_ptr<FileHandleState> register_file(int descriptor, const std::filesystem::path& path) {
  const std::filesystem::path name = path.empty() ? concat("descriptor ", descriptor) : path.string();
  FileDescriptor copy(fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
  if (!copy) throw FileError("cannot register", name, EBADF);
  auto state = std::make_shared<FileHandleState>();
  state->descriptor = std::move(copy);
  state->path = name;

  CUfileDescr_t description{};
  description.type = CU_FILE_HANDLE_TYPE_OPAQUE_FD;
  description.handle.fd = state->descriptor.get();
  CUfileHandle_t handle = nullptr;
  const Blocking blocking;
  if (const CUfileError_t status = api::cuFileHandleRegister.unchecked(&handle, &description); status.err) {
    const bool is_disk = status.err == CU_FILE_HANDLE_NOT_REGISTERED || status.err == CU_FILE_INTERNAL_ERROR;
    api::cuFileHandleRegister.fail(
        status, concat("cuFile cannot register ", name,
                       is_disk ? "; it refuses a disk that udev does not describe, as in most containers" : ""));
  }
  state->handle = handle;
  return state;
}

std::size_t move_all(const FileHandle& file, bool write, const Buffer& given, std::uint64_t offset) {
  const auto state = file.share();
  const Buffer buffer = given;  // NOLINT(performance-unnecessary-copy-initialization): it may be closed meanwhile
  const BufferScope scope(buffer);
  wait_for_access(buffer, !write);
  const Blocking blocking;
  return state->move(write, buffer.handle(), 0, buffer.size(), offset);
}

StreamOperation enqueue(const FileHandle& file, bool write, const Buffer& buffer, std::uint64_t offset,
                        const Stream& stream) {
  file.share();
  buffer.share();
  const Context context = stream.context();
  const std::shared_ptr<StreamOperationState> state(
      new StreamOperationState{file, buffer, Event(context), write, buffer.size(), static_cast<off_t>(offset)});
  if (state->size == 0) return StreamOperation(state);
  const Operand operand = write ? source(state->buffer) : destination(state->buffer);
  check_write(operand);
  const auto& call = write ? api::cuFileWriteAsync : api::cuFileReadAsync;
  submit(
      stream, {&operand, 1},
      [&](CUstream queue, Submission& /*submission*/) {
        call(file.handle(), reinterpret_cast<void*>(state->buffer.handle()), &state->size, &state->offset, &state->skip,
             &state->moved, queue);
      },
      "a file cannot be read or written in a stream that is being captured");
  stream.record(state->end);
  return StreamOperation(state);
}

}  // namespace

FileHandleState::~FileHandleState() {
  const Blocking blocking;
  if (handle) api::cuFileHandleDeregister(handle);
}

std::size_t FileHandleState::move(bool write, CUdeviceptr base, std::size_t skip, std::size_t size,
                                  std::uint64_t offset) const {
  if (process::forked()) const Guard throws;
  void* memory = reinterpret_cast<void*>(base);
  std::size_t moved = 0;
  while (moved < size) {
    const auto at = static_cast<off_t>(offset + moved);
    const auto within = static_cast<off_t>(skip + moved);
    errno = 0;
    const ssize_t count = write ? api::cuFileWrite.unchecked(handle, memory, size - moved, at, within)
                                : api::cuFileRead.unchecked(handle, memory, size - moved, at, within);
    if (count < 0) fail(api::cufile_failure(count, errno), write, at);
    if (count == 0 && write) fail(EIO, write, at);
    if (count == 0) break;
    moved += count;
  }
  return moved;
}

void FileHandleState::fail(int code, bool write, std::uint64_t offset) const {
  const std::string action = concat("cuFile cannot ", write ? "write" : "read", " at offset ", offset, " of");
  if (!IS_CUFILE_ERR(code)) {
    const std::string line = api::cufile_log::take_error();
    throw FileError(line.empty() ? action : concat("after logging \"", line, "\", ", action), path, code);
  }
  cufile::fail(static_cast<CUfileOpError>(code), write ? "cuFileWrite" : "cuFileRead", concat(action, ' ', path));
}

BufferScope::BufferScope(const Buffer& buffer) {
  if (const int device = buffer.device_id(); device >= 0) scope_.emplace(Device(device).context());
}

FileHandle::FileHandle(const std::shared_ptr<FileHandleState>& state) noexcept : Handle(state, state->handle) {}

FileHandle::FileHandle(int descriptor, const std::filesystem::path& path)
    : FileHandle(register_file(descriptor, path)) {}

std::size_t FileHandle::read(const Buffer& target, std::uint64_t offset) const {
  return move_all(*this, false, target, offset);
}

std::size_t FileHandle::write(const Buffer& source, std::uint64_t offset) const {
  return move_all(*this, true, source, offset);
}

StreamOperation FileHandle::read(const Buffer& target, std::uint64_t offset, const Stream& stream) const {
  return enqueue(*this, false, target, offset, stream);
}

StreamOperation FileHandle::write(const Buffer& source, std::uint64_t offset, const Stream& stream) const {
  return enqueue(*this, true, source, offset, stream);
}

std::size_t StreamOperation::wait() const {
  const auto state = share();
  state->end.sync();
  if (state->moved < 0) state->file.share()->fail(api::cufile_failure(state->moved, 0), state->write, state->offset);
  return state->moved;
}

Registration::Registration(const Buffer& buffer)
    : Handle(std::shared_ptr<RegistrationState>(new RegistrationState{buffer}), std::uintptr_t{buffer.handle()}) {
  const BufferScope scope(buffer);
  const Blocking blocking;
  api::cuFileBufRegister(reinterpret_cast<void*>(id()), share()->buffer.size(), 0);
  share()->registered = true;
}

}  // namespace cupola::io::cufile
