// Preloaded into a child process, this makes cuFile see another kernel. SHIM_FILES names a folder that stands in for
// /proc: /proc/modules and /proc/driver/nvidia-fs are taken from there, and are missing if they are missing there.

#include <dlfcn.h>
#include <sys/types.h>

#include <cstdlib>
#include <string>

namespace {

std::string redirect(const std::string& path) {
  const char* folder = std::getenv("SHIM_FILES");
  const bool is_chosen = path == "/proc/modules" || path.starts_with("/proc/driver/nvidia-fs");
  return folder && is_chosen ? folder + path.substr(sizeof("/proc") - 1) : path;
}

template <class Result, class... Rest>
Result forward(const char* name, const char* path, Rest... rest) {
  const auto next = reinterpret_cast<Result (*)(const char*, Rest...)>(dlsym(RTLD_NEXT, name));
  return next(redirect(path).c_str(), rest...);
}

}  // namespace

// Under other names, which spares them from matching the C library's declarations.
void* shim_fopen(const char* path, const char* mode) asm("fopen");
void* shim_fopen64(const char* path, const char* mode) asm("fopen64");
int shim_open(const char* path, int flags, mode_t mode) asm("open");

void* shim_fopen(const char* path, const char* mode) { return forward<void*>("fopen", path, mode); }
void* shim_fopen64(const char* path, const char* mode) { return forward<void*>("fopen64", path, mode); }
int shim_open(const char* path, int flags, mode_t mode) { return forward<int>("open", path, flags, mode); }
