#pragma once

#include <utility>

#include "cupola/launch/module.hpp"

namespace cupola {

/// How many threads are wanted along x, y and z. Unlike a Dim3, it may be empty.
struct WorkSize {
  /// Implicit, so that `n` and `{width, height}` work. Throws ValueError for a negative size.
  template <std::integral X, std::integral Y = int, std::integral Z = int>
  WorkSize(X x, Y y = 1, Z z = 1) : threads{checked(x), checked(y), checked(z)} {}

  /// Whether any size is 0.
  bool empty() const noexcept { return threads[0] == 0 || threads[1] == 0 || threads[2] == 0; }

  std::array<std::uint64_t, 3> threads;

 private:
  [[noreturn]] static void refuse(long long size);

  template <class T>
  static std::uint64_t checked(T size) {
    if (std::cmp_less(size, 0)) refuse(static_cast<long long>(size));
    return static_cast<std::uint64_t>(size);
  }
};

/// A grid and a block with at least that many threads on each axis, so the kernel must check its indexes. The block is
/// whole warps, up to 256 threads or the kernel's own limit. Throws ValueError for a size that is empty or too large.
LaunchConfig config_over(const WorkSize& size, const Kernel& kernel, const Device& device);

/// `launch_with` and the shape that `config_over` gives. `target` is a Stream or a ChosenStream, which is at `where`.
template <class Target, class AnyKernel>
void launch_over_with(const Target& target, const StreamRef& where, const WorkSize& size, const AnyKernel& kernel,
                      std::span<const Argument> arguments, std::size_t shmem_size = 0) {
  if (size.empty()) return;
  if constexpr (std::is_same_v<AnyKernel, ModuleKernel>) {
    launch_over_with(target, where, size, kernel.resolve(arguments, where), arguments, shmem_size);
  } else {
    LaunchConfig config = config_over(size, kernel, Device(where.device));
    config.shmem_size = shmem_size;
    launch_with(target, config, kernel, arguments);
  }
}

/// Launches a Kernel or a ModuleKernel with at least that many threads. Empty work launches nothing.
template <class AnyKernel, class... Args>
void launch_over(const Stream& stream, const WorkSize& size, const AnyKernel& kernel, const Args&... args) {
  const std::array<Argument, sizeof...(Args)> arguments{to_argument(args)...};
  launch_over_with(stream, stream.ref(), size, kernel, arguments);
}

/// The same on the stream that `choose_stream` gives, like Python's `kernel.over(size)(...)`.
template <class AnyKernel, class... Args>
void launch_over(const WorkSize& size, const AnyKernel& kernel, const Args&... args) {
  const std::array<Argument, sizeof...(Args)> arguments{to_argument(args)...};
  const ChosenStream stream = choose_stream(arguments);
  launch_over_with(stream, stream.ref, size, kernel, arguments);
}

}  // namespace cupola
