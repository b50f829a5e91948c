#pragma once

#include <list>
#include <mutex>

#include "compiler/module_source.hpp"
#include "cupola/launch/module.hpp"
#include "cupola/support/host.hpp"
#include "launch/module_variables.hpp"
#include "support/variables.hpp"

namespace cupola {

/// A build, with what it was asked for.
struct ModuleImage {
  compiler::Build build;
  compiler::BuildTarget target;
  std::vector<std::string> names;
  /// The variables that it takes from earlier images.
  std::map<std::string, compiler::ImageVariable> earlier;
};

/// What a module has compiled for one architecture.
struct LoadedModule {
  /// The oldest comes first. The plain kernels are taken from that one.
  std::list<ModuleImage> images;
  /// By the name that was asked for.
  std::map<std::string, std::vector<std::shared_ptr<KernelState>>> kernels;
  std::shared_ptr<ModuleVariables> variables;
};

struct ModuleState {
  template <class... Args>
  explicit ModuleState(Args&&... args) : source(std::forward<Args>(args)...) {}

  const compiler::ModuleSource source;
  /// What the variables of a copy start with.
  VariableValues initial_values;
  /// Whether `Module::shared` made it.
  bool is_shared = false;
  std::atomic<bool> has_variables = false;

  /// Guards `loaded`, and is held while compiling. A signal's handler may come back to the module meanwhile.
  std::recursive_mutex mutex;
  /// By architecture.
  std::map<std::string, LoadedModule> loaded;
};

/// Holds a module's lock. Throws in a forked child, where another thread may have held it.
class ModuleLock {
 public:
  explicit ModuleLock(ModuleState& state);

 private:
  VariableSnapshot variables_;
  Blocking blocking_;
  std::unique_lock<std::recursive_mutex> lock_;
};

/// Every kernel that `name` stands for without any deduction, compiled and loaded. Throws if there is none.
std::vector<Kernel> kernels_named(const Module& module, const std::string& name, const Device& device);

/// What `ptx_of` gives, but before the variables of earlier images were replaced by pointers.
std::string ptx_as_compiled(const Kernel& kernel);

/// Whether a module is still what its headers would compile to. `fresh` is the same one, made just now.
bool is_current(ModuleState& state, const ModuleState& fresh);

/// The module that `Module::shared` has for the same source, or else `fresh`, which it then has.
Module share_module(const std::shared_ptr<ModuleState>& fresh);

}  // namespace cupola
