#include "api/nvjitlink.hpp"

#include "compiler/architecture.hpp"
#include "compiler/backends/link_session.hpp"
#include "compiler/backends/log.hpp"
#include "compiler/backends/tools.hpp"
#include "compiler/emulation/linked_ptx.hpp"
#include "compiler/image/object_code.hpp"
#include "compiler/options.hpp"
#include "compiler/workers/nvjitlink_call.hpp"
#include "compiler/workers/pool.hpp"

namespace cupola::compiler {
namespace {

/// In the order of CodeType.
constexpr nvJitLinkInputType kInputTypes[] = {NVJITLINK_INPUT_PTX,    NVJITLINK_INPUT_CUBIN,  NVJITLINK_INPUT_LTOIR,
                                              NVJITLINK_INPUT_FATBIN, NVJITLINK_INPUT_OBJECT, NVJITLINK_INPUT_LIBRARY};

/// Whether it is a cubin that nvJitLink would refuse, after which it can stay locked to this thread.
bool is_for_another_gpu(const ObjectCode& code, const std::string& arch) {
  constexpr int kRenamed = 101;
  if (code.type() != CodeType::cubin || code.architectures().size() != 1) return false;
  const auto own = Architecture::parse(code.architectures().front());
  const auto target = Architecture::parse(arch);
  if (!own || !target || own->number == kRenamed || target->number == kRenamed) return false;
  return own->number / 10 != target->number / 10 || own->number > target->number;
}

[[noreturn]] void refuse_input(const LinkerOptions& options, const ObjectCode& code, int status, std::string log) {
  const std::string targets = join(code.architectures());
  const std::string_view release = tool_of(Backend::nvjitlink).release;
  throw_compile_error(static_cast<nvJitLinkResult>(status), "nvJitLinkAddData",
                      concat(describe(code), targets.empty() ? "" : ", for " + targets + ",", " cannot be linked for ",
                             options.arch.value(), " by nvJitLink ", release.substr(0, release.find(' '))),
                      std::move(log));
}

std::vector<std::string> flags_for(LinkerOptions options) {
  // For a number this small it would end the process.
  if (const auto arch = Architecture::parse(options.arch.value()); arch && arch->number < 10) {
    throw_compile_error(NVJITLINK_ERROR_UNRECOGNIZED_ARCH, "",
                        unknown_architecture(*options.arch).value_or("unknown architecture"), "");
  }
  options.no_cache.reset();
  return option_flags(options);
}

ToolInput input_of(const LinkerOptions& options, const ObjectCode& code) {
  if (is_for_another_gpu(code, options.arch.value())) refuse_input(options, code, NVJITLINK_ERROR_INVALID_INPUT, "");
  return {input_name(code), code.image(), kInputTypes[static_cast<int>(code.type())]};
}

/// Throws if the link has failed. `input` is the last one that it was offered.
void check(const ToolResult& result, const LinkerOptions& options, const ObjectCode* input) {
  const auto status = static_cast<nvJitLinkResult>(result.status);
  if (status == NVJITLINK_SUCCESS) return;
  if (result.step == ToolResult::Step::add && input) refuse_input(options, *input, status, result.log);
  if (result.step == ToolResult::Step::compile) {
    throw_compile_error(status, "nvJitLinkComplete", options.name.value() + " does not link", result.log);
  }
  const auto unknown = unknown_architecture(options.arch.value());
  throw_compile_error(status, "nvJitLinkCreate",
                      unknown.value_or("the linker refuses " + join(flags_for(options), " ")), result.log);
}

CodeType target_of(const LinkerOptions& options) { return options.ptx == true ? CodeType::ptx : CodeType::cubin; }

class NvJitLinkSession final : public LinkSession {
 public:
  explicit NvJitLinkSession(LinkerOptions options) : options_(std::move(options)), link_(flags_for(options_)) {
    check(link_.result(), options_, nullptr);
  }

  void add(const ObjectCode& code) override {
    link_.add(input_of(options_, code));
    check(link_.result(), options_, &code);
  }

  std::string complete() override {
    link_.complete(target_of(options_));
    check(link_.result(), options_, nullptr);
    return link_.result().image;
  }

  std::string error_log() const override { return link_.result().log; }
  std::string info_log() const override { return link_.result().info_log; }
  void* handle() const override { return link_.handle(); }

 private:
  LinkerOptions options_;
  NativeLink link_;
};

}  // namespace

LinkOutput run_nvjitlink(const LinkerOptions& options, std::span<const ObjectCode> inputs,
                         std::optional<CodeType> target, const std::vector<std::string>& more_flags) {
  ToolCall call{Backend::nvjitlink, flags_for(options)};
  call.flags.insert(call.flags.begin(), more_flags.begin(), more_flags.end());
  for (const ObjectCode& code : inputs) call.inputs.push_back(input_of(options, code));
  call.target = target;
  ToolResult result = call_tool(call);
  LinkOutput output{std::move(result.image), result.log, result.info_log};
  try {
    check(result, options, result.inputs_taken < inputs.size() ? &inputs[result.inputs_taken] : nullptr);
  } catch (const CompileError&) {
    if (result.step != ToolResult::Step::compile) throw;
    output.failure = std::current_exception();
  }
  return output;
}

void keep_linked_ptx(const ObjectCode& cubin, const std::vector<ObjectCode>& inputs, const LinkerOptions& options) {
  std::vector<LinkInput> images;
  images.reserve(inputs.size());
  for (const ObjectCode& input : inputs) {
    images.push_back({kInputTypes[static_cast<int>(input.type())], input.image(), input_name(input)});
  }
  keep_linked_ptx(cubin.code(), images, option_flags(options));
}

std::unique_ptr<LinkSession> start_nvjitlink(const LinkerOptions& options) {
  return std::make_unique<NvJitLinkSession>(options);
}

}  // namespace cupola::compiler
