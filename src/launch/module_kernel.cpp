// Chooses among the overloads and instances of a name, and remembers the choice for the arguments' types.

#include <algorithm>

#include "cupola/compiler/errors.hpp"
#include "cupola/support/small_array.hpp"
#include "cupola/support/text.hpp"
#include "launch/deduction.hpp"
#include "launch/kernel_state.hpp"
#include "launch/module_state.hpp"
#include "launch/overloads.hpp"
#include "launch/view_parameter.hpp"

namespace cupola {

struct ModuleKernelState {
  struct Choice {
    int device;
    /// What `type_key` gave for each argument, or nothing where the arguments do not matter.
    std::optional<std::vector<std::uint64_t>> keys;
    Kernel kernel;
    const Choice* next;
  };

  ModuleKernelState(Module module, std::string name) : module(std::move(module)), name(std::move(name)) {}
  ModuleKernelState(const ModuleKernelState&) = delete;
  ModuleKernelState& operator=(const ModuleKernelState&) = delete;
  ~ModuleKernelState() {
    for (const Choice* choice = choices; choice;) delete std::exchange(choice, choice->next);
  }

  const Module module;
  const std::string name;
  /// It only grows, so launches read it with no lock.
  std::atomic<const Choice*> choices = nullptr;
  std::atomic<const Signature*> signature = nullptr;
};

namespace {

using Choice = ModuleKernelState::Choice;
using compiler::KernelDeclaration;

int kind_of_strides(const Argument::Axes& axes) {
  return is_column_major(axes) ? 1 : std::count(axes.strides, axes.strides + axes.rank, 0) > 0 ? 2 : 3;
}

/// All of an argument that a choice may depend on.
[[gnu::always_inline]] inline std::uint64_t type_key(const Argument& argument) {
  std::uint64_t key = std::bit_cast<std::uint32_t>(argument.type) | std::uint64_t{std::uint8_t(argument.kind)} << 32;
  if (argument.kind == Argument::Kind::bytes) return key | argument.bytes.size << 40;
  if (argument.kind != Argument::Kind::pointer) return key;
  const int flags = argument.is_unchecked | argument.operand.is_read_only << 1 | (argument.address == 0) << 2 |
                    (argument.is_strided ? kind_of_strides(argument.axes) : 0) << 3;
  return key | std::uint64_t(flags) << 40 | std::uint64_t{std::uint8_t(argument.axes.rank)} << 48;
}

/// What the source says of a name.
struct Candidates {
  Candidates(const Module& module, const std::string& name) : source(module.share()->source) {
    const compiler::Words words = compiler::to_words(name);
    const auto open = std::ranges::find(words, "<");
    // Anything else, such as a cast or a list of parameters, settles the kernel.
    if (open == words.end() ? name.find('(') != name.npos : words.back() != ">") return;
    stem = compiler::spell({words.begin(), open});
    if (open != words.end()) given = compiler::split_list({open + 1, words.end() - 1});
    const std::vector<KernelDeclaration>& all = source.declarations().kernels;
    const bool is_exact = std::ranges::count(all, stem, &KernelDeclaration::name) > 0;
    for (const KernelDeclaration& kernel : all) {
      if (is_exact ? kernel.name != stem : !compiler::is_name_of(stem, kernel.name)) continue;
      declared.push_back(&kernel);
      if (kernel.is_template()) templates.push_back(&kernel);
    }
  }

  /// Whether every template argument is given, or with `may_default` has a default.
  bool is_settled(bool may_default) const {
    if (templates.empty()) return true;
    if (!given || templates.size() > 1 || std::ranges::count(*given, compiler::Words{"auto"}) > 0) return false;
    const std::span<const compiler::TemplateParameter> all = templates[0]->template_parameters;
    return std::ranges::all_of(all.subspan(std::min(given->size(), all.size())), [&](const auto& parameter) {
      return parameter.is_pack || (may_default && !parameter.default_value.empty());
    });
  }

