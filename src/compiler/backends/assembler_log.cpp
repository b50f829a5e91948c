#include "compiler/backends/assembler_log.hpp"

#include "support/strings.hpp"

namespace cupola::compiler {
namespace {

void read_number_before(std::string_view line, std::string_view unit, std::optional<int>& figure) {
  const std::size_t end = line.find(unit);
  if (end == std::string_view::npos) return;
  line = line.substr(0, end);
  if (const auto number = parse_unsigned(line.substr(line.rfind(' ') + 1))) figure = static_cast<int>(*number);
}

}  // namespace

ResourceUse read_assembler_log(std::string_view log, std::string_view symbol) {
  constexpr std::string_view kHeading = "Function properties for ";
  ResourceUse use;
  bool is_wanted = false;
  for (const std::string_view line : split(log, '\n')) {
    if (const std::size_t at = line.find(kHeading); at != std::string_view::npos) {
      const std::string_view name = trim(line.substr(at + kHeading.size()));
      is_wanted = name == symbol || name == concat('\'', symbol, "':");
    }
    if (!is_wanted) continue;
    read_number_before(line, " registers", use.registers);
    read_number_before(line, " bytes spill stores", use.spill_stores);
    read_number_before(line, " bytes spill loads", use.spill_loads);
    read_number_before(line, " bytes stack frame", use.stack);
    read_number_before(line, " bytes cumulative stack size", use.stack);
    read_number_before(line, " stack,", use.stack);
    read_number_before(line, " bytes smem", use.shared_memory);
  }
  return use;
}

}  // namespace cupola::compiler
