#include "memory/guard_zones.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include "api/driver.hpp"
#include "cupola/pathfinder/emulator.hpp"
#include "cupola/support/host.hpp"
#include "support/debugging.hpp"
#include "support/variables.hpp"

namespace cupola::guard_zones {
namespace {

constexpr std::size_t kZone = 4096;
/// It makes a NaN of every floating-point type that has one, so a read past the end shows too.
constexpr unsigned char kFill = 0xff;
constexpr std::size_t kMostChecked = 256;

struct Guarded {
  std::size_t size;
  int device;
};

struct Registry {
  /// Held during a check, so that nothing is freed meanwhile. Take it only inside a Blocking scope.
  std::mutex mutex;
  std::map<CUdeviceptr, Guarded> buffers;
};

Registry& registry() {
  static auto& instance = *new Registry;
  return instance;
}

void fill(CUdeviceptr address, std::size_t inner_size, CUstream stream) {
  api::cuMemsetD8Async(address - kZone, kFill, kZone, stream);
  api::cuMemsetD8Async(address + inner_size, kFill, kZone, stream);
  api::cuStreamSynchronize(stream);
}

std::optional<std::int64_t> find_change(CUdeviceptr address, std::size_t inner_size, CUstream stream) {
  std::array<unsigned char, kZone> before{};
  std::array<unsigned char, kZone> after{};
  api::cuMemcpyAsync(reinterpret_cast<CUdeviceptr>(before.data()), address - kZone, kZone, stream);
  api::cuMemcpyAsync(reinterpret_cast<CUdeviceptr>(after.data()), address + inner_size, kZone, stream);
  api::cuStreamSynchronize(stream);
  const auto is_changed = [](unsigned char byte) { return byte != kFill; };
  if (const auto* first = std::ranges::find_if(after, is_changed); first != after.end()) {
    return static_cast<std::int64_t>(inner_size) + (first - after.begin());
  }
  const auto last = std::find_if(before.rbegin(), before.rend(), is_changed);
  return last == before.rend() ? std::nullopt : std::optional(before.rbegin() - last - 1);
}

}  // namespace

std::size_t size() {
  if (!wants_guard_zones()) return 0;
  // The emulator's checks name the line of an overrun, which a zone would hide from them.
  return is_emulated() && get_variable("CUPOLA_EMULATOR_CHECKS") != "off" ? 0 : kZone;
}

CUdeviceptr add(CUdeviceptr allocation, std::size_t inner_size, const StreamRef& stream) {
  const Blocking blocking;
  fill(allocation + kZone, inner_size, stream.handle);
  const std::lock_guard lock(registry().mutex);
  registry().buffers[allocation + kZone] = {inner_size, stream.device};
  return allocation + kZone;
}

CUdeviceptr remove(CUdeviceptr address) {
  if (!wants_guard_zones()) return address;
  const Blocking blocking;
  const std::lock_guard lock(registry().mutex);
  return registry().buffers.erase(address) > 0 ? address - kZone : address;
}

std::optional<Damage> find_damage(const StreamRef& stream, std::span<const CUdeviceptr> addresses) {
  const Blocking blocking;
  const std::lock_guard lock(registry().mutex);
  const bool checks_all = registry().buffers.size() <= kMostChecked;
  for (const auto& entry : registry().buffers) {
    const auto& [address, buffer] = entry;
    const auto holds = [&](CUdeviceptr inside) { return inside - entry.first < entry.second.size; };
    if (buffer.device != stream.device || !(checks_all || std::ranges::any_of(addresses, holds))) continue;
    if (const std::optional<std::int64_t> offset = find_change(address, buffer.size, stream.handle)) {
      fill(address, buffer.size, stream.handle);
      return Damage{address, buffer.size, *offset};
    }
  }
  return std::nullopt;
}

}  // namespace cupola::guard_zones
