#pragma once

#include <filesystem>
#include <string>
#include <variant>
#include <vector>

#include "cupola/compiler/options.hpp"
#include "cupola/launch/launch.hpp"
#include "cupola/memory/view.hpp"
#include "cupola/runtime/device.hpp"

namespace cupola {

class ModuleKernel;

/// Kernels and their variables, from source or from compiled code. Making one touches no GPU. Each kernel is compiled
/// when it is first used, and once. Copies share the code and the variables.
class Module : public Handle<Module, struct ModuleState> {
 public:
  static constexpr const char* kName = "Module";

  /// CUDA C++ as text, a file of source or of compiled code, or compiled code.
  using Part = std::variant<std::string, std::filesystem::path, ObjectCode>;

  /// What a name stands for.
  enum class Member { none, kernel, variable };

  /// CUDA C++. `instances`, such as "saxpy<float>", are compiled together with the first kernel that is used.
  explicit Module(std::string source, ProgramOptions options = {}, std::vector<std::string> instances = {});
  /// A file, which is read now.
  static Module from_file(const std::filesystem::path& path, ProgramOptions options = {},
                          std::vector<std::string> instances = {});
  /// Parts that are compiled apart and then linked.
  static Module from_parts(const std::vector<Part>& parts, ProgramOptions options = {},
                           std::vector<std::string> instances = {});
  /// The one module that this process has for a source and its options, as `kernel` uses it. If a header has been
  /// edited since, that is a new one.
  static Module shared(const Part& part, ProgramOptions options = {});
  /// Another copy of the module whose `share()` gave `state`.
  explicit Module(const std::shared_ptr<ModuleState>& state) noexcept;

  /// The kernel `name`, whose instance or overload each launch deduces. A name such as "tile<64>" gives the leading
  /// template arguments, and `auto` there leaves one to be deduced. Nothing is compiled or checked yet.
  ModuleKernel operator[](std::string name) const;
  /// Compiles and loads a kernel that its name settles, such as "saxpy<float>".
  Kernel kernel(const std::string& name, const Device& device = Device::current()) const;
  /// A __device__, __constant__ or __managed__ variable as an array. Each GPU has its own copy.
  StridedMemoryView variable(const std::string& name, const Device& device = Device::current()) const;
  /// For a variable that is a struct or an array of them, the numbers in one, where they are known.
  std::vector<StructMember> variable_members(const std::string& name, const Device& device = Device::current()) const;

  /// A module of its own with the same files and more macros, each as NAME=VALUE. It has no `instances`.
  Module with_macros(const std::vector<std::string>& macros) const;

  /// What errors call it: the names of its files.
  std::string name() const;
  /// The kernels that its text or its images show, with no GPU and no compile.
  std::vector<std::string> kernel_names() const;
  /// The same for its variables.
  std::vector<std::string> variable_names() const;
  /// How the source declares its templates, such as "fill<T>(T* out, T value)".
  std::vector<std::string> template_declarations() const;
  /// As far as the text or the images show it, with no GPU and no compile.
  Member kind_of(const std::string& name) const;

  /// Its files and options, and the present values of its variables. Headers are not included.
  std::string serialize() const;
  /// A module of its own, whose variables start with those values. Throws ValueError for other bytes.
  static Module deserialize(std::string_view bytes);
};

/// A name in a module, which stands for all of its overloads and instances, on every GPU.
class ModuleKernel : public Handle<ModuleKernel, struct ModuleKernelState> {
 public:
  static constexpr const char* kName = "ModuleKernel";

  /// The same as `module[name]`.
  ModuleKernel(const Module& module, std::string name);

  /// As it was given.
  const std::string& name() const;
  /// The module that it is part of.
  const Module& module() const;

  /// The kernel that takes these arguments on `target`'s GPU, compiled if need be. It lasts as long as this does.
  /// Throws TypeError, listing the candidates, unless there is exactly one best.
  const Kernel& resolve(std::span<const Argument> arguments, const StreamRef& target) const;
  /// Whether the name is that of several kernels, or of a template with arguments still to deduce.
  bool needs_arguments(const Device& device = Device::current()) const;
  /// The kernels that `resolve` has given so far.
  std::vector<Kernel> instances() const;
  /// The kernel that the name settles, or else the only one of `instances`. Throws TypeError otherwise.
  Kernel only_instance(const Device& device = Device::current()) const;
  /// The signature of one of `instances`, unless the name is overloaded. Otherwise null.
  const Signature* known_signature() const;
  /// How the source declares it, with one entry for each overload.
  std::vector<std::string> declarations() const;

 private:
  explicit ModuleKernel(const std::shared_ptr<ModuleKernelState>& state) noexcept;
};

/// The module that a kernel came from, and the name that finds it there.
std::optional<std::pair<Module, std::string>> origin_of(const Kernel& kernel);

/// `launch` for the instance or overload that suits the arguments.
template <class... Args>
void launch(const Stream& stream, const LaunchConfig& config, const ModuleKernel& kernel, const Args&... args) {
  const std::array<Argument, sizeof...(Args)> arguments{to_argument(args)...};
  launch_with(stream, config, kernel.resolve(arguments, stream.ref()), arguments);
}

/// The same on the stream that `choose_stream` gives.
template <class... Args>
void launch(const LaunchConfig& config, const ModuleKernel& kernel, const Args&... args) {
  const std::array<Argument, sizeof...(Args)> arguments{to_argument(args)...};
  const ChosenStream stream = choose_stream(arguments);
  launch_with(stream, config, kernel.resolve(arguments, stream.ref), arguments);
}

}  // namespace cupola
