// Turns a function's work into steps whose addresses and numbers refer to slots.

#include <cstring>
#include <map>
#include <set>

#include "cupola/memory/resource.hpp"
#include "cupola/support/text.hpp"
#include "graph/replay/recording_state.hpp"
#include "launch/kernel_state.hpp"
#include "launch/prepared_launch.hpp"
#include "memory/peer_copy.hpp"
#include "memory/submission.hpp"
#include "memory/thread_watch.hpp"

namespace cupola {
namespace {

using namespace replay;
using recording::identity_of;
using Kind = ArrayOrigin::Kind;
using Role = capture::Use::Role;
using Seen = recording::ThreadWatch::Seen;

constexpr std::size_t kMostSteps = 100'000;
std::atomic<std::uint32_t> next_token{1};

/// Marks a Buffer that no work which really runs may take, on any thread.
class Unusable final : public ForeignArray, public std::enable_shared_from_this<Unusable> {
 public:
  explicit Unusable(const char* reason) : reason_(reason) {}

  std::optional<CUstream> stream(int /*gpu*/) const override { return std::nullopt; }
  std::shared_ptr<const void> storage() const override { return shared_from_this(); }
  std::shared_ptr<const ForeignArray> share() const override { return shared_from_this(); }
  void check_in_place() const override {
    was_tried = true;
    throw RecordingError(reason_);
  }

  mutable std::atomic<bool> was_tried{false};

 private:
  const char* reason_;
};

constexpr const char* kStandIn =
    "this array stood for an argument of a graphed function, and serves only on the thread and in the call that "
    "recorded it";
constexpr const char* kNeverWritten =
    "a graphed function allocated this array while it was recorded, and none of that work ran; make it again outside "
    "the function";

}  // namespace

class Recorder::Sink final : public recording::Sink {
 public:
  explicit Sink(std::span<const Argument> given) : arguments(given), first_token(next_token.fetch_add(given.size())) {
    for (const Argument& argument : given) {
      state->slots.push_back({Kind::argument, state->slots.size(), value_of(argument)});
      is_read.push_back(std::make_shared<std::atomic<bool>>());
    }
    const auto on_gpu = std::ranges::find_if(given, [](const Argument& each) { return each.device >= 0; });
    state->library_device = on_gpu == given.end() ? Device::current().id() : on_gpu->device;
    state->library_streams = capture::library_streams(state->library_device);
  }

  void add_launch(const Target& target, const LaunchConfig& config, const Kernel& kernel,
                  std::span<const Argument> values) override {
    if (has_results(config)) recording::refuse(*this, "a launch with an event or a device_updatable_node");
    PreparedLaunch prepared(target.ref, config, kernel, values);
    Launch launch{kernel, config, &kernel.signature(target.ref.context)};
    std::span<const Operand> operands = prepared.operands();
    for (std::size_t index = 0; index < values.size(); ++index) {
      const Argument& argument = values[index];
      const Parameter& parameter = launch.signature->parameters()[index];
      const std::string& bytes =
          launch.parameters.emplace_back(static_cast<const char*>(prepared.parameters()[index]), parameter.size);
      if (const std::optional<SlotIndex> slot = slot_of_number(argument)) launch.numbers.emplace_back(index, *slot);
      if (!argument.operand) {
        check_holds_no_address(bytes, *launch.signature, index);
        continue;
      }
      const Operand& operand = operands.front();
      operands = operands.subspan(1);
      if (argument.kind == Argument::Kind::pointer) {
        launch.addresses.emplace_back(index, use(operand, argument.address, parameter.alignment));
      } else if (use(operand, 0, 1).slot) {
        recording::refuse(*this, "a texture or a tensor map of an array that changes from call to call");
      }
    }
    for (const Operand& operand : operands) use(operand, 0, 1);
    state->prints = state->prints || kernel.share()->prints;
    add_step(target, std::move(launch));
  }

  void add_copy(const Target& target, const Buffer& to, const Buffer& from, const RowCopy& rows) override {
    if (Peers::between(to, from)) recording::refuse(*this, "a copy between two GPUs");
    if (!to.is_device_accessible() || !from.is_device_accessible()) {
      recording::refuse(*this, "a copy with host memory that is not pinned");
    }
    const Copy copy{use(destination(to), rows.target, 1), use(source(from), rows.source, 1), rows};
    const std::size_t written = (rows.height - 1) * rows.target_pitch + rows.width;
    const std::size_t read = (rows.height - 1) * rows.source_pitch + rows.width;
    note_copy(copy.target, written, copy.source, read);
    note_copy(copy.source, read, copy.target, written);
    add_step(target, copy);
  }

