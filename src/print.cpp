#include "cupola/print.hpp"

#include "api/driver.hpp"
#include "cupola/graph/graph.hpp"
#include "cupola/io/file.hpp"
#include "cupola/memory/view.hpp"
#include "cupola/support/text.hpp"

namespace cupola {
namespace {

template <class T, class Details>
std::string show(const T& handle, Details details) {
  return concat(T::kName, '(', handle.is_closed() ? "closed" : concat(details()), ')');
}

template <class T>
std::string show(const T& handle) {
  return show(handle, [&] { return hex(handle.id()); });
}

}  // namespace

std::string to_string(const Device& device) { return concat("GPU ", device.id(), " (", device.name(), ')'); }

std::string to_string(const Context& context) { return show(context); }

std::string to_string(const Stream& stream) {
  if (!stream.is_default()) return show(stream);
  return stream.handle() == CU_STREAM_PER_THREAD ? "Stream(per-thread default)" : "Stream(legacy default)";
}

std::string to_string(const Event& event) { return show(event); }

std::string to_string(const Buffer& buffer) {
  return show(buffer, [&] { return concat(buffer.size(), " bytes at ", hex(buffer.handle())); });
}

std::string to_string(const StridedMemoryView& view) {
  return concat("StridedMemoryView(", view.dtype(), ", shape ", StridedLayout::describe(view.shape()), ", strides ",
                StridedLayout::describe(view.strides()), " at ", hex(view.ptr()), ')');
}

std::string to_string(const ObjectCode& code) {
  return show(code, [&] { return concat(to_string(code.type()), code.name().empty() ? "" : ", ", code.name()); });
}

std::string to_string(const Kernel& kernel) {
  return show(kernel, [&] { return kernel.name(); });
}

std::string to_string(const LaunchConfig& config) {
  return concat("LaunchConfig(grid ", config.grid, config.cluster ? concat(", cluster ", *config.cluster) : "",
                ", block ", config.block, config.shmem_size ? concat(", ", config.shmem_size, " bytes shared") : "",
                config.is_cooperative ? ", cooperative" : "",
                config.programmatic_stream_serialization ? ", programmatic" : "",
                config.priority ? concat(", priority ", config.priority) : "", ')');
}

std::string to_string(const Graph& graph) { return show(graph); }

std::string to_string(const GraphDefinition& graph) { return concat("GraphDefinition(", hex(graph.address()), ')'); }

std::string to_string(const GraphNode& node) {
  return concat("GraphNode(", node.is_valid() ? node.describe() : "destroyed", ')');
}

std::string to_string(const io::File& file) {
  return show(file, [&] { return file.path(); });
}

std::string to_string(const Dim3& size) { return size.string(); }

std::string to_string(const DType& type) { return type.string(); }

std::string to_string(const Location& location) { return location.string(); }

std::string to_string(const Version& version) { return version.string(); }

}  // namespace cupola
