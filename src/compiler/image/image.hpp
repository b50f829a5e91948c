#pragma once

// Readers for the formats of GPU code. NVIDIA's own trust the sizes inside an image, so these run first. Each throws
// ValueError with a clause that says what is wrong.

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "cupola/compiler/object_code.hpp"

namespace cupola::compiler {

/// A __device__, __constant__ or __managed__ variable of the user's.
struct ImageVariable {
  std::string symbol;
  std::size_t size = 0;
  /// Whether no other file can name it.
  bool is_private = false;
  /// Otherwise another file has it.
  bool is_defined = true;
  /// It lies in constant memory, which no kernel can write.
  bool is_constant = false;
};

/// What an image says of itself.
struct ImageFacts {
  std::vector<std::string> architectures;
  /// By symbol, with what their PTX tells.
  std::map<std::string, KernelTypes> kernels;
  /// Its kernels, functions and variables that are neither weak nor local, so that a second definition is an error.
  std::set<std::string> definitions;
  /// The functions that another image's definition would replace.
  std::set<std::string> weak_functions;
  /// The functions that it calls and does not have.
  std::set<std::string> imports;
  std::vector<ImageVariable> variables;
  /// The name expressions and types that were saved with it.
  CodeInfo saved;
  /// Whether it may have __device__ or __constant__ variables, whose values unloading would lose.
  bool has_variables = false;
  /// Whether it is a cubin that cannot be linked any further.
  bool is_linked = false;
  /// Whether it holds code whose kernels could not be read.
  bool has_compressed = false;
};

/// Notes a variable in global or constant memory. Those of the compiler and of the toolkit's headers do not count.
void note_variable(ImageVariable variable, ImageFacts& facts);

/// A symbol demangled, and without the anonymous namespaces, whose names differ between compiles.
std::string unique_name(const std::string& symbol);

/// Adds what is known of another build of the same kernel. The result holds for whichever of them runs.
void merge_build(KernelTypes& known, const KernelTypes& other);

/// Whether the bytes start like one of the binary formats. The driver takes anything else for PTX.
bool is_binary(std::string_view bytes);
/// Any of the binary formats, by its first bytes.
void read_binary(std::string_view bytes, ImageFacts& facts);

/// A cubin. A host's object file is checked too, and its sections of fatbins are returned.
std::vector<std::string_view> read_elf(std::string_view bytes, ImageFacts& facts);
/// Whether an ELF file is for a host, and so is not a cubin.
bool is_host_object(std::string_view bytes);
/// Whether the bytes are a cubin that still has to be linked.
bool is_relocatable_cubin(std::string_view bytes);
/// One fatbin. Returns its length.
std::size_t read_fatbin(std::string_view bytes, ImageFacts& facts);
void read_ptx(std::string_view text, ImageFacts& facts);

/// PTX as the assembler wants it: `clean_text`, and only ASCII in comments and strings.
std::string clean_ptx(std::string bytes, std::string_view name);

constexpr std::string_view kElfMagic = "\177ELF";
constexpr std::string_view kFatbinMagic = "\x50\xed\x55\xba";
constexpr std::string_view kLtoirMagic = "\xed\x43\x4e\x7f";
constexpr std::string_view kTileMagic{"\x7fTileIR\0", 8};
constexpr std::string_view kArchiveMagic = "!<arch>\n";

/// Whether the bytes are LLVM bitcode, bare or wrapped.
inline bool is_bitcode(std::string_view bytes) {
  return bytes.starts_with("BC\xc0\xde") || bytes.starts_with("\xde\xc0\x17\x0b");
}

}  // namespace cupola::compiler
