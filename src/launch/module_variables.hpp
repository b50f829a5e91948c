#pragma once

#include <map>
#include <mutex>

#include "compiler/module_source.hpp"
#include "cupola/memory/view.hpp"

namespace cupola {

/// The bytes of variables, by their keys.
using VariableValues = std::map<std::string, std::string>;

/// The variables that a module's images share. In each context that runs them, it sets the pointers through which later
/// images reach them.
///
/// For order they count as one array whose home is the legacy default stream, and which each of the kernels writes.
class ModuleVariables : public std::enable_shared_from_this<ModuleVariables> {
 public:
  explicit ModuleVariables(VariableValues initial_values);
  ~ModuleVariables();

  void add(const compiler::Build& build);
  /// Those that later images must share. Each may as well have its own copy of one that is const.
  std::map<std::string, compiler::ImageVariable> writable() const;
  std::vector<std::string> names() const;
  /// The key of the variable with a name. Throws where several have it.
  std::optional<std::string> find(std::string_view name) const;
  bool has_type(const std::string& key) const;
  void set_type(const std::string& key, KernelTypes type);
  std::vector<StructMember> members(const std::string& key) const;

  /// Readies them for a launch on `target`, and gives the launch's operand.
  const ForeignArray& prepare(const StreamRef& target);
  StridedMemoryView view(const std::string& key, const StreamRef& target);
  /// Adds their values on the current GPU, or else on the one that used them last. Addresses would mean nothing to a
  /// copy, and are left out.
  void read_values(VariableValues& values);

 private:
  class Memory;
  struct Variable {
    compiler::ImageVariable facts;
    ObjectCode code;
    /// Its declaration is the variable's type, or "".
    KernelTypes type;
    bool is_given_out = false;
  };
  /// A write that each context needs once: a pointer to a variable, or else the variable's initial value.
  struct Setting {
    std::string key;
    std::optional<std::pair<ObjectCode, std::string>> pointer;
  };

  /// Take it only inside a Blocking scope.
  mutable std::mutex mutex_;
  VariableValues initial_values_;
  std::map<std::string, Variable> variables_;
  std::vector<Setting> settings_;
  /// How many of those are done, by the context's number.
  std::map<unsigned long long, std::size_t> done_;
  /// Contexts may share a variable, whose initial value is then written only once.
  std::set<CUdeviceptr> initialized_;
  std::map<int, std::unique_ptr<Memory>> memories_;
  std::optional<int> last_device_;
};

}  // namespace cupola
