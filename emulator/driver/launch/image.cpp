#include "driver/launch/image.hpp"

#include <elf.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <fstream>

#include "cupola/support/text.hpp"
#include "driver/exports.h"

namespace cupola::emulator::driver {
namespace {

constexpr std::uint32_t kFatbinMagic = 0xBA55ED50;
/// Such a section holds a source's name, a NUL and its text.
constexpr std::string_view kSourceSection = ".cupola.ptx.v1";

std::atomic<CupolaFindPtx> finder;

/// Bytes whose end may not be known.
struct Image {
  const char* data;
  std::size_t limit;

  std::string_view part(std::uint64_t offset, std::uint64_t size) const {
    if (offset > limit || size > limit - offset) fail(CUDA_ERROR_INVALID_IMAGE, "the image is cut off");
    return {data + offset, size};
  }
  template <class T>
  T read(std::uint64_t offset) const {
    T value;
    part(offset, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }
  bool starts_with(const void* magic) const {
    return limit >= 4 && std::strncmp(data, static_cast<const char*>(magic), 4) == 0;
  }
};

/// Returns the file's size, and adds the sources that it holds itself.
std::size_t read_elf(const Image& image, std::vector<PtxSource>& sources) {
  const auto header = image.read<Elf64_Ehdr>(0);
  require(header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_shstrndx < header.e_shnum, CUDA_ERROR_INVALID_IMAGE);
  const auto section = [&](std::size_t index) {
    return image.read<Elf64_Shdr>(header.e_shoff + index * header.e_shentsize);
  };
  const Elf64_Shdr table = section(header.e_shstrndx);
  const std::string_view names = image.part(table.sh_offset, table.sh_size);
  std::size_t size = std::max(header.e_shoff + header.e_shnum * std::size_t{header.e_shentsize},
                              header.e_phoff + header.e_phnum * std::size_t{header.e_phentsize});
  for (std::size_t i = 0; i < header.e_shnum; ++i) {
    const Elf64_Shdr each = section(i);
    if (each.sh_type == SHT_NOBITS) continue;
    size = std::max(size, each.sh_offset + each.sh_size);
    if (each.sh_name >= names.size() || !names.substr(each.sh_name).starts_with(kSourceSection)) continue;
    const std::string_view both = image.part(each.sh_offset, each.sh_size);
    const std::size_t end = both.find('\0');
    sources.push_back({std::string(both.substr(end + 1)), std::string(both.substr(0, end))});
  }
  return size;
}

void ask_for_sources(std::string_view image, std::vector<PtxSource>& sources) {
  const CupolaFindPtx find = finder;
  if (!find) return;
  const Unlocked unlocked;
  const auto add_source = [](void* list, const char* name, const char* text, std::size_t size) {
    static_cast<std::vector<PtxSource>*>(list)->push_back({{text, strnlen(text, size)}, name && *name ? name : "ptx"});
  };
  find(image.data(), image.size(), add_source, &sources);
}

template <class T>
void append(std::string& bytes, const T& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace

std::vector<PtxSource> sources_of(const void* data, const std::string& name, std::size_t size) {
  require(data != nullptr);
  const Image image{static_cast<const char*>(data), size ? size : SIZE_MAX};
  std::vector<PtxSource> sources;
  const char* kind = "input";
  if (image.starts_with(ELFMAG)) {
    kind = "cubin";
    // Sections that take no room may claim to reach past the end.
    size = std::min(read_elf(image, sources), image.limit);
  } else if (image.starts_with(&kFatbinMagic)) {
    kind = "fatbin";
    size = image.read<std::uint16_t>(6) + image.read<std::uint64_t>(8);
  } else {
    const std::string_view text(image.data, size ? strnlen(image.data, size) : std::strlen(image.data));
    if (text.find(".version") != std::string_view::npos) return {{std::string(text), name}};
    if (size == 0) fail(CUDA_ERROR_INVALID_IMAGE, "the image is neither PTX, a cubin nor a fatbin");
  }
  if (sources.empty()) ask_for_sources(image.part(0, size), sources);
  if (sources.empty()) {
    fail(CUDA_ERROR_NO_BINARY_FOR_GPU,
         concat("the emulated GPU runs only PTX, and none is known for this ", kind,
                ". Load PTX, or compile the source with Cupola while it uses the emulated GPU"));
  }
  return sources;
}

std::string linked_image(std::span<const PtxSource> sources, int architecture) {
  std::string bytes(sizeof(Elf64_Ehdr), '\0');
  std::vector<Elf64_Shdr> sections(1);
  const auto add_section = [&](std::uint32_t type, std::uint32_t name, const std::string& content) {
    sections.push_back({.sh_name = name, .sh_type = type, .sh_offset = bytes.size(), .sh_size = content.size()});
    bytes += content;
  };
  add_section(SHT_STRTAB, 0, concat('\0', kSourceSection, '\0'));
  for (const PtxSource& source : sources) add_section(SHT_PROGBITS, 1, source.name + '\0' + source.text);
  bytes.resize((bytes.size() + 7) / 8 * 8);
  const Elf64_Ehdr header{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                          .e_type = ET_EXEC,
                          .e_machine = EM_CUDA,
                          .e_version = EV_CURRENT,
                          .e_shoff = bytes.size(),
                          .e_flags = static_cast<Elf64_Word>(architecture),
                          .e_ehsize = sizeof(Elf64_Ehdr),
                          .e_shentsize = sizeof(Elf64_Shdr),
                          .e_shnum = static_cast<Elf64_Half>(sections.size()),
                          .e_shstrndx = 1};
  std::memcpy(bytes.data(), &header, sizeof header);
  for (const Elf64_Shdr& section : sections) append(bytes, section);
  return bytes;
}

std::string read_file(const char* path) {
  std::ifstream file(&deref(path), std::ios::binary);
  require(file.is_open(), CUDA_ERROR_FILE_NOT_FOUND);
  return {std::istreambuf_iterator<char>(file), {}};
}

JitLogs::JitLogs(unsigned count, CUjit_option* keys, void** values) {
  require(count == 0 || (keys && values));
  for (unsigned i = 0; i < count; ++i) {
    if (keys[i] == CU_JIT_INFO_LOG_BUFFER) information_.text = static_cast<char*>(values[i]);
    if (keys[i] == CU_JIT_ERROR_LOG_BUFFER) errors_.text = static_cast<char*>(values[i]);
    if (keys[i] == CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES) information_.size = &values[i];
    if (keys[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) errors_.size = &values[i];
  }
  for (Log* log : {&information_, &errors_}) {
    if (log->size) log->room = static_cast<unsigned>(as_number(*log->size));
    log->write("");
  }
}

void JitLogs::Log::write(const std::string& message) const {
  if (!text || room == 0) return;
  const std::size_t length = message.copy(text, room - 1);
  text[length] = '\0';
  *size = reinterpret_cast<void*>(length);
}

void JitLogs::around(const std::function<void()>& action) const {
  try {
    action();
  } catch (const Failure& failure) {
    errors_.write(failure.explanation);
    if (failure.status != CUDA_ERROR_NO_BINARY_FOR_GPU && failure.status != CUDA_ERROR_NOT_SUPPORTED) throw;
    refuse(failure.status, failure.explanation);
  }
}

DRIVER_EXPORT void cupola_emulator_set_ptx_finder(CupolaFindPtx find) { finder = find; }

}  // namespace cupola::emulator::driver