  void add_fill(const Target& target, const Buffer& buffer, std::uint32_t value, std::size_t width) override {
    if (!buffer.is_device_accessible()) recording::refuse(*this, "a fill of host memory that is not pinned");
    add_step(target, Fill{use(destination(buffer), buffer.handle(), width),
                          {0, buffer.size(), value, static_cast<unsigned>(width), buffer.size() / width, 1}});
  }

  void add_allocation(const std::shared_ptr<BufferState>& allocation) override {
    bindings.erase(allocation.get());
    unused_allocations_[allocation.get()] = allocation;
    watch.note_use({.identity = allocation.get(), .is_written = true, .owner = allocation});
  }

  bool changes(const Buffer& buffer) override {
    const Operand operand{.buffer = &buffer.share()};
    const auto unused = unused_allocations_.find(buffer.share().get());
    return (unused != unused_allocations_.end() && !unused->second.expired()) || find(operand, buffer.handle());
  }

  void note_read(const Argument& argument) override {
    if (const std::optional<SlotIndex> slot = slot_of_number(argument)) *is_read[*slot] = true;
  }

  /// The memory that something stands for while it is recorded.
  struct Binding {
    SlotIndex slot;
    CUdeviceptr address;
    AddressRange range;
    /// Only for one of Cupola's allocations.
    std::optional<std::weak_ptr<BufferState>> allocation;
  };

  /// Null for a global.
  const Binding* find(const Operand& operand, CUdeviceptr address) {
    const void* identity = identity_of(operand);
    if (auto unused = unused_allocations_.extract(identity)) {
      const auto allocation = unused.mapped().lock();
      if (allocation && allocation->resource && !allocation->mapped) bind_allocation(allocation);
    }
    const auto found = bindings.find(identity);
    if (found == bindings.end()) return nullptr;
    // Another object may have been made where one that has gone was.
    const Binding& binding = found->second;
    const bool is_inside = address == 0 || (address >= binding.range.begin && address <= binding.range.end);
    return is_inside && !(binding.allocation && binding.allocation->expired()) ? &binding : nullptr;
  }

  void check_outside(const Operand& operand) {
    const ForeignArray* array = array_of(operand);
    if (array) array->check_in_place();
    if (!array || !array->may_change_unseen) return;
    recording::refuse(*this,
                      "an array of CuPy, NumPy or their kin that is no argument, since it would miss their work on it; "
                      "pass it as an argument");
  }

  std::optional<SlotIndex> slot_of_number(const Argument& argument) const {
    const std::uint32_t slot = argument.stand_in - first_token;
    return argument.stand_in != 0 && slot < arguments.size() ? std::optional<SlotIndex>(slot) : std::nullopt;
  }

  const std::span<const Argument> arguments;
  const std::uint32_t first_token;
  recording::ThreadWatch watch;
  std::optional<api::DriverWatch> driver_watch;
  bool had_driver_call = false;
  std::function<bool()> is_own_step;
  /// The index of the latest step that was not the function's own.
  std::optional<std::size_t> last_interruption;
  const std::shared_ptr<Recording::State> state = std::make_shared<Recording::State>();
  std::vector<std::shared_ptr<std::atomic<bool>>> is_read;
  std::map<const void*, Binding> bindings;
  /// The allocation that has each of `state->allocations` now.
  std::vector<std::weak_ptr<BufferState>> holders;
  /// So that no other object takes the place of one.
  std::vector<std::shared_ptr<Unusable>> stand_ins;

 private:
  /// The steps run one after another, so an allocation can have the memory of an equal one that has gone.
  void bind_allocation(const std::shared_ptr<BufferState>& made) {
    std::size_t index = 0;
    for (; index < holders.size(); ++index) {
      const auto& [resource, size, stream] = state->allocations[index];
      if (holders[index].expired() && resource == made->resource && size == made->size && stream == made->stream) break;
    }
    if (index == holders.size()) {
      holders.emplace_back();
      state->allocations.push_back({made->resource, made->size, made->stream.value()});
      allocation_slots_.push_back(state->slots.size());
      state->slots.push_back({Kind::allocation, index});
    }
    holders[index] = made;
    bindings[made.get()] = {allocation_slots_[index], made->pointer, {made->pointer, made->pointer + made->size}, made};
  }

