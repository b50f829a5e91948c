#pragma once

#include <elf.h>

#include <string>
#include <vector>

namespace cupola {

/// A shared library with no code, which the system loader accepts.
struct TinyLibrary {
  std::string soname;
  std::vector<std::string> needed;
  /// Names for its string table, as its symbols would have.
  std::vector<std::string> names;
#ifdef __aarch64__
  Elf64_Half machine = EM_AARCH64;
#else
  Elf64_Half machine = EM_X86_64;
#endif

  std::string bytes() const {
    constexpr Elf64_Addr kHash = 0x100, kSymbols = 0x120, kDynamic = 0x140, kStrings = 0x400, kSize = 0x800;
    std::string strings(1, '\0');
    const auto add = [&](const std::string& text) {
      strings.append(text).push_back('\0');
      return strings.size() - text.size() - 1;
    };
    std::vector<Elf64_Dyn> dynamic{
        {DT_HASH, {kHash}},      {DT_SYMTAB, {kSymbols}},    {DT_SYMENT, {sizeof(Elf64_Sym)}},
        {DT_STRTAB, {kStrings}}, {DT_SONAME, {add(soname)}}, {DT_RUNPATH, {add("$ORIGIN")}}};
    for (const std::string& name : needed) dynamic.push_back({DT_NEEDED, {add(name)}});
    for (const std::string& name : names) add(name);
    dynamic.push_back({DT_STRSZ, {strings.size()}});
    const Elf64_Xword dynamic_size = (dynamic.size() + 1) * sizeof(Elf64_Dyn);

    const Elf64_Phdr segments[] = {{PT_LOAD, PF_R | PF_W, 0, 0, 0, kSize, kSize, 0x10000},
                                   {PT_DYNAMIC, PF_R | PF_W, kDynamic, kDynamic, 0, dynamic_size, dynamic_size, 8},
                                   {PT_GNU_STACK, PF_R | PF_W}};
    const Elf64_Ehdr header{.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                            .e_type = ET_DYN,
                            .e_machine = machine,
                            .e_version = EV_CURRENT,
                            .e_phoff = sizeof(Elf64_Ehdr),
                            .e_ehsize = sizeof(Elf64_Ehdr),
                            .e_phentsize = sizeof(Elf64_Phdr),
                            .e_phnum = 3};
    const Elf64_Word one_empty_bucket[] = {1, 1, 0, 0};

    std::string file(kSize, '\0');
    const auto put = [&](std::size_t at, const void* data, std::size_t size) {
      file.replace(at, size, static_cast<const char*>(data), size);
    };
    put(0, &header, sizeof header);
    put(sizeof header, segments, sizeof segments);
    put(kHash, one_empty_bucket, sizeof one_empty_bucket);
    put(kDynamic, dynamic.data(), dynamic.size() * sizeof(Elf64_Dyn));
    put(kStrings, strings.data(), strings.size());
    return file;
  }
};

}  // namespace cupola
