#include "program/module.hpp"

#include <algorithm>

#include "program/linker.hpp"

namespace cupola::emulator {
namespace {

template <class T>
const T* find_named(const std::vector<T>& items, std::string_view name) {
  const auto found = std::ranges::find(items, name, &T::name);
  return found == items.end() ? nullptr : &*found;
}

}  // namespace

Program::~Program() {
  for (const Global& global : globals) {
    if (find_allocation(global.address)) release(global.address);
  }
}

Module::Module(std::span<const PtxSource> sources, int device) {
  auto program = std::make_shared<Program>();
  Linker(*program, device).link(sources);
  program_ = std::move(program);
}

const std::vector<Kernel>& Module::kernels() const { return program_->kernels; }
const std::vector<Global>& Module::globals() const { return program_->globals; }
const Kernel* Module::find_kernel(std::string_view name) const { return find_named(kernels(), name); }
const Global* Module::find_global(std::string_view name) const { return find_named(globals(), name); }

}  // namespace cupola::emulator
