#include "cupola/launch/module.hpp"

#include <algorithm>

#include "api/driver.hpp"
#include "compiler/cache/digest.hpp"
#include "compiler/image/object_code.hpp"
#include "compiler/shared_variables.hpp"
#include "cupola/support/text.hpp"
#include "launch/kernel_state.hpp"
#include "launch/module_state.hpp"
#include "support/declaration.hpp"

namespace cupola {
namespace {

using compiler::ModuleFile;

constexpr std::string_view kMagic = "cupola-module-";
constexpr std::string_view kVersion = "1\n";

std::shared_ptr<ModuleState> make_state(const std::vector<Module::Part>& parts, ProgramOptions options,
                                        std::vector<std::string> instances) {
  std::vector<ModuleFile> files;
  for (const Module::Part& part : parts) {
    if (const auto* text = std::get_if<std::string>(&part)) files.push_back(ModuleFile::of_source(*text, options));
    if (const auto* path = std::get_if<std::filesystem::path>(&part)) files.push_back(ModuleFile::of_path(*path));
    if (const auto* code = std::get_if<ObjectCode>(&part)) files.push_back(ModuleFile::of_code(*code));
  }
  return std::make_shared<ModuleState>(std::move(files), std::move(options), std::move(instances));
}

std::vector<std::string> sorted(std::vector<std::string> names) {
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  return names;
}

}  // namespace

ModuleLock::ModuleLock(ModuleState& state) : lock_(state.mutex, std::defer_lock) {
  if (process::forked()) api::throw_status(CUDA_ERROR_NOT_INITIALIZED, "cuInit");
  lock_.lock();
}

Module::Module(const std::shared_ptr<ModuleState>& state) noexcept : Handle(state, state.get()) {}

Module Module::with_macros(const std::vector<std::string>& macros) const {
  return Module(std::make_shared<ModuleState>(share()->source, macros));
}

Module::Module(std::string source, ProgramOptions options, std::vector<std::string> instances)
    : Module(make_state({std::move(source)}, std::move(options), std::move(instances))) {}

Module Module::from_file(const std::filesystem::path& path, ProgramOptions options,
                         std::vector<std::string> instances) {
  return from_parts({path}, std::move(options), std::move(instances));
}

Module Module::from_parts(const std::vector<Part>& parts, ProgramOptions options, std::vector<std::string> instances) {
  return Module(make_state(parts, std::move(options), std::move(instances)));
}

Module Module::shared(const Part& part, ProgramOptions options) {
  return share_module(make_state({part}, std::move(options), {}));
}

ModuleKernel Module::operator[](std::string name) const { return {*this, std::move(name)}; }

std::string Module::name() const { return share()->source.name(); }

std::vector<std::string> Module::kernel_names() const {
  const compiler::ModuleSource& source = share()->source;
  std::vector<std::string> names;
  for (const compiler::KernelDeclaration& kernel : source.declarations().kernels) {
    if (kernel.is_marked_global) names.push_back(kernel.name);
  }
  for (const ObjectCode& image : source.images()) {
    for (const std::string& symbol : image.kernels()) {
      const std::string name(function_name(compiler::unique_name(symbol)));
      names.push_back(name.substr(0, name.find('<')));
    }
  }
  return sorted(std::move(names));
}

std::vector<std::string> Module::variable_names() const {
  const compiler::ModuleSource& source = share()->source;
  std::vector<std::string> names = source.declarations().variables;
  for (const ObjectCode& image : source.images()) {
    for (const auto& variable : compiler::facts_of(image).variables) {
      names.push_back(compiler::unique_name(variable.symbol));
    }
  }
  return sorted(std::move(names));
}

std::vector<std::string> Module::template_declarations() const {
  std::vector<std::string> texts;
  for (const compiler::KernelDeclaration& kernel : share()->source.declarations().kernels) {
    if (kernel.is_template()) texts.push_back(kernel.string());
  }
  return texts;
}

Module::Member Module::kind_of(const std::string& name) const {
  const std::string stem = name.substr(0, name.find_first_of("<("));
  const auto is_named = [&](const std::string& qualified) { return compiler::is_name_of(stem, qualified); };
  const std::vector<std::string> variables = variable_names();
  if (std::ranges::count(variables, name) > 0) return Member::variable;
  if (std::ranges::any_of(kernel_names(), is_named)) return Member::kernel;
  const bool is_variable =
      std::ranges::any_of(stem == name ? variables : share()->source.declarations().variable_templates, is_named);
  if (is_variable) return Member::variable;
  const auto hides_names = [](const ObjectCode& image) {
    return image.type() != CodeType::cubin && image.kernels().empty();
  };
  const bool is_hidden = !name.starts_with('_') && std::ranges::any_of(share()->source.images(), hides_names);
  return is_hidden || stem != name || name.starts_with("_Z") ? Member::kernel : Member::none;
}

std::string Module::serialize() const {
  const auto state = share();
  VariableValues values = state->initial_values;
  if (state->has_variables) {
    const ModuleLock lock(*state);
    for (const auto& [arch, loaded] : state->loaded) {
      if (loaded.variables) loaded.variables->read_values(values);
    }
  }
  compiler::RecordWriter writer;
  state->source.write(writer);
  writer.number(state->is_shared).map(values);
  return concat(kMagic, kVersion, compiler::with_checksum(writer.bytes()));
}

Module Module::deserialize(std::string_view bytes) {
  if (!bytes.starts_with(kMagic)) throw ValueError("these bytes are not a module");
  bytes.remove_prefix(kMagic.size());
  if (!bytes.starts_with(kVersion)) throw ValueError("a later Cupola stored this module; upgrade to load it");
  bytes.remove_prefix(kVersion.size());
  const auto fields = compiler::verified_fields(bytes);
  if (!fields) throw ValueError("this stored module is damaged or cut off");
  compiler::RecordReader reader(*fields);
  const auto state = std::make_shared<ModuleState>(reader);
  const bool is_shared = reader.number() != 0;
  reader.read_map(state->initial_values);
  return is_shared ? share_module(state) : Module(state);
}

std::optional<std::pair<Module, std::string>> origin_of(const Kernel& kernel) {
  const KernelState::Origin& origin = kernel.share()->origin;
  const std::shared_ptr<ModuleState> module = origin.module.lock();
  return module ? std::optional(std::pair(Module(module), origin.name)) : std::nullopt;
}

}  // namespace cupola
