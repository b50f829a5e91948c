#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cupola/api/handles.hpp"
#include "cupola/array/dtype.hpp"
#include "cupola/ptx/parameter_use.hpp"
#include "cupola/support/handle.hpp"

namespace cupola {

/// The formats of GPU code. `object` and `library` are a host compiler's .o and .a files with GPU code inside.
/// `tileir` is the bytecode of tile kernels, and `optixir` is for OptiX alone.
enum class CodeType { ptx, cubin, ltoir, fatbin, object, library, tileir, optixir };

/// "ptx", "cubin" and so on.
const char* to_string(CodeType type) noexcept;
/// The reverse. Throws ValueError, listing the names.
CodeType parse_code_type(std::string_view name);

/// A number or a pointer inside a struct. Nested structs and arrays are flattened.
struct StructMember {
  std::size_t offset = 0;
  /// A pointer counts as uint64, and a complex number as its two parts.
  DType type;

  friend bool operator==(const StructMember&, const StructMember&) = default;
};

/// What is known of a kernel's parameters beyond its symbol.
struct KernelTypes {
  /// Text that ends in the parameter list, such as "void (float*, int)", or "" if unknown.
  std::string declaration;
  /// One entry a parameter, such as "f32", "b8[16]" or "u64.ptr", or none if unknown.
  std::vector<std::string> ptx;
  /// One entry a parameter, or none where some of the kernel's code has no PTX.
  std::vector<ParameterUse> uses;
  /// For each parameter up to the last struct, the members that the compiler could tell. Others leave gaps.
  std::vector<std::vector<StructMember>> members;

  friend bool operator==(const KernelTypes&, const KernelTypes&) = default;
};

/// What travels with code through linking, caching and pickling, since the image itself does not hold it.
struct CodeInfo {
  std::string name;
  /// From a name expression, such as "saxpy<float>", to its symbol.
  std::map<std::string, std::string, std::less<>> symbol_mapping;
  /// By symbol. LTO-IR does not show its symbols, so there a C++ kernel's may stand demangled.
  /// Under "&name" is a variable, with its type as the declaration.
  std::map<std::string, KernelTypes, std::less<>> kernel_types;
  /// The warnings and remarks of the tool that made the code.
  std::string log;
};

/// Compiled GPU code. It needs no driver until it is loaded, and is checked before any of NVIDIA's code reads it.
class ObjectCode : public Handle<ObjectCode, struct ObjectCodeState> {
 public:
  static constexpr const char* kName = "ObjectCode";

  /// Takes an image as it is. It is checked when it is first loaded or linked.
  ObjectCode(CodeType type, std::string bytes, CodeInfo info = {});
  /// Another copy of the code whose `share()` gave `state`.
  explicit ObjectCode(const std::shared_ptr<ObjectCodeState>& state) noexcept;
  /// The file is read when it is first needed.
  static ObjectCode from_file(CodeType type, std::filesystem::path path, CodeInfo info = {});
  /// Borrows a library loaded elsewhere; `owner` is kept until the last copy goes. It has no bytes.
  static ObjectCode borrow(CUlibrary handle, std::shared_ptr<void> owner = {});

  /// Its format.
  CodeType type() const;
  /// What the image does not hold: its name, name expressions, parameter types and log.
  const CodeInfo& info() const;
  /// What errors call it. It may be empty.
  const std::string& name() const { return info().name; }
  /// The file that it comes from, if any.
  const std::optional<std::filesystem::path>& path() const;
  /// The bytes, as they were given.
  const std::string& code() const;
  /// The bytes as NVIDIA's libraries get them: bounds-checked and, for PTX, plain text. Throws CudaError if damaged.
  const std::string& image() const;

  /// The image, followed by its name expressions and its kernels' types. Cupola reads those back, and NVIDIA's
  /// libraries pass over them.
  std::string with_signatures() const;
  /// Writes that to a file. A failed write leaves what was there.
  void save(const std::filesystem::path& path) const;

  /// The symbol for a name expression. Any other name is returned as it is.
  std::string symbol(std::string_view name) const;
  /// From the compile that made the code, or else from the PTX in it.
  KernelTypes kernel_types(const std::string& symbol) const;
  /// The targets that it holds code for, such as "sm_80" or "compute_100"; none if unknown.
  std::vector<std::string> architectures() const;
  /// The symbols of its kernels, as far as they can be read without the driver.
  std::vector<std::string> kernels() const;

  /// Loads the code, once, for all GPUs. It is unloaded with the last copy.
  CUlibrary handle() const;
  /// The same, for a caller that may unload it. From then on Cupola never does.
  CUlibrary disown_handle() const;
  /// The handle if the code is loaded, and otherwise null.
  CUlibrary loaded_handle() const;
  /// The loaded code's module in the current GPU's context. It is valid while the code is loaded.
  CUmodule module() const;
  /// Keeps the code until the process ends, for users of its raw handles that cannot hold a copy.
  void keep_loaded() const;
};

}  // namespace cupola
