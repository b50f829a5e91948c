#include "compiler/image/fatbin.hpp"

#include "compiler/image/bytes.hpp"
#include "compiler/image/image.hpp"

namespace cupola::compiler {
namespace {

struct FileHeader {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t header_size;
  std::uint64_t size;
};

struct EntryHeader {
  std::uint16_t kind;
  std::uint16_t version;
  std::uint32_t header_size;
  std::uint64_t size;
  std::uint32_t compressed_size;
  std::uint32_t options_offset;
  std::uint32_t code_version;
  std::uint32_t architecture;
  std::uint32_t name_offset;
  std::uint32_t name_size;
  std::uint64_t flags;
};

constexpr std::uint16_t kPtx = 1;
constexpr std::uint16_t kCubin = 2;
/// One bit for each method of compression.
constexpr std::uint64_t kCompressed = 0xf000;

/// The architectures that the entries are for. A cubin is taken to be made from the PTX for the same one.
struct Targets {
  std::set<std::uint32_t> all;
  std::set<std::uint32_t> with_ptx;
};

void read_entry(const EntryHeader& entry, std::string_view payload, ImageFacts& facts, Targets& targets) {
  targets.all.insert(entry.architecture);
  if (entry.kind != kPtx && entry.kind != kCubin) return;
  facts.architectures.push_back(concat(entry.kind == kPtx ? "compute_" : "sm_", entry.architecture));
  if (entry.flags & kCompressed) {
    facts.has_compressed = facts.has_variables = true;
    return;
  }

  ImageFacts inner;
  if (entry.kind == kPtx) {
    const std::size_t end = payload.find('\0');
    read_ptx(payload.substr(0, end), inner);
    targets.with_ptx.insert(entry.architecture);
  } else if (payload.starts_with(kElfMagic)) {
    read_elf(payload, inner);
  } else {
    throw ValueError("one of its cubins is not an ELF file");
  }
  facts.definitions.merge(inner.definitions);
  facts.weak_functions.merge(inner.weak_functions);
  facts.imports.merge(inner.imports);
  for (ImageVariable& variable : inner.variables) note_variable(std::move(variable), facts);
  for (const auto& [symbol, types] : inner.kernels) {
    KernelTypes& known = facts.kernels[symbol];
    if (known.ptx.empty()) known = types;
    if (entry.kind == kPtx) merge_build(known, types);
  }
}

/// Calls `visit` with each entry's header and payload.
template <class Visit>
void for_each_entry(std::string_view bytes, const Visit& visit) {
  const std::string_view entries = first_fatbin(bytes).substr(read_at<FileHeader>(bytes, 0, "").header_size);
  for (std::size_t at = 0; at < entries.size();) {
    const auto entry = read_at<EntryHeader>(entries, at, "an entry's header");
    if (entry.header_size < sizeof(entry)) throw ValueError("the header of one of its entries is too short");
    const std::string_view header = slice(entries, at, entry.header_size, "an entry's header");
    const std::string_view payload = slice(entries, at + header.size(), entry.size, "an entry");
    slice(header, entry.name_offset, entry.name_size, "an entry's name");
    if (entry.flags & kCompressed) slice(payload, 0, entry.compressed_size, "a compressed entry");
    visit(entry, payload);
    at += header.size() + payload.size();
  }
}

}  // namespace

std::string_view first_fatbin(std::string_view bytes) {
  const auto file = read_at<FileHeader>(bytes, 0, "the fatbin's header");
  if (!bytes.starts_with(kFatbinMagic) || file.header_size < sizeof(file)) {
    throw ValueError("the fatbin's header is not valid");
  }
  return bytes.substr(0, file.header_size + slice(bytes, file.header_size, file.size, "the fatbin's contents").size());
}

std::vector<FatbinEntry> readable_entries(std::string_view fatbin) {
  std::vector<FatbinEntry> entries;
  for_each_entry(fatbin, [&](const EntryHeader& entry, std::string_view payload) {
    const bool is_code =
        entry.kind == kPtx ? !is_binary(payload) : entry.kind == kCubin && payload.starts_with(kElfMagic);
    if (is_code && !(entry.flags & kCompressed)) entries.push_back({entry.architecture, payload});
  });
  return entries;
}

std::size_t read_fatbin(std::string_view bytes, ImageFacts& facts) {
  Targets targets;
  for_each_entry(
      bytes, [&](const EntryHeader& entry, std::string_view payload) { read_entry(entry, payload, facts, targets); });
  // Code for one GPU may store where another's does not.
  if (targets.all != targets.with_ptx) {
    for (auto& [symbol, types] : facts.kernels) types.uses.clear();
  }
  return first_fatbin(bytes).size();
}

}  // namespace cupola::compiler
