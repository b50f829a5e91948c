#pragma once

namespace cupola {

/// What a GPU is and can do. Each method asks the driver; one that the driver is too old to know gives 0 or false.
class DeviceProperties {
 public:
  /// For the GPU with this number, which is not checked until a property is read.
  explicit DeviceProperties(int device) noexcept : device_(device) {}

  /// Any CU_DEVICE_ATTRIBUTE_ value.
  int get(int attribute) const;

#define CUPOLA_PROPERTY(type, name, ...) type name() const;
#include "cupola/runtime/device_properties.inc"
#undef CUPOLA_PROPERTY

 private:
  int device_;
};

}  // namespace cupola
