#include "cupola/graph/work.hpp"

#include "cupola/array/layout.hpp"
#include "cupola/memory/buffer.hpp"
#include "cupola/runtime/host_callback.hpp"
#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"

namespace cupola {
namespace {

/// Nothing may be thrown into the driver.
void call_and_report(void* function) noexcept {
  const HostCallback no_cuda_calls;
  std::string what;
  try {
    return (*static_cast<std::function<void()>*>(function))();
  } catch (const std::exception& error) {
    what = error.what();
  } catch (...) {
    what = "something that is not a std::exception";
  }
  warn(concat("a graph's host callback threw: ", what));
}

}  // namespace

node::Arguments::Arguments(std::span<const Argument> arguments) : values_(arguments.begin(), arguments.end()) {
  const auto hold = [this](const auto& source) {
    sources_.push_back(source);
    return source.get();
  };
  for (Argument& value : values_) {
    Operand& operand = value.operand;
    if (operand.buffer) operand.buffer = hold(std::make_shared<std::shared_ptr<BufferState>>(*operand.buffer));
    if (operand.array) operand.array = hold(operand.array->share());
    if (operand.object) {
      using Owner = std::shared_ptr<const void>;
      operand.object = hold(std::make_shared<Owner>(operand.share(operand.object)));
      operand.share = [](const void* owner) { return *static_cast<const Owner*>(owner); };
    }
    for (const std::int64_t** numbers : {&value.axes.shape, &value.axes.strides}) {
      if (*numbers) *numbers = hold(std::make_shared<Extents>(*numbers, *numbers + value.axes.rank))->data();
    }
    if (value.kind != Argument::Kind::bytes) continue;
    const auto* bytes = static_cast<const char*>(value.bytes.data);
    value.bytes.data = hold(std::make_shared<std::string>(bytes, value.bytes.size))->data();
  }
}

node::Memory::Memory(const Buffer& buffer)
    : address(buffer.handle()), owner(buffer.share()), size(buffer.size()), is_buffer(true) {}

node::Callback node::callback(std::function<void()> function) {
  if (!function) throw ValueError("a callback cannot be null");
  auto owned = std::make_shared<std::function<void()>>(std::move(function));
  return {call_and_report, owned.get(), owned};
}

void NodeParams::refuse_type() { throw TypeError("the node is of another type than the one asked for"); }

}  // namespace cupola
