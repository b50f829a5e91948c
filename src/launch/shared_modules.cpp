// The modules that the whole process shares, from which `kernel` takes its kernels.

#include <algorithm>
#include <list>

#include "api/driver.hpp"
#include "cupola/launch/compile_kernel.hpp"
#include "launch/module_state.hpp"

namespace cupola {
namespace {

/// How many modules without variables are kept. One with variables always is, since unloading would lose their values.
constexpr std::ptrdiff_t kLimit = 256;

struct Entry {
  std::string digest;
  std::shared_ptr<ModuleState> module;
};

/// Nothing is loaded or unloaded under the lock, since either can wait for the GPU.
struct SharedModules {
  std::mutex mutex;
  /// The one that was used last comes first.
  std::list<Entry> entries;
};

SharedModules& shared_modules() {
  static auto& instance = *new SharedModules;
  return instance;
}

/// `stale`, if it is the one known, gives way to `fresh`.
std::shared_ptr<ModuleState> find_or_add(const std::string& digest, const std::shared_ptr<ModuleState>& fresh,
                                         const ModuleState* stale) {
  const Blocking blocking;
  std::list<Entry> dropped;
  const std::lock_guard lock(shared_modules().mutex);
  std::list<Entry>& entries = shared_modules().entries;
  if (const auto known = std::ranges::find(entries, digest, &Entry::digest); known != entries.end()) {
    const bool is_kept = known->module.get() != stale;
    (is_kept ? entries : dropped).splice((is_kept ? entries : dropped).begin(), entries, known);
    if (is_kept) return entries.front().module;
  }
  entries.push_front({digest, fresh});
  const auto may_go = [](const Entry& entry) { return !entry.module->has_variables; };
  if (std::ranges::count_if(entries, may_go) > kLimit) {
    dropped.splice(dropped.end(), entries, std::next(std::find_if(entries.rbegin(), entries.rend(), may_go)).base());
  }
  return fresh;
}

}  // namespace

Module share_module(const std::shared_ptr<ModuleState>& fresh) {
  // The parent's kernels are of no use here, and one of its threads may have held the lock.
  if (process::forked()) api::throw_status(CUDA_ERROR_NOT_INITIALIZED, "cuInit");
  fresh->is_shared = true;
  const std::string digest = fresh->source.digest();
  const std::shared_ptr<ModuleState> known = find_or_add(digest, fresh, nullptr);
  return Module(known == fresh || is_current(*known, *fresh) ? known : find_or_add(digest, fresh, known.get()));
}

Kernel kernel(const Device& device, std::string source, const std::string& name, ProgramOptions options) {
  return Module::shared(std::move(source), std::move(options)).kernel(name, device);
}

Kernel kernel_from_file(const Device& device, const std::filesystem::path& path, const std::string& name,
                        ProgramOptions options) {
  return Module::shared(path, std::move(options)).kernel(name, device);
}

void clear_loaded_kernels() {
  if (process::forked()) return;
  const Blocking blocking;
  std::list<Entry> dropped;
  const std::lock_guard lock(shared_modules().mutex);
  dropped.swap(shared_modules().entries);
}

}  // namespace cupola
