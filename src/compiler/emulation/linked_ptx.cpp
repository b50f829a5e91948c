#include "compiler/emulation/linked_ptx.hpp"

#include <algorithm>
#include <memory>
#include <set>

#include "api/nvrtc.hpp"
#include "compiler/backends/log.hpp"
#include "compiler/backends/tool_scope.hpp"
#include "compiler/backends/tools.hpp"
#include "compiler/cache/record.hpp"
#include "compiler/emulation/image_ptx.hpp"
#include "compiler/image/image.hpp"
#include "compiler/options.hpp"
#include "cupola/support/version.hpp"
#include "ptx/tokens.hpp"
#include "support/strings.hpp"

namespace cupola::compiler {
namespace {

constexpr std::string_view kRootsName = "__cupola_called_from_ptx";

/// A declaration or definition of a device function.
struct FunctionHead {
  /// The token before `.func`, such as `.extern`.
  std::string_view linkage;
  std::size_t offset;
  std::string name;
};

std::vector<FunctionHead> function_heads(std::string_view ptx) {
  std::vector<FunctionHead> heads;
  ptx::Tokens tokens(ptx);
  for (std::string_view before, token; !(token = tokens.next()).empty(); before = token) {
    if (token != ".func") continue;
    std::string_view name = tokens.next();
    if (name == "(") {
      while (!name.empty() && name != ")") name = tokens.next();
      name = tokens.next();
    }
    heads.push_back({before, static_cast<std::size_t>(token.data() - ptx.data()), std::string(name)});
  }
  return heads;
}

/// The functions that `sources` call, and that neither they nor the driver define.
std::set<std::string> undefined_functions(const PtxSources& sources) {
  std::set<std::string> called;
  std::set<std::string> defined{"vprintf", "malloc", "free", "__assertfail"};
  for (const PtxSource& source : sources) {
    for (FunctionHead& head : function_heads(source.text)) {
      if (head.linkage == ".extern") called.insert(std::move(head.name));
      if (head.linkage == ".visible" || head.linkage == ".weak") defined.insert(std::move(head.name));
    }
  }
  std::erase_if(called, [&](const std::string& name) { return defined.contains(name); });
  return called;
}

/// A link to PTX takes only LTO-IR, and drops the functions that none of it calls. This input takes their addresses.
LinkInput roots_for(const std::set<std::string>& functions, const std::vector<std::string>& link_flags) {
  std::string source;
  for (const std::string& name : functions) source += concat("extern \"C\" __device__ void ", name, "();\n");
  source += concat("__device__ void (*", kRootsName, "[])() = {", join({functions.begin(), functions.end()}), "};\n");
  std::vector<std::string> flags{"-dlto", "-rdc=true"};
  std::ranges::copy_if(link_flags, std::back_inserter(flags),
                       [](const auto& flag) { return flag.starts_with("-arch="); });
  turn_compiler_cache_off(flags);

  nvrtcProgram program = nullptr;
  api::nvrtcCreateProgram(&program, source.c_str(), "roots.cu", 0, nullptr, nullptr);
  const std::shared_ptr<void> owner(program, [](nvrtcProgram done) { api::nvrtcDestroyProgram.release(&done); });
  api::nvrtcCompileProgram(program, static_cast<int>(flags.size()), c_strings(flags).data());
  return {NVJITLINK_INPUT_LTOIR, fetch(api::nvrtcGetLTOIRSize, api::nvrtcGetLTOIR, program), "roots.cu"};
}

/// Takes the roots out again, and undoes the link's making `functions` local.
std::string export_functions(std::string ptx, const std::set<std::string>& functions) {
  const std::vector<FunctionHead> heads = function_heads(ptx);
  std::vector<std::size_t> offsets;
  for (const FunctionHead& head : heads) {
    const bool is_local = head.linkage != ".extern" && head.linkage != ".visible" && head.linkage != ".weak";
    if (is_local && functions.contains(head.name)) offsets.push_back(head.offset);
  }
  for (auto offset = offsets.rbegin(); offset != offsets.rend(); ++offset) ptx.insert(*offset, ".visible ");
  if (const std::size_t roots = ptx.find(concat(' ', kRootsName, '[')); roots != std::string::npos) {
    const std::size_t start = ptx.rfind('\n', roots) + 1;
    ptx.erase(start, ptx.find(';', roots) + 1 - start);
  }
  return ptx;
}

std::string link_to_ptx(const std::vector<LinkInput>& inputs, const std::vector<std::string>& flags) {
  nvJitLinkHandle link = nullptr;
  api::nvJitLinkCreate(&link, flags.size(), c_strings(flags).data());
  const std::shared_ptr<void> owner(link, [](nvJitLinkHandle done) { api::nvJitLinkDestroy.release(&done); });
  for (const auto& [type, image, name] : inputs) {
    api::nvJitLinkAddData(link, type, image.data(), image.size(), name.c_str());
  }
  api::nvJitLinkComplete(link);
  return fetch_text(api::nvJitLinkGetLinkedPtxSize, api::nvJitLinkGetLinkedPtx, link);
}

/// It is as slow as the link itself, so its result is kept too.
PtxSource optimize_to_ptx(std::vector<LinkInput> inputs, std::vector<std::string> flags,
                          const std::set<std::string>& called) {
  std::erase_if(flags, [](const std::string& flag) { return flag == "-r" || flag == "-time"; });
  flags.emplace_back("-ptx");
  RecordWriter identity;
  identity.text(tool_of(Backend::nvjitlink).release).texts(flags).texts({called.begin(), called.end()});
  for (const LinkInput& input : inputs) identity.text(input.image);
  if (PtxSources known = stored_ptx(identity.bytes()); !known.empty()) return std::move(known.front());

  const ToolScope scope;
  turn_linker_cache_off(flags);
  if (!called.empty()) inputs.push_back(roots_for(called, flags));
  PtxSource source{inputs.front().name, export_functions(link_to_ptx(inputs, flags), called)};
  store_ptx(identity.bytes(), {source});
  return source;
}

void add_flag(std::vector<std::string>& flags, const char* flag) {
  if (std::ranges::none_of(flags, [&](const std::string& each) { return each.ends_with(flag); }))
    flags.emplace_back(flag);
}

}  // namespace

void keep_linked_ptx(std::string_view cubin, const std::vector<LinkInput>& inputs, std::vector<std::string> flags) try {
  const bool optimizes = std::ranges::count(flags, "-lto") > 0;
  PtxSources sources;
  std::vector<LinkInput> ltoir;
  for (const LinkInput& input : inputs) {
    const PtxSources own = find_ptx(input.image, input.name);
    sources.insert(sources.end(), own.begin(), own.end());
    // A link takes from a library only what it needs, and the emulated GPU names any function that is then missing.
    if (!own.empty() || input.image.starts_with(kArchiveMagic)) continue;
    if (!optimizes || input.type == NVJITLINK_INPUT_CUBIN) return;
    ltoir.push_back(input);
  }
  if (!ltoir.empty())
    sources.push_back(optimize_to_ptx(std::move(ltoir), std::move(flags), undefined_functions(sources)));
  keep_ptx(cubin, sources);
} catch (const Error&) {  // NOLINT(bugprone-empty-catch): the link has succeeded, and its cubin may be for a real GPU
}

void turn_linker_cache_off(std::vector<std::string>& flags) {
  unsigned major = 0;
  unsigned minor = 0;
  api::nvJitLinkVersion(&major, &minor);
  if (Version{static_cast<int>(major), static_cast<int>(minor)} >= kFirstLinkerWithCache) add_flag(flags, "-no-cache");
}

void turn_compiler_cache_off(std::vector<std::string>& flags) {
  Version version;
  api::nvrtcVersion(&version.major, &version.minor);
  if (version >= kFirstCompilerWithCache) add_flag(flags, "-no-cache");
}

}  // namespace cupola::compiler
