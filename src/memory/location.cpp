#include "cupola/memory/location.hpp"

#include <array>

#include "api/driver.hpp"
#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"

namespace cupola {

Location::Location(const Host& cpu) : type(cpu.is_numa_current ? host_numa_current : host) {
  if (!cpu.numa_id) return;
  if (cpu.is_numa_current) throw ValueError("numa_id and is_numa_current are mutually exclusive: give one");
  if (*cpu.numa_id < 0) throw ValueError(concat("numa_id must be a non-negative int, not ", *cpu.numa_id));
  type = host_numa;
  id = *cpu.numa_id;
}

std::string Location::string() const {
  if (type == device) return concat("GPU ", id);
  if (type == host_numa) return concat("NUMA node ", id);
  return type == host ? "the host" : "this thread's NUMA node";
}

MemoryKind MemoryKind::at(CUdeviceptr pointer) {
  unsigned type = 0;
  unsigned managed = 0;
  int device = -1;
  std::array names{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  std::array<void*, 3> values{&type, &managed, &device};
  const Blocking blocking;
  api::cuPointerGetAttributes(names.size(), names.data(), values.data(), pointer);
  if (type == 0) return {.host_accessible = true};
  return {.device = device < 0 ? -1 : device,
          .device_accessible = true,
          .host_accessible = managed != 0 || type == CU_MEMORYTYPE_HOST,
          .managed = managed != 0};
}

}  // namespace cupola
