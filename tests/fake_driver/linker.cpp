// The driver's linker. It links nothing: the result is its first input.

#include <cstring>
#include <map>

#include "fake_driver/fake.hpp"

namespace fake {
namespace {

struct Link : Object {
  std::map<CUjit_option, void*> options;
  std::string first_input;

  void log(CUjit_option buffer, const char* text) { std::memcpy(options.at(buffer), text, std::strlen(text) + 1); }
};

}  // namespace

FAKE(cuLinkCreate, 6050, unsigned count, CUjit_option* keys, void** values, CUlinkState* state) {
  current_context();
  Link link;
  for (unsigned i = 0; i < count; ++i) link.options[keys[i]] = values[i];
  for (const CUjit_option key : {CU_JIT_TARGET, CU_JIT_MAX_REGISTERS}) {
    if (link.options.contains(key)) trace(std::to_string(reinterpret_cast<uintptr_t>(link.options[key])));
  }
  *state = add<CUlinkState>("link", link);
}

FAKE(cuLinkAddData, 6050, CUlinkState state, CUjitInputType type, void* data, size_t size, const char* name, unsigned,
     CUjit_option*, void**) {
  current_context();
  Link& link = get<Link>(state);
  trace(name);
  if (type == CU_JIT_INPUT_NVVM) {
    link.log(CU_JIT_ERROR_LOG_BUFFER, "LTO-IR is not supported");
    fail(CUDA_ERROR_NOT_SUPPORTED);
  }
  if (link.first_input.empty()) link.first_input.assign(static_cast<const char*>(data), size);
}

FAKE(cuLinkComplete, 5050, CUlinkState state, void** image, size_t* size) {
  current_context();
  Link& link = get<Link>(state);
  link.log(CU_JIT_INFO_LOG_BUFFER, "linked");
  *image = link.first_input.data();
  *size = link.first_input.size();
}

FAKE(cuLinkDestroy, 5050, CUlinkState state) { remove<Link>(state); }

}  // namespace fake
