#include "cupola/launch/kernel_attributes.hpp"

#include "cupola/support/host.hpp"
#include "launch/kernel_state.hpp"

namespace cupola {

int KernelAttributes::get(int attribute) const {
  // The first question makes the driver load the code, which for PTX means compiling it.
  const Blocking blocking;
  const int device = (device_ ? *device_ : Device::current()).id();
  return kernel_.share()->attribute(static_cast<CUfunction_attribute>(attribute), device);
}

#define CUPOLA_KERNEL_ATTRIBUTE(type, name, attribute, ...) \
  type KernelAttributes::name() const { return static_cast<type>(get(CU_FUNC_ATTRIBUTE_##attribute)); }
#include "cupola/launch/kernel_attributes.inc"

}  // namespace cupola
