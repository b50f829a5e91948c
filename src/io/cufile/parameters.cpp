#include <algorithm>
#include <climits>

#include "cupola/support/text.hpp"
#include "io/cufile/driver.hpp"

namespace cupola::io::cufile {
namespace {

constexpr std::array<std::string_view, 6> kLogLevels{"ERROR", "WARN", "NOTICE", "INFO", "DEBUG", "TRACE"};

/// The library's own answer. It has an error, rather than "", for a text that is not set.
Value ask(const Parameter& row) {
  if (row.kind == Parameter::number) {
    std::size_t value = 0;
    api::cuFileGetParameterSizeT(static_cast<CUFileSizeTConfigParameter_t>(row.id), &value);
    return std::uint64_t{value};
  }
  if (row.kind == Parameter::flag) {
    bool value = false;
    api::cuFileGetParameterBool(static_cast<CUFileBoolConfigParameter_t>(row.id), &value);
    return value;
  }
  std::array<char, PATH_MAX + 1> text{};
  api::cuFileGetParameterString.unchecked(static_cast<CUFileStringConfigParameter_t>(row.id), text.data(), PATH_MAX);
  return text.data();
}

/// Until its first open, cuFile answers 0 for "not set". Setting that again would crash it, or turn features off.
Value next_value(const Parameter& row) {
  const bool can_ask = api::cuFileGetParameterSizeT.available();
  if (row.kind == Parameter::text) return row.name == "log_level" ? "WARN" : "";
  if (row.kind == Parameter::flag) return row.hidden_default != 0 || (can_ask && std::get<bool>(ask(row)));
  if (const std::uint64_t value = can_ask ? std::get<std::uint64_t>(ask(row)) : 0) return value;
  return row.name == "max_direct_io_size_kb" && version() >= kFirstWithVectors ? row.limits.highest
                                                                               : row.hidden_default;
}

void check(const Parameter& row, const Value& value) {
  constexpr std::array kinds{"a number", "true or false", "a string"};
  if (value.index() != static_cast<std::size_t>(row.kind)) {
    throw TypeError(concat(row.name, " must be ", kinds.at(row.kind), ", not ", kinds.at(value.index())));
  }
  if (row.kind == Parameter::number) check_limits(limits(row.name), std::get<std::uint64_t>(value), concat(row.name));
  if (row.kind != Parameter::text) return;
  const auto& text = std::get<std::string>(value);
  if (row.name == "log_level" && std::ranges::count(kLogLevels, text) == 0) {
    throw ValueError(
        concat("log_level must be one of ", join({kLogLevels.begin(), kLogLevels.end()}), ", not \"", text, '"'));
  }
  if (text.size() >= PATH_MAX || text.find('\0') != std::string::npos) {
    throw ValueError(concat(row.name, " must be a path of under ", PATH_MAX, " bytes with no NUL in it"));
  }
}

}  // namespace

Value current_value(const Guard& guard, const Parameter& row) {
  if (api::cuFileUseCount.unchecked() > 0) {
    return row.name == "skip_topology_detection" && guard->skipped_topology ? Value(true) : ask(row);
  }
  if (const auto staged = guard->staged.find(row.name); staged != guard->staged.end()) return staged->second;
  // Asked in any case: a parameter that this release has dropped is refused, whatever cufile.json says of it.
  const Value unconfigured = next_value(row);
  const Configuration configuration = Configuration::read();
  const Value* configured = configuration.find(row.name);
  return configured ? *configured : unconfigured;
}

Value get(std::string_view name) { return current_value(Guard(), parameter(name)); }

void set(std::string_view name, const Value& value) {
  const Parameter& row = parameter(name);
  check(row, value);
  const Guard guard;
  if (api::cuFileUseCount.unchecked() > 0) {
    fail(CU_FILE_DRIVER_ALREADY_OPEN, "cuFileSetParameter", concat(name, " can be set only while cuFile is closed"));
  }
  if (row.kind == Parameter::number) {
    api::cuFileSetParameterSizeT(static_cast<CUFileSizeTConfigParameter_t>(row.id), std::get<std::uint64_t>(value));
  } else if (row.kind == Parameter::flag) {
    api::cuFileSetParameterBool(static_cast<CUFileBoolConfigParameter_t>(row.id), std::get<bool>(value));
  } else if (const auto& text = std::get<std::string>(value); !text.empty()) {
    api::cuFileSetParameterString(static_cast<CUFileStringConfigParameter_t>(row.id), text.c_str());
  }
  guard->staged[row.name] = value;
}

Limits limits(std::string_view name) {
  const Parameter& row = parameter(name);
  if (row.kind != Parameter::number) throw TypeError(concat(name, " is not a number, and has no range"));
  // cuFile's own query lacks some ranges, and in older versions opens it.
  return name == "max_io_threads" && version() < kFirstWithoutDriver ? Limits{0, 32} : row.limits;
}

}  // namespace cupola::io::cufile
