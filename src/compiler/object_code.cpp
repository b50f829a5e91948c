#include "cupola/compiler/object_code.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "api/driver.hpp"
#include "compiler/object_code.hpp"
#include "compiler/ptx_fallback.hpp"
#include "cupola/api/status.hpp"
#include "cupola/api/symbols.hpp"
#include "cupola/runtime/device.hpp"
#include "cupola/support/files.hpp"
#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"

namespace cupola {

struct ObjectCodeState {
  CodeType type = CodeType::cubin;
  CodeInfo info;
  std::optional<std::filesystem::path> path;
  bool borrowed = false;
  std::shared_ptr<void> owner;

  /// Guards the first setting of the members below, which never change afterwards.
  std::mutex mutex;
  std::optional<std::string> bytes;
  std::optional<std::string> ptx;
  std::optional<compiler::ImageFacts> facts;
  std::atomic<CUlibrary> library{nullptr};
  std::atomic<bool> disowned{false};

  ~ObjectCodeState() {
    if (borrowed || disowned || !library) return;
    const Blocking blocking;
    api::cuLibraryUnload.release(library);
  }
};

namespace {

constexpr const char* kTypeNames[] = {"ptx", "cubin", "ltoir", "fatbin", "object", "library"};

std::shared_ptr<ObjectCodeState> make_state(CodeType type, CodeInfo info) {
  auto state = std::make_shared<ObjectCodeState>();
  state->type = type;
  state->info = std::move(info);
  return state;
}

/// Says what the driver, which reports only a code, is likely to have disliked.
[[noreturn]] void explain_load(const ObjectCode& code, CUresult status) {
  const std::string what = compiler::describe(code);
  if (status == CUDA_ERROR_NO_BINARY_FOR_GPU) {
    const Device device = Device::current();
    api::cuLibraryLoadData.fail(status, concat(what, " is for ", join(code.architectures()), ", and ", device.name(),
                                               " is sm_", device.arch(), "; compile it for that"));
  }
  if (status == CUDA_ERROR_UNSUPPORTED_PTX_VERSION) {
    api::cuLibraryLoadData.fail(
        status, concat(what, " comes from a compiler newer than the driver, which runs CUDA ",
                       Version::from_cuda(api::driver_version()), "; compile to a cubin, or upgrade the driver"));
  }
  api::cuLibraryLoadData.fail(
      status, concat("the driver cannot load ", what, ": ", api::describe_driver_status(status).meaning));
}

}  // namespace

const char* to_string(CodeType type) noexcept { return kTypeNames[static_cast<int>(type)]; }

CodeType parse_code_type(std::string_view name) {
  const auto* found = std::ranges::find(kTypeNames, name);
  if (found == std::end(kTypeNames)) {
    throw ValueError(concat("Unsupported target_type \"", name, "\"; the types are ",
                            join({std::begin(kTypeNames), std::end(kTypeNames)})));
  }
  return static_cast<CodeType>(found - kTypeNames);
}

std::string compiler::describe(const ObjectCode& code) {
  const std::string name = code.path() ? code.path()->string() : code.name();
  return concat("the ", to_string(code.type()), name.empty() ? " code" : concat(" \"", name, "\""));
}

CodeInfo compiler::merge_info(const std::vector<ObjectCode>& parts) {
  CodeInfo info;
  for (const ObjectCode& part : parts) {
    info.symbol_mapping.insert(part.info().symbol_mapping.begin(), part.info().symbol_mapping.end());
    info.kernel_types.insert(part.info().kernel_types.begin(), part.info().kernel_types.end());
    for (const auto& [symbol, parameters] : facts_of(part).kernels) {
      if (auto& known = info.kernel_types[symbol].ptx; known.empty()) known = parameters;
    }
  }
  return info;
}

const compiler::ImageFacts& compiler::facts_of(const ObjectCode& code) {
  const std::string& bytes = code.code();
  ObjectCodeState& state = *code.share();
  const std::lock_guard lock(state.mutex);
  if (state.facts) return *state.facts;
  ImageFacts facts;
  try {
    if (is_binary(bytes)) {
      read_binary(bytes, facts);
    } else {
      read_ptx(state.ptx.emplace(clean_ptx(bytes, "its text")), facts);
    }
  } catch (const ValueError& error) {
    const bool is_ptx = state.type == CodeType::ptx;
    const std::string cause =
        is_ptx || is_binary(bytes) ? error.what() : concat("its ", bytes.size(), " bytes are in no known format");
    api::throw_status(is_ptx ? CUDA_ERROR_INVALID_PTX : CUDA_ERROR_INVALID_IMAGE, "",
                      concat(describe(code), " cannot be used: ", cause));
  }
  return state.facts.emplace(std::move(facts));
}

ObjectCode::ObjectCode(const std::shared_ptr<ObjectCodeState>& state) noexcept : Handle(state, state.get()) {}

ObjectCode::ObjectCode(CodeType type, std::string bytes, CodeInfo info)
    : ObjectCode(make_state(type, std::move(info))) {
  share()->bytes = std::move(bytes);
}

ObjectCode ObjectCode::from_file(CodeType type, std::filesystem::path path, CodeInfo info) {
  const auto state = make_state(type, std::move(info));
  state->path = std::move(path);
  return ObjectCode(state);
}

ObjectCode ObjectCode::borrow(CUlibrary handle, std::shared_ptr<void> owner) {
  if (!handle) throw ValueError("cannot borrow a null CUlibrary");
  const auto state = make_state(CodeType::cubin, {});
  state->borrowed = true;
  state->owner = std::move(owner);
  state->library = handle;
  state->bytes.emplace();
  state->facts.emplace();
  return ObjectCode(state);
}

CodeType ObjectCode::type() const { return share()->type; }
const CodeInfo& ObjectCode::info() const { return share()->info; }
const std::optional<std::filesystem::path>& ObjectCode::path() const { return share()->path; }

const std::string& ObjectCode::code() const {
  ObjectCodeState& state = *share();
  const std::lock_guard lock(state.mutex);
  if (!state.bytes) state.bytes = read_file(state.path.value());
  return *state.bytes;
}

const std::string& ObjectCode::image() const {
  compiler::facts_of(*this);
  const auto& ptx = share()->ptx;
  return ptx ? *ptx : code();
}

std::string ObjectCode::symbol(std::string_view name) const {
  const auto found = info().symbol_mapping.find(name);
  return found == info().symbol_mapping.end() ? std::string(name) : found->second;
}

KernelTypes ObjectCode::kernel_types(const std::string& symbol) const {
  KernelTypes types;
  if (const auto known = info().kernel_types.find(symbol); known != info().kernel_types.end()) types = known->second;
  if (types.ptx.empty()) {
    const auto& kernels = compiler::facts_of(*this).kernels;
    if (const auto found = kernels.find(symbol); found != kernels.end()) types.ptx = found->second;
  }
  return types;
}

std::vector<std::string> ObjectCode::architectures() const { return compiler::facts_of(*this).architectures; }

std::vector<std::string> ObjectCode::kernels() const {
  std::vector<std::string> symbols;
  for (const auto& [symbol, kernel] : compiler::facts_of(*this).kernels) symbols.push_back(symbol);
  return symbols;
}

CUlibrary ObjectCode::loaded_handle() const { return share()->library.load(std::memory_order_acquire); }

CUlibrary ObjectCode::handle() const {
  if (CUlibrary loaded = loaded_handle()) return loaded;
  const ObjectCode self = *this;
  ObjectCodeState& state = *self.share();
  if (state.type != CodeType::cubin && state.type != CodeType::ptx && state.type != CodeType::fatbin) {
    throw StateError(concat(compiler::describe(self), " cannot be loaded; link it into a cubin first"));
  }
  const Blocking blocking;
  self.image();  // Bad code is refused before the driver starts.
  api::start_driver();
  const ObjectCode loadable = compiler::assemble_if_too_new(self).value_or(self);
  const std::string& bytes = loadable.image();
  CUresult status = CUDA_SUCCESS;
  if (const std::lock_guard lock(state.mutex); !state.library) {
    CUlibrary library = nullptr;
    status = api::cuLibraryLoadData.unchecked(&library, bytes.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
    if (status == CUDA_SUCCESS) state.library.store(library, std::memory_order_release);
  }
  if (status != CUDA_SUCCESS) explain_load(self, status);
  return state.library;
}

CUlibrary ObjectCode::disown_handle() const {
  share()->disowned = true;
  return handle();
}

CUmodule ObjectCode::module() const {
  const ObjectCode self = *this;
  const Blocking blocking;
  const ContextScope scope(Device::current().context());
  CUmodule result = nullptr;
  const CUresult status = api::cuLibraryGetModule.unchecked(&result, self.handle());
  if (status != CUDA_SUCCESS) explain_load(self, status);
  return result;
}

}  // namespace cupola
