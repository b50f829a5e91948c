// Compiles a module's images as their kernels and variables are asked for.

#include <algorithm>

#include "api/driver.hpp"
#include "compiler/image/object_code.hpp"
#include "compiler/shared_variables.hpp"
#include "compiler/source/probe.hpp"
#include "cupola/compiler/errors.hpp"
#include "cupola/support/text.hpp"
#include "launch/kernel_names.hpp"
#include "launch/kernel_state.hpp"
#include "launch/module_state.hpp"

namespace cupola {
namespace {

using compiler::KernelDeclaration;

constexpr auto kNone = std::string::npos;
constexpr std::size_t kNamesListed = 20;

bool is_unchanged(const ObjectCode& part) {
  const auto dependencies = compiler::dependencies_of(part);
  return dependencies && dependencies->unchanged();
}

/// Compiles an image again. A header that was only touched leaves it the same.
bool is_same_again(const compiler::ModuleSource& source, const ModuleImage& image) {
  const compiler::Build again = source.build(image.target, image.names, image.earlier);
  const ObjectCode& code = image.build.code;
  if (again.code.code() != code.code() || again.code.info().kernel_types != code.info().kernel_types) return false;
  for (std::size_t i = 0; i < again.parts.size(); ++i) {
    compiler::set_dependencies(image.build.parts[i], compiler::dependencies_of(again.parts[i]));
  }
  return true;
}

/// One architecture of a module, under its lock and in a GPU's context.
class Loader {
 public:
  Loader(const Module& module, const Device& device)
      : state_(module.share()),
        lock_(*state_),
        source_(state_->source),
        target_(source_.target_for(device)),
        loaded_(state_->loaded[target_.arch]),
        where_{CU_STREAM_LEGACY, device.context().handle(), device.id()},
        scope_(where_.context) {
    if (!loaded_.variables) loaded_.variables = std::make_shared<ModuleVariables>(state_->initial_values);
  }

  std::vector<Kernel> kernels(const std::string& name) {
    if (name.find('\0') != kNone) throw ValueError("a kernel's name cannot contain a NUL character");
    auto known = loaded_.kernels.find(name);
    if (known == loaded_.kernels.end()) known = loaded_.kernels.emplace(name, load(name)).first;
    std::vector<Kernel> kernels;
    for (const std::shared_ptr<KernelState>& kernel : known->second) {
      // The module holds its kernels, so only the copies that it gives out may hold the module.
      const auto both = std::make_shared<std::pair<decltype(state_), std::shared_ptr<KernelState>>>(state_, kernel);
      kernels.emplace_back(std::shared_ptr<KernelState>(both, kernel.get()));
      if (kernel->variables) kernel->variables->prepare(where_);
    }
    return kernels;
  }

  StridedMemoryView variable(const std::string& name) { return loaded_.variables->view(variable_key(name), where_); }
  std::vector<StructMember> variable_members(const std::string& name) {
    return loaded_.variables->members(variable_key(name));
  }

 private:
  std::string variable_key(const std::string& name) {
    first_image();
    ModuleVariables& variables = *loaded_.variables;
    std::optional<std::string> key = variables.find(name);
    if (source_.has_cuda() && !(key && variables.has_type(*key))) {
      // A macro has declared it, or it is an instance of a template.
      const std::string expression = concat('&', key ? compiler::name_of_key(*key) : name);
      if (const ModuleImage* image = try_image_with(expression)) {
        key = variables.find(compiler::unique_name(image->build.code.symbol(expression)));
        if (key) variables.set_type(*key, image->build.code.kernel_types(expression));
      }
    }
    if (key) return *key;
    const std::vector<std::string> names = variables.names();
    api::throw_status(CUDA_ERROR_NOT_FOUND, "",
                      concat("no variable \"", name, "\" in ", source_.name(), "; it has",
                             names.empty() ? " none" : ": " + join(names, ", ", kNamesListed)));
  }

