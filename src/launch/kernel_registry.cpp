#include "cupola/launch/kernel_registry.hpp"

#include <map>
#include <mutex>

#include "compiler/cache/digest.hpp"
#include "cupola/support/text.hpp"
#include "launch/kernel_state.hpp"
#include "launch/module_state.hpp"

namespace cupola {
namespace {

using AnyState = std::variant<std::weak_ptr<ModuleState>, std::weak_ptr<KernelState>>;

/// Nothing under the lock waits, for the GPU or for Python.
struct Registry {
  std::mutex mutex;
  std::map<std::weak_ptr<const void>, std::string, std::owner_less<>> keys;
  /// The other way round.
  std::map<std::string, AnyState, std::less<>> states;
  /// How many keys each source has had. Modules with one source still have variables of their own.
  std::map<std::string, int> counts;
  /// Those that have been looked up.
  std::map<std::string, RegisteredKernel, std::less<>> kernels;

  /// `key` may go on with a slash and a name.
  template <class State>
  std::shared_ptr<State> find(std::string_view key) const {
    const auto known = states.find(key.substr(0, key.find('/')));
    const auto* state = known == states.end() ? nullptr : std::get_if<std::weak_ptr<State>>(&known->second);
    return state ? state->lock() : nullptr;
  }

  Module module(std::string_view key) const {
    if (const auto state = find<ModuleState>(key)) return Module(state);
    throw ValueError(concat("the kernel ", key, " was traced by another process; trace it again in this one"));
  }
};

Registry& registry() {
  static auto& instance = *new Registry;
  return instance;
}

template <class State, class Digest>
std::string key_of(const std::shared_ptr<State>& state, const Digest& digest) {
  Registry& all = registry();
  std::unique_lock lock(all.mutex);
  if (const auto known = all.keys.find(state); known != all.keys.end()) return known->second;
  lock.unlock();
  std::uint64_t start = 0;
  digest().copy(reinterpret_cast<char*>(&start), sizeof start);
  const std::string stem = hex(start);
  lock.lock();
  std::erase_if(all.keys, [&](const auto& entry) { return entry.first.expired() && all.states.erase(entry.second); });
  std::string& key = all.keys[state];
  if (key.empty()) all.states.emplace(key = concat(stem, '.', all.counts[stem]++), std::weak_ptr(state));
  return key;
}

}  // namespace

std::string register_module(const Module& module) {
  return key_of(module.share(), [&] { return module.share()->source.digest(); });
}

std::string register_kernel(const ModuleKernel& kernel) {
  return register_module(kernel.module()) + '/' + kernel.name();
}

std::string register_kernel(const Kernel& kernel) {
  if (const auto origin = origin_of(kernel)) return register_module(origin->first) + '/' + origin->second;
  const auto digest = [&] { return compiler::sha256(kernel.code() ? std::string_view(kernel.code()->code()) : ""); };
  return key_of(kernel.share(), digest) + '/' + kernel.name();
}

Module registered_module(std::string_view key) {
  const std::lock_guard lock(registry().mutex);
  return registry().module(key);
}

const RegisteredKernel& registered_kernel(std::string_view key) {
  Registry& all = registry();
  const std::lock_guard lock(all.mutex);
  if (const auto known = all.kernels.find(key); known != all.kernels.end()) return known->second;
  if (const auto state = all.find<KernelState>(key)) return all.kernels.emplace(key, Kernel(state)).first->second;
  return all.kernels.emplace(key, all.module(key)[std::string(key.substr(key.find('/') + 1))]).first->second;
}

}  // namespace cupola
