#include "compiler/image/image.hpp"

#include <ar.h>

#include <algorithm>
#include <charconv>

#include "compiler/image/bytes.hpp"
#include "support/strings.hpp"

namespace cupola::compiler {
namespace {

/// How the names start that the compiler, CCCL, libdevice and cuRAND give their constants.
constexpr std::string_view kForeignVariables =
    "$ __unnamed_ __const_$ __T2 __nv_ __cupola_ __cudart_ __cr_ __func__ __PRETTY_FUNCTION__ cuda::std:: cuda::__ "
    "cuda::ptx:: thrust:: cub:: "
    "precalc_xorwow_ mrg32k3aM";

void read_object(std::string_view bytes, ImageFacts& facts) {
  for (std::string_view section : read_elf(bytes, facts)) {
    // Fatbins follow one another, with zeros between them for alignment.
    for (std::size_t start = 0; (start = section.find_first_not_of('\0', start)) != std::string_view::npos;) {
      start += read_fatbin(section.substr(start), facts);
    }
  }
}

void read_archive(std::string_view bytes, ImageFacts& facts) {
  ImageFacts members;
  for (std::size_t at = kArchiveMagic.size(); at < bytes.size();) {
    const auto header = read_at<ar_hdr>(bytes, at, "a member's header");
    std::uint64_t size = 0;
    if (std::from_chars(header.ar_size, std::end(header.ar_size), size).ec != std::errc()) {
      throw ValueError(concat("the member at offset ", at, " has no size"));
    }
    const std::string_view member = slice(bytes, at + sizeof(header), size, "a member");
    if (member.starts_with(kElfMagic)) read_object(member, members);
    at += sizeof(header) + size + size % 2;
  }
  // A linker takes only the members that it needs, so their kernels do not count as defined.
  facts.architectures = std::move(members.architectures);
}

/// The driver is told no length, so each section must lie inside the image. A zero follows the last.
void check_tile_sections(std::string_view bytes) {
  constexpr std::size_t kVersionSize = 4;
  constexpr std::uint8_t kHighBit = 0x80;
  std::size_t at = kTileMagic.size() + kVersionSize;
  const auto byte = [&] { return read_at<std::uint8_t>(bytes, at++, "a section's header"); };
  const auto number = [&] {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const std::uint8_t next = byte();
      value |= std::uint64_t(next & ~kHighBit) << shift;
      if (!(next & kHighBit)) return value;
    }
    throw ValueError(concat("the number before offset ", at, " has no end"));
  };
  while (const std::uint8_t section = byte()) {
    const std::uint64_t size = number(), alignment = section & kHighBit ? std::max<std::uint64_t>(number(), 1) : 1;
    at += slice(bytes, at, (alignment - at % alignment) % alignment, "a section's padding").size();
    at += slice(bytes, at, size, "a section").size();
  }
}

}  // namespace

std::string unique_name(const std::string& symbol) {
  std::string name = replace_all(demangle(symbol), "(anonymous namespace)::", "");
  for (std::size_t at = 0; (at = name.find("_INTERNAL_", at)) != std::string::npos;) {
    const std::size_t end = name.find("::", at);
    if (end == std::string::npos) break;
    name.erase(at, end + 2 - at);
  }
  return name;
}

void note_variable(ImageVariable variable, ImageFacts& facts) {
  const std::string name = unique_name(variable.symbol);
  const auto starts_with = [&](std::string_view start) { return name.starts_with(start); };
  const bool is_foreign = std::ranges::any_of(words(kForeignVariables), starts_with) ||
                          variable.symbol.starts_with("_ZT") || variable.symbol.starts_with("_ZG");
  if (is_foreign || std::ranges::count(facts.variables, variable.symbol, &ImageVariable::symbol) > 0) return;
  facts.has_variables = true;
  facts.variables.push_back(std::move(variable));
}

void merge_build(KernelTypes& known, const KernelTypes& other) {
  if (known.ptx.empty()) known.ptx = other.ptx;
  if (known.declaration.empty()) known.declaration = other.declaration;
  if (known.members.empty()) known.members = other.members;
  if (!other.members.empty() && known.members != other.members) known.members.clear();
  if (known.uses.size() != other.uses.size()) known.uses.clear();
  for (std::size_t i = 0; i < known.uses.size(); ++i) known.uses[i].include(other.uses[i]);
}

bool is_binary(std::string_view bytes) {
  return bytes.starts_with(kElfMagic) || bytes.starts_with(kFatbinMagic) || bytes.starts_with(kLtoirMagic) ||
         bytes.starts_with(kArchiveMagic) || bytes.starts_with(kTileMagic) || is_bitcode(bytes);
}

void read_binary(std::string_view bytes, ImageFacts& facts) {
  if (bytes.starts_with(kElfMagic)) {
    read_object(bytes, facts);
  } else if (bytes.starts_with(kFatbinMagic)) {
    read_fatbin(bytes, facts);
  } else if (bytes.starts_with(kArchiveMagic)) {
    read_archive(bytes, facts);
  } else if (bytes.starts_with(kTileMagic)) {
    check_tile_sections(bytes);
  }
  // LTO-IR and bitcode are opaque. Their readers are told the length, and refuse what is cut off.
}

}  // namespace cupola::compiler
