#include "compiler/backends/log.hpp"

#include <algorithm>
#include <vector>

#include "compiler/source/source_text.hpp"

namespace cupola::compiler {
namespace {

constexpr std::size_t kSummaryLimit = 6000;
constexpr std::size_t kLineLimit = 400;

using Lines = std::vector<std::string_view>;

/// A diagnostic is a line at the margin, with the indented and empty ones after it.
std::vector<Lines> diagnostics_of(std::string_view log) {
  std::vector<Lines> diagnostics;
  for (const std::string_view line : split(log, '\n')) {
    if (diagnostics.empty() || (!line.empty() && !is_space(line[0]))) diagnostics.emplace_back();
    diagnostics.back().push_back(line);
  }
  return diagnostics;
}

std::string demangle_all(std::string_view line) {
  std::string result;
  for (std::size_t at = 0; at < line.size();) {
    std::size_t end = at + 1;
    while (is_word(line[at]) && end < line.size() && is_word(line[end])) ++end;
    const std::string word(line.substr(at, end - at));
    result += word.starts_with("_Z") ? demangle(word) : word;
    at = end;
  }
  return result;
}

std::string window(std::string_view line, std::size_t start) {
  start = std::min(start, line.size());
  return concat(start ? "..." : "", line.substr(start, kLineLimit), line.size() - start > kLineLimit ? "..." : "");
}

std::string render(const Lines& lines) {
  std::string text;
  for (std::size_t index = 0; index < lines.size() && text.size() < kSummaryLimit / 2; ++index) {
    const std::size_t column =
        index + 1 < lines.size() && trim(lines[index + 1]) == "^" ? lines[index + 1].find('^') : std::string_view::npos;
    if (column == std::string_view::npos) {
      text += concat(window(demangle_all(lines[index]), 0), "\n");
      continue;
    }
    // A line of source is not demangled, since that would move it away from its caret.
    const std::size_t start = column < kLineLimit ? 0 : column - kLineLimit / 2;
    text += concat(window(lines[index], start), "\n", start ? "   " : "", lines[index + 1].substr(start), "\n");
    ++index;
  }
  return text;
}

bool is_warning(const Lines& lines) {
  return lines[0].find("): warning") != std::string_view::npos ||
         lines[0].find("): remark") != std::string_view::npos || lines[0].starts_with("Remark:") ||
         lines[0].starts_with("ptxas info") || lines[0].starts_with("ptxas warning");
}

}  // namespace

std::string summarize_log(std::string_view log) {
  std::string summary;
  std::size_t left_out = 0;
  const std::vector<Lines> diagnostics = diagnostics_of(trim(log));
  const bool has_error = !std::ranges::all_of(diagnostics, is_warning);
  for (const Lines& lines : diagnostics) {
    if (summary.size() > kSummaryLimit / 2 || (has_error && is_warning(lines))) {
      ++left_out;
    } else {
      summary += render(lines);
    }
  }
  summary = std::string(trim(summary));
  return left_out ? concat(summary, "\n(", left_out, " more in the error's log, warnings included)") : summary;
}

std::string without_diagnostics(std::string_view log, std::string_view word) {
  if (log.find(word) == std::string_view::npos) return std::string(log);
  std::string kept;
  for (const Lines& lines : diagnostics_of(log)) {
    if (std::ranges::any_of(lines, [&](std::string_view line) { return line.find(word) != std::string_view::npos; }))
      continue;
    for (const std::string_view line : lines) kept += concat(line, "\n");
  }
  return kept;
}

}  // namespace cupola::compiler
