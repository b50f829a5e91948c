// A search's results for people.

#include <algorithm>
#include <cstdio>
#include <numeric>

#include "cupola/support/text.hpp"
#include "support/strings.hpp"
#include "tune/search.hpp"

namespace cupola {
namespace {

using Outcome = Trial::Outcome;

struct Row {
  std::array<std::string, 4> cells;
  /// Its time as a share of the longest, or 0.
  double share;
};

const Row kHeading{{"Candidate", "Time", "Spread", "Against the best"}, 0};

std::string failure_of(const Trial& trial) {
  if (trial.outcome == Outcome::skipped) return "skipped";
  // A compiler's message starts with a line that only says that it failed.
  const std::vector<std::string_view> lines = split(trial.problem, '\n');
  const auto telling =
      std::ranges::find_if(lines, [](std::string_view line) { return line.find("error") != line.npos; });
  const char* what = trial.outcome == Outcome::wrong_result    ? "wrong result"
                     : trial.outcome == Outcome::cannot_launch ? "cannot launch"
                                                               : "does not compile";
  return concat(what, ": ", trim(telling == lines.end() ? lines.front() : *telling));
}

std::vector<Row> rows_of(const TuningResults& results, const std::vector<Candidate>& candidates) {
  const std::vector<Trial>& trials = results.trials;
  std::vector<std::size_t> order(trials.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t index) {
    return std::tuple(index != results.best, trials[index].outcome != Outcome::timed, trials[index].median, index);
  });
  const double best = trials.at(results.best).median, longest = std::ranges::max(trials, {}, &Trial::median).median;
  std::vector<Row> rows;
  for (const std::size_t index : order) {
    const Trial& trial = trials[index];
    if (trial.outcome != Outcome::timed) {
      rows.push_back({{describe(candidates.at(index)), "", "", failure_of(trial)}, 0});
      continue;
    }
    char ratio[32];
    std::snprintf(ratio, sizeof ratio, "%.2fx", best > 0 ? trial.median / best : 1);
    rows.push_back({{describe(candidates.at(index)), format_seconds(trial.median), format_seconds(trial.spread),
                     index == results.best ? "best" : ratio},
                    longest > 0 ? trial.median / longest : 0});
  }
  return rows;
}

std::string title_of(const TuningResults& results) {
  return results.subject + (results.was_stored ? ", as stored earlier" : "");
}

std::size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

std::string escaped(std::string_view text) {
  return replace_all(replace_all(replace_all(text, "&", "&amp;"), "<", "&lt;"), ">", "&gt;");
}

}  // namespace

std::string to_table(const TuningResults& results, const std::vector<Candidate>& candidates) {
  std::vector<Row> rows = rows_of(results, candidates);
  rows.insert(rows.begin(), kHeading);
  std::array<std::size_t, 3> widths{};
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], width_of(row.cells[i]));
  }
  std::string text = title_of(results);
  for (const Row& row : rows) {
    text += '\n';
    for (std::size_t i = 0; i < widths.size(); ++i)
      text += row.cells[i] + std::string(widths[i] + 2 - width_of(row.cells[i]), ' ');
    text += row.cells.back();
  }
  return text;
}

std::string to_html(const TuningResults& results, const std::vector<Candidate>& candidates) {
  constexpr int kLongestBar = 240;
  std::string html = concat("<table><caption>", escaped(title_of(results)), "</caption><tr>");
  for (const std::string& cell : kHeading.cells) html += concat("<th style=\"text-align:left\">", cell, "</th>");
  html += "<th></th></tr>";
  const char* colour = "#2e9e4f";
  for (const auto& [cells, share] : rows_of(results, candidates)) {
    html += "<tr>";
    for (const std::string& cell : cells) html += concat("<td style=\"text-align:left\">", escaped(cell), "</td>");
    html += concat("<td><svg width=\"", kLongestBar, "\" height=\"12\"><rect height=\"12\" width=\"",
                   static_cast<int>(share * kLongestBar), "\" fill=\"", std::exchange(colour, "#7a8fa6"),
                   "\"/></svg></td></tr>");
  }
  return html + "</table>";
}

}  // namespace cupola