  Address use(const Operand& operand, CUdeviceptr address, std::size_t alignment) {
    if (const Binding* binding = find(operand, address)) {
      SlotUse& slot = state->slots[binding->slot];
      slot.is_used = true;
      slot.is_written = slot.is_written || operand.is_written;
      slot.is_copied_from = slot.is_copied_from || operand.role == Role::source;
      slot.fixed_bits[0] |= alignment - 1;
      if (slot.kind == Kind::argument) {
        const auto [begin, end] = binding->range;
        watch.note_use({identity_of(arguments[slot.index].operand), operand.is_written, begin, end});
      }
      return {binding->slot, address - binding->address};
    }
    check_outside(operand);
    std::shared_ptr<const void> object = operand.object ? operand.share(operand.object) : nullptr;
    const auto key = std::tuple(identity_of(operand), object.get(), operand.is_written, operand.role);
    watch.note_use(recording::ThreadWatch::Use::of(operand));
    if (known_outside_.insert(key).second) {
      state->outside.push_back({operand.buffer ? *operand.buffer : nullptr,
                                operand.array ? operand.array->share() : nullptr, std::move(object), operand.role,
                                operand.is_written});
    }
    return {std::nullopt, address};
  }

  void note_copy(const Address& one, std::size_t size, const Address& other, std::size_t other_size) {
    if (!one.slot || *one.slot >= arguments.size() || other.slot) return;
    state->copies_with_outside.push_back({one, size, {other.offset, other.offset + other_size}});
  }

  void check_holds_no_address(std::string_view bytes, const Signature& signature, std::size_t index) {
    for (CUdeviceptr word = 0; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
      std::memcpy(&word, bytes.data(), sizeof word);
      const auto is_in = [&](CUdeviceptr begin, CUdeviceptr end) { return word >= begin && word < end; };
      bool is_address = false;
      for (const auto& [identity, binding] : bindings) is_address |= is_in(binding.range.begin, binding.range.end);
      for (const auto& [identity, each] : unused_allocations_) {
        if (const auto made = each.lock()) is_address |= is_in(made->pointer, made->pointer + made->size);
      }
      if (!is_address) continue;
      recording::refuse(*this, concat("the raw address in argument ", index + 1, " of ", signature,
                                      ", which is another on each call; pass the array itself"));
    }
  }

  void add_step(const Target& target, std::variant<Launch, Copy, Fill> work) {
    if (state->steps.size() == kMostSteps)
      recording::refuse(*this, concat("more than ", kMostSteps, " launches, copies and fills"));
    if (state->device < 0) state->device = target.ref.device;
    if (state->device != target.ref.device) recording::refuse(*this, "work on two GPUs");
    if (!has_same_library_streams(*state)) {
      recording::refuse(*this, "a change of another library's current stream; change it around the call");
    }
    const auto is_same = [&](const Stream& known) { return is_same_stream(known.ref(), target.ref); };
    if (!target.is_named) {
      state->has_unnamed_stream = true;
    } else if (std::ranges::none_of(state->named_streams, is_same)) {
      const bool has_owner = target.stream && target.stream->has_device();
      state->named_streams.push_back(has_owner ? *target.stream
                                               : Stream::borrow(target.ref.handle, Device(state->device)));
    }
    if (is_own_step && !is_own_step()) {
      state->is_repeatable = false;
      last_interruption = state->steps.size();
    }
    state->steps.emplace_back(std::move(work));
    watch.note_step();
  }

