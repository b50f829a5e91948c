#pragma once

// Text for people: `std::cout << buffer`, or `to_string(buffer)` for any other way to print. The wording may change.

#include <iosfwd>
#include <string>

namespace cupola {

class Buffer;
class Context;
class Device;
class Event;
class Graph;
class GraphDefinition;
class GraphNode;
class Kernel;
class ObjectCode;
class Stream;
class StridedMemoryView;
struct Dim3;
struct DType;
struct LaunchConfig;
struct Location;
struct Version;

namespace io {
class File;
}

/// "GPU 0 (NVIDIA H100)".
std::string to_string(const Device& device);
/// "Context(0x5f00)". This and the other handles give "Context(closed)" once closed.
std::string to_string(const Context& context);
/// "Stream(0x5f00)", "Stream(legacy default)" or "Stream(per-thread default)".
std::string to_string(const Stream& stream);
/// "Event(0x5f00)".
std::string to_string(const Event& event);
/// "Buffer(4096 bytes at 0x7f00)".
std::string to_string(const Buffer& buffer);
/// "StridedMemoryView(float32, shape (2, 3), strides (3, 1) at 0x7f00)".
std::string to_string(const StridedMemoryView& view);
/// "ObjectCode(cubin, saxpy.cu)".
std::string to_string(const ObjectCode& code);
/// "Kernel(saxpy<float>)".
std::string to_string(const Kernel& kernel);
/// "LaunchConfig(grid (4, 1, 1), block (256, 1, 1))", with the other fields where they are set.
std::string to_string(const LaunchConfig& config);
/// "Graph(0x5f00)".
std::string to_string(const Graph& graph);
/// "GraphDefinition(0x5f00)".
std::string to_string(const GraphDefinition& graph);
/// "GraphNode(kernel saxpy<float>)".
std::string to_string(const GraphNode& node);
/// "File(x.bin)".
std::string to_string(const io::File& file);
/// "(4, 2, 1)".
std::string to_string(const Dim3& size);
/// "float32".
std::string to_string(const DType& type);
/// "GPU 0" or "the host".
std::string to_string(const Location& location);
/// "9.0".
std::string to_string(const Version& version);

/// Prints any of the above. A program's own operator for one of them comes first.
template <class Traits, class T>
  requires(std::is_class_v<T> && requires(const T& value) { cupola::to_string(value); })
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, const T& value) {
  return out << cupola::to_string(value);
}

}  // namespace cupola
