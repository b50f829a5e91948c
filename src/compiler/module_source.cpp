#include "compiler/module_source.hpp"

#include <algorithm>

#include "compiler/architecture.hpp"
#include "compiler/backends/tool_scope.hpp"
#include "compiler/cache/digest.hpp"
#include "compiler/device_runtime.hpp"
#include "compiler/image/object_code.hpp"
#include "compiler/instance_names.hpp"
#include "compiler/options.hpp"
#include "compiler/shared_variables.hpp"
#include "compiler/source/fixups.hpp"
#include "compiler/source/preprocessor.hpp"
#include "compiler/source/source_text.hpp"
#include "cupola/pathfinder/toolkit.hpp"
#include "cupola/support/files.hpp"
#include "support/strings.hpp"

namespace cupola::compiler {
namespace {

constexpr std::uint64_t kBinary = 255;

CodeType type_of_image(std::string_view bytes) {
  if (bytes.starts_with(kFatbinMagic)) return CodeType::fatbin;
  if (bytes.starts_with(kArchiveMagic)) return CodeType::library;
  if (bytes.starts_with(kLtoirMagic) || is_bitcode(bytes)) return CodeType::ltoir;
  return is_host_object(bytes) ? CodeType::object : CodeType::cubin;
}

bool is_loadable(const ObjectCode& code) {
  if (code.type() == CodeType::cubin) return facts_of(code).is_linked;
  return (code.type() == CodeType::fatbin || code.type() == CodeType::ptx) && !calls_device_runtime(code);
}

/// The driver assembles PTX by itself, so that needs no compiler either.
bool is_compiled(const ModuleFile& file) { return !file.type || file.type == SourceType::ptx; }

ObjectCode image_of(const ModuleFile& file) {
  if (file.bytes.starts_with(kTileMagic))
    throw ValueError(concat(file.name, " is Tile IR, which a module cannot hold; load it as an ObjectCode"));
  return {file.type ? CodeType::ptx : type_of_image(file.bytes), file.bytes, {.name = file.name}};
}

/// A condition on the toolkit's macros may have been misjudged, so a name on its other side is taken too.
Declarations declarations_in(const TranslationUnit& unit) {
  Declarations found;
  found.scan(preprocess(unit));
  const std::vector<KernelDeclaration> likely = found.kernels;
  for (const KernelDeclaration& kernel : unit.declarations.kernels) {
    const std::string last = kernel.name.substr(kernel.name.rfind(':') + 1);
    const auto is_namesake = [&](const KernelDeclaration& other) { return is_name_of(last, other.name); };
    if (std::ranges::none_of(likely, is_namesake)) found.kernels.push_back(kernel);
  }
  return found;
}

ModuleFile cleaned(ModuleFile file) {
  if (file.type && !is_bitcode(file.bytes)) file.bytes = clean_text(std::move(file.bytes), file.name);
  return file;
}

}  // namespace

ModuleFile ModuleFile::of_source(std::string text, const ProgramOptions& options) {
  std::string name = options.name.value_or(kDefaultName);
  const auto type = is_binary(text) ? std::nullopt : std::optional(SourceType::cuda);
  return cleaned({name, std::move(text), type, Origin::of(name)});
}

ModuleFile ModuleFile::of_path(const std::filesystem::path& path) {
  std::string bytes = read_file(path, kSourceLimit);
  const bool is_image = (is_binary(bytes) && !is_bitcode(bytes)) ||
                        has_word(".cubin .fatbin .ltoir", lower_case(path.extension().native()));
  const auto type = is_image ? std::nullopt : std::optional(source_type_of(path));
  return cleaned({path, std::move(bytes), type, Origin::of(path, true)});
}

ModuleFile ModuleFile::of_code(const ObjectCode& code) {
  const auto type = code.type() == CodeType::ptx ? std::optional(SourceType::ptx) : std::nullopt;
  return {code.path().value_or(code.name()), code.with_signatures(), type, Origin::of("")};
}

ModuleSource::ModuleSource(std::vector<ModuleFile> files, ProgramOptions options, std::vector<std::string> instances)
    : files_(std::move(files)), options_(std::move(options)), instances_(std::move(instances)) {
  if (files_.empty()) throw ValueError("a module needs at least one source or file");
  if (options_.arch_is_default) options_.arch.reset();
  for (const ModuleFile& file : files_) check_options(file.type.value_or(SourceType::cuda), options_);
}

ModuleSource::ModuleSource(const ModuleSource& other, const std::vector<std::string>& more_macros)
    : files_(other.files_), options_(other.options_) {
  for (const std::string& macro : more_macros) {
    const auto name_of = [](std::string_view text) { return text.substr(0, text.find('=')); };
    std::erase_if(options_.define_macro, [&](const std::string& known) { return name_of(known) == name_of(macro); });
    options_.define_macro.push_back(macro);
    // A warning tells where the source defines it again.
    options_.disable_warnings.reset();
  }
}

ModuleSource::ModuleSource(RecordReader& reader) : options_(read_options(reader)), instances_(reader.texts()) {
  for (auto count = reader.number(); count > 0; --count) {
    ModuleFile& file = files_.emplace_back(ModuleFile{reader.text(), reader.text()});
    if (const std::uint64_t type = reader.number(); type <= static_cast<int>(SourceType::nvvm)) {
      file.type = static_cast<SourceType>(type);
    }
    file.origin = {reader.text(), reader.text(), reader.number() != 0};
  }
  if (files_.empty()) throw ValueError("a module needs at least one source or file");
}

void ModuleSource::write(RecordWriter& writer) const {
  write_options(writer, options_);
  writer.texts(instances_).number(files_.size());
  for (const auto& [name, bytes, type, origin] : files_) {
    writer.text(name).text(bytes).number(type ? static_cast<std::uint64_t>(*type) : kBinary);
    writer.text(origin.working_folder.native()).text(origin.folder.native()).number(origin.is_file);
  }
}

std::string ModuleSource::name() const {
  std::vector<std::string> names;
  for (const ModuleFile& file : files_) {
    if (file.name != kDefaultName && !file.name.empty()) names.push_back(file.name);
  }
  return names.empty() ? "this code" : join(names);
}

std::string ModuleSource::digest() const {
  RecordWriter all;
  write_options(all, options_);
  for (const ModuleFile& file : files_) {
    const Job job{.source = file.bytes, .options = options_, .origin = file.origin};
    all.text(file.name).text(file.bytes);
    if (file.type != SourceType::cuda || !depends_on_folders(job)) continue;
    all.text(file.origin.working_folder.native()).text(file.origin.folder.native()).number(file.origin.is_file);
  }
  return sha256(all.bytes());
}

bool ModuleSource::has_cuda() const { return std::ranges::count(files_, SourceType::cuda, &ModuleFile::type) > 0; }

bool ModuleSource::mentions(std::string_view text) const {
  return std::ranges::any_of(files_, [&](const ModuleFile& file) { return file.bytes.find(text) != text.npos; });
}

const std::vector<Declarations>& ModuleSource::scanned() const {
  if (has_cuda()) pathfinder::toolkit();  // Before the scope, since finding it can warn.
  const ToolScope scope;
  std::call_once(scan_, [this] {
    std::vector<Declarations> found(files_.size() + 1);
    Declarations& all = found.back();
    for (std::size_t index = 0; index < files_.size(); ++index) {
      const ModuleFile& file = files_[index];
      if (file.type != SourceType::cuda) continue;
      const Job job{.source = file.bytes, .options = options_for(file, {}), .origin = file.origin};
      const TranslationUnit unit = read_translation_unit(job, {}, nullptr);
      const Declarations& own = found[index] = declarations_in(unit);
      for (const KernelDeclaration& kernel : unit.declarations.kernels) probed_.push_back(kernel.name);
      // A header's kernels come again with each file that includes it.
      for (const KernelDeclaration& kernel : own.kernels) {
        if (std::ranges::count(all.kernels, kernel) == 0) all.kernels.push_back(kernel);
      }
      all.variables.insert(all.variables.end(), own.variables.begin(), own.variables.end());
      std::ranges::copy(own.variable_templates, std::back_inserter(all.variable_templates));
      all.template_arguments.insert(own.template_arguments.begin(), own.template_arguments.end());
      all.aliases.insert(own.aliases.begin(), own.aliases.end());
    }
    Declarations named;
    named.scan("using " + join(instances_, " ") + ";");
    all.template_arguments.merge(named.template_arguments);
    scanned_ = std::move(found);
  });
  return scanned_;
}

const Declarations& ModuleSource::declarations() const { return scanned().back(); }

bool ModuleSource::is_probed(std::string_view name) const {
  scanned();
  return std::ranges::any_of(probed_, [&](const std::string& qualified) { return is_name_of(name, qualified); });
}

std::string ModuleSource::qualified(const std::string& name) const {
  const std::size_t open = name.find('<');
  if (open == std::string::npos) return name;
  std::set<std::string> found;
  const std::string stem(trim(name.substr(0, open)));
  for (const KernelDeclaration& kernel : declarations().kernels) {
    if (kernel.name == stem) return name;
    if (is_name_of(stem, kernel.name)) found.insert(kernel.name);
  }
  return found.size() == 1 ? *found.begin() + name.substr(open) : name;
}

std::vector<std::string> ModuleSource::instances() const {
  std::vector<std::string> names(instances_.size());
  std::ranges::transform(instances_, names.begin(), [this](const std::string& name) { return qualified(name); });
  return names;
}

std::vector<ObjectCode> ModuleSource::images() const {
  std::vector<ObjectCode> images;
  for (const ModuleFile& file : files_) {
    if (is_compiled(file)) images.push_back(image_of(file));
  }
  return images;
}

BuildTarget ModuleSource::target_for(const Device& device) const {
  return options_.arch ? BuildTarget{*options_.arch} : BuildTarget{own_architecture(device), true};
}

ProgramOptions ModuleSource::options_for(const ModuleFile& file, const BuildTarget& target) const {
  ProgramOptions options = options_;
  if (files_.size() > 1 || !options.name || options.name == kDefaultName) options.name = file.name;
  options.arch = target.arch;
  options.arch_is_default = target.is_default;
  if (file.type == SourceType::nvvm) return options;
  if (files_.size() > 1) options.relocatable_device_code = true;
  // Only the assembler's log tells of spills.
  options.ptxas_options.emplace_back("-v");
  return options;
}

/// The file that defines what a name expression names, or else the first one that could.
std::size_t ModuleSource::home_of(const std::string& name) const {
  const Words words = to_words(name);
  const auto is_named = [&](std::string_view qualified) {
    return std::ranges::count(words, qualified.substr(qualified.rfind(':') + 1)) > 0;
  };
  for (std::size_t index = 0; files_.size() > 1 && index < files_.size(); ++index) {
    const Declarations& own = scanned()[index];
    if (std::ranges::any_of(own.kernels, is_named, &KernelDeclaration::name)) return index;
    if (std::ranges::any_of(own.variables, is_named) || std::ranges::any_of(own.variable_templates, is_named))
      return index;
  }
  return std::ranges::find(files_, SourceType::cuda, &ModuleFile::type) - files_.begin();
}

ObjectCode ModuleSource::compile(std::size_t index, const BuildTarget& target, const std::vector<std::string>& names,
                                 bool as_ptx) const {
  const ModuleFile& file = files_[index];
  if (is_compiled(file)) return image_of(file);
  std::vector<std::string> own;
  std::ranges::copy_if(names, std::back_inserter(own), [&](const std::string& name) { return home_of(name) == index; });
  const Program program(file.bytes + declarations_for(own), *file.type, options_for(file, target));
  set_origin(program, file.origin);
  as_ptx = as_ptx || file.type == SourceType::nvvm || target.arch.starts_with("compute_");
  return program.compile(as_ptx ? CodeType::ptx : CodeType::cubin, own);
}

std::vector<ObjectCode> ModuleSource::parts(const BuildTarget& target, const std::vector<std::string>& names) const {
  std::vector<ObjectCode> parts;
  parts.reserve(files_.size());
  for (std::size_t index = 0; index < files_.size(); ++index) parts.push_back(compile(index, target, names, true));
  return parts;
}

Build ModuleSource::build(const BuildTarget& target, const std::vector<std::string>& names,
                          const std::map<std::string, ImageVariable>& earlier) const {
  const bool is_direct = files_.size() == 1 && earlier.empty();
  std::vector<ObjectCode> inputs = is_direct ? std::vector{compile(0, target, names, false)} : parts(target, names);
  SharedVariables shared = share_variables(inputs, earlier);

  const ObjectCode& first = inputs.front();
  // The linker cannot know a GPU that the compiler does not.
  const bool needs_driver =
      target.arch.starts_with("compute_") || (!is_direct && target.is_default && fallback_architecture(target.arch));
  // Options for PTX that was given as such reach the assembler only through the linker.
  const bool has_options =
      files_[0].type == SourceType::ptx && !needs_driver && !option_flags(linker_options(options_)).empty();
  const bool is_whole = inputs.size() == 1 && (is_direct || needs_driver) && is_loadable(first) && !has_options;
  ObjectCode code = is_whole ? first : link_with_device_runtime(inputs, options_for({.name = name()}, target));
  return {std::move(code), std::move(shared.own), std::move(shared.pointers), std::move(inputs)};
}

}  // namespace cupola::compiler
