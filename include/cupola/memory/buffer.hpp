#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "cupola/memory/location.hpp"
#include "cupola/memory/operand.hpp"

namespace cupola {

class MemoryResource;
struct CopyOptions;

/// Numbers or structs that lie side by side in the host's memory: a vector, an array, a span, a string.
template <class Range>
concept HostRange = requires(Range& range) { std::span(range); } &&
                    std::is_trivially_copyable_v<typename decltype(std::span(std::declval<Range&>()))::value_type>;

/// A range of bytes on a GPU or in the host's memory. Copies and slices share it. When the last goes it is freed,
/// behind the work of its deallocation stream and whatever Cupola has queued on it elsewhere.
class Buffer : public Handle<Buffer, BufferState> {
 public:
  static constexpr const char* kName = "Buffer";

  /// Borrows memory from elsewhere; `owner` is kept until the last copy goes.
  static Buffer borrow(CUdeviceptr pointer, std::size_t size, std::shared_ptr<void> owner = {});
  /// Borrows the program's own memory, about which the driver is never asked. It must outlive the result.
  static Buffer borrow_host(std::span<const std::byte> bytes);
  /// Takes memory over: when the last copy goes, `resource` deallocates it on `stream`.
  static Buffer adopt(CUdeviceptr pointer, std::size_t size, std::shared_ptr<MemoryResource> resource,
                      const Stream& stream);

  /// The whole of an allocation.
  explicit Buffer(std::shared_ptr<BufferState> state) noexcept;

  /// The address, or 0 once closed.
  CUdeviceptr handle() const noexcept { return is_closed() ? 0 : id(); }
  /// In bytes, or 0 once closed.
  std::size_t size() const noexcept { return is_closed() ? 0 : size_; }

  /// Who can reach it. It is found out once.
  MemoryKind kind() const;
  /// The GPU that the memory belongs to, or -1 for host memory.
  int device_id() const { return kind().device; }
  /// Whether kernels can use it: true of device, pinned and managed memory.
  bool is_device_accessible() const { return kind().device_accessible; }
  /// Whether `host_bytes` works: true of pinned, managed and ordinary host memory.
  bool is_host_accessible() const { return kind().host_accessible; }
  /// Whether the driver moves its pages to whoever touches them.
  bool is_managed() const { return kind().managed; }
  /// Whether it was imported from another process.
  bool is_mapped() const;
  /// Whether it is another library's array that may not be written.
  bool is_read_only() const;
  /// Null for borrowed memory.
  const std::shared_ptr<MemoryResource>& memory_resource() const;
  /// Leaves the free to `resource`, which wraps the one that allocated it. Call it before the buffer is shared.
  void set_memory_resource(std::shared_ptr<MemoryResource> resource) const;
  /// What `borrow` was given to keep alive.
  const std::shared_ptr<void>& owner() const;
  /// The other library's array that it is, or null.
  const std::shared_ptr<const ForeignArray>& foreign_array() const;
  /// Has work on borrowed memory ordered as work on `array` is. Call it before the buffer is shared.
  void set_foreign_array(std::shared_ptr<const ForeignArray> array) const;

  /// The deallocation stream: at first, the one that it was allocated on. Borrowed memory has none.
  std::optional<Stream> stream() const;
  /// The same at no cost, or null. It is valid until the stream is changed.
  const StreamRef* stream_ref() const;
  /// Changes it, for every copy and slice. The free still comes after the work now in the old one.
  void set_deallocation_stream(const Stream& stream) const;

  /// Lets go of the memory. Slices, views and graphs still hold it, but closing a graph's allocation during the capture
  /// frees it there.
  void close() noexcept;
  /// Likewise, after making `stream` the deallocation stream.
  void close(const Stream& stream);

  /// `size` bytes from `offset` on, or all the rest. It keeps the memory alive.
  Buffer slice(std::size_t offset, std::optional<std::size_t> size = std::nullopt) const;
  /// The bytes, where the host can reach them. It first waits for the copies and fills that are queued on them, and for
  /// the kernels that write them.
  std::span<std::byte> host_bytes() const;

  /// Makes `consumer` wait for the work now in the buffer's stream, and for what Cupola has queued on it elsewhere.
  void order_before(const StreamRef& consumer) const;
  /// Notes that another library has the memory, so that its free waits for all the work queued by then. `consumer`, if
  /// given, is ordered as by `order_before`.
  void export_to(std::optional<CUstream> consumer) const;
  /// The same for a protocol in which the consumer does the waiting. Gives the stream to wait for, if there is one.
  std::optional<CUstream> export_stream() const;
  /// What a stream's bare handle means beside this memory: a default stream is that of its GPU.
  StreamRef stream_on_own_gpu(CUstream stream) const;

  /// Queues a fill with one byte, or with a pattern of 1, 2 or 4.
  void fill(std::uint8_t value, const Stream& stream) const;
  void fill(std::span<const std::byte> pattern, const Stream& stream) const;

  /// Queues a copy between buffers of one size.
  void copy_from(const Buffer& source, const Stream& stream) const;
  void copy_from(const Buffer& source, const Stream& stream, const CopyOptions& options) const;
  /// Queues a copy into a buffer of the same size.
  void copy_to(const Buffer& target, const Stream& stream) const { target.copy_from(*this, stream); }
  void copy_to(const Buffer& target, const Stream& stream, const CopyOptions& options) const {
    target.copy_from(*this, stream, options);
  }
  /// Copies from a buffer of the same size, after the stream's work. Returns when it is done, so it cannot be captured.
  void copy_from_and_wait(const Buffer& source, const Stream& stream) const;
  /// A new buffer from the same resource, with a copy queued into it.
  Buffer clone(const Stream& stream) const;

  /// Copies as many bytes from the program's own memory, after the stream's work. Returns when it is done.
  template <HostRange Range>
  void copy_from(const Range& source, const Stream& stream) const {
    copy_from_host(std::as_bytes(std::span(source)), stream);
  }
  /// Copies as many bytes to the program's own memory, after the stream's work. Returns when it is done.
  template <HostRange Range>
  void copy_to(Range&& target, const Stream& stream) const {
    copy_to_host(std::as_writable_bytes(std::span(target)), stream);
  }

  /// Open buffers are equal where address and size are. A closed one equals only itself.
  friend bool operator==(const Buffer& a, const Buffer& b) noexcept {
    return static_cast<const Handle&>(a) == static_cast<const Handle&>(b) && a.size_ == b.size_;
  }

 private:
  Buffer(CUdeviceptr pointer, std::size_t size, std::shared_ptr<BufferState>&& state) noexcept
      : Handle(std::move(state), static_cast<std::uintptr_t>(pointer)), size_(size) {}

  void copy_from_host(std::span<const std::byte> source, const Stream& stream) const;
  void copy_to_host(std::span<std::byte> target, const Stream& stream) const;

  std::size_t size_;
};

/// Allocates from the current resource of the stream's GPU, in the stream's order.
Buffer allocate(std::size_t size, const Stream& stream);
/// The same from `resource`. In a graphed function, the resource may call CUDA itself.
Buffer allocate(std::size_t size, const Stream& stream, MemoryResource& resource);

/// Frees the buffers whose free had to wait for a capture, where that capture has ended.
/// Allocating or dropping any buffer does so too.
void free_deferred_buffers() noexcept;

}  // namespace cupola