  const compiler::ModuleSource& source;
  std::string stem;
  std::optional<std::vector<compiler::Words>> given;
  std::vector<const KernelDeclaration*> declared;
  std::vector<const KernelDeclaration*> templates;
};

/// The kernels that a name with templates may stand for. `refusals` gets the reasons against the others.
std::vector<Kernel> deduce(const ModuleKernelState& state, const Candidates& found, std::span<const Argument> arguments,
                           const Device& gpu, std::vector<std::string>& refusals) {
  const std::vector<compiler::Words> given = found.given.value_or(std::vector<compiler::Words>());
  if (found.declared.size() == 1) {
    return {state.module.kernel(deduce_instance(*found.templates[0], given, arguments, found.source, false), gpu)};
  }
  std::vector<Kernel> kernels;
  std::exception_ptr failure;
  if (!found.given && found.declared.size() > found.templates.size())
    kernels = kernels_named(state.module, state.name, gpu);
  for (const KernelDeclaration* each : found.templates) {
    try {
      const Kernel kernel = state.module.kernel(deduce_instance(*each, given, arguments, found.source, true), gpu);
      if (std::ranges::count(kernels, kernel) == 0) kernels.push_back(kernel);
    } catch (const TypeError& error) {
      refusals.emplace_back(error.what());
    } catch (const CompileError& error) {
      // A constraint may rule this one out. An error in its body is not passed over.
      if (error.log().find("no instance of") == std::string::npos) throw;
      if (error.log().find("detected during") != std::string::npos) throw;
      failure = std::current_exception();
    }
  }
  if (kernels.empty() && failure) std::rethrow_exception(failure);
  return kernels;
}

[[gnu::noinline]] const Kernel& choose(ModuleKernelState& state, std::span<const Argument> arguments,
                                       const StreamRef& target) {
  const Candidates found(state.module, state.name);
  const Device gpu(target.device);
  const bool is_settled = found.is_settled(false);
  std::vector<std::string> refusals;
  const std::vector<Kernel> kernels =
      is_settled ? kernels_named(state.module, state.name, gpu) : deduce(state, found, arguments, gpu, refusals);
  const bool is_overloaded = is_settled ? kernels.size() > 1 : found.declared.size() > 1;
  const Kernel kernel = is_overloaded ? best_overload(state.name, kernels, arguments, target, refusals) : kernels[0];

  std::optional<std::vector<std::uint64_t>> keys;
  if (!is_settled || is_overloaded) std::ranges::transform(arguments, std::back_inserter(keys.emplace()), type_key);
  if (is_overloaded && std::ranges::any_of(kernels, is_particular_about_shapes)) {
    // No launch has this key, so each one chooses afresh.
    keys = {UINT64_MAX};
    for (const Choice* known = state.choices; known; known = known->next) {
      if (known->device == target.device && known->kernel.handle() == kernel.handle()) return known->kernel;
    }
  }
  auto choice = std::make_unique<Choice>(Choice{target.device, std::move(keys), kernel, state.choices});
  if (!is_overloaded) state.signature = &choice->kernel.signature();
  while (!state.choices.compare_exchange_weak(choice->next, choice.get())) {
  }
  return choice.release()->kernel;
}

}  // namespace

ModuleKernel::ModuleKernel(const std::shared_ptr<ModuleKernelState>& state) noexcept : Handle(state, state.get()) {}

ModuleKernel::ModuleKernel(const Module& module, std::string name)
    : ModuleKernel(std::make_shared<ModuleKernelState>(Module(module.share()), std::move(name))) {}

const std::string& ModuleKernel::name() const { return share()->name; }
const Module& ModuleKernel::module() const { return share()->module; }
const Signature* ModuleKernel::known_signature() const { return share()->signature.load(std::memory_order_acquire); }

const Kernel& ModuleKernel::resolve(std::span<const Argument> arguments, const StreamRef& target) const {
  ModuleKernelState& state = *share();
  for (const Choice* choice = state.choices.load(std::memory_order_acquire); choice; choice = choice->next) {
    if (choice->device != target.device) continue;
    if (!choice->keys || std::ranges::equal(*choice->keys, arguments, {}, {}, type_key)) return choice->kernel;
  }
  return choose(state, arguments, target);
}

bool ModuleKernel::needs_arguments(const Device& device) const {
  return !Candidates(module(), name()).is_settled(true) || kernels_named(module(), name(), device).size() > 1;
}

std::vector<Kernel> ModuleKernel::instances() const {
  std::vector<Kernel> kernels;
  for (const Choice* choice = share()->choices; choice; choice = choice->next) {
    if (std::ranges::count(kernels, choice->kernel) == 0) kernels.insert(kernels.begin(), choice->kernel);
  }
  return kernels;
}

Kernel ModuleKernel::only_instance(const Device& device) const {
  std::vector<Kernel> used;
  for (const Choice* choice = share()->choices; choice; choice = choice->next) {
    if (choice->device == device.id() && std::ranges::count(used, choice->kernel) == 0) used.push_back(choice->kernel);
  }
  if (used.size() == 1) return used[0];
  if (used.empty() && !needs_arguments(device)) return module().kernel(name(), device);
  std::vector<std::string> names = declarations();
  if (!used.empty()) names.clear();
  for (const Kernel& each : used) names.push_back(each.signature().string());
  throw TypeError(concat(name(), " stands for several kernels: ", join(names, "; ", 20),
                         ". Name one with its template arguments, or ask for its instance(*args)"));
}

std::vector<std::string> ModuleKernel::declarations() const {
  std::vector<std::string> texts;
  for (const KernelDeclaration* each : Candidates(module(), name()).declared) texts.push_back(each->string());
  return texts;
}

}  // namespace cupola
