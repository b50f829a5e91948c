#include "cupola/compiler/object_code.hpp"

#include <fcntl.h>

#include <algorithm>
#include <atomic>
#include <mutex>

#include "api/driver.hpp"
#include "api/explained.hpp"
#include "api/lost_context.hpp"
#include "compiler/backends/ptx_fallback.hpp"
#include "compiler/backends/tile_assembler.hpp"
#include "compiler/cache/store.hpp"
#include "compiler/image/loaded_code.hpp"
#include "compiler/image/object_code.hpp"
#include "compiler/image/signatures.hpp"
#include "cupola/api/status.hpp"
#include "cupola/api/symbols.hpp"
#include "cupola/pathfinder/emulator.hpp"
#include "cupola/runtime/device.hpp"
#include "cupola/support/files.hpp"
#include "cupola/support/host.hpp"
#include "cupola/support/process.hpp"
#include "cupola/support/text.hpp"
#include "memory/allocation.hpp"
#include "support/replacement.hpp"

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
  /// Where that is not `bytes`.
  std::optional<std::string> image;
  std::optional<compiler::ImageFacts> facts;
  std::atomic<CUlibrary> library{nullptr};

  /// Guards the members below. Unlike the one above, it is never held for long.
  std::mutex notes_mutex;
  bool disowned = false;
  /// Itself, once it must outlive its copies.
  std::shared_ptr<ObjectCodeState> kept;
  /// Those that lead back to it.
  std::vector<const void*> handles;
  std::shared_ptr<const compiler::Dependencies> dependencies;
  std::map<std::string, KernelTypes> later_types;

  ~ObjectCodeState() {
    if (!library || !process::may_release()) return;
    compiler::forget_handles(handles);
    if (borrowed || disowned) return;
    const Blocking blocking;
    // Code may be dropped while any thread is capturing.
    const RelaxedCapture relaxed;
    api::cuLibraryUnload.release(library);
  }
};

