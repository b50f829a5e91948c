#include <elf.h>

#include "compiler/image/bytes.hpp"
#include "compiler/image/image.hpp"

namespace cupola::compiler {
namespace {

constexpr unsigned char kEntryMark = 0x10;  // in st_other
constexpr int kFirstAbiWithWideArch = 8;

struct Section {
  Elf64_Shdr header;
  std::string_view name;
  std::string_view data;
};

std::string_view string_at(std::string_view table, std::uint64_t offset) {
  const std::size_t end = table.find('\0', offset);
  if (end == std::string_view::npos) throw ValueError("a name lies outside its string table");
  return table.substr(offset, end - offset);
}

/// Relocatable cubins give memory that starts empty a section type of NVIDIA's own instead of SHT_NOBITS.
bool has_data(const Section& section) {
  const auto type = section.header.sh_type;
  if (type < SHT_LOPROC) return type != SHT_NULL && type != SHT_NOBITS;
  return section.name.find(".nv.shared") == std::string_view::npos &&
         section.name.find(".nv.local") == std::string_view::npos && !section.name.ends_with(".nv.global");
}

std::vector<Section> read_sections(std::string_view bytes, const Elf64_Ehdr& elf) {
  if (elf.e_shoff == 0 || elf.e_shentsize != sizeof(Elf64_Shdr)) throw ValueError("it has no valid section table");
  // Numbers too large for the ELF header are kept in the first section's.
  const auto first = read_at<Elf64_Shdr>(bytes, elf.e_shoff, "the section table");
  const std::uint64_t count = elf.e_shnum ? elf.e_shnum : first.sh_size;
  const std::uint64_t names_index = elf.e_shstrndx == SHN_XINDEX ? first.sh_link : elf.e_shstrndx;
  if (count > bytes.size() || names_index >= count) throw ValueError("its count of sections is wrong");
  const std::string_view table = slice(bytes, elf.e_shoff, count * sizeof(Elf64_Shdr), "the section table");
  const auto header = [&](std::uint64_t index) {
    return read_at<Elf64_Shdr>(table, index * sizeof(Elf64_Shdr), "a section's header");
  };
  const std::string_view names =
      slice(bytes, header(names_index).sh_offset, header(names_index).sh_size, "the table of section names");

  std::vector<Section> sections(count);
  for (std::uint64_t index = 0; index < count; ++index) {
    Section& section = sections[index];
    section.header = header(index);
    section.name = string_at(names, section.header.sh_name);
    if (has_data(section)) section.data = slice(bytes, section.header.sh_offset, section.header.sh_size, "a section");
    if (section.header.sh_link >= count) throw ValueError("a section refers to one that does not exist");
  }
  return sections;
}

void check_segments(std::string_view bytes, const Elf64_Ehdr& elf) {
  if (elf.e_phnum && elf.e_phentsize != sizeof(Elf64_Phdr)) throw ValueError("it has no valid segment table");
  for (std::uint64_t index = 0; index < elf.e_phnum; ++index) {
    const std::string_view table = slice(bytes, elf.e_phoff, elf.e_phnum * sizeof(Elf64_Phdr), "the segment table");
    const auto segment = read_at<Elf64_Phdr>(table, index * sizeof(Elf64_Phdr), "a segment's header");
    if (segment.p_filesz) slice(bytes, segment.p_offset, segment.p_filesz, "a segment");
  }
}

void read_symbols(const Section& table, const std::vector<Section>& sections, ImageFacts& facts) {
  if (table.header.sh_entsize != sizeof(Elf64_Sym)) throw ValueError("it has no valid symbol table");
  for (std::size_t at = 0; at < table.data.size(); at += sizeof(Elf64_Sym)) {
    const auto symbol = read_at<Elf64_Sym>(table.data, at, "a symbol");
    const std::string_view name = string_at(sections[table.header.sh_link].data, symbol.st_name);
    if (symbol.st_shndx >= sections.size() && symbol.st_shndx < SHN_LORESERVE) {
      throw ValueError("a symbol lies in a section that does not exist");
    }
    if (symbol.st_shndx == SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC) facts.imports.emplace(name);
    if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= SHN_LORESERVE) continue;
    if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && (symbol.st_other & kEntryMark)) facts.kernels[std::string(name)];
    if (ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL) facts.definitions.emplace(name);
    if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && ELF64_ST_BIND(symbol.st_info) == STB_WEAK) {
      facts.weak_functions.emplace(name);
    }
    const std::string_view home = sections[symbol.st_shndx].name;
    const bool is_in_memory = home.starts_with(".nv.global") || home == ".nv.constant3";
    if (is_in_memory && ELF64_ST_TYPE(symbol.st_info) != STT_SECTION) {
      note_variable({.symbol = std::string(name),
                     .size = symbol.st_size,
                     .is_private = ELF64_ST_BIND(symbol.st_info) == STB_LOCAL,
                     .is_constant = home == ".nv.constant3"},
                    facts);
    }
  }
}

