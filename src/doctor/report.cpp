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

class Page {
 public:
  explicit Page(const ReportStyle& style) : style_(style) {}

  std::string painted(std::string_view color, const std::string& text) const {
    return style_.color ? concat("\033[", color, 'm', text, "\033[0m") : text;
  }
  void line(const std::string& text) { lines_.push_back(text); }
  void heading(const std::string& title) {
    if (!lines_.empty()) line("");
    line(painted(kBold, title));
  }
  void row(const std::string& label, const std::string& value) { line(padded("  " + label, kLabelWidth) + value); }

  /// Fills lines with `pieces`, after `lead`, which takes `indent` columns. A piece is never broken.
  void flow(std::string lead, std::size_t indent, const std::vector<std::string>& pieces) {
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
    if (!items.empty()) flow(lead, lead.size(), items);
  }

  std::string finish() const { return join(lines_, "\n"); }

 private:
  ReportStyle style_;
  std::vector<std::string> lines_;
};

void write_section(Page& page, const ReportSection& section) {
  std::string title = spaced(section.key);
  title[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(title[0])));
  page.heading(title);
  bool is_empty = true;
  for (const auto& [key, value] : section.facts) {
    const std::string* text = std::get_if<std::string>(&value);
    const bool* flag = std::get_if<bool>(&value);
    if (!text && !(flag && *flag)) continue;
    page.row(spaced(key), text ? *text : "yes");
    is_empty = false;
  }
  if (is_empty) page.line("  none");
}

void write_gpus(Page& page, const std::vector<GpuFacts>& gpus) {
  page.heading("GPUs");
  for (std::size_t i = 0; i < gpus.size(); ++i) {
    page.line(concat("  ", i, ": ", gpus[i].name, ", compute capability ", gpus[i].compute_capability, ", ",
                     format_bytes(gpus[i].memory), gpus[i].integrated ? ", integrated" : ""));
  }
  if (gpus.empty()) page.line("  none");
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
void write_components(Page& page, const std::vector<Search>& components) {
  page.heading("Components");
  std::vector<std::string> origins;
  for (const Search& search : components) {
    if (search.found && std::ranges::count(origins, origin_of(search)) == 0) origins.push_back(origin_of(search));
  }
  origins.emplace_back();
  for (const std::string& origin : origins) {
    page.line("  " + (origin.empty() ? page.painted(kFaint, "Not found (`cupola find NAME` says why)") : origin));
    for (const Kind kind : pathfinder::kKinds) {
      std::vector<std::string> names;
      for (const Search& search : components) {
        if (search.kind == kind && origin_of(search) == origin) names.push_back(name_and_version(search));
      }
      page.list(describe(kind), std::move(names));
    }
  }
}

void write_problems(Page& page, const Diagnosis& diagnosis) {
  constexpr std::size_t indent = 11;
  page.heading("Findings");
  for (const pathfinder::Problem& problem : diagnosis.problems) {
    const std::vector<std::string_view> words = split(problem.message, ' ');
    const std::string_view color = kSeverityColors.at(static_cast<std::size_t>(problem.severity));
    page.flow("  " + page.painted(color, padded(describe(problem.severity), indent - 2)), indent,
              {words.begin(), words.end()});
    // Never wrapped, so that a command can be copied whole.
    if (!problem.fix.empty()) page.line(std::string(indent, ' ') + "fix: " + page.painted(kBold, problem.fix));
  }
  if (!diagnosis.healthy()) return;
  const bool warned = !diagnosis.problems.empty() && diagnosis.problems[0].severity == pathfinder::Severity::warning;
  page.line("  " + (warned ? "No errors, only warnings." : page.painted(kGreen, "No faults found.")));
}

}  // namespace

std::string Diagnosis::text(const ReportStyle& style) const {
  Page page(style);
  for (const ReportSection& section : sections) {
    write_section(page, section);
    if (section.key == "driver") write_gpus(page, machine.gpus);
  }
  write_components(page, components);
  write_problems(page, *this);
  return page.finish();
}

}  // namespace cupola::system
