#include <nlohmann/json.hpp>

#include "cupola/system/diagnosis.hpp"

namespace cupola::system {
namespace {

using Json = nlohmann::ordered_json;

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json to_json(const ReportSection& section) {
  Json facts = Json::object();
  for (const auto& [key, value] : section.facts) {
    const std::string* text = std::get_if<std::string>(&value);
    const bool* flag = std::get_if<bool>(&value);
    facts[key] = flag ? Json(*flag) : text_or_null(text ? *text : "");
  }
  return facts;
}

Json to_json(const GpuFacts& gpu) {
  return {{"name", gpu.name},
          {"compute_capability", gpu.compute_capability.string()},
          {"memory", gpu.memory},
          {"integrated", gpu.integrated}};
}

Json to_json(const pathfinder::Search& search) {
  const pathfinder::Located found = search.found.value_or(pathfinder::Located{});
  return {{"name", search.name},
          {"kind", describe(search.kind)},
          {"path", text_or_null(found.path)},
          {"version", text_or_null(found.version ? found.version->string() : "")},
          {"found_via", text_or_null(found.found_via)}};
}

Json to_json(const pathfinder::Problem& problem) {
  return {{"severity", describe(problem.severity)}, {"message", problem.message}, {"fix", text_or_null(problem.fix)}};
}

template <class T>
Json to_json(const std::vector<T>& items) {
  Json list = Json::array();
  for (const T& item : items) list.push_back(to_json(item));
  return list;
}

}  // namespace

std::string Diagnosis::json() const {
  Json report{{"healthy", healthy()}};
  for (const ReportSection& section : sections) report[section.key] = to_json(section);
  report["gpus"] = to_json(machine.gpus);
  report["components"] = to_json(components);
  report["problems"] = to_json(problems);
  return report.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace cupola::system
