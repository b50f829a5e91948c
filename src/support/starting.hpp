#pragma once

namespace cupola::process {

/// Marks a scope that starts the driver. A child forked meanwhile counts as `forked`: it has half a driver, whose locks
/// belong to a thread that it lacks.
class Starting {
 public:
  Starting() noexcept;
  ~Starting();
  Starting(const Starting&) = delete;
  Starting& operator=(const Starting&) = delete;
};

}  // namespace cupola::process
