#include "cupola/runtime/device.hpp"

#include <array>
#include <cstdlib>

#include <utility>
#include "api/driver.hpp"
#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "runtime/context_state.hpp"
#include "support/strings.hpp"
#include "support/variables.hpp"

namespace cupola {
namespace {

[[noreturn]] void throw_no_such_device(int id) {
  std::string message = concat("there is no GPU ", id, ": the driver sees ", Device::count(), ", numbered from 0");
  if (const auto visible = get_variable("CUDA_VISIBLE_DEVICES"))
    message += concat(" (CUDA_VISIBLE_DEVICES=", *visible, ")");
  throw ValueError(message);
}

/// Keeps a green context alive for as long as it is this thread's current one.
void hold_current(std::shared_ptr<const ContextState> green) {
  thread_local std::shared_ptr<const ContextState> held;
  held.swap(green);
}

}  // namespace

Device::Device(int id) : id_(id) {
  if (id < 0 || id >= count()) [[unlikely]] {
    throw_no_such_device(id);
  }
}

Device Device::current() {
  CUcontext context = current_context_handle();
  return Device(context ? device_of_current(context) : 0);
}

int Device::count() {
  static std::atomic<int> known{-1};
  int count = known.load(std::memory_order_relaxed);
  if (count < 0) [[unlikely]] {
    api::cuDeviceGetCount(&count);
    known.store(count, std::memory_order_relaxed);
  }
  return count;
}

std::vector<Device> Device::all() {
  std::vector<Device> devices;
  devices.reserve(count());
  for (int id = 0; id < count(); ++id) devices.emplace_back(id);
  return devices;
}

std::string Device::name() const {
  std::array<char, 256> name{};
  api::cuDeviceGetName(name.data(), name.size() - 1, id_);
  return name.data();
}

std::string Device::uuid() const {
  CUuuid uuid{};
  api::cuDeviceGetUuid(&uuid, id_);
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  for (int i = 0; i < 16; ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    const auto byte = static_cast<unsigned char>(uuid.bytes[i]);
    text += {digits[byte >> 4], digits[byte & 15]};
  }
  return text;
}

std::string Device::pci_bus_id() const {
  std::array<char, 32> text{};
  api::cuDeviceGetPCIBusId(text.data(), text.size() - 1, id_);
  return text.data();
}

Version Device::compute_capability() const {
  return {properties().compute_capability_major(), properties().compute_capability_minor()};
}

std::string Device::arch() const {
  const Version capability = compute_capability();
  return concat(capability.major, capability.minor);
}

MemoryInfo Device::memory_info() const {
  const ContextScope scope(context());
  MemoryInfo info{};
  const Blocking blocking;
  api::cuMemGetInfo(&info.free, &info.total);
  return info;
}

std::size_t Device::persisting_l2_cache_size() const {
  const ContextScope scope(context());
  std::size_t size = 0;
  api::cuCtxGetLimit(&size, CU_LIMIT_PERSISTING_L2_CACHE_SIZE);
  return size;
}

void Device::set_persisting_l2_cache_size(std::size_t size) const {
  if (const int most = properties().max_persisting_l2_cache_size(); std::cmp_greater(size, most)) {
    throw ValueError(concat(name(), " can set aside at most ", most, " bytes of its L2 cache, not ", size));
  }
  const ContextScope scope(context());
  const Blocking blocking;
  api::cuCtxSetLimit(CU_LIMIT_PERSISTING_L2_CACHE_SIZE, size);
}

void Device::reset_persisting_l2_cache() const {
  const ContextScope scope(context());
  const Blocking blocking;
  api::cuCtxResetPersistingL2Cache();
}

bool Device::can_access_peer(const Device& peer) const {
  if (peer == *this) return true;
  int can = 0;
  api::cuDeviceCanAccessPeer(&can, id_, peer.id_);
  return can != 0;
}

Context Device::context() const {
  CUcontext current = current_context_handle();
  return current && device_of_current(current) == id_ ? Context::borrow(current) : primary_context(id_);
}

void Device::set_current() const {
  CUcontext handle = primary_context(id_).handle();
  revive_primary_context(id_);
  api::cuCtxSetCurrent(handle);
  hold_current(nullptr);
}

std::optional<Context> Device::set_current(const Context& context) const {
  if (const int other = context.device().id(); other != id_) {
    throw StateError(concat("the context is on GPU ", other, ", so it cannot be made current on GPU ", id_));
  }
  std::optional<Context> previous = Context::current();
  api::cuCtxSetCurrent(context.handle());
  hold_current(context.is_green() ? context.share() : nullptr);
  return previous;
}

Stream Device::create_stream(const StreamOptions& options) const { return Stream(context(), options); }

Event Device::create_event(const EventOptions& options) const { return Event(context(), options); }

Device Device::named(std::string_view name) {
  constexpr std::string_view kPrefix = "cuda:";
  if (name == "cuda") return current();
  const auto number = name.starts_with(kPrefix) ? parse_unsigned(name.substr(kPrefix.size())) : std::nullopt;
  if (number && std::in_range<int>(*number)) return Device(static_cast<int>(*number));
  throw TypeError(concat("a GPU is a number, \"cuda\" or a name such as \"cuda:0\", not \"", name, '"'));
}

Stream Device::default_stream() const { return Stream::default_on(*this); }

void Device::sync() const { context().sync(); }

}  // namespace cupola
