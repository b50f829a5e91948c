#include "compiler/emulation/recording.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>

#include "api/nvfatbin.hpp"
#include "api/nvrtc.hpp"
#include "compiler/backends/log.hpp"
#include "compiler/backends/tool_scope.hpp"
#include "compiler/emulation/image_ptx.hpp"
#include "compiler/emulation/linked_ptx.hpp"
#include "compiler/options.hpp"
#include "cupola/support/files.hpp"
#include "pathfinder/emulator.hpp"
#include "support/strings.hpp"

namespace cupola {
namespace api {
CUPOLA_LIBRARY_FUNCTION(nvjitlink, nvJitLinkAddFile, 12030);
}  // namespace api

namespace compiler {
namespace {

/// What each open handle has been given. Use it inside a ToolScope, so that a fork does not find its lock taken.
template <class State>
class Sessions {
 public:
  static State& of(void* handle) {
    const std::lock_guard lock(instance().mutex_);
    return instance().states_[handle];
  }
  static void close(void* handle) {
    const std::lock_guard lock(instance().mutex_);
    instance().states_.erase(handle);
  }

 private:
  static Sessions& instance() {
    static auto& sessions = *new Sessions;
    return sessions;
  }

  std::mutex mutex_;
  std::map<void*, State> states_;
};

struct Link {
  std::vector<std::string> flags;
  std::vector<LinkInput> inputs;
};

/// Each image, after its architecture.
using Fatbin = std::vector<std::pair<std::uint32_t, std::string>>;

/// No exception may reach a C caller.
template <auto kFailure, class Call>
auto guarded(const Call& call) noexcept {
  try {
    const ToolScope scope;
    return call();
  } catch (const std::exception&) {
    return kFailure;
  }
}

/// Nothing for a list that the library will refuse.
std::optional<std::vector<std::string>> copy_flags(std::int64_t count, const char* const* flags) {
  if (count < 0 || (count > 0 && (!flags || std::count(flags, flags + count, nullptr) > 0))) return std::nullopt;
  return std::vector<std::string>(flags, flags + count);
}

nvrtcResult compile_program(nvrtcProgram program, int count, const char* const* given) {
  return guarded<NVRTC_ERROR_INTERNAL_ERROR>([&] {
    std::optional<std::vector<std::string>> flags = copy_flags(count, given);
    if (!flags) return api::nvrtcCompileProgram.unchecked(program, count, given);
    const auto gives_lines = [](const std::string& flag) {
      return flag == "-G" || flag == "--device-debug" || flag == "-lineinfo" || flag == "--generate-line-info";
    };
    if (pathfinder::emulator_is_chosen() && std::ranges::none_of(*flags, gives_lines)) flags->emplace_back("-lineinfo");
    turn_compiler_cache_off(*flags);
    return api::nvrtcCompileProgram.unchecked(program, static_cast<int>(flags->size()), c_strings(*flags).data());
  });
}

nvrtcResult get_cubin(nvrtcProgram program, char* cubin) {
  return guarded<NVRTC_ERROR_INTERNAL_ERROR>([&] {
    const nvrtcResult status = api::nvrtcGetCUBIN.unchecked(program, cubin);
    if (status != NVRTC_SUCCESS) return status;
    std::size_t size = 0;
    api::nvrtcGetCUBINSize(program, &size);
    if (size > 0) keep_ptx({cubin, size}, {{"ptx", fetch_text(api::nvrtcGetPTXSize, api::nvrtcGetPTX, program)}});
    return status;
  });
}

nvJitLinkResult create_link(nvJitLinkHandle* link, std::uint32_t count, const char** given) {
  return guarded<NVJITLINK_ERROR_INTERNAL>([&] {
    std::optional<std::vector<std::string>> flags = copy_flags(count, given);
    if (!flags) return api::nvJitLinkCreate.unchecked(link, count, given);
    turn_linker_cache_off(*flags);
    const nvJitLinkResult status = api::nvJitLinkCreate.unchecked(link, flags->size(), c_strings(*flags).data());
    if (status == NVJITLINK_SUCCESS) Sessions<Link>::of(*link) = {std::move(*flags)};
    return status;
  });
}

nvJitLinkResult add_data(nvJitLinkHandle link, nvJitLinkInputType type, const void* data, std::size_t size,
                         const char* name) {
  return guarded<NVJITLINK_ERROR_INTERNAL>([&] {
    const nvJitLinkResult status = api::nvJitLinkAddData.unchecked(link, type, data, size, name);
    if (status != NVJITLINK_SUCCESS) return status;
    Sessions<Link>::of(link).inputs.push_back({type, {static_cast<const char*>(data), size}, name ? name : "ptx"});
    return status;
  });
}

nvJitLinkResult add_file(nvJitLinkHandle link, nvJitLinkInputType type, const char* path) {
  return guarded<NVJITLINK_ERROR_INTERNAL>([&] {
    const nvJitLinkResult status = api::nvJitLinkAddFile.unchecked(link, type, path);
    if (status == NVJITLINK_SUCCESS) Sessions<Link>::of(link).inputs.push_back({type, read_file(path), path});
    return status;
  });
}

nvJitLinkResult get_linked_cubin(nvJitLinkHandle link, void* cubin) {
  return guarded<NVJITLINK_ERROR_INTERNAL>([&] {
    const nvJitLinkResult status = api::nvJitLinkGetLinkedCubin.unchecked(link, cubin);
    if (status != NVJITLINK_SUCCESS) return status;
    std::size_t size = 0;
    api::nvJitLinkGetLinkedCubinSize(link, &size);
    const Link& session = Sessions<Link>::of(link);
    keep_linked_ptx({static_cast<const char*>(cubin), size}, session.inputs, session.flags);
    return status;
  });
}

nvJitLinkResult destroy_link(nvJitLinkHandle* link) {
  return guarded<NVJITLINK_ERROR_INTERNAL>([&] {
    if (link) Sessions<Link>::close(*link);
    return api::nvJitLinkDestroy.unchecked(link);
  });
}

nvFatbinResult note_entry(nvFatbinResult status, nvFatbinHandle fatbin, const void* code, std::size_t size,
                          const char* arch) {
  if (status != NVFATBIN_SUCCESS) return status;
  Sessions<Fatbin>::of(fatbin).emplace_back(std::strtoul(arch, nullptr, 10),
                                            std::string(static_cast<const char*>(code), size));
  return status;
}

nvFatbinResult add_ptx(nvFatbinHandle fatbin, const char* code, std::size_t size, const char* arch, const char* name,
                       const char* options) {
  return guarded<NVFATBIN_ERROR_INTERNAL>([&] {
    return note_entry(api::nvFatbinAddPTX.unchecked(fatbin, code, size, arch, name, options), fatbin, code, size, arch);
  });
}

nvFatbinResult add_cubin(nvFatbinHandle fatbin, const void* code, std::size_t size, const char* arch,
                         const char* name) {
  return guarded<NVFATBIN_ERROR_INTERNAL>([&] {
    return note_entry(api::nvFatbinAddCubin.unchecked(fatbin, code, size, arch, name), fatbin, code, size, arch);
  });
}

/// By default nvFatbin compresses its entries, after which they cannot be read.
nvFatbinResult get_fatbin(nvFatbinHandle fatbin, void* buffer) {
  return guarded<NVFATBIN_ERROR_INTERNAL>([&] {
    const nvFatbinResult status = api::nvFatbinGet.unchecked(fatbin, buffer);
    if (status != NVFATBIN_SUCCESS) return status;
    std::size_t size = 0;
    api::nvFatbinSize(fatbin, &size);
    std::vector<FatbinEntry> entries;
    for (const auto& [architecture, image] : Sessions<Fatbin>::of(fatbin)) entries.push_back({architecture, image});
    keep_ptx({static_cast<const char*>(buffer), size}, best_ptx(entries));
    return status;
  });
}

nvFatbinResult destroy_fatbin(nvFatbinHandle* fatbin) {
  return guarded<NVFATBIN_ERROR_INTERNAL>([&] {
    if (fatbin) Sessions<Fatbin>::close(*fatbin);
    return api::nvFatbinDestroy.unchecked(fatbin);
  });
}

}  // namespace

void* recording_function(std::string_view name) {
#define CUPOLA_STAND_IN(original, function) \
  if (name == #original) return reinterpret_cast<void*>(static_cast<decltype(&::original)>(function));
  CUPOLA_STAND_IN(nvrtcCompileProgram, compile_program)
  CUPOLA_STAND_IN(nvrtcGetCUBIN, get_cubin)
  CUPOLA_STAND_IN(nvJitLinkCreate, create_link)
  CUPOLA_STAND_IN(nvJitLinkAddData, add_data)
  CUPOLA_STAND_IN(nvJitLinkAddFile, add_file)
  CUPOLA_STAND_IN(nvJitLinkGetLinkedCubin, get_linked_cubin)
  CUPOLA_STAND_IN(nvJitLinkDestroy, destroy_link)
  CUPOLA_STAND_IN(nvFatbinAddPTX, add_ptx)
  CUPOLA_STAND_IN(nvFatbinAddCubin, add_cubin)
  CUPOLA_STAND_IN(nvFatbinGet, get_fatbin)
  CUPOLA_STAND_IN(nvFatbinDestroy, destroy_fatbin)
#undef CUPOLA_STAND_IN
  return nullptr;
}

}  // namespace compiler
}  // namespace cupola
