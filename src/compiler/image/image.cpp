#include "compiler/image/image.hpp"

#include <ar.h>

#include <charconv>

#include "compiler/image/bytes.hpp"

namespace cupola::compiler {
namespace {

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

}  // namespace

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
         bytes.starts_with(kArchiveMagic) || is_bitcode(bytes);
}

void read_binary(std::string_view bytes, ImageFacts& facts) {
  if (bytes.starts_with(kElfMagic)) {
    read_object(bytes, facts);
  } else if (bytes.starts_with(kFatbinMagic)) {
    read_fatbin(bytes, facts);
  } else if (bytes.starts_with(kArchiveMagic)) {
    read_archive(bytes, facts);
  }
  // LTO-IR and bitcode are opaque. Their readers are told the length, and refuse what is cut off.
}

}  // namespace cupola::compiler
