#include "cupola/compiler/program.hpp"

#include "compiler/architecture.hpp"
#include "compiler/nvrtc.hpp"
#include "compiler/source_text.hpp"
#include "cupola/runtime/device.hpp"
#include "cupola/support/files.hpp"
#include "cupola/support/text.hpp"

namespace cupola {

struct ProgramState {
  std::string source;
  SourceType type;
  ProgramOptions options;
};

namespace {

std::shared_ptr<ProgramState> make_state(std::string source, SourceType type, ProgramOptions options) {
  if (!options.name) options.name = "default_program";
  source = compiler::clean_text(std::move(source), *options.name);
  return std::make_shared<ProgramState>(ProgramState{std::move(source), type, std::move(options)});
}

}  // namespace

Program::Program(const std::shared_ptr<ProgramState>& state) noexcept : Handle(state, state.get()) {}

Program::Program(std::string source, ProgramOptions options)
    : Program(std::move(source), SourceType::cuda, std::move(options)) {}

Program::Program(std::string source, SourceType type, ProgramOptions options)
    : Program(make_state(std::move(source), type, std::move(options))) {}

Program Program::from_file(const std::filesystem::path& path, ProgramOptions options) {
  if (!options.name) options.name = path;
  options.include_path.push_back(std::filesystem::absolute(path).parent_path());
  return Program(read_file(path, compiler::kSourceLimit), std::move(options));
}

ObjectCode Program::compile(CodeType target, const std::vector<std::string>& name_expressions) const {
  const auto state = share();
  compiler::Job job{state->source, state->options, target, name_expressions};
  if (!job.options.arch) {
    job.options.arch = compiler::current_architecture();
    job.options.arch_is_default = true;
  }
  return compiler::run_nvrtc(std::move(job)).code;
}

ObjectCode Program::compile_for(const Device& device, const std::vector<std::string>& name_expressions) const {
  const auto state = share();
  compiler::Job job{state->source, state->options, CodeType::cubin, name_expressions};
  if (!job.options.arch || job.options.arch_is_default) {
    job.options.arch = "sm_" + device.arch();
    job.options.arch_is_default = true;
  }
  if (job.options.arch->starts_with("compute_")) job.target = CodeType::ptx;
  return compiler::run_nvrtc(std::move(job)).code;
}

SourceType Program::type() const { return share()->type; }
const std::string& Program::source() const { return share()->source; }
const ProgramOptions& Program::options() const { return share()->options; }

}  // namespace cupola
