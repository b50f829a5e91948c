#include "checks/report.hpp"

#include "cupola/support/text.hpp"

namespace cupola::emulator {
namespace {

std::string tuple(const Dim3& value) { return concat('(', value[0], ", ", value[1], ", ", value[2], ')'); }

}  // namespace

std::string Site::string() const { return concat(*file, ':', line); }

bool is_toolkit_header(std::string_view path) {
  for (const char* part : {"/include/cccl/", "/include/cub/", "/include/cuda/", "/include/thrust/", "/include/crt/",
                           "cooperative_groups", "__nv_nvrtc_builtin_header", "/numba_cuda/"}) {
    if (path.find(part) != std::string_view::npos) return true;
  }
  for (const char* start : {"cuda_", "sm_", "device_", "math_", "texture_", "surface_", "vector_", "mma."}) {
    const std::size_t found = path.rfind(concat("/include/", start));
    if (found != std::string_view::npos && path.rfind('/') == found + 8) return true;
  }
  return false;
}

std::string readable_name(const std::string& symbol) {
  std::string name = demangle(symbol);
  for (std::size_t tag = 0; (tag = name.find("[abi:", tag)) != std::string::npos;) {
    name.erase(tag, std::min(name.find(']', tag), name.size()) - tag + 1);
  }
  // A view's full type fills several lines.
  for (std::size_t start = 0; (start = name.find("::mdspan<", start)) != std::string::npos; ++start) {
    std::size_t end = start = name.find('<', start), comma = 0;
    for (int depth = 0; end < name.size() && (depth += (name[end] == '<') - (name[end] == '>')) > 0; ++end) {
      if (depth == 1 && name[end] == ',' && !comma) comma = end;
    }
    if (comma) name.replace(comma, end - comma, ", ...");
  }
  return name;
}

Dim3 coordinates(std::uint64_t index, const Dim3& sizes) {
  if (index < sizes[0]) return {static_cast<std::uint32_t>(index), 0, 0};
  return {static_cast<std::uint32_t>(index % sizes[0]), static_cast<std::uint32_t>(index / sizes[0] % sizes[1]),
          static_cast<std::uint32_t>(index / sizes[0] / sizes[1])};
}

std::string where(const Fault& fault) {
  return concat(fault.file, ':', fault.line, " in kernel ", fault.kernel, ", block ", tuple(fault.block), ", thread ",
                tuple(fault.thread));
}

Fault LaunchRecord::fault(Fault::Kind kind, const std::string& problem, std::uint32_t site, std::uint64_t block_index,
                          unsigned thread) const {
  const Site& place = (*sites)[site < sites->size() ? site : 0];
  Fault result{.kind = kind,
               .kernel = readable_name(symbol),
               .file = *place.file,
               .line = place.line,
               .block = coordinates(block_index, grid),
               .thread = coordinates(thread, block)};
  result.message = concat(problem, "\n  at ", where(result));
  return result;
}

const char* to_string(AccessKind kind) {
  if (is_atomic(kind)) return is_write(kind) ? "atomic or volatile write" : "atomic or volatile read";
  return is_write(kind) ? "write" : "read";
}

}  // namespace cupola::emulator
