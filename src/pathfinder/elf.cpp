#include "pathfinder/elf.hpp"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <system_error>

#include "cupola/support/files.hpp"
#include "cupola/support/text.hpp"

namespace cupola::pathfinder {
namespace {

constexpr std::uint64_t kMostDynamicEntries = 4096;
constexpr std::uint64_t kLongestString = 4096;
constexpr std::uint64_t kLargestStringTable = 16 << 20;

/// Thrown inside this file, to stop reading.
struct Defect {
  std::string phrase;
  bool foreign = false;
};

std::string machine_name(unsigned machine) {
  switch (machine) {
    case EM_X86_64: return "x86_64";
    case EM_AARCH64: return "aarch64";
    case EM_PPC64: return "ppc64";
    default: return concat("machine type ", machine);
  }
}

class ElfFile {
 public:
  /// An empty `machine` accepts any.
  ElfFile(const Path& path, std::string_view machine) : file_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    struct stat status{};
    if (!file_ || ::fstat(file_.get(), &status) != 0) {
      const int cause = errno;
      throw Defect{"cannot be read: " + std::generic_category().message(cause)};
    }
    size_ = status.st_size;
    read_segments(read_header(machine));
    read_dynamic_section();
  }

  const std::vector<Elf64_Dyn>& dynamic() const { return dynamic_; }

  std::string string_at(std::uint64_t index) const {
    if (index >= strings_size_) throw Defect{"is damaged: a name lies outside its string table"};
    std::vector<char> text = read<char>(strings_ + index, std::min(kLongestString, strings_size_ - index));
    return {text.begin(), std::ranges::find(text, '\0')};
  }

  std::vector<char> strings() const { return read<char>(strings_, std::min(kLargestStringTable, strings_size_)); }

 private:
  void require(std::uint64_t offset, std::uint64_t length) const {
    if (offset > size_ || length > size_ - offset) {
      throw Defect{concat("is cut off: it has ", size_, " bytes, and its headers call for ", offset + length)};
    }
  }

  template <class T>
  std::vector<T> read(std::uint64_t offset, std::uint64_t count) const {
    const std::uint64_t length = count * sizeof(T);
    require(offset, length);
    std::vector<T> items(count);
    const auto got = TEMP_FAILURE_RETRY(::pread(file_.get(), items.data(), length, static_cast<off_t>(offset)));
    if (std::cmp_not_equal(got, length)) throw Defect{"cannot be read"};
    return items;
  }

  Elf64_Ehdr read_header(std::string_view machine) const {
    if (size_ == 0) throw Defect{"is empty"};
    const std::vector<char> start = read<char>(0, std::min<std::uint64_t>(size_, EI_NIDENT));
    if (std::memcmp(start.data(), ELFMAG, std::min<std::size_t>(start.size(), SELFMAG)) != 0) {
      throw Defect{"is not a shared library: it does not start as an ELF file does"};
    }
    if (start.size() > EI_CLASS && start[EI_CLASS] == ELFCLASS32) {
      throw Defect{"is for another architecture: it is a 32-bit library", true};
    }
    const Elf64_Ehdr header = read<Elf64_Ehdr>(0, 1)[0];
    if (!machine.empty() && machine_name(header.e_machine) != machine) {
      throw Defect{concat("is for another architecture: ", machine_name(header.e_machine), ", not ", machine), true};
    }
    if (header.e_type != ET_DYN) throw Defect{"is not a shared library"};
    if (header.e_phentsize != sizeof(Elf64_Phdr)) throw Defect{"is damaged: its ELF header is not valid"};
    // The section table comes last, so it shows the full size.
    require(header.e_shoff, std::uint64_t{header.e_shnum} * header.e_shentsize);
    return header;
  }

