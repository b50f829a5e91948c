#include "compiler/emulation/image_ptx.hpp"

#include <elf.h>

#include <algorithm>

#include "compiler/emulation/device_runtime.hpp"
#include "compiler/image/bytes.hpp"
#include "compiler/image/image.hpp"
#include "pathfinder/emulator.hpp"

namespace cupola::compiler {
namespace {

constexpr std::uint32_t kEmulatedArchitecture = 80;

/// A load gives the driver no length, so an image is known by the bytes that its own headers cover.
std::string_view extent_of(std::string_view image) {
  if (image.starts_with(kFatbinMagic)) return first_fatbin(image);
  if (!image.starts_with(kElfMagic)) return image;
  const auto elf = read_at<Elf64_Ehdr>(image, 0, "the ELF header");
  std::uint64_t end = std::max(elf.e_shoff + std::uint64_t{elf.e_shnum} * elf.e_shentsize,
                               elf.e_phoff + std::uint64_t{elf.e_phnum} * elf.e_phentsize);
  for (std::uint64_t index = 0; index < elf.e_shnum; ++index) {
    const auto section = read_at<Elf64_Shdr>(image, elf.e_shoff + index * elf.e_shentsize, "a section's header");
    // Some of NVIDIA's own types take no room in the file either.
    if (section.sh_type == SHT_NOBITS || section.sh_type >= SHT_LOPROC) continue;
    end = std::max(end, section.sh_offset + section.sh_size);
  }
  return slice(image, 0, end, "the ELF file");
}

/// A host's object file holds a fatbin for each of its sources.
PtxSources ptx_in_object(std::string_view object, const std::string& name) {
  PtxSources sources;
  ImageFacts unused;
  for (std::string_view section : read_elf(object, unused)) {
    for (std::size_t at = 0; (at = section.find_first_not_of('\0', at)) != std::string_view::npos;) {
      const std::string_view fatbin = first_fatbin(section.substr(at));
      const PtxSources part = find_ptx(fatbin, name);
      if (part.empty()) return {};
      sources.insert(sources.end(), part.begin(), part.end());
      at += fatbin.size();
    }
  }
  return sources;
}

void answer_driver(const void* image, std::size_t size, pathfinder::AddPtx add, void* list) noexcept {
  try {
    for (const auto& [name, text] : find_ptx({static_cast<const char*>(image), size})) {
      add(list, name.c_str(), text.c_str(), text.size());
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the driver refuses an image for which nothing is added
  }
}

[[gnu::constructor]] void offer_to_driver() { pathfinder::set_ptx_finder(answer_driver); }

}  // namespace

void keep_ptx(std::string_view image, const PtxSources& sources) { store_ptx(extent_of(image), sources); }

PtxSources find_ptx(std::string_view image, const std::string& name) {
  if (!is_binary(image)) return {{name, std::string(image.substr(0, image.find('\0')))}};
  if (image.starts_with(kArchiveMagic)) return device_runtime_ptx(image);
  if (PtxSources kept = stored_ptx(extent_of(image)); !kept.empty()) return kept;
  if (image.starts_with(kFatbinMagic)) return best_ptx(readable_entries(image), name);
  return image.starts_with(kElfMagic) ? ptx_in_object(image, name) : PtxSources();
}

PtxSources best_ptx(std::span<const FatbinEntry> entries, const std::string& name) {
  PtxSources best;
  std::uint32_t nearest = UINT32_MAX;
  for (const auto& [architecture, image] : entries) {
    const std::uint32_t distance =
        architecture <= kEmulatedArchitecture ? kEmulatedArchitecture - architecture : architecture;
    if (distance >= nearest) continue;
    if (PtxSources sources = find_ptx(image, name); !sources.empty()) {
      best = std::move(sources);
      nearest = distance;
    }
  }
  return best;
}

bool lacks_ptx(std::string_view image) {
  if (!image.starts_with(kElfMagic) || !pathfinder::emulator_is_loaded()) return false;
  try {
    return find_ptx(image).empty();
  } catch (const ValueError&) {
    return false;  // It is damaged, which a load reports.
  }
}

}  // namespace cupola::compiler
