#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "cupola/support/text.hpp"
#include "cupola/system/diagnosis.hpp"

namespace cupola::system {
namespace {

using pathfinder::Kind;
using pathfinder::Search;

constexpr std::string_view kBold = "1";
constexpr std::string_view kFaint = "2";
constexpr std::string_view kGreen = "32";
constexpr std::array<std::string_view, 3> kSeverityColors{"36", "33", "1;31"};
constexpr std::size_t kLabelWidth = 17;

std::string padded(std::string text, std::size_t width) {
  text.resize(std::max(width, text.size() + 1), ' ');
  return text;
}

std::string spaced(std::string key) {
  std::ranges::replace(key, '_', ' ');
  return key;
}

class TextWriter {
 public:
  explicit TextWriter(const ReportStyle& style) : style_(style) {}

  std::string colored(std::string_view color, const std::string& text) const {
    return style_.color ? concat("\033[", color, 'm', text, "\033[0m") : text;
  }
  void line(const std::string& text) { lines_.push_back(text); }
  void heading(const std::string& title) {
    if (!lines_.empty()) line("");
    line(colored(kBold, title));
  }
  void row(const std::string& label, const std::string& value) { line(padded("  " + label, kLabelWidth) + value); }

  /// Fills lines with `pieces`, after `lead`, which takes `indent` columns. A piece is never broken.
  void wrap(std::string lead, std::size_t indent, const std::vector<std::string>& pieces) {
    std::size_t column = indent;
    for (const std::string& piece : pieces) {
      if (column > indent && std::cmp_greater(column + 1 + piece.size(), style_.width)) {
        line(std::exchange(lead, std::string(indent, ' ')));
        column = indent;
      }
      const std::string_view gap = column > indent ? " " : "";
      lead.append(gap).append(piece);
      column += gap.size() + piece.size();
    }
    line(lead);
  }
  void list(const std::string& label, std::vector<std::string> items) {
    for (std::size_t i = 0; i + 1 < items.size(); ++i) items[i] += ',';
    const std::string lead = padded("    " + label, kLabelWidth + 4);
    if (!items.empty()) wrap(lead, lead.size(), items);
  }

  std::string finish() const { return join(lines_, "\n"); }

 private:
  ReportStyle style_;
  std::vector<std::string> lines_;
};

void write_section(TextWriter& out, const ReportSection& section) {
  std::string title = spaced(section.key);
  title[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(title[0])));
  out.heading(title);
  bool is_empty = true;
  for (const auto& [key, value] : section.facts) {
    const std::string* text = std::get_if<std::string>(&value);
    const bool* flag = std::get_if<bool>(&value);
    if (!text && !(flag && *flag)) continue;
    out.row(spaced(key), text ? *text : "yes");
    is_empty = false;
  }
  if (is_empty) out.line("  none");
}

void write_gpus(TextWriter& out, const std::vector<GpuFacts>& gpus) {
  out.heading("GPUs");
  for (std::size_t i = 0; i < gpus.size(); ++i) {
    out.line(concat("  ", i, ": ", gpus[i].name, ", compute capability ", gpus[i].compute_capability, ", ",
                    format_bytes(gpus[i].memory), gpus[i].integrated ? ", integrated" : ""));
  }
  if (gpus.empty()) out.line("  none");
}

/// A component's folder and how it was found, or "".
std::string origin_of(const Search& search) {
  if (!search.found) return {};
  const auto& [path, found_via, version] = *search.found;
  return concat(search.kind == Kind::headers ? path : path.parent_path(), " (", found_via, ')');
}

std::string name_and_version(const Search& search) {
  if (!search.found) return search.name;
  if (search.found->version) return concat(search.name, ' ', *search.found->version);
  const std::string file = search.found->path.filename();
  const std::size_t suffix = file.find(".so.");
  return suffix == std::string::npos ? search.name : concat(search.name, " (", file.substr(suffix), ')');
}

/// Components come by the dozen from a few folders, so each folder is named once.
void write_components(TextWriter& out, const std::vector<Search>& components) {
  out.heading("Components");
  std::vector<std::string> origins;
  for (const Search& search : components) {
    if (search.found && std::ranges::count(origins, origin_of(search)) == 0) origins.push_back(origin_of(search));
  }
  origins.emplace_back();
  for (const std::string& origin : origins) {
    out.line("  " + (origin.empty() ? out.colored(kFaint, "Not found (`cupola find NAME` says why)") : origin));
    for (const Kind kind : pathfinder::kKinds) {
      std::vector<std::string> names;
      for (const Search& search : components) {
        if (search.kind == kind && origin_of(search) == origin) names.push_back(name_and_version(search));
      }
      out.list(describe(kind), std::move(names));
    }
  }
}

void write_problems(TextWriter& out, const Diagnosis& diagnosis) {
  constexpr std::size_t indent = 11;
  out.heading("Findings");
  for (const pathfinder::Problem& problem : diagnosis.problems) {
    const std::vector<std::string_view> words = split(problem.message, ' ');
    const std::string_view color = kSeverityColors.at(static_cast<std::size_t>(problem.severity));
    out.wrap("  " + out.colored(color, padded(describe(problem.severity), indent - 2)), indent,
             {words.begin(), words.end()});
    // Never wrapped, so that a command can be copied whole.
    if (!problem.fix.empty()) out.line(std::string(indent, ' ') + "fix: " + out.colored(kBold, problem.fix));
  }
  if (!diagnosis.healthy()) return;
  const bool warned = !diagnosis.problems.empty() && diagnosis.problems[0].severity == pathfinder::Severity::warning;
  out.line("  " + (warned ? "No errors, only warnings." : out.colored(kGreen, "No faults found.")));
}

}  // namespace

std::string Diagnosis::text(const ReportStyle& style) const {
  TextWriter out(style);
  for (const ReportSection& section : sections) {
    write_section(out, section);
    if (section.key == "driver") write_gpus(out, machine.gpus);
  }
  write_components(out, components);
  write_problems(out, *this);
  return out.finish();
}

}  // namespace cupola::system
