#pragma once

#include <cstdint>
#include <string>

namespace cupola::api {

/// A named stretch of time in the "Cupola" domain of a profiler such as Nsight Systems. It may end on another thread.
class ProfilerRange {
 public:
  /// Calls `name` only where a profiler is attached.
  template <class Name>
  explicit ProfilerRange(const Name& name) {
    if (is_wanted()) begin(name());
  }
  ProfilerRange(const ProfilerRange&) = delete;
  ProfilerRange& operator=(const ProfilerRange&) = delete;
  ~ProfilerRange() { end(); }

  void end() noexcept;

 private:
  static bool is_wanted() noexcept;
  void begin(const std::string& name) noexcept;

  std::uint64_t id_ = 0;
  bool open_ = false;
};

}  // namespace cupola::api
