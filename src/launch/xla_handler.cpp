// Runs a recorded launch as a custom call of XLA's.

#include "cupola/launch/tracing.hpp"
#include "cupola/support/error.hpp"
#include "launch/xla_abi.hpp"

namespace cupola {
namespace {

std::vector<RecordedArray> arrays_of(const xla::Buffers& buffers) {
  std::vector<RecordedArray> arrays;
  arrays.reserve(buffers.count);
  for (const xla::Buffer* buffer : std::span(buffers.items, buffers.count)) {
    arrays.push_back({reinterpret_cast<CUdeviceptr>(buffer->data), std::span(buffer->shape, buffer->rank)});
  }
  return arrays;
}

void* handle(const xla::CallFrame* frame) noexcept try {
  if (frame->extensions && frame->extensions->type == xla::kMetadataExtension) {
    // The oldest version, which has all that is used here, is the one that every XLA accepts.
    xla::Metadata& metadata = *reinterpret_cast<xla::MetadataExtension*>(frame->extensions)->metadata;
    metadata.version = {sizeof(xla::Version), nullptr, 0, 1};
    metadata.traits = 0;
    return nullptr;
  }
  if (frame->attributes.count != 1 || frame->attributes.types[0] != xla::kStringAttribute) {
    throw TypeError("Cupola's custom call takes one attribute, which is a recorded launch");
  }
  xla::StreamRequest request{sizeof request, nullptr, frame->context, nullptr};
  if (void* error = frame->api->get_stream(&request)) return error;
  const auto& record = *static_cast<const xla::Text*>(frame->attributes.values[0]);
  launch_recorded({record.data, record.size}, Stream::borrow(static_cast<CUstream>(request.stream)).ref(),
                  arrays_of(frame->operands), arrays_of(frame->results));
  return nullptr;
} catch (const std::exception& error) {
  xla::ErrorRequest request{sizeof request, nullptr, error.what(), xla::kInvalidArgument};
  return frame->api->create_error(&request);
}

}  // namespace

void* xla_handler() noexcept { return reinterpret_cast<void*>(&handle); }

}  // namespace cupola
