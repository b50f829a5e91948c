#include "cupola/memory/graphics.hpp"

#include "api/driver_textures.hpp"
#include "cupola/support/text.hpp"
#include "memory/mapping.hpp"
#include "memory/stream_uses.hpp"
#include "texture/context_object.hpp"

namespace cupola {

struct GraphicsState : ContextObject {
  using ContextObject::ContextObject;

  std::atomic<bool> mapped = false;
  /// A Mapping.
  std::weak_ptr<void> mapping;
};

namespace {

/// One period in which the resource is CUDA's.
struct Mapping {
  void end(const Stream& last) {
    const Stream held = last;  // NOLINT(performance-unnecessary-copy-initialization): another thread may close it
    const StreamRef where = held.ref();
    if (!active.exchange(false)) return;
    auto handle = resource->as<CUgraphicsResource>();
    const Blocking blocking;
    const ContextScope scope(where.context);
    const CUresult status = api::cuGraphicsUnmapResources.unchecked(1, &handle, where.handle);
    active = resource->mapped = status != CUDA_SUCCESS;
    if (status != CUDA_SUCCESS) api::cuGraphicsUnmapResources.fail(status);
    // A leftover view must not put off the unregistering, which has to come before OpenGL's own clean-up.
    resource.reset();
  }

  void end_quietly(const Stream& last) noexcept {
    try {
      if (process::may_release()) end(last);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the OpenGL or the CUDA context has gone
    }
  }

  std::shared_ptr<GraphicsState> resource;
  Stream stream;
  std::atomic<bool> active = false;
};

/// Its type also tells a mapping from a buffer's other kinds of owner.
struct Unmap {
  void operator()(Mapping* given) const noexcept {
    const std::unique_ptr<Mapping> mapping(given);
    mapping->end_quietly(mapping->stream);
  }
};

std::shared_ptr<Mapping> current_mapping(const GraphicsState& state) {
  return std::static_pointer_cast<Mapping>(state.mapping.lock());
}

std::shared_ptr<Mapping> start_mapping(const std::shared_ptr<GraphicsState>& state, const Stream& stream) {
  std::shared_ptr<Mapping> mapping(new Mapping{state, stream}, Unmap());
  const StreamRef where = stream.ref();
  if (state->mapped.exchange(true)) throw StateError("this GraphicsResource is already mapped; unmap it first");
  state->mapping = mapping;
  auto handle = state->as<CUgraphicsResource>();
  try {
    const Blocking blocking;
    const ContextScope scope(where.context);
    api::cuGraphicsMapResources(1, &handle, where.handle);
  } catch (const Error&) {
    state->mapped = false;
    throw;
  }
  mapping->active = true;
  return mapping;
}

template <class Function, class... Args>
std::shared_ptr<GraphicsState> register_resource(const Function& function, const Device& device, unsigned name,
                                                 Args... args) {
  auto state = std::make_shared<GraphicsState>(device.context());
  const ContextWork work(state->context);
  CUgraphicsResource handle = nullptr;
  if (const CUresult status = function.unchecked(&handle, name, args...)) {
    function.fail(status, concat("cannot register OpenGL object ", name,
                                 ". Its OpenGL context must be current on this "
                                 "thread and run on GPU ",
                                 device.id(),
                                 ", the object must have storage, and the "
                                 "flags must suit it"));
  }
  state->handle = reinterpret_cast<std::uintptr_t>(handle);
  state->destroy = [](const ContextObject& self) { api::cuGraphicsUnregisterResource(self.as<CUgraphicsResource>()); };
  return state;
}

}  // namespace

void end_mapping(BufferState& state) noexcept {
  if (!std::get_deleter<Unmap>(state.owner)) return;
  try {
    if (process::may_release()) wait_for_uses(state, state.stream_ref, true);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the context has gone, and its work with it
  }
  static_cast<Mapping*>(state.owner.get())->end_quietly(*state.stream);
}

GraphicsResource::GraphicsResource(const std::shared_ptr<GraphicsState>& state) noexcept
    : Handle(state, state->handle) {}

GraphicsResource GraphicsResource::from_gl_buffer(const Device& device, unsigned buffer, GraphicsFlags flags) {
  return GraphicsResource(
      register_resource(api::cuGraphicsGLRegisterBuffer, device, buffer, static_cast<unsigned>(flags)));
}

GraphicsResource GraphicsResource::from_gl_image(const Device& device, unsigned image, unsigned target,
                                                 GraphicsFlags flags) {
  return GraphicsResource(
      register_resource(api::cuGraphicsGLRegisterImage, device, image, target, static_cast<unsigned>(flags)));
}

Buffer GraphicsResource::map(const Stream& stream) const {
  const auto state = share();
  const auto mapping = start_mapping(state, stream);
  const ContextScope scope(state->context);
  CUdeviceptr pointer = 0;
  std::size_t size = 0;
  const auto& locate = api::cuGraphicsResourceGetMappedPointer;
  if (const CUresult status = locate.unchecked(&pointer, &size, state->as<CUgraphicsResource>())) {
    locate.fail(status, status == CUDA_ERROR_NOT_MAPPED_AS_POINTER ? "an image has no address; use map_array" : "");
  }
  const MemoryKind kind{.device = state->context.device().id(), .device_accessible = true};
  auto memory = prepare_allocation(size, kind, mapping->stream, mapping->stream.ref());
  memory->pointer = pointer;
  memory->owner = mapping;
  note_ready(*memory, mapping->stream);
  return Buffer(std::move(memory));
}

OpaqueArray GraphicsResource::map_array(const Stream& stream, unsigned layer, unsigned level) const {
  const auto state = share();
  const auto mapping = start_mapping(state, stream);
  const ContextScope scope(state->context);
  CUarray array = nullptr;
  const auto& locate = api::cuGraphicsSubResourceGetMappedArray;
  if (const CUresult status = locate.unchecked(&array, state->as<CUgraphicsResource>(), layer, level)) {
    locate.fail(status, status == CUDA_ERROR_NOT_MAPPED_AS_ARRAY
                            ? "a buffer has no texels; use map"
                            : concat("the image has no layer ", layer, " at level ", level));
  }
  return OpaqueArray::borrow(array, state->context.device(), mapping);
}

void GraphicsResource::unmap(const std::optional<Stream>& stream) const {
  const auto mapping = current_mapping(*share());
  if (!mapping || !is_mapped()) throw StateError("this GraphicsResource is not mapped");
  mapping->end(stream ? *stream : mapping->stream);
}

void GraphicsResource::close() noexcept {
  if (is_closed()) return;
  const auto mapping = current_mapping(*share());
  Handle::close();
  if (mapping) mapping->end_quietly(mapping->stream);
}

bool GraphicsResource::is_mapped() const noexcept { return !is_closed() && share()->mapped; }

}  // namespace cupola
