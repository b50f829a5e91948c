#include "compiler/image/loaded_code.hpp"

#include <mutex>
#include <unordered_map>

namespace cupola::compiler {
namespace {

struct Registry {
  std::mutex mutex;
  std::unordered_map<const void*, std::weak_ptr<ObjectCodeState>> code;
};

Registry& registry() {
  static auto& instance = *new Registry;
  return instance;
}

}  // namespace

void remember_handle(const void* handle, const ObjectCode& code) {
  const std::lock_guard lock(registry().mutex);
  registry().code[handle] = code.share();
}

void forget_handles(std::span<const void* const> handles) noexcept {
  const std::lock_guard lock(registry().mutex);
  for (const void* handle : handles) {
    // Where its user unloaded the code, the driver may have given the handle to other code since.
    const auto found = registry().code.find(handle);
    if (found != registry().code.end() && found->second.expired()) registry().code.erase(found);
  }
}

std::optional<ObjectCode> code_of_handle(const void* handle) {
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().code.find(handle);
  const auto state = found == registry().code.end() ? nullptr : found->second.lock();
  return state ? std::optional(ObjectCode(state)) : std::nullopt;
}

}  // namespace cupola::compiler