namespace {

constexpr const char* kTypeNames[] = {"ptx", "cubin", "ltoir", "fatbin", "object", "library", "tileir", "optixir"};
constexpr CodeType kLoadable[] = {CodeType::cubin, CodeType::ptx, CodeType::fatbin, CodeType::tileir};

std::shared_ptr<ObjectCodeState> make_state(CodeType type, CodeInfo info) {
  auto state = std::make_shared<ObjectCodeState>();
  state->type = type;
  state->info = std::move(info);
  return state;
}

void note_handle(const ObjectCode& code, const void* handle) {
  ObjectCodeState& state = *code.share();
  const std::lock_guard lock(state.notes_mutex);
  if (state.borrowed || std::ranges::count(state.handles, handle) > 0) return;
  state.handles.push_back(handle);
  compiler::remember_handle(handle, code);
}

/// Says what the driver, which reports only a code, is likely to have disliked.
[[noreturn]] void explain_load(const ObjectCode& code, CUresult status) {
  const std::string what = compiler::describe(code);
  if (const std::string reason = explain_emulator_status(status); !reason.empty() && !api::loses_context(status)) {
    api::cuLibraryLoadData.fail(status, concat("cannot load ", what, ": ", reason));
  }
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

void compiler::set_dependencies(const ObjectCode& code, std::shared_ptr<const Dependencies> dependencies) {
  const std::lock_guard lock(code.share()->notes_mutex);
  code.share()->dependencies = std::move(dependencies);
}

std::shared_ptr<const compiler::Dependencies> compiler::dependencies_of(const ObjectCode& code) {
  const std::lock_guard lock(code.share()->notes_mutex);
  return code.share()->dependencies;
}

void compiler::set_kernel_types(const ObjectCode& code, const std::string& symbol, KernelTypes types) {
  const std::lock_guard lock(code.share()->notes_mutex);
  code.share()->later_types[symbol] = std::move(types);
}

void compiler::note_kernel(const ObjectCode& code, CUkernel kernel) { note_handle(code, kernel); }

CodeInfo compiler::merge_info(const std::vector<ObjectCode>& parts, std::string name) {
  CodeInfo info{.name = std::move(name)};
  std::set<std::string> weak;
  for (const ObjectCode& part : parts) {
    weak.insert(facts_of(part).weak_functions.begin(), facts_of(part).weak_functions.end());
    std::set<std::string> symbols;
    for (const CodeInfo* told : {&part.info(), &facts_of(part).saved}) {
      info.symbol_mapping.insert(told->symbol_mapping.begin(), told->symbol_mapping.end());
      for (const auto& [symbol, types] : told->kernel_types) symbols.insert(symbol);
    }
    for (const auto& [symbol, types] : facts_of(part).kernels) symbols.insert(symbol);
    for (const std::string& symbol : symbols) {
      const KernelTypes types = part.kernel_types(symbol);
      const auto [known, is_new] = info.kernel_types.try_emplace(symbol, types);
      if (is_new) continue;
      // In LTO-IR a declaration is a guess, which may be of a namesake. PTX shows that the kernel is there.
      if (known->second.ptx.empty() && !types.ptx.empty() && !types.declaration.empty()) {
        known->second.declaration = types.declaration;
      }
      merge_build(known->second, types);
    }
  }
  // Where a function is replaced, its PTX no longer tells what its callers do.
  const auto replaces = [&](const ObjectCode& part) {
    return std::ranges::any_of(facts_of(part).definitions, [&](const auto& name) { return weak.contains(name); });
  };
  if (std::ranges::any_of(parts, replaces)) {
    for (auto& [symbol, types] : info.kernel_types) types.uses.clear();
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
    const bool is_text = !is_binary(bytes);
    std::string text = is_text ? clean_ptx(bytes, "its text") : "";
    std::string_view image = is_text ? text : bytes;
    facts.saved = take_signatures_line(image);
    is_text ? read_ptx(image, facts) : read_binary(image, facts);
    if (is_text || image.size() != bytes.size()) state.image = image;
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
  try {
    if (!state.bytes) state.bytes = read_file(state.path.value());
  } catch (const FileError& error) {
    api::throw_explained(error, CUDA_ERROR_FILE_NOT_FOUND);
  }
  return *state.bytes;
}

const std::string& ObjectCode::image() const {
  compiler::facts_of(*this);
  const auto& image = share()->image;
  return image ? *image : code();
}

std::string ObjectCode::with_signatures() const {
  return image() + compiler::signatures_line(compiler::merge_info({*this}));
}

void ObjectCode::save(const std::filesystem::path& path) const {
  const std::string bytes = with_signatures();
  const Blocking blocking;
  if (is_present(path) && !std::filesystem::is_regular_file(path)) {
    return compiler::write_all(FileDescriptor::open(path, O_WRONLY).get(), bytes, path);
  }
  Replacement file(path);
  compiler::write_all(file.descriptor(), bytes, path);
  file.commit();
}

std::string ObjectCode::symbol(std::string_view name) const {
  if (const auto found = info().symbol_mapping.find(name); found != info().symbol_mapping.end()) return found->second;
  const auto& saved = compiler::facts_of(*this).saved.symbol_mapping;
  const auto found = saved.find(name);
  return found == saved.end() ? std::string(name) : found->second;
}

KernelTypes ObjectCode::kernel_types(const std::string& symbol) const {
  if (const std::lock_guard lock(share()->notes_mutex); share()->later_types.contains(symbol)) {
    return share()->later_types.at(symbol);
  }
  const auto& told = (info().kernel_types.empty() ? compiler::facts_of(*this).saved : info()).kernel_types;
  KernelTypes types;
  if (const auto known = told.find(symbol); known != told.end()) types = known->second;
  if (types.members.empty() && symbol.starts_with("_Z")) {
    if (const auto known = told.find(demangle(symbol)); known != told.end()) types.members = known->second.members;
  }
  // PTX speaks for itself. In a fatbin it may be only one of the builds, or a link may have changed the code.
  if (types.ptx.empty() || type() == CodeType::ptx) {
    const auto& kernels = compiler::facts_of(*this).kernels;
    if (const auto found = kernels.find(symbol); found != kernels.end()) {
      types.ptx = found->second.ptx;
      types.uses = found->second.uses;
    }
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
  if (std::ranges::count(kLoadable, state.type) == 0) {
    const char* advice = state.type == CodeType::optixir ? "give it to OptiX" : "link it into a cubin first";
    api::throw_explained(StateError(concat(compiler::describe(self), " cannot be loaded; ", advice)),
                         CUDA_ERROR_INVALID_IMAGE);
  }
  const Blocking blocking;
  self.image();  // Bad code is refused before the driver starts.
  api::start_driver();
  const ObjectCode loadable =
      (self.image().starts_with(compiler::kTileMagic) ? compiler::assemble_tiles_if_too_new(self)
                                                      : compiler::assemble_if_too_new(self))
          .value_or(self);
  const std::string& bytes = loadable.image();
  CUresult status = CUDA_SUCCESS;
  if (const std::lock_guard lock(state.mutex); !state.library) {
    const RelaxedCapture relaxed;
    CUlibrary library = nullptr;
    status = api::cuLibraryLoadData.unchecked(&library, bytes.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
    if (status == CUDA_SUCCESS) state.library.store(library, std::memory_order_release);
  }
  if (status != CUDA_SUCCESS) explain_load(self, status);
  note_handle(self, state.library);
  return state.library;
}

CUlibrary ObjectCode::disown_handle() const {
  {
    const std::lock_guard lock(share()->notes_mutex);
    share()->disowned = true;
    share()->kept.reset();
  }
  return handle();
}

void ObjectCode::keep_loaded() const {
  const std::lock_guard lock(share()->notes_mutex);
  if (!share()->disowned) share()->kept = share();
}

CUmodule ObjectCode::module() const {
  const ObjectCode self = *this;
  const Blocking blocking;
  const ContextScope scope(Device::current().context());
  const RelaxedCapture relaxed;
  CUmodule result = nullptr;
  const CUresult status = api::cuLibraryGetModule.unchecked(&result, self.handle());
  if (status != CUDA_SUCCESS) explain_load(self, status);
  return result;
}

}  // namespace cupola
