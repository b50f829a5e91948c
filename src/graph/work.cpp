#include "cupola/graph/work.hpp"

#include "cupola/memory/buffer.hpp"
#include "cupola/runtime/host_callback.hpp"
#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "launch/prepared_launch.hpp"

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
  collect_uses(arguments, uses_);
  for (Argument& value : values_) {
    value.source = nullptr;
    value.share = nullptr;
    if (value.kind != Argument::Kind::bytes) continue;
    auto bytes = std::make_shared<std::string>(static_cast<const char*>(value.bytes.data), value.bytes.size);
    value.bytes.data = bytes->data();
    keep(std::move(bytes));
  }
}

node::Operand::Operand(const Buffer& buffer) : address(buffer.handle()), owner(buffer.share()), size(buffer.size()) {}

node::Callback node::callback(std::function<void()> function) {
  if (!function) throw ValueError("a callback cannot be null");
  auto owned = std::make_shared<std::function<void()>>(std::move(function));
  return {call_and_report, owned.get(), owned};
}

void NodeParams::refuse_type() { throw TypeError("the node is of another type than the one asked for"); }

}  // namespace cupola
