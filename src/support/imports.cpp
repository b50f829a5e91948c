#include "support/imports.hpp"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <span>

namespace cupola {
namespace {

struct Redirection {
  std::string_view soname;
  std::string_view name;
  void* replacement;
  int count = 0;
};

template <class T>
T* at(Elf64_Addr address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

const Elf64_Phdr* find_segment(const dl_phdr_info& library, Elf64_Word type) {
  for (const Elf64_Phdr& segment : std::span(library.dlpi_phdr, library.dlpi_phnum)) {
    if (segment.p_type == type) return &segment;
  }
  return nullptr;
}

bool write_entry(const dl_phdr_info& library, Elf64_Addr offset, void* value) {
  const std::atomic_ref entry(*at<void*>(library.dlpi_addr + offset));
  if (entry == value) return true;
  const Elf64_Addr page_size = getpagesize(), page = offset / page_size * page_size;
  // The loader protects only the pages that end inside this segment.
  const Elf64_Phdr* relro = find_segment(library, PT_GNU_RELRO);
  const bool is_protected = relro && offset >= relro->p_vaddr && page + page_size <= relro->p_vaddr + relro->p_memsz;
  if (is_protected && mprotect(at<void>(library.dlpi_addr + page), page_size, PROT_READ | PROT_WRITE) != 0)
    return false;
  entry = value;
  if (is_protected) mprotect(at<void>(library.dlpi_addr + page), page_size, PROT_READ);
  return true;
}

int redirect_in(dl_phdr_info* library, std::size_t /*size*/, void* data) {
  auto& [soname, name, replacement, count] = *static_cast<Redirection*>(data);
  // In a read-only section, such as the vDSO's, the loader has not turned offsets into addresses.
  const Elf64_Phdr* dynamic = find_segment(*library, PT_DYNAMIC);
  if (!dynamic || !(dynamic->p_flags & PF_W)) return 0;
  std::array<Elf64_Addr, DT_NUM> tags{};
  for (const auto* each = at<Elf64_Dyn>(library->dlpi_addr + dynamic->p_vaddr); each->d_tag != DT_NULL; ++each) {
    if (each->d_tag < DT_NUM) tags[each->d_tag] = each->d_un.d_val;
  }
  const auto string = [&](Elf64_Addr offset) { return std::string_view(at<char>(tags[DT_STRTAB] + offset)); };
  if (!tags[DT_SONAME] || !string(tags[DT_SONAME]).starts_with(soname)) return 0;
  for (const auto& [table, size] : {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
    for (const Elf64_Rela& each : std::span(at<Elf64_Rela>(tags[table]), tags[size] / sizeof(Elf64_Rela))) {
      const auto symbol = ELF64_R_SYM(each.r_info);
      if (symbol && string(at<Elf64_Sym>(tags[DT_SYMTAB])[symbol].st_name) == name) {
        count += write_entry(*library, each.r_offset, replacement);
      }
    }
  }
  return 0;
}

}  // namespace

int redirect_imports(std::string_view soname, std::string_view name, void* replacement) {
  Redirection redirection{soname, name, replacement};
  // It holds the loader's lock, so no two threads change a page's protection at once.
  dl_iterate_phdr(redirect_in, &redirection);
  return redirection.count;
}

}  // namespace cupola
