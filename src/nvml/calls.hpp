#pragma once

// The shapes that NVML's calls come in. Any of them may wait for the kernel or the GPU's firmware.

#include <array>
#include <string>
#include <vector>

#include "api/nvml.hpp"
#include "cupola/support/host.hpp"
#include "cupola/system/device.hpp"

namespace cupola::system {

/// Starts NVML, once in each process.
void start_nvml();

template <class Function, class... Args>
nvmlReturn_t attempt(const Function& function, Args... args) {
  const Blocking blocking;
  start_nvml();
  if (!function.available()) function.fail(NVML_ERROR_FUNCTION_NOT_FOUND);
  return function.unchecked(args...);
}

template <class Function, class... Args>
void call(const Function& function, Args... args) {
  if (const nvmlReturn_t status = attempt(function, args...)) function.fail(status);
}

/// The last argument is the answer. A versioned struct starts as `request`.
template <class T, class Function, class... Args>
T fill(T request, const Function& function, Args... args) {
  call(function, args..., &request);
  return request;
}

template <class T = unsigned, class Function, class... Args>
T read(const Function& function, Args... args) {
  return fill(T{}, function, args...);
}

template <class T = unsigned, class Function, class... Args>
std::pair<T, T> read_pair(const Function& function, Args... args) {
  std::pair<T, T> answer{};
  call(function, args..., &answer.first, &answer.second);
  return answer;
}

template <class Function, class... Args>
std::string read_text(const Function& function, Args... args) {
  std::array<char, 4096> text{};
  call(function, args..., text.data(), text.size() - 1);
  return text.data();
}

/// A count, then the items. The list can grow between asking for the one and the other.
template <class T, class Function, class... Args>
std::vector<T> read_list(const Function& function, Args... args) {
  std::vector<T> items;
  for (;;) {
    unsigned count = items.size();
    const nvmlReturn_t status = attempt(function, args..., &count, items.data());
    const bool fits = count <= items.size();
    if (status && (status != NVML_ERROR_INSUFFICIENT_SIZE || fits)) function.fail(status);
    items.resize(count);
    if (fits) return items;
  }
}

std::vector<Device> to_devices(const std::vector<nvmlDevice_t>& handles);

/// The bits of `mask` that are in `known`. A newer driver may set more.
template <class Flag>
std::vector<Flag> to_flags(std::uint64_t mask, std::uint64_t known) {
  std::vector<Flag> flags;
  for (mask &= known; mask; mask &= mask - 1) flags.push_back(static_cast<Flag>(mask & -mask));
  return flags;
}

/// Throws unless the GPU has a `part` with this index.
void check_part(const char* part, int index, unsigned count);

}  // namespace cupola::system
