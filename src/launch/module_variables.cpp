#include "launch/module_variables.hpp"

#include <algorithm>

#include "compiler/shared_variables.hpp"
#include "cupola/runtime/device.hpp"
#include "cupola/support/host.hpp"
#include "launch/known_types.hpp"
#include "memory/allocation.hpp"
#include "support/strings.hpp"

namespace cupola {
namespace {

/// In the current context.
CUdeviceptr address_of(const ObjectCode& code, const std::string& symbol) {
  CUdeviceptr address = 0;
  std::size_t size = 0;
  const CUresult status = api::cuLibraryGetGlobal.unchecked(&address, &size, code.handle(), symbol.c_str());
  if (status == CUDA_SUCCESS) return address;
  if (api::cuLibraryGetManaged.unchecked(&address, &size, code.handle(), symbol.c_str()) == CUDA_SUCCESS)
    return address;
  api::cuLibraryGetGlobal.fail(status, concat("the driver cannot give the variable ", demangle(symbol)));
}

struct ArrayType {
  DType element;
  Extents shape;
  bool is_const = false;
};

/// From a type such as "float const [3][3]". A vector's lanes are one more axis.
ArrayType array_type(std::string_view type) {
  ArrayType result;
  // "int (* const [2])(int)" is an array of pointers to functions.
  if (const std::size_t open = type.find("(*"); open != std::string_view::npos && type.ends_with(')')) {
    return array_type(concat("void", type.substr(open + 1, type.find(')', open) - open - 1)));
  }
  while (type.ends_with(']')) {
    const std::size_t open = type.rfind('[');
    const auto extent = parse_unsigned(type.substr(open + 1, type.size() - open - 2));
    if (!extent) return {};
    result.shape.insert(result.shape.begin(), static_cast<std::int64_t>(*extent));
    type = trim(type.substr(0, open));
  }
  const std::string_view element = without_qualifiers(type);
  result.is_const = type.find(" const", element.size()) != std::string_view::npos;
  if (element.ends_with('*')) {
    result.element = dtype_of<std::uint64_t>();
  } else if (const std::optional<VectorType> vector = vector_of(element)) {
    result.element = vector->element;
    result.shape.push_back(vector->lanes);
  } else if (const KnownType* known = look_up_type(element)) {
    result.element = known->type;
  }
  return result;
}

}  // namespace

class ModuleVariables::Memory final : public ForeignArray {
 public:
  Memory(const ModuleVariables& owner, int gpu) : owner_(owner) {
    device = gpu;
    // Unloading waits for the GPU.
    is_freed_in_stream_order = true;
  }

  std::optional<CUstream> stream(int /*gpu*/) const override { return CU_STREAM_LEGACY; }
  std::shared_ptr<const void> storage() const override { return owner_.shared_from_this(); }
  std::shared_ptr<const ForeignArray> share() const override { return {owner_.shared_from_this(), this}; }

 private:
  const ModuleVariables& owner_;
};

ModuleVariables::ModuleVariables(VariableValues initial_values) : initial_values_(std::move(initial_values)) {}
ModuleVariables::~ModuleVariables() = default;

void ModuleVariables::add(const compiler::Build& build) {
  const std::lock_guard lock(mutex_);
  for (const auto& [key, facts] : build.variables) {
    const auto value = initial_values_.find(key);
    if (value != initial_values_.end() && value->second.size() != facts.size) {
      throw StateError(concat(compiler::name_of_key(key), " had ", value->second.size(),
                              " bytes when the module was stored, and has ", facts.size, " now"));
    }
  }
  for (const auto& [key, facts] : build.variables) {
    const KernelTypes type = build.code.kernel_types(concat('&', compiler::name_of_key(key)));
    const bool is_new = variables_.emplace(key, Variable{facts, build.code, type}).second;
    if (is_new && initial_values_.contains(key)) settings_.push_back({key});
  }
  for (const auto& [symbol, key] : build.pointers) settings_.push_back({key, std::pair(build.code, symbol)});
}

std::map<std::string, compiler::ImageVariable> ModuleVariables::writable() const {
  const std::lock_guard lock(mutex_);
  std::map<std::string, compiler::ImageVariable> all;
  for (const auto& [key, variable] : variables_) {
    if (!array_type(variable.type.declaration).is_const) all.emplace(key, variable.facts);
  }
  return all;
}

std::vector<std::string> ModuleVariables::names() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> names;
  names.reserve(variables_.size());
  for (const auto& [key, variable] : variables_) names.emplace_back(compiler::name_of_key(key));
  return names;
}

std::optional<std::string> ModuleVariables::find(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> keys;
  for (const auto& [key, variable] : variables_) {
    if (key == name) return key;
    // A function's static variable is found only by its full name.
    if (compiler::is_name_of(name, compiler::name_of_key(key)) && key.find('(') == std::string::npos)
      keys.push_back(key);
  }
  if (keys.size() > 1) throw ValueError(concat("several variables are named ", name, ": ", join(keys)));
  return keys.empty() ? std::nullopt : std::optional(keys[0]);
}

