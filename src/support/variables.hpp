#pragma once

// Environment variables. The rest of the library calls neither getenv nor setenv.
//
// Adding a variable frees the array that getenv reads, and Python does that under the GIL alone. So a thread that does
// not hold the host's lock reads the latest VariableSnapshot instead. Without a host, every read is of the real thing.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cupola {

/// A variable's value as it is written, if it is set. It never waits for the host's lock.
std::optional<std::string> get_variable(std::string_view name);

/// Sets a variable for good. Other threads may call getenv meanwhile. It waits for the host's lock.
void set_variable(const std::string& name, const std::string& value);

/// Every variable, as "NAME=value".
std::vector<std::string> all_variables();

/// Copies the variables, for a scope that reads them without the host's lock. It waits for that lock, so make it
/// outside any other. A nested one does nothing, and nor does one on a thread that is not the host's.
class VariableSnapshot {
 public:
  VariableSnapshot();
  ~VariableSnapshot();
  VariableSnapshot(const VariableSnapshot&) = delete;
  VariableSnapshot& operator=(const VariableSnapshot&) = delete;
};

/// Sets a variable for a scope, for a library that has no other way to be told. Other threads may call getenv
/// meanwhile. Cupola's own reads still give the user's value. Both ends wait for the host's lock.
class ScopedVariable {
 public:
  ScopedVariable(std::string name, const std::string& value);
  ~ScopedVariable();
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;

 private:
  std::string name_;
};

}  // namespace cupola
