#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>

namespace cupola {

/// Uninitialised storage for `size` plain values, which is on the stack unless there are more than `Inline`.
template <class T, std::size_t Inline = 64>
class SmallArray {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  /// The size is fixed from here on.
  explicit SmallArray(std::size_t size) : size_(size) {
    if (size > Inline) [[unlikely]] {
      data_ = std::allocator<T>().allocate(size);
    }
  }
  ~SmallArray() {
    if (size_ > Inline) std::allocator<T>().deallocate(data_, size_);
  }
  SmallArray(const SmallArray&) = delete;
  SmallArray& operator=(const SmallArray&) = delete;

  /// The index is not checked.
  T& operator[](std::size_t index) noexcept { return data_[index]; }
  /// Valid for as long as the array lives.
  T* data() noexcept { return data_; }
  /// All the values, which must have been written first.
  std::span<const T> span() const noexcept { return {data_, size_}; }

 private:
  std::size_t size_;
  T* data_ = reinterpret_cast<T*>(inline_);
  alignas(T) std::byte inline_[Inline * sizeof(T)];  // NOLINT(bugprone-sizeof-expression): T may be a pointer
};

}  // namespace cupola
