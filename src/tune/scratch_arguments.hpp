#pragma once

#include <list>
#include <map>

#include "tune/compare.hpp"

namespace cupola {

/// A launch's arguments with copies in place of the arrays that it writes, and of those that overlap them. The
/// variables of the kernel's module cannot be copied so, and get their values back at the end.
class ScratchArguments {
 public:
  /// The work that makes the arrays must be done.
  ScratchArguments(std::span<const Argument> given, const std::vector<bool>& is_written, const Kernel& kernel,
                   Stream stream);
  ScratchArguments(const ScratchArguments&) = delete;
  ScratchArguments& operator=(const ScratchArguments&) = delete;
  ~ScratchArguments();

  std::span<const Argument> values() const { return values_; }
  /// Queues what gives the copies and the variables their first values again.
  void reset() const;
  /// Queues what sets every byte of the copy of argument `index`.
  void overwrite(std::size_t index, std::uint8_t value) const;
  /// What the written arrays hold now, each with its place among the arguments.
  std::vector<std::pair<std::size_t, HostArray>> outputs() const;
  /// What the module's variables hold now, by their keys.
  std::map<std::string, HostArray> variables() const;

 private:
  struct Copy {
    Buffer changing;
    Buffer original;
  };

  struct Variable {
    Copy memory;
    std::string key;
    DType dtype;
  };

  /// From the first byte of a written argument's copy to the last.
  Buffer memory_of(std::size_t index) const;

  Stream stream_;
  std::vector<Argument> values_;
  std::vector<bool> is_written_;
  /// The arguments point into this.
  std::list<Copy> arrays_;
  std::vector<Variable> variables_;
  std::vector<Parameter> parameters_;
};

}  // namespace cupola
