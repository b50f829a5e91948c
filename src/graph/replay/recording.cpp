// Replays a recording with one call's arrays and numbers.

#include <bit>

#include "cupola/memory/resource.hpp"
#include "cupola/support/small_array.hpp"
#include "graph/replay/recording_state.hpp"
#include "launch/kernel_state.hpp"
#include "memory/submission.hpp"

namespace cupola {
namespace {

using namespace replay;
using Kind = ArrayOrigin::Kind;
using Role = capture::Use::Role;

constexpr std::size_t kMostStreams = 16;

/// Has the work follow a stream that the function named, and that stream follow the work, as for an array's own.
class NamedStream final : public ForeignArray {
 public:
  explicit NamedStream(const StreamRef& stream) : handle_(stream.handle) {
    device = stream.device;
    is_freed_in_stream_order = true;
  }
  std::optional<CUstream> stream(int /*gpu*/) const override { return handle_; }
  std::shared_ptr<const void> storage() const override { return nullptr; }
  std::shared_ptr<const ForeignArray> share() const override { return std::make_shared<NamedStream>(*this); }

 private:
  CUstream handle_;
};

Operand operand_of(const Outside& outside) {
  Operand operand{.buffer = outside.buffer ? &outside.buffer : nullptr,
                  .array = outside.array.get(),
                  .role = outside.role,
                  .is_written = outside.is_written};
  if (const ForeignArray* array = array_of(operand)) array->check_in_place();
  if (!outside.object) return operand;
  operand.object = &outside.object;
  operand.share = [](const void* held) { return *static_cast<const std::shared_ptr<const void>*>(held); };
  return operand;
}

void run(Recording::State& state, const Target& target, std::span<const Operand> operands,
         std::span<const Value> values, std::span<const Argument> arguments) {
  Submission submission(target, operands);
  std::list<Executable> dropped;
  std::exception_ptr failure;
  {
    const Blocking blocking;
    const ContextScope scope(target.ref.context);
    const std::lock_guard lock(state.mutex);
    const auto launch_graph = [&] {
      auto& all = state.executables;
      auto found = std::ranges::find_if(all, [&](const Executable& each) { return each.is_for(target.ref); });
      if (found == all.end()) found = all.emplace(all.begin(), target.ref);
      all.splice(all.begin(), all, found);
      if (all.size() > kMostStreams) dropped.splice(dropped.end(), all, std::prev(all.end()));
      return found->launch(state.steps, values, arguments);
    };
    // A graph cannot be launched into a capture.
    if (submission.is_captured() || !launch_graph()) {
      for (Step& step : state.steps) step.take(values, arguments, target.ref);
      try {
        for (Step& step : state.steps) {
          if (&step != &state.steps.front()) submission.keep_in_capture();
          step.queue(target.ref);
        }
      } catch (const Error&) {
        if (submission.is_captured()) throw;
        // The earlier steps are queued.
        failure = std::current_exception();
      }
    }
  }
  if (state.prints) printing_devices |= std::uint64_t{1} << state.device % 64;
  submission.finish();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

Value replay::value_of(const Argument& argument) {
  if (argument.kind == Argument::Kind::pointer) return {argument.address};
  if (argument.kind == Argument::Kind::real || argument.kind == Argument::Kind::complex) {
    return std::bit_cast<Value>(argument.number);
  }
  return std::bit_cast<Value>(argument.integer);
}

bool replay::has_same_library_streams(const Recording::State& state) {
  const auto plain = [](std::optional<CUstream> stream) {
    return is_legacy(stream.value_or(nullptr)) ? nullptr : *stream;
  };
  return std::ranges::equal(state.library_streams, capture::library_streams(state.library_device), {}, plain, plain);
}

bool Recording::is_repeatable() const noexcept { return state_->is_repeatable; }

bool Recording::accepts(std::span<const Argument> arguments) const {
  const State& state = *state_;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    const SlotUse& slot = state.slots[index];
    const Value value = value_of(arguments[index]);
    if (((value[0] ^ slot.value[0]) & slot.fixed_bits[0]) | ((value[1] ^ slot.value[1]) & slot.fixed_bits[1]))
      return false;
  }
  for (const auto& [moving, size, fixed] : state.copies_with_outside) {
    const SlotIndex slot = moving.slot.value();
    const CUdeviceptr address = arguments[slot].address, start = address + moving.offset;
    if (address != state.slots[slot].value[0] && fixed.overlaps({start, start + size})) return false;
  }
  return state.named_streams.empty() || has_same_library_streams(state);
}

std::vector<Buffer> Recording::replay(std::span<const Argument> arguments,
                                      std::span<const Argument> foreign_allocations) const {
  State& state = *state_;
  std::vector<Buffer> allocations;
  allocations.reserve(state.allocations.size());
  for (const auto& [resource, size, stream] : state.allocations)
    allocations.push_back(resource->allocate(size, stream));
  if (state.steps.empty()) return allocations;

  SmallArray<Value> values(state.slots.size());
  SmallArray<Operand> operands(state.slots.size() + state.outside.size() + state.named_streams.size());
  std::size_t count = 0;
  for (std::size_t index = 0; index < state.slots.size(); ++index) {
    const SlotUse& slot = state.slots[index];
    const Argument argument = slot.kind == Kind::argument     ? arguments[slot.index]
                              : slot.kind == Kind::allocation ? to_argument(allocations[slot.index])
                                                              : foreign_allocations[slot.index];
    values[index] = value_of(argument);
    if (!slot.is_used || !argument.operand) continue;
    Operand& operand = operands[count++] = argument.operand;
    operand.is_written = slot.is_written;
    if (slot.is_copied_from) operand.role = Role::source;
  }
  for (const Outside& each : state.outside) operands[count++] = operand_of(each);
  for (const Operand& operand : operands.span().first(count)) check_write(operand);

  if (!state.has_unnamed_stream && state.named_streams.size() == 1) {
    run(state, state.named_streams[0], operands.span().first(count), values.span(), arguments);
    return allocations;
  }
  std::vector<NamedStream> named;
  named.reserve(state.named_streams.size());
  for (const Stream& stream : state.named_streams) operands[count++] = {.array = &named.emplace_back(stream.ref())};
  const std::span all = operands.span().first(count);
  ChosenStream chosen = choose_stream(all, state.device);
  if (chosen.ref.device != state.device) chosen = {Device(state.device).default_stream().ref()};
  run(state, chosen, all, values.span(), arguments);
  return allocations;
}

}  // namespace cupola
