#include "cupola/runtime/device_properties.hpp"

#include "api/driver.hpp"

namespace cupola {

int DeviceProperties::get(int attribute) const {
  int value = 0;
  const CUresult status =
      api::cuDeviceGetAttribute.unchecked(&value, static_cast<CUdevice_attribute>(attribute), device_);
  if (status == CUDA_ERROR_INVALID_VALUE) return 0;
  if (status != CUDA_SUCCESS) api::cuDeviceGetAttribute.fail(status);
  return value;
}

#define CUPOLA_PROPERTY(type, name, attribute, description) \
  type DeviceProperties::name() const { return static_cast<type>(get(CU_DEVICE_ATTRIBUTE_##attribute)); }
#include "cupola/runtime/device_properties.inc"
#undef CUPOLA_PROPERTY

}  // namespace cupola
