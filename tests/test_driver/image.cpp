// Reads kernels and their parameters out of a cubin or PTX. It shares nothing with Cupola's own readers, on purpose.

#include <elf.h>

#include <cstring>
#include <sstream>

#include "driver/launch/code.hpp"
#include "test_driver/layer.hpp"

namespace cupola::emulator::driver {
namespace {

template <class T>
T read(const char* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

/// A kernel's .nv.info section holds records of a format, an attribute, and a 16-bit value or length.
void read_info(Kernel& kernel, const char* at, const char* end) {
  constexpr int kSized = 4;
  constexpr int kMaxThreads = 0x05;
  constexpr int kParameter = 0x17;
  constexpr int kLargeParameter = 0x45;
  for (; at < end; at += 4 + (at[0] == kSized ? read<uint16_t>(at + 2) : 0)) {
    if (at[1] == kMaxThreads) kernel.max_threads = read<int>(at + 4) * read<int>(at + 8) * read<int>(at + 12);
    if (at[1] != kParameter && at[1] != kLargeParameter) continue;
    const size_t ordinal = read<uint16_t>(at + 8);
    kernel.parameters.resize(std::max(kernel.parameters.size(), ordinal + 1));
    kernel.parameters[ordinal] = {read<uint16_t>(at + 10),
                                  at[1] == kParameter ? read<uint32_t>(at + 12) >> 18 : read<uint16_t>(at + 12)};
  }
}

Code read_cubin(const char* data) {
  const auto header = read<Elf64_Ehdr>(data);
  const auto section = [&](size_t index) {
    return read<Elf64_Shdr>(data + header.e_shoff + index * header.e_shentsize);
  };
  std::map<std::string, Elf64_Shdr> sections;
  for (size_t i = 0; i < header.e_shnum; ++i)
    sections[data + section(header.e_shstrndx).sh_offset + section(i).sh_name] = section(i);

  Code image{.is_binary = true};
  image.target =
      static_cast<int>(header.e_ident[EI_ABIVERSION] >= 8 ? header.e_flags >> 8 & 0xff : header.e_flags & 0xff);
  const Elf64_Shdr symbols = sections[".symtab"];
  for (size_t at = 0; at < symbols.sh_size; at += sizeof(Elf64_Sym)) {
    constexpr int kEntry = 0x10;
    const auto symbol = read<Elf64_Sym>(data + symbols.sh_offset + at);
    if (!(symbol.st_other & kEntry) || symbol.st_shndx == SHN_UNDEF) continue;
    Kernel& kernel = image.kernels.emplace_back();
    kernel.name = data + section(symbols.sh_link).sh_offset + symbol.st_name;
    kernel.shared_bytes = sections[".nv.shared." + kernel.name].sh_size;
    const Elf64_Shdr info = sections[".nv.info." + kernel.name];
    read_info(kernel, data + info.sh_offset, data + info.sh_offset + info.sh_size);
  }
  return image;
}

/// From ".param .align 8 .b8 name[16]" or ".param .u64 .ptr .align 1 name".
void read_ptx_parameter(Kernel& kernel, const std::string& text) {
  std::istringstream words(text);
  uint32_t size = 0;
  uint32_t alignment = 0;
  for (std::string word; words >> word;) {
    if (word == ".align" && size == 0) words >> alignment;
    if (word.size() > 2 && word[0] == '.' && std::isdigit(word[2])) size = std::stoul(word.substr(2)) / 8;
  }
  if (size == 0) return;
  if (alignment == 0) alignment = size;
  if (const size_t open = text.find('['); open != std::string::npos) size *= std::stoul(text.substr(open + 1));
  const uint32_t end = kernel.parameters.empty() ? 0 : kernel.parameters.back().offset + kernel.parameters.back().size;
  kernel.parameters.push_back({(end + alignment - 1) / alignment * alignment, size});
}

Code read_ptx(const std::string& text) {
  // CUDA 13.n reads PTX up to 9.n.
  if (const size_t at = text.find(".version 9."); at != std::string::npos && layer().version() >= 13000) {
    require(13000 + 10 * std::stoi(text.substr(at + 11, 2)) <= layer().version(), CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
  }
  const size_t target = text.find(".target sm_");
  require(target != std::string::npos, CUDA_ERROR_INVALID_IMAGE);
  Code image{.target = std::stoi(text.substr(target + 11))};
  for (size_t at = 0; (at = text.find(".entry ", at)) != std::string::npos;) {
    const size_t open = text.find('(', at);
    const size_t close = text.find(')', at);
    require(open < close && close != std::string::npos, CUDA_ERROR_INVALID_PTX);
    Kernel& kernel = image.kernels.emplace_back();
    std::istringstream(text.substr(at + 7, open - at - 7)) >> kernel.name;
    std::istringstream list(text.substr(open + 1, close - open - 1));
    for (std::string parameter; std::getline(list, parameter, ',');) read_ptx_parameter(kernel, parameter);
    at = close;
  }
  return image;
}

}  // namespace

Code describe_image(const void* data) {
  const auto* bytes = static_cast<const char*>(data);
  Code code = std::strncmp(bytes, ELFMAG, SELFMAG) == 0 ? read_cubin(bytes) : read_ptx(bytes);
  for (Kernel& kernel : code.kernels) {
    for (const auto& [offset, size] : kernel.parameters) kernel.parameter_bytes = offset + size;
  }
  return code;
}

}  // namespace cupola::emulator::driver
