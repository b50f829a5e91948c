#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cupola/support/error.hpp"
#include "memory/address_space.hpp"

namespace cupola::emulator {

struct Program;

/// PTX that cannot be loaded. The text names the line and what is wrong with it.
class LoadError : public Error {
 public:
  enum class Kind : std::uint8_t { invalid, unsupported, unresolved };

  LoadError(Kind kind, const std::string& message) : Error(message), kind_(kind) {}
  Kind kind() const noexcept { return kind_; }

 private:
  Kind kind_;
};

struct PtxSource {
  std::string text;
  /// For errors, and for reports on code without `.loc` lines.
  std::string name = "ptx";
};

struct KernelParameter {
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
};

struct Kernel {
  /// The symbol.
  std::string name;
  std::vector<KernelParameter> parameters;
  std::uint32_t parameter_bytes = 0;
  /// Static shared memory, with that of the functions it calls.
  std::uint32_t shared_bytes = 0;
  std::uint32_t local_bytes = 0;
  std::uint32_t constant_bytes = 0;
  /// From `.maxntid` or `.reqntid`, and otherwise 1024.
  std::uint32_t max_threads = 1024;
  std::optional<Dim3> required_block;
  /// From `.maxnreg`, or 0.
  std::uint32_t max_registers = 0;
  /// 80 for `.target sm_80`.
  std::uint32_t target = 0;

  /// The engine's own.
  const Program* program = nullptr;
  std::uint32_t function = 0;
};

/// A variable in global or constant memory. `copy` reaches it.
struct Global {
  std::string name;
  Address address = 0;
  std::uint64_t size = 0;
  bool is_constant = false;
  bool is_managed = false;
};

/// Linked PTX with its own variables. Copies share them, and the last one frees them.
class Module {
 public:
  /// Parses, links and decodes all of the code. Throws LoadError.
  explicit Module(std::span<const PtxSource> sources, int device = 0);

  /// They stay in place while the module lives, which it must while one of them runs.
  const std::vector<Kernel>& kernels() const;
  const std::vector<Global>& globals() const;
  /// Null if there is none.
  const Kernel* find_kernel(std::string_view name) const;
  const Global* find_global(std::string_view name) const;

 private:
  std::shared_ptr<const Program> program_;
};

}  // namespace cupola::emulator
