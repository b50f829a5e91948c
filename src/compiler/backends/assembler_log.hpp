#pragma once

#include <optional>
#include <string_view>

namespace cupola::compiler {

/// What ptxas says of a kernel under -v. Sizes are in bytes.
struct ResourceUse {
  std::optional<int> registers;
  std::optional<int> spill_stores;
  std::optional<int> spill_loads;
  std::optional<int> stack;
  std::optional<int> shared_memory;
};

/// Where the linker speaks of the kernel too, its figures count.
ResourceUse read_assembler_log(std::string_view log, std::string_view symbol);

}  // namespace cupola::compiler