  std::map<const void*, std::weak_ptr<BufferState>> unused_allocations_;
  std::vector<SlotIndex> allocation_slots_;
  std::set<std::tuple<const void*, const void*, bool, Role>> known_outside_;
};

Recorder::Recorder(std::span<const Argument> arguments) : sink_(std::make_unique<Sink>(arguments)) {
  scope_.emplace(sink_.get());
}

Recorder::~Recorder() {
  for (const std::weak_ptr<BufferState>& holder : sink_->holders) {
    if (const auto allocation = holder.lock()) allocation->array = std::make_shared<Unusable>(kNeverWritten);
  }
}

NumberStandIn Recorder::number(std::size_t index) const {
  return {static_cast<std::uint32_t>(sink_->first_token + index), sink_->is_read.at(index)};
}

Buffer Recorder::buffer(std::size_t index) const {
  const Argument& argument = sink_->arguments[index];
  const AddressRange range = AddressRange::of(argument);
  Buffer buffer = Buffer::borrow(range.begin, range.end - range.begin);
  BufferState& state = *buffer.share();
  MemoryKind kind{.device = argument.device, .device_accessible = true};
  if (argument.operand.buffer) {
    kind = Buffer(*argument.operand.buffer).kind();
  } else if (argument.device < 0) {
    kind = buffer.size() > 0 ? MemoryKind::at(argument.address) : MemoryKind{argument.operand.array->device, true};
  }
  state.set_kind(kind);
  state.bounded = true;
  state.is_read_only = argument.operand.is_read_only;
  const auto& stand_in = sink_->stand_ins.emplace_back(std::make_shared<Unusable>(kStandIn));
  stand_in->address = argument.address;
  stand_in->device = kind.host_accessible ? -1 : kind.device;
  state.array = stand_in;
  sink_->bindings[stand_in.get()] = {index, argument.address, range};
  return buffer;
}

StridedMemoryView Recorder::view(std::size_t index) const {
  const Argument& argument = sink_->arguments[index];
  return StridedMemoryView::at(buffer(index), argument.address, layout_of(argument), argument.type,
                               argument.operand.is_read_only);
}

void Recorder::bind(const Argument& array, Kind kind, std::size_t index) const {
  std::vector<SlotUse>& slots = sink_->state->slots;
  const auto is_it = [&](const SlotUse& slot) { return slot.kind == kind && slot.index == index; };
  const auto slot = static_cast<SlotIndex>(std::ranges::find_if(slots, is_it) - slots.begin());
  if (slot == slots.size()) slots.push_back({kind, index});
  const AddressRange range = AddressRange::of(array);
  slots[slot].size = range.end - range.begin;
  sink_->bindings[identity_of(array.operand)] = {slot, array.address, range};
}

void Recorder::run(const std::function<void()>& function) const {
  sink_->driver_watch.emplace();
  const std::shared_ptr<void> ending(nullptr, [this](void* /*unused*/) {
    sink_->had_driver_call = has_driver_call();
    sink_->driver_watch.reset();
  });
  function();
}

bool Recorder::has_driver_call() const {
  return sink_->had_driver_call || (sink_->driver_watch && sink_->driver_watch->has_noticed());
}

ArrayOrigin Recorder::origin_of(const Argument& array) const {
  const Sink::Binding* binding = sink_->find(array.operand, array.address);
  if (!binding) {
    sink_->check_outside(array.operand);
    return {};
  }
  const SlotUse& slot = sink_->state->slots[binding->slot];
  return {slot.kind, slot.index, array.address ? static_cast<std::int64_t>(array.address - binding->address) : 0};
}

const std::string& Recorder::refusal() const { return sink_->refusal; }

bool Recorder::has_steps() const { return !sink_->state->steps.empty(); }

bool Recorder::has_live_allocation() const {
  return !std::ranges::all_of(sink_->holders, &std::weak_ptr<BufferState>::expired);
}

void Recorder::before_each_step(std::function<bool()> is_own) const { sink_->is_own_step = std::move(is_own); }

void Recorder::check() const {
  if (!sink_->refusal.empty()) throw RecordingError(sink_->refusal);
  if (has_driver_call()) {
    recording::refuse(*sink_,
                      "another library's call of CUDA, which may have run; launch its kernels through Cupola, or call "
                      "it outside the function");
  }
  if (std::ranges::any_of(sink_->stand_ins, [](const auto& each) { return each->was_tried.load(); })) {
    recording::refuse(*sink_, "another thread's work on its arguments");
  }
  if (has_live_allocation()) {
    recording::refuse(*sink_, "an array that it allocates and keeps past the call; return it, or allocate it outside");
  }
  if (sink_->watch.seen() == Seen::conflict) {
    recording::refuse(*sink_, "a wait for another thread's work that may use its arrays");
  }
}

Recording Recorder::finish() {
  scope_.reset();
  sink_->watch.finish();
  check();
  if (sink_->watch.seen() != Seen::nothing) sink_->state->is_repeatable = false;
  for (std::size_t index = 0; index < sink_->arguments.size(); ++index) {
    if (*sink_->is_read[index]) sink_->state->slots[index].fixed_bits = {UINT64_MAX, UINT64_MAX};
  }
  return Recording(sink_->state);
}

void Recorder::abandon() {
  scope_.reset();
  sink_->watch.finish();
  if (!sink_->last_interruption) return;
  Recording::State& state = *sink_->state;
  while (state.steps.size() > *sink_->last_interruption + 1) state.steps.pop_back();
  // No result is made, so Cupola's memory serves in place of another library's.
  const Device device(state.device);
  for (SlotUse& slot : state.slots) {
    if (slot.kind != Kind::foreign_allocation) continue;
    slot.kind = Kind::allocation;
    slot.index = state.allocations.size();
    state.allocations.push_back({memory_resource(device), slot.size, device.default_stream()});
  }
  Recording(sink_->state).replay(sink_->arguments);
}

}  // namespace cupola