  void read_segments(const Elf64_Ehdr& header) {
    segments_ = read<Elf64_Phdr>(header.e_phoff, header.e_phnum);
    for (const Elf64_Phdr& segment : segments_) {
      if (segment.p_type == PT_LOAD) require(segment.p_offset, segment.p_filesz);
    }
    // A download into a file that was given its full size first leaves zeros where it stopped.
    if (header.e_shnum > 1 && header.e_shentsize == sizeof(Elf64_Shdr)) {
      const auto sections = read<Elf64_Shdr>(header.e_shoff, header.e_shnum);
      if (std::ranges::all_of(sections, [](const Elf64_Shdr& section) { return section.sh_type == SHT_NULL; })) {
        throw Defect{"is damaged: its end is all zeros"};
      }
    }
  }

  /// Where the `length` bytes at a virtual address are in the file.
  std::uint64_t offset_of(std::uint64_t address, std::uint64_t length) const {
    for (const Elf64_Phdr& segment : segments_) {
      const std::uint64_t inside = address - segment.p_vaddr;
      if (segment.p_type == PT_LOAD && inside < segment.p_filesz && length <= segment.p_filesz - inside) {
        return segment.p_offset + inside;
      }
    }
    throw Defect{"is damaged: its dynamic section points outside the file"};
  }

  void read_dynamic_section() {
    if (const auto segment = std::ranges::find(segments_, PT_DYNAMIC, &Elf64_Phdr::p_type);
        segment != segments_.end()) {
      dynamic_ = read<Elf64_Dyn>(offset_of(segment->p_vaddr, segment->p_filesz),
                                 std::min(kMostDynamicEntries, segment->p_filesz / sizeof(Elf64_Dyn)));
    }
    dynamic_.erase(std::ranges::find(dynamic_, DT_NULL, &Elf64_Dyn::d_tag), dynamic_.end());
    const auto value = [&](Elf64_Sxword tag) {
      const auto entry = std::ranges::find(dynamic_, tag, &Elf64_Dyn::d_tag);
      if (entry == dynamic_.end()) throw Defect{"is damaged: its dynamic section is missing or incomplete"};
      return entry->d_un.d_val;
    };
    strings_size_ = value(DT_STRSZ);
    strings_ = offset_of(value(DT_STRTAB), strings_size_);
    offset_of(value(DT_SYMTAB), sizeof(Elf64_Sym));
  }

  FileDescriptor file_;
  std::uint64_t size_ = 0;
  std::vector<Elf64_Phdr> segments_;
  std::vector<Elf64_Dyn> dynamic_;
  std::uint64_t strings_ = 0;
  std::uint64_t strings_size_ = 0;
};

void add_run_path(std::vector<Path>& folders, const std::string& list, const Path& origin) {
  for (const std::string_view item : split(list, ':')) {
    if (item.empty()) continue;
    folders.emplace_back(replace_all(replace_all(item, "${ORIGIN}", "$ORIGIN"), "$ORIGIN", origin.native()));
  }
}

}  // namespace

SharedObject inspect_library(const Path& file, std::string_view machine) {
  try {
    const ElfFile elf(file, machine);
    SharedObject object;
    for (const Elf64_Dyn& entry : elf.dynamic()) {
      if (entry.d_tag == DT_SONAME) object.soname = elf.string_at(entry.d_un.d_val);
      if (entry.d_tag == DT_NEEDED) object.needed.push_back(elf.string_at(entry.d_un.d_val));
      if (entry.d_tag == DT_RUNPATH || entry.d_tag == DT_RPATH) {
        add_run_path(object.run_path, elf.string_at(entry.d_un.d_val), file.parent_path());
      }
    }
    return object;
  } catch (const Defect& defect) {
    return {.defect = defect.phrase, .foreign = defect.foreign};
  }
}

std::vector<std::string> symbol_names(const Path& file, std::string_view prefix) {
  try {
    const std::vector<char> table = ElfFile(file, {}).strings();
    std::vector<std::string> names;
    for (const std::string_view name : split({table.data(), table.size()}, '\0')) {
      if (name.starts_with(prefix)) names.emplace_back(name);
    }
    return names;
  } catch (const Defect&) {
    return {};
  }
}

}  // namespace cupola::pathfinder