  const ModuleImage& add_image(std::vector<std::string> names) {
    if (loaded_.images.empty()) std::ranges::move(source_.instances(), std::back_inserter(names));
    check_headers();
    auto earlier = loaded_.variables->writable();
    compiler::Build build = source_.build(target_, names, earlier);
    loaded_.variables->add(build);
    if (compiler::facts_of(build.code).has_variables) state_->has_variables = true;
    return loaded_.images.emplace_back(ModuleImage{std::move(build), target_, std::move(names), std::move(earlier)});
  }

  /// Images from two versions of a header would disagree on the variables' types, and in their results.
  void check_headers() const {
    const auto was_edited = [](const ObjectCode& part) {
      return compiler::dependencies_of(part) && !is_unchanged(part);
    };
    for (const ModuleImage& image : loaded_.images) {
      if (std::ranges::none_of(image.build.parts, was_edited) || is_same_again(source_, image)) continue;
      throw StateError(concat("a header of ", source_.name(),
                              " has changed since its first kernels were compiled; make the module again"));
    }
  }

  const ModuleImage& first_image() { return loaded_.images.empty() ? add_image({}) : loaded_.images.front(); }

  const ModuleImage& image_with(const std::string& expression) {
    if (std::ranges::count(source_.instances(), expression) > 0) return first_image();
    for (const ModuleImage& image : loaded_.images) {
      if (std::ranges::count(image.names, expression) > 0) return image;
    }
    return add_image({expression});
  }

  /// Null if the compiler finds nothing of that name.
  const ModuleImage* try_image_with(const std::string& expression) {
    try {
      return &image_with(expression);
    } catch (const CompileError& error) {
      if (error.log().find(compiler::kNameMap) == kNone) throw;
      // For a template named without its arguments, the compiler's words say what is missing.
      if (error.log().find("instance of function template") != kNone) throw;
      return nullptr;
    }
  }

  bool is_declared(std::string_view name, bool as_template) const {
    return std::ranges::any_of(source_.declarations().kernels, [&](const KernelDeclaration& kernel) {
      return kernel.is_template() == as_template && compiler::is_name_of(name, kernel.name);
    });
  }

  std::vector<std::shared_ptr<KernelState>> load(const std::string& name) {
    const bool is_instance = source_.has_cuda() && name.find('<') != kNone;
    if (is_instance) return {load_instance(source_.qualified(name))};
    const ModuleImage& image = first_image();
    std::vector<std::string> symbols = symbols_named(image.build.code, name);
    // Which instances the image happens to have must not matter.
    if (is_declared(name, true)) {
      std::erase_if(symbols, [](const std::string& symbol) { return source_name(symbol).ends_with('>'); });
    }
    if (symbols.empty()) {
      const bool may_exist =
          source_.has_cuda() && !name.empty() && std::ranges::all_of(name, [](char letter) {
            return letter == ':' || letter == '_' || std::isalnum(static_cast<unsigned char>(letter));
          });
      if (const ModuleImage* own = may_exist ? try_image_with(name) : nullptr) {
        return {load(*own, own->build.code.symbol(name), name)};
      }
      api::cuLibraryGetKernel.fail(CUDA_ERROR_NOT_FOUND,
                                   concat("no kernel \"", name, "\" in ", source_.name(), "; it has", listing()));
    }
    if (symbols.size() == 1 && source_.has_cuda() && !source_.is_probed(name)) learn_types(image, symbols[0], name);
    std::vector<std::shared_ptr<KernelState>> kernels;
    kernels.reserve(symbols.size());
    for (const std::string& symbol : symbols)
      kernels.push_back(load(image, symbol, symbols.size() > 1 ? symbol : name));
    return kernels;
  }