void check_relocations(const Section& table, const std::vector<Section>& sections) {
  const std::size_t size = table.header.sh_type == SHT_REL ? sizeof(Elf64_Rel) : sizeof(Elf64_Rela);
  if (table.header.sh_entsize != size || table.header.sh_info >= sections.size()) {
    throw ValueError("it has a relocation table that is not valid");
  }
  const std::size_t symbols = sections[table.header.sh_link].data.size() / sizeof(Elf64_Sym);
  for (std::size_t at = 0; at < table.data.size(); at += size) {
    const auto entry = read_at<Elf64_Rel>(slice(table.data, at, size, "a relocation"), 0, "a relocation");
    if (ELF64_R_SYM(entry.r_info) >= symbols) throw ValueError("a relocation names a symbol that does not exist");
  }
}

}  // namespace

bool is_host_object(std::string_view bytes) {
  return bytes.size() >= sizeof(Elf64_Ehdr) && read_at<Elf64_Ehdr>(bytes, 0, "").e_machine != EM_CUDA;
}

bool is_relocatable_cubin(std::string_view bytes) {
  return bytes.starts_with(kElfMagic) && bytes.size() >= sizeof(Elf64_Ehdr) &&
         read_at<Elf64_Ehdr>(bytes, 0, "").e_type == ET_REL;
}

std::vector<std::string_view> read_elf(std::string_view bytes, ImageFacts& facts) {
  const auto elf = read_at<Elf64_Ehdr>(bytes, 0, "the ELF header");
  if (elf.e_ident[EI_CLASS] != ELFCLASS64 || elf.e_ident[EI_DATA] != ELFDATA2LSB) {
    throw ValueError("it is not a 64-bit little-endian ELF file");
  }
  const std::vector<Section> sections = read_sections(bytes, elf);
  check_segments(bytes, elf);

  const bool is_cubin = elf.e_machine == EM_CUDA;
  std::vector<std::string_view> fatbins;
  // Sections that claim the same bytes would have those read again and again, for hours in a large file.
  std::size_t unread = bytes.size();
  const auto once = [&](const Section& section) {
    if (section.data.size() > unread) throw ValueError("its sections overlap");
    unread -= section.data.size();
    return section;
  };
  for (const Section& section : sections) {
    const auto type = section.header.sh_type;
    if (!is_cubin) {
      if (section.name == ".nv_fatbin" || section.name == "__nv_relfatbin") fatbins.push_back(once(section).data);
    } else if (type == SHT_SYMTAB) {
      read_symbols(once(section), sections, facts);
    } else if (type == SHT_REL || type == SHT_RELA) {
      check_relocations(once(section), sections);
    }
  }
  if (is_cubin) {
    facts.is_linked = elf.e_type == ET_EXEC;
    const int shift = elf.e_ident[EI_ABIVERSION] >= kFirstAbiWithWideArch ? 8 : 0;
    facts.architectures.push_back(concat("sm_", elf.e_flags >> shift & 0xff));
  }
  return fatbins;
}

}  // namespace cupola::compiler
