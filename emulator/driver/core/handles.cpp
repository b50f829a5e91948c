#include "driver/core/handles.hpp"

#include <map>

#include "cupola/support/text.hpp"

namespace cupola::emulator::driver {
namespace {

struct Listed {
  const char* kind;
  std::shared_ptr<Object> object;
};

auto& objects = *new std::map<const void*, Listed>;
auto& none = *new std::shared_ptr<Object>;
/// As large as the addresses that NVIDIA's handles are, so that none can be taken for a size.
unsigned long long last_handle = 0x5000'0000'0000;

}  // namespace

void* add_object(const char* kind, std::shared_ptr<Object> object) {
  void* handle = reinterpret_cast<void*>(last_handle += 16);
  objects[handle] = {kind, std::move(object)};
  return handle;
}

const std::shared_ptr<Object>& find_object(const void* handle) {
  const auto found = objects.find(handle);
  return found == objects.end() ? none : found->second.object;
}

void remove_object(const void* handle) {
  // Out of the table first: its destructor may remove others.
  const auto node = objects.extract(handle);
}

void for_each_object(const std::function<void(const void*, const char*, Object&)>& visit) {
  for (const auto& [handle, listed] : objects) visit(handle, listed.kind, *listed.object);
}

void bad_handle(const void* handle) {
  if (!handle) fail(CUDA_ERROR_INVALID_HANDLE, "a handle is null");
  misuse(concat("the handle ", hex(as_number(handle)), " has been destroyed, or is of another kind"));
}

}  // namespace cupola::emulator::driver
