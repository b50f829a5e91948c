#pragma once

#include <vector>

#include "cupola/memory/resource.hpp"

namespace cupola {
namespace detail {

/// Throws unless the buffer is aligned for such elements, and holds a whole number of them.
void check_elements(const Buffer& buffer, std::size_t size, std::size_t alignment);
/// `count * size`. Throws if that overflows.
std::size_t bytes_for(std::size_t count, std::size_t size);
/// Queues a fill with a value of any size.
void fill_elements(const Buffer& buffer, std::span<const std::byte> value, const Stream& stream);

}  // namespace detail

/// A buffer as elements of type T, which it keeps alive. A launch checks T against the kernel's parameter.
template <class T>
class Span {
  static_assert(std::is_trivially_copyable_v<T>, "a GPU copies elements as bytes");

 public:
  using element_type = T;
  using value_type = std::remove_cv_t<T>;

  /// Throws unless the buffer is aligned for T and holds a whole number of them.
  explicit Span(Buffer buffer) : buffer_(std::move(buffer)) { detail::check_elements(buffer_, sizeof(T), alignof(T)); }
  /// From Span<T> to Span<const T>.
  template <class U>
    requires(std::is_same_v<T, const U> && !std::is_const_v<U>)
  Span(const Span<U>& other) : buffer_(other.buffer()) {}

  /// The address, which the host may follow only where `buffer().is_host_accessible()`.
  T* data() const noexcept { return reinterpret_cast<T*>(buffer_.handle()); }
  /// The number of elements.
  std::size_t size() const noexcept { return buffer_.size() / sizeof(T); }
  /// The size of the buffer.
  std::size_t size_bytes() const noexcept { return buffer_.size(); }
  /// Whether it has no elements.
  bool empty() const noexcept { return buffer_.size() == 0; }
  /// The same memory as bytes, for calls that take a Buffer.
  const Buffer& buffer() const noexcept { return buffer_; }
  /// So that it can be given to those calls as it is.
  operator const Buffer&() const noexcept { return buffer_; }

  /// `count` elements from `offset` on, or all the rest.
  Span subspan(std::size_t offset, std::optional<std::size_t> count = std::nullopt) const {
    const std::size_t start = detail::bytes_for(offset, sizeof(T));
    return Span(count ? buffer_.slice(start, detail::bytes_for(*count, sizeof(T))) : buffer_.slice(start));
  }
  /// The elements, where the host can reach them. It waits as Buffer::host_bytes does.
  std::span<T> host() const { return {reinterpret_cast<T*>(buffer_.host_bytes().data()), size()}; }

  /// Queues a fill. For a value of more than 4 bytes that may take a copy for each doubling of the size.
  void fill(const value_type& value, const Stream& stream) const
    requires(!std::is_const_v<T>)
  {
    detail::fill_elements(buffer_, std::as_bytes(std::span(&value, 1)), stream);
  }
  /// Queues a copy of as many elements.
  void copy_from(const Span<const T>& source, const Stream& stream) const
    requires(!std::is_const_v<T>)
  {
    buffer_.copy_from(source.buffer(), stream);
  }
  /// Copies as many elements from the host, after the stream's work. Returns when it is done.
  void copy_from(std::span<const T> source, const Stream& stream) const
    requires(!std::is_const_v<T>)
  {
    buffer_.copy_from(source, stream);
  }
  /// Copies every element to the host, after the stream's work. Returns when it is done.
  void copy_to(std::span<value_type> target, const Stream& stream) const { buffer_.copy_to(target, stream); }
  /// Waits for the stream's work, and gives a copy of the elements.
  std::vector<value_type> to_vector(const Stream& stream) const {
    std::vector<value_type> values(size());
    copy_to(values, stream);
    return values;
  }

 private:
  Buffer buffer_;
};

/// Allocates `count` elements, as `allocate` does bytes.
template <class T>
Span<T> allocate(std::size_t count, const Stream& stream) {
  return Span<T>(allocate(detail::bytes_for(count, sizeof(T)), stream));
}

/// The same from a resource, such as one of pinned or managed memory.
template <class T>
Span<T> allocate(std::size_t count, const Stream& stream, MemoryResource& resource) {
  const std::size_t size = detail::bytes_for(count, sizeof(T));
  return Span<T>(allocate(size, stream, resource).slice(0, size));
}

/// The program's own memory as a Span, for a file to read into or write from. It must outlive the result.
template <HostRange Range>
auto borrow_host(Range& values) {
  const std::span elements(values);
  return Span<typename decltype(elements)::element_type>(Buffer::borrow_host(std::as_bytes(elements)));
}

/// A copy of `values` on the stream's GPU.
template <HostRange Range>
auto upload(const Range& values, const Stream& stream) {
  const std::span source(values);
  auto copy = allocate<typename decltype(source)::value_type>(source.size(), stream);
  copy.copy_from(source, stream);
  return copy;
}

}  // namespace cupola
