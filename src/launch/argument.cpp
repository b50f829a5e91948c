#include "cupola/launch/argument.hpp"

#include "cupola/memory/buffer.hpp"

namespace cupola {

Argument to_argument(const Buffer& buffer) {
  const MemoryKind memory = buffer.kind();
  int device = Argument::kUnlocated;
  if (memory.device_accessible) device = memory.host_accessible ? Argument::kAnywhere : memory.device;
  return Argument::of_pointer(buffer.handle(), {}, device).owned_by(buffer);
}

}  // namespace cupola
