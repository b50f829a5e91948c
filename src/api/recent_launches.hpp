#pragma once

// A kernel's fault is reported by a later call, so the error lists what was launched last.

#include <array>
#include <atomic>
#include <string>

namespace cupola::api {

/// A name that lasts until the process ends. Equal names give the same pointer.
const char* intern_kernel_name(const std::string& name);

namespace recent {
[[gnu::visibility("hidden")]] inline constinit std::array<std::atomic<const char*>, 4> names{};
[[gnu::visibility("hidden")]] inline constinit std::atomic<unsigned> latest{0};
}  // namespace recent

/// Notes a launch under a name that lasts. It takes no lock, so threads that race may lose an entry.
inline void note_launch(const char* name) noexcept {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  const unsigned at = recent::latest.load(kRelaxed);
  if (recent::names[at].load(kRelaxed) == name) return;
  const unsigned next = (at + 1) % recent::names.size();
  recent::names[next].store(name, kRelaxed);
  recent::latest.store(next, kRelaxed);
}

/// "c, b, a", with the latest first, or "".
std::string recent_launches();

}  // namespace cupola::api
