#include "pathfinder/loader.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "cupola/support/text.hpp"
#include "pathfinder/loader_scope.hpp"

namespace cupola::pathfinder {
namespace {

std::string soname_in_memory(const dl_phdr_info& object) {
  for (int i = 0; i < object.dlpi_phnum; ++i) {
    if (object.dlpi_phdr[i].p_type != PT_DYNAMIC) continue;
    ElfW(Addr) strings = 0;
    const ElfW(Dyn)* soname = nullptr;
    const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(object.dlpi_addr + object.dlpi_phdr[i].p_vaddr);
    for (; entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == DT_STRTAB) strings = entry->d_un.d_ptr;
      if (entry->d_tag == DT_SONAME) soname = entry;
    }
    // The loader relocates this address, except in a section that it cannot write.
    if (strings < object.dlpi_addr) strings += object.dlpi_addr;
    if (soname) return reinterpret_cast<const char*>(strings + soname->d_un.d_val);
  }
  return {};
}

}  // namespace

std::string_view native_machine() {
#ifdef __aarch64__
  return "aarch64";
#else
  return "x86_64";
#endif
}

std::vector<Path> loader_path() {
  const LoaderScope scope;
  const std::unique_ptr<void, int (*)(void*)> program(dlopen(nullptr, RTLD_LAZY), dlclose);
  Dl_serinfo sizes{};
  if (!program || dlinfo(program.get(), RTLD_DI_SERINFOSIZE, &sizes) != 0) return {};
  std::vector<Dl_serinfo> buffer(sizes.dls_size / sizeof(Dl_serinfo) + 1, sizes);
  if (dlinfo(program.get(), RTLD_DI_SERINFO, buffer.data()) != 0) return {};

  std::vector<Path> folders;
  folders.reserve(sizes.dls_cnt);
  const Dl_serpath* entries = buffer.front().dls_serpath;
  for (unsigned i = 0; i < buffer.front().dls_cnt; ++i) folders.push_back(tidy(entries[i].dls_name));

  // The list ends with the default folders, unmarked. One that the user named too appears twice.
  std::string defaults = replace_all(kDefaultLoaderDirs, "@", concat(native_machine(), "-linux-gnu"));
  std::vector<std::string_view> left = words(defaults);
  while (!folders.empty() && std::erase(left, folders.back().relative_path().native()) > 0) folders.pop_back();
  return folders;
}

std::map<std::string, Path> loaded_libraries() {
  using Names = std::map<std::string, Path>;
  Names names;
  const LoaderScope scope;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t /*size*/, void* found) {
        if (!object->dlpi_name || !std::strchr(object->dlpi_name, '/')) return 0;
        const Path path(object->dlpi_name);
        const std::string soname = soname_in_memory(*object);
        static_cast<Names*>(found)->emplace(soname.empty() ? path.filename().native() : soname, path);
        return 0;
      },
      &names);
  return names;
}

LoaderCache::LoaderCache(const Path& system_root)
    : system_root_(system_root), bytes_(read_start(system_root / "etc/ld.so.cache", 64 << 20)) {
  // Before glibc 2.32 a table in an older format comes first.
  bytes_.erase(0, bytes_.find("glibc-ld.so.cache1.1"));
}

std::vector<Path> LoaderCache::folders(std::string_view soname) const {
  constexpr std::size_t kCountAt = 20, kHeaderSize = 48, kEntrySize = 24, kNameAt = 4, kPathAt = 8;
  const auto number = [&](std::size_t at) {
    std::uint32_t value = 0;
    std::memcpy(&value, bytes_.data() + at, sizeof value);
    return std::size_t{value};
  };
  const auto text = [&](std::size_t at) { return bytes_.c_str() + std::min(number(at), bytes_.size()); };

  std::vector<Path> found;
  if (bytes_.size() < kHeaderSize) return found;
  const std::size_t count = std::min(number(kCountAt), (bytes_.size() - kHeaderSize) / kEntrySize);
  for (std::size_t entry = kHeaderSize; entry < kHeaderSize + count * kEntrySize; entry += kEntrySize) {
    if (text(entry + kNameAt) == soname) {
      found.push_back(system_root_ / Path(text(entry + kPathAt)).parent_path().relative_path());
    }
  }
  return found;
}

}  // namespace cupola::pathfinder
