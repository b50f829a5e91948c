#include "cupola/launch/launch.hpp"
#include "cupola/runtime/capture.hpp"
#include "cupola/runtime/device.hpp"

namespace cupola {

ChosenStream choose_stream(std::span<const Argument> arguments, std::optional<StreamRef> preferred,
                           std::optional<int> fallback) {
  if (const Stream* scoped = capture::any() ? capture::current_stream() : nullptr) return {scoped->ref(), *scoped};
  ChosenStream choice{preferred.value_or(StreamRef{})};
  bool chosen = preferred.has_value();
  for (const Argument& argument : arguments) {
    if (!argument.source_is_buffer) continue;
    const BufferState& buffer = *static_cast<const Buffer*>(argument.source)->share();
    if (!buffer.stream) continue;
    if (!std::exchange(chosen, true)) {
      choice = {buffer.stream_ref, buffer.stream};
    } else if (choice.ref.handle != buffer.stream_ref.handle || choice.ref.device != buffer.stream_ref.device) {
      // Copied, since waiting blocks, and another thread may close the buffer meanwhile.
      const ChosenStream other{buffer.stream_ref, buffer.stream};
      choice.ref.wait(other.ref);
    }
  }
  if (!chosen) choice.ref = (fallback ? Device(*fallback) : Device::current()).default_stream().ref();
  return choice;
}

}  // namespace cupola