bool ModuleVariables::has_type(const std::string& key) const {
  const std::lock_guard lock(mutex_);
  return !variables_.at(key).type.declaration.empty();
}

void ModuleVariables::set_type(const std::string& key, KernelTypes type) {
  const std::lock_guard lock(mutex_);
  variables_.at(key).type = std::move(type);
}

std::vector<StructMember> ModuleVariables::members(const std::string& key) const {
  const std::lock_guard lock(mutex_);
  const std::vector<std::vector<StructMember>>& lists = variables_.at(key).type.members;
  return lists.empty() || lists[0].empty() || !lists[0][0].type.is_known() ? std::vector<StructMember>() : lists[0];
}

const ForeignArray& ModuleVariables::prepare(const StreamRef& target) {
  const Blocking blocking;
  const std::lock_guard lock(mutex_);
  last_device_ = target.device;
  std::unique_ptr<Memory>& memory = memories_[target.device];
  if (!memory) memory = std::make_unique<Memory>(*this, target.device);
  if (settings_.empty()) return *memory;

  unsigned long long context = 0;
  api::cuCtxGetId(target.context, &context);
  std::size_t& done = done_[context];
  if (done == settings_.size()) return *memory;
  const ContextScope scope(target.context);
  const RelaxedCapture relaxed;
  // A stream of its own waits for none of the program's work, and is in no capture.
  const Stream stream = Context::borrow(target.context).create_stream({.nonblocking = true});
  for (; done < settings_.size(); ++done) {
    const auto& [key, pointer] = settings_[done];
    const Variable& variable = variables_.at(key);
    const CUdeviceptr address = address_of(variable.code, variable.facts.symbol);
    if (!pointer && !initialized_.insert(address).second) continue;
    const void* bytes = pointer ? static_cast<const void*>(&address) : initial_values_.at(key).data();
    api::cuMemcpyAsync(pointer ? address_of(pointer->first, pointer->second) : address,
                       reinterpret_cast<CUdeviceptr>(bytes), pointer ? sizeof address : variable.facts.size,
                       stream.handle());
    api::cuStreamSynchronize(stream.handle());
  }
  return *memory;
}

StridedMemoryView ModuleVariables::view(const std::string& key, const StreamRef& target) {
  const ForeignArray& memory = prepare(target);
  const Blocking blocking;
  const std::lock_guard lock(mutex_);
  Variable& variable = variables_.at(key);
  variable.is_given_out = true;
  const ContextScope scope(target.context);
  const RelaxedCapture relaxed;
  const std::size_t size = variable.facts.size;
  const Buffer bytes = Buffer::borrow(address_of(variable.code, variable.facts.symbol), size);
  bytes.set_foreign_array(memory.share());
  bytes.share()->bounded = true;
  bytes.kind();
  if (variable.type.declaration.empty()) return {bytes, dtype_of<std::uint8_t>()};

  const auto [element, shape, is_const] = array_type(variable.type.declaration);
  const auto count = static_cast<std::size_t>(StridedLayout::dense(shape, 1).volume());
  const StridedLayout layout = StridedLayout::dense(shape, size / std::max<std::size_t>(count, 1));
  // The compiler may have put a constant's value into the code.
  return StridedMemoryView::from_buffer(bytes, layout, element, is_const);
}

void ModuleVariables::read_values(VariableValues& values) {
  std::vector<std::string> keys;
  std::unique_lock lock(mutex_);
  if (!last_device_) return;
  const Device gpu(memories_.contains(Device::current().id()) ? Device::current().id() : *last_device_);
  for (const auto& [key, variable] : variables_) {
    const std::string& declaration = variable.type.declaration;
    const ArrayType type = array_type(declaration);
    const std::vector<std::vector<StructMember>>& lists = variable.type.members;
    const bool has_plain_members =
        !lists.empty() && std::ranges::count(lists[0], dtype_of<CUdeviceptr>(), &StructMember::type) == 0;
    // What may hold addresses is taken only where the program has asked for it.
    const bool is_data = type.element.is_known()
                             ? declaration.find('*') == std::string::npos
                             : variable.is_given_out || has_plain_members || variable.facts.size % 8 != 0;
    if (is_data && !type.is_const) keys.push_back(key);
  }
  lock.unlock();
  if (!keys.empty()) gpu.sync();
  for (const std::string& key : keys) {
    const StridedMemoryView variable = view(key, {CU_STREAM_LEGACY, gpu.context().handle(), gpu.id()});
    std::string& bytes = values[key];
    bytes.resize(variable.buffer().size());
    variable.copy_to_host(std::as_writable_bytes(std::span(bytes)));
  }
}

}  // namespace cupola
