#include "io/cufile/configuration.hpp"

#include <cufile.h>
#include <unistd.h>

#include <algorithm>

#include "cupola/support/error.hpp"
#include "cupola/support/files.hpp"
#include "cupola/support/text.hpp"
#include "io/json.hpp"
#include "support/strings.hpp"
#include "support/variables.hpp"

namespace cupola::io::cufile {
namespace {

using enum Parameter::Kind;

constexpr std::uint64_t kMostKb = UINT64_MAX / 4096 * 4;
constexpr std::uint64_t kLargestFile = 1 << 20;

// clang-format off
constexpr Parameter kParameters[] = {
    {"stats_level", number, CUFILE_PARAM_PROFILE_STATS, "profile", "cufile_stats", "CUFILE_STATS_LEVEL", {0, 3}},
    {"max_io_queue_depth", number, CUFILE_PARAM_EXECUTION_MAX_IO_QUEUE_DEPTH, "execution", {}, nullptr, {1, 256}, 128},
    {"max_io_threads", number, CUFILE_PARAM_EXECUTION_MAX_IO_THREADS, "execution", {}, nullptr, {0, 128}},
    {"min_io_threshold_size_kb", number, CUFILE_PARAM_EXECUTION_MIN_IO_THRESHOLD_SIZE_KB, "execution", {}, nullptr,
     {4, UINT32_MAX}, 1024},
    {"max_request_parallelism", number, CUFILE_PARAM_EXECUTION_MAX_REQUEST_PARALLELISM, "execution", {}, nullptr,
     {0, 8}},
    {"max_direct_io_size_kb", number, CUFILE_PARAM_PROPERTIES_MAX_DIRECT_IO_SIZE_KB, "properties", {}, nullptr,
     {64, 16384, 64}, 1024},
    {"max_device_cache_size_kb", number, CUFILE_PARAM_PROPERTIES_MAX_DEVICE_CACHE_SIZE_KB, "properties", {},
     "CUFILE_MAX_DEVICE_CACHE_SIZE", {0, kMostKb, 4}, 131072},
    {"per_buffer_cache_size_kb", number, CUFILE_PARAM_PROPERTIES_PER_BUFFER_CACHE_SIZE_KB, "properties", {},
     "CUFILE_PER_BUFFER_CACHE_SIZE", {64, 16384, 64}, 1024},
    {"max_device_pinned_mem_size_kb", number, CUFILE_PARAM_PROPERTIES_MAX_DEVICE_PINNED_MEM_SIZE_KB, "properties", {},
     nullptr, {64, kMostKb, 4}, kMostKb},
    {"io_batchsize", number, CUFILE_PARAM_PROPERTIES_IO_BATCHSIZE, "properties", {}, nullptr, {1, 256}, 128},
    {"poll_mode_max_size_kb", number, CUFILE_PARAM_POLLTHRESHOLD_SIZE_KB, "properties", {}, nullptr,
     {4, kMostKb, 4}, 4},
    {"max_batch_io_timeout_msecs", number, CUFILE_PARAM_PROPERTIES_BATCH_IO_TIMEOUT_MS, "properties", {}, nullptr,
     {1, 1000}, 5},

    {"use_poll_mode", flag, CUFILE_PARAM_PROPERTIES_USE_POLL_MODE, "properties"},
    {"allow_compat_mode", flag, CUFILE_PARAM_PROPERTIES_ALLOW_COMPAT_MODE, "properties", {}, "CUFILE_ALLOW_COMPAT_MODE",
     {0, 1}, 1},
    {"force_compat_mode", flag, CUFILE_PARAM_FORCE_COMPAT_MODE, "properties", {}, "CUFILE_FORCE_COMPAT_MODE"},
    {"api_check_aggressive", flag, CUFILE_PARAM_FS_MISC_API_CHECK_AGGRESSIVE, "miscellaneous"},
    {"parallel_io", flag, CUFILE_PARAM_EXECUTION_PARALLEL_IO, "execution"},
    {"nvtx", flag, CUFILE_PARAM_PROFILE_NVTX, "profile", {}, "CUFILE_NVTX"},
    {"allow_system_memory", flag, CUFILE_PARAM_PROPERTIES_ALLOW_SYSTEM_MEMORY, "properties", {}, nullptr, {0, 1}, 1},
    {"use_pci_p2pdma", flag, CUFILE_PARAM_USE_PCIP2PDMA, "properties", {}, "CUFILE_USE_PCIP2PDMA"},
    {"prefer_iouring", flag, CUFILE_PARAM_PREFER_IO_URING, "properties"},
    {"force_odirect_mode", flag, CUFILE_PARAM_FORCE_ODIRECT_MODE, "properties"},
    {"skip_topology_detection", flag, CUFILE_PARAM_SKIP_TOPOLOGY_DETECTION, "miscellaneous", {},
     "CUFILE_SKIP_TOPOLOGY_DETECTION"},
    {"stream_memops_bypass", flag, CUFILE_PARAM_STREAM_MEMOPS_BYPASS, "miscellaneous", {},
     "CUFILE_STREAM_MEMOPS_BYPASS"},

    {"log_level", text, CUFILE_PARAM_LOGGING_LEVEL, "logging", "level", "CUFILE_LOGGING_LEVEL"},
    {"log_file", text, CUFILE_PARAM_ENV_LOGFILE_PATH, {}, {}, "CUFILE_LOGFILE_PATH"},
    {"log_dir", text, CUFILE_PARAM_LOG_DIR, "logging", "dir"},
};
// clang-format on

[[noreturn]] void refuse(const Limits& limits, const std::string& shown, const std::string& subject) {
  throw ValueError(concat(subject, " must be ", limits.step > 1 ? concat("a multiple of ", limits.step, ' ') : "",
                          "from ", limits.lowest, " to ", limits.highest, ", not ", shown));
}

std::uint64_t to_number(const Limits& limits, const Json& value, const std::string& subject) {
  // cuFile takes 1024.0 for 1024.
  const std::string_view digits = std::string_view(value.text).substr(0, value.text.find_last_not_of('0') + 1);
  const auto parsed = value.kind == Json::number && digits.ends_with('.')
                          ? parse_unsigned(digits.substr(0, digits.size() - 1))
                          : value.to_unsigned();
  if (!parsed) refuse(limits, value.describe(), subject);
  check_limits(limits, *parsed, subject);
  return *parsed;
}

/// cuFile takes no number for a switch, not even 0 or 1.
bool to_flag(const Json& value, const std::string& subject) {
  if (value.kind != Json::boolean) throw ValueError(concat(subject, " must be true or false, not ", value.describe()));
  return value.text == "true";
}

Value from_json(const Parameter& row, const Json& value, const std::string& subject) {
  if (row.kind == number) return to_number(row.limits, value, subject);
  if (row.kind == text && value.kind == Json::string) return value.text;
  if (row.kind == flag) return to_flag(value, subject);
  throw ValueError(concat(subject, " must be a string, not ", value.describe()));
}

std::vector<std::size_t> to_numbers(const Json* list, std::vector<std::size_t> fallback, const std::string& subject) {
  if (!list) return fallback;
  if (list->kind != Json::array) throw ValueError(concat(subject, " must be arrays, not ", list->describe()));
  std::vector<std::size_t> numbers;
  numbers.reserve(list->items.size());
  for (const Json& item : list->items) numbers.push_back(to_number({0, UINT32_MAX}, item, subject));
  return numbers;
}

void check_structure(const Json& root, const std::string& file) {
  if (root.kind != Json::object) throw ValueError(concat(file, " must hold an object, not ", root.describe()));
  for (const char* name : {"logging", "profile", "execution", "properties", "fs", "block", "denylist", "sparse",
                           "miscellaneous", "properties.gpu_bounce_buffer_slab_config"}) {
    if (const Json* section = root.find(name); section && section->kind != Json::object) {
      throw ValueError(concat(name, " in ", file, " must be an object, not ", section->describe()));
    }
  }
  const std::string pool = concat("posix_pool_slab_size_kb and posix_pool_slab_count in ", file);
  check_slabs(to_numbers(root.find("properties.posix_pool_slab_size_kb"), {4, 1024, 16384}, pool),
              to_numbers(root.find("properties.posix_pool_slab_count"), {128, 64, 64}, pool), pool);
}

/// cuFile goes on without a file that it cannot open.
Json read_json(const std::string& file) {
  std::error_code ignored;
  const auto status = std::filesystem::status(file, ignored);
  if (!exists(status) || access(file.c_str(), R_OK) != 0) return {};
  if (!is_regular_file(status)) throw ValueError(concat("cuFile's configuration ", file, " is not a regular file"));
  Json root = Json::parse(read_file(file, kLargestFile), file, Json::Dialect::commented);
  check_structure(root, file);
  return root;
}

/// Adds the switches such as block.nvme.use_pci_p2pdma. Each release has more kinds of storage, so none is named here.
void read_p2pdma_switches(const Json& root, const char* file, std::map<std::string, bool>& switches) {
  for (const char* section : {"fs", "block"}) {
    const Json* kinds = root.find(section);
    if (!kinds) continue;
    for (const Json& kind : kinds->items) {
      const std::string path = concat(section, '.', kind.key, ".use_pci_p2pdma");
      if (const Json* value = kind.find("use_pci_p2pdma")) switches[path] = to_flag(*value, concat(path, " in ", file));
    }
  }
}

std::optional<Value> from_variable(const Parameter& row) {
  const std::optional<std::string> value = row.variable ? get_variable(row.variable) : std::nullopt;
  // An empty size counts as 0.
  if (!value || (value->empty() && row.limits.lowest == 0)) return std::nullopt;
  if (row.kind == text) return *value;
  if (row.kind == flag) return lower_case(*value) == "true" || value == "1";
  const auto parsed = parse_unsigned(trim(*value));
  if (!parsed) refuse(row.limits, concat('"', *value, '"'), row.variable);
  check_limits(row.limits, *parsed, row.variable);
  return *parsed;
}

}  // namespace

std::span<const Parameter> parameters() { return kParameters; }

std::vector<std::string> parameter_names() {
  std::vector<std::string> names;
  for (const Parameter& row : kParameters) names.emplace_back(row.name);
  return names;
}

const Parameter& parameter(std::string_view name) {
  const auto* found = std::ranges::find(kParameters, name, &Parameter::name);
  if (found != std::end(kParameters)) return *found;
  throw ValueError(concat("cuFile has no parameter \"", name, "\"; it has: ", join(parameter_names())));
}

const Parameter* parameter(Parameter::Kind kind, int id) {
  const auto* found =
      std::ranges::find_if(kParameters, [&](const Parameter& row) { return row.kind == kind && row.id == id; });
  return found == std::end(kParameters) ? nullptr : found;
}

void check_limits(const Limits& limits, std::uint64_t value, const std::string& subject) {
  if (value < limits.lowest || value > limits.highest || value % limits.step) refuse(limits, concat(value), subject);
}

void check_slabs(std::span<const std::size_t> sizes, std::span<const std::size_t> counts, const std::string& subject) {
  if (sizes.size() != counts.size()) {
    throw ValueError(concat(subject, " must be equally long, not ", sizes.size(), " and ", counts.size()));
  }
  for (const std::size_t size : sizes) check_limits({4, UINT32_MAX / 4 * 4, 4}, size, "each size of " + subject);
  for (const std::size_t count : counts) check_limits({0, 1 << 20}, count, "each count of " + subject);
}

Configuration Configuration::read(const char* system_file) {
  const VariableSnapshot variables;
  const std::string user_file = get_variable("CUFILE_ENV_PATH_JSON").value_or("");
  Configuration result;
  std::map<std::string, bool> p2pdma_switches;
  // The user's file does not replace the system's: cuFile reads both, and then the environment.
  for (const char* file : {system_file, user_file.c_str()}) {
    const Json root = file ? read_json(file) : Json();
    read_p2pdma_switches(root, file, p2pdma_switches);
    result.has_bounce_slabs |= root.find("properties.gpu_bounce_buffer_slab_config") != nullptr;
    for (const Parameter& row : kParameters) {
      const std::string path = concat(row.section, '.', row.key.empty() ? row.name : row.key);
      if (const Json* value = root.find(path)) {
        result.values[row.name] = from_json(row, *value, concat(path, " in ", file));
      }
    }
  }
  for (const Parameter& row : kParameters) {
    if (auto value = from_variable(row)) result.values[row.name] = std::move(*value);
  }
  result.has_p2pdma_storage = std::ranges::any_of(p2pdma_switches, [](const auto& entry) { return entry.second; });
  return result;
}

Configuration Configuration::read() { return read("/etc/cufile.json"); }

const Value* Configuration::find(std::string_view name) const {
  const auto found = values.find(name);
  return found == values.end() ? nullptr : &found->second;
}

bool Configuration::flag(std::string_view name) const {
  const Value* value = find(name);
  return value && std::get<bool>(*value);
}

}  // namespace cupola::io::cufile