  std::shared_ptr<KernelState> load_instance(const std::string& name) {
    try {
      const ModuleImage& image = image_with(name);
      return load(image, image.build.code.symbol(name), name);
    } catch (const CompileError& error) {
      const bool is_misspelt = error.log().find(compiler::kNameMap) != kNone && name.ends_with('>') &&
                               !is_declared(trim(name.substr(0, name.find('<'))), true);
      if (!is_misspelt) throw;
      throw CompileError(concat(trim(error.what()), "\nThe source has these kernels", listing()), error.log(),
                         error.library(), error.code(), error.call());
    }
  }

  /// The compiler tells the types of a kernel that a macro has declared only when it is named.
  void learn_types(const ModuleImage& image, const std::string& symbol, const std::string& name) try {
    const ObjectCode named = source_.build(target_, {name}).code;
    const KernelTypes types = named.kernel_types(named.symbol(name));
    if (!types.ptx.empty()) compiler::set_kernel_types(image.build.code, symbol, types);
  } catch (const CompileError&) {  // NOLINT(bugprone-empty-catch): the name was a symbol, or lacked its namespace
  }

  std::shared_ptr<KernelState> load(const ModuleImage& image, const std::string& symbol, const std::string& name) {
    const std::shared_ptr<KernelState> kernel = find_kernel(image.build.code, name, symbol);
    kernel->origin = {state_, name, &image};
    if (!image.build.variables.empty() || !image.build.pointers.empty()) kernel->variables = loaded_.variables.get();
    // Read now, while the GPU is known. Later it could start a context on GPU 0 for nothing.
    Kernel(kernel).signature(where_.context);
    return kernel;
  }

  /// ": a, b<...>", or " none".
  std::string listing() {
    std::set<std::string> names;
    for (const KernelDeclaration& kernel : source_.declarations().kernels) {
      if (kernel.is_template()) names.insert(kernel.name + "<...>");
    }
    for (const std::string& symbol : loaded_kernel_symbols(first_image().build.code)) {
      const std::string name = source_name(symbol);
      if (!is_declared(name.substr(0, name.find('<')), true)) names.insert(name);
    }
    return names.empty() ? " none" : ": " + join({names.begin(), names.end()}, ", ", kNamesListed);
  }

  const std::shared_ptr<ModuleState> state_;
  const ModuleLock lock_;
  const compiler::ModuleSource& source_;
  const compiler::BuildTarget target_;
  LoadedModule& loaded_;
  const StreamRef where_;
  const ContextScope scope_;
};

}  // namespace

bool is_current(ModuleState& state, const ModuleState& fresh) {
  if (!state.source.has_cuda()) return true;
  const ModuleLock lock(state);
  bool has_images = false;
  for (auto& [arch, loaded] : state.loaded) {
    for (const ModuleImage& image : loaded.images) {
      has_images = true;
      if (std::ranges::all_of(image.build.parts, is_unchanged)) continue;
      if (!is_same_again(state.source, image)) return false;
      // The types of a kernel that a macro has declared are not among those compared.
      loaded.kernels.clear();
    }
  }
  return has_images || state.source.declarations().kernels == fresh.source.declarations().kernels;
}

std::vector<Kernel> kernels_named(const Module& module, const std::string& name, const Device& device) {
  return Loader(module, device).kernels(name);
}

Kernel Module::kernel(const std::string& name, const Device& device) const {
  const std::vector<Kernel> kernels = kernels_named(*this, name, device);
  if (kernels.size() == 1) return kernels[0];
  std::vector<std::string> choices;
  choices.reserve(kernels.size());
  for (const Kernel& each : kernels) choices.push_back(demangle(each.share()->symbol));
  api::cuLibraryGetKernel.fail(CUDA_ERROR_NOT_FOUND, concat("several kernels are named \"", name,
                                                            "\"; ask for one of: ", join(choices, "; ", kNamesListed)));
}

std::vector<StructMember> Module::variable_members(const std::string& name, const Device& device) const {
  return Loader(*this, device).variable_members(name);
}

StridedMemoryView Module::variable(const std::string& name, const Device& device) const {
  return Loader(*this, device).variable(name);
}

}  // namespace cupola
