#include "cupola/texture/opaque_array.hpp"

#include <algorithm>
#include <bit>

#include "api/driver_textures.hpp"
#include "cupola/runtime/capture.hpp"
#include "cupola/support/text.hpp"
#include "memory/buffer_state.hpp"
#include "memory/submission.hpp"
#include "runtime/wait.hpp"
#include "texture/context_object.hpp"

namespace cupola {
namespace {

std::size_t extent(const ArrayOptions& options, std::size_t axis, std::size_t if_absent) {
  return axis < options.shape.size() ? options.shape[axis] : if_absent;
}

CUDA_ARRAY3D_DESCRIPTOR to_driver(const ArrayOptions& options) {
  if (options.shape.empty() || options.shape.size() > 3) {
    throw ValueError(concat("an array's shape must have a rank of 1, 2 or 3, not ", options.shape.size()));
  }
  if (std::ranges::count(options.shape, 0)) throw ValueError("every extent of an array's shape must be at least 1");
  texel_bytes(options.format, options.num_channels);
  return {.Width = options.shape[0],
          .Height = extent(options, 1, 0),
          .Depth = extent(options, 2, 0),
          .Format = static_cast<CUarray_format>(options.format),
          .NumChannels = static_cast<unsigned>(options.num_channels),
          .Flags = options.is_surface_load_store ? unsigned{CUDA_ARRAY3D_SURFACE_LDST} : 0U};
}

[[noreturn]] void explain(const api::Symbol& call, CUresult status, const ArrayOptions& options, const Device& device) {
  std::vector<std::string> shape;
  shape.reserve(options.shape.size());
  for (const std::size_t size : options.shape) shape.push_back(concat(size));
  std::string detail = concat("GPU ", device.id(), " cannot make an array of ", join(shape, " x "), " texels");
  const DeviceProperties gpu = device.properties();
  if (status == CUDA_ERROR_OUT_OF_MEMORY) {
    detail += concat("; it has ", format_bytes(device.memory_info().free), " free");
  } else if (status == CUDA_ERROR_INVALID_VALUE) {
    detail += "; its largest texture of that rank is ";
    detail += shape.size() == 1   ? concat(gpu.maximum_texture1d_width())
              : shape.size() == 2 ? concat(gpu.maximum_texture2d_width(), " x ", gpu.maximum_texture2d_height())
                                  : concat(gpu.maximum_texture3d_width(), " x ", gpu.maximum_texture3d_height(), " x ",
                                           gpu.maximum_texture3d_depth());
    detail += ", and surfaces and mipmaps may be held to less";
  }
  api::throw_status(status, call.name(), detail);
}

std::shared_ptr<ContextObject> create_array(const Device& device, const ArrayOptions& options) {
  const CUDA_ARRAY3D_DESCRIPTOR shape = to_driver(options);
  auto state = std::make_shared<ContextObject>(device.context());
  const ContextWork work(state->context);
  CUarray handle = nullptr;
  if (const CUresult status = api::cuArray3DCreate.unchecked(&handle, &shape)) {
    explain(api::cuArray3DCreate, status, options, device);
  }
  state->handle = reinterpret_cast<std::uintptr_t>(handle);
  state->destroy = [](const ContextObject& self) { api::cuArrayDestroy(self.as<CUarray>()); };
  return state;
}

std::shared_ptr<ContextObject> create_mipmap(const Device& device, const ArrayOptions& options, unsigned levels) {
  const CUDA_ARRAY3D_DESCRIPTOR shape = to_driver(options);
  if (levels == 0) throw ValueError("num_levels must be at least 1");
  auto state = std::make_shared<ContextObject>(device.context());
  const ContextWork work(state->context);
  CUmipmappedArray handle = nullptr;
  if (const CUresult status = api::cuMipmappedArrayCreate.unchecked(&handle, &shape, levels)) {
    explain(api::cuMipmappedArrayCreate, status, options, device);
  }
  state->handle = reinterpret_cast<std::uintptr_t>(handle);
  state->destroy = [](const ContextObject& self) { api::cuMipmappedArrayDestroy(self.as<CUmipmappedArray>()); };
  return state;
}

unsigned possible_levels(const ArrayOptions& options, unsigned wanted) {
  return options.shape.empty() ? wanted : std::min<unsigned>(wanted, std::bit_width(std::ranges::max(options.shape)));
}

/// A copy between a whole array and packed rows.
CUDA_MEMCPY3D describe_copy(const OpaqueArray& array, bool inward, CUdeviceptr address, std::size_t size,
                            bool pageable) {
  if (size < array.size_bytes()) {
    throw ValueError(concat("the ", inward ? "source" : "destination", " has ", size,
                            " bytes, which is smaller than the array, of ", array.size_bytes()));
  }
  CUDA_MEMCPY3D copy{};
  copy.WidthInBytes = copy.srcPitch = copy.dstPitch = array.options().shape[0] * array.element_bytes();
  copy.Height = copy.srcHeight = copy.dstHeight = extent(array.options(), 1, 1);
  copy.Depth = extent(array.options(), 2, 1);
  (inward ? copy.dstMemoryType : copy.srcMemoryType) = CU_MEMORYTYPE_ARRAY;
  (inward ? copy.dstArray : copy.srcArray) = array.share()->as<CUarray>();
  (inward ? copy.srcMemoryType : copy.dstMemoryType) = pageable ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_UNIFIED;
  if (!pageable) {
    (inward ? copy.srcDevice : copy.dstDevice) = address;
  } else if (inward) {
    copy.srcHost = reinterpret_cast<void*>(address);
  } else {
    copy.dstHost = reinterpret_cast<void*>(address);
  }
  return copy;
}

Operand texels_of(const OpaqueArray& array, bool inward) {
  return Operand{.role = inward ? capture::Use::Role::destination : capture::Use::Role::source}.keep(array);
}

/// With `waits`, it returns when the copy is done, unless that is captured.
// NOLINTNEXTLINE(performance-unnecessary-value-param): another thread may close the caller's
void copy_buffer(OpaqueArray array, bool inward, Buffer buffer, const Stream& stream, bool waits) {
  const std::array operands{texels_of(array, inward), inward ? source(buffer) : destination(buffer)};
  check_write(operands[1]);
  const CUDA_MEMCPY3D copy =
      describe_copy(array, inward, buffer.handle(), buffer.size(), !buffer.is_device_accessible());
  const Target target(stream);
  const BufferState& memory = *buffer.share();
  const bool is_unowned = waits && !memory.owner && !memory.array && !memory.resource;
  submit(
      target, operands,
      [&](CUstream queue, const Submission& submission) {
        if (!waits || submission.is_captured()) return api::cuMemcpy3DAsync(&copy, queue);
        const RelaxedCapture relaxed;
        wait_ahead_if_interruptible(target.ref);
        api::cuMemcpy3DAsync(&copy, queue);
        api::cuStreamSynchronize(queue);
      },
      is_unowned ? "to be captured, a copy with the program's own memory needs its owner" : nullptr);
}

}  // namespace

ContextObject::~ContextObject() {
  if (!destroy || !process::may_release()) return;
  try {
    const ContextWork work(context);
    destroy(*this);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it went with its context
  }
}

void check_texels(DType elements, ArrayFormat format) {
  if (!elements.is_known() || elements.kind == DType::unsigned_int || elements.bits == 8) return;
  const bool is_float = format == ArrayFormat::float16 || format == ArrayFormat::float32;
  const DType channel{is_float ? DType::floating : DType::signed_int,
                      static_cast<std::uint8_t>(8 * texel_bytes(format, 1))};
  if (elements == channel || (is_float && elements.kind == DType::complex && elements.bits == 2 * channel.bits)) return;
  throw TypeError(concat("the texels are made of ", int{channel.bits}, "-bit ", is_float ? "floats" : "integers",
                         ", and the array is of ", elements, "; convert it, or pass cupola.unchecked(x)"));
}

std::size_t texel_bytes(ArrayFormat format, int num_channels) {
  if (num_channels != 1 && num_channels != 2 && num_channels != 4) {
    throw ValueError(concat("num_channels must be 1, 2 or 4, not ", num_channels));
  }
  const std::size_t channels = num_channels;
  switch (format) {
    case ArrayFormat::uint8:
    case ArrayFormat::int8: return channels;
    case ArrayFormat::uint16:
    case ArrayFormat::int16:
    case ArrayFormat::float16: return 2 * channels;
    case ArrayFormat::uint32:
    case ArrayFormat::int32:
    case ArrayFormat::float32: return 4 * channels;
  }
  throw ValueError(concat("the array's format, ", hex(static_cast<unsigned>(format)), ", is not an ArrayFormat"));
}

OpaqueArray::OpaqueArray(const Device& device, const ArrayOptions& options)
    : OpaqueArray(create_array(device, options), options) {}

OpaqueArray::OpaqueArray(const std::shared_ptr<const ContextObject>& state, ArrayOptions options)
    : Handle(state, state->handle), options_(std::move(options)), device_(state->context.device()) {}

OpaqueArray OpaqueArray::borrow(CUarray handle, const Device& device, std::shared_ptr<const void> owner) {
  if (!handle) throw ValueError("an array's handle cannot be null");
  const auto state = std::make_shared<ContextObject>(device.context(), std::move(owner));
  state->handle = reinterpret_cast<std::uintptr_t>(handle);
  const ContextScope scope(state->context);
  CUDA_ARRAY3D_DESCRIPTOR found{};
  api::cuArray3DGetDescriptor(&found, handle);
  ArrayOptions options{{found.Width, std::max<std::size_t>(found.Height, 1), found.Depth},
                       static_cast<ArrayFormat>(found.Format),
                       static_cast<int>(found.NumChannels),
                       (found.Flags & CUDA_ARRAY3D_SURFACE_LDST) != 0};
  options.shape.resize(found.Depth ? 3 : found.Height ? 2 : 1);
  texel_bytes(options.format, options.num_channels);
  return {state, std::move(options)};
}

std::size_t OpaqueArray::size_bytes() const {
  return element_bytes() * options_.shape[0] * extent(options_, 1, 1) * extent(options_, 2, 1);
}

void OpaqueArray::copy_from(const Buffer& source, const Stream& stream) const {
  copy_buffer(*this, true, source, stream, false);
}

void OpaqueArray::copy_to(const Buffer& target, const Stream& stream) const {
  copy_buffer(*this, false, target, stream, false);
}

void OpaqueArray::copy_host(bool inward, std::span<const std::byte> bytes, const Stream& stream,
                            const std::shared_ptr<void>& owner) const {
  const Buffer memory = Buffer::borrow(reinterpret_cast<CUdeviceptr>(bytes.data()), bytes.size(), owner);
  memory.share()->set_kind({.host_accessible = true});
  copy_buffer(*this, inward, memory, stream, true);
}

void OpaqueArray::copy_from_array(const Buffer& source, DType elements, const Stream& stream) const {
  check_texels(elements, options_.format);
  copy_buffer(*this, true, source, stream, source.is_host_accessible());
}

void OpaqueArray::copy_to_array(const Buffer& target, DType elements, const Stream& stream) const {
  check_texels(elements, options_.format);
  copy_buffer(*this, false, target, stream, target.is_host_accessible());
}

MipmappedArray::MipmappedArray(const Device& device, const ArrayOptions& options, unsigned num_levels)
    : MipmappedArray(create_mipmap(device, options, possible_levels(options, num_levels)), options,
                     possible_levels(options, num_levels)) {}

MipmappedArray::MipmappedArray(const std::shared_ptr<const ContextObject>& state, ArrayOptions options,
                               unsigned num_levels)
    : Handle(state, state->handle),
      options_(std::move(options)),
      num_levels_(num_levels),
      device_(state->context.device()) {}

OpaqueArray MipmappedArray::level(unsigned index) const {
  const auto state = share();
  if (index >= num_levels_) throw ValueError(concat("level ", index, " must be below num_levels, ", num_levels_));
  const ContextScope scope(state->context);
  CUarray array = nullptr;
  api::cuMipmappedArrayGetLevel(&array, state->as<CUmipmappedArray>(), index);
  return OpaqueArray::borrow(array, device_, state);
}

}  // namespace cupola
