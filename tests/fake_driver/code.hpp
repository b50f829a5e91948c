#pragma once

#include <array>
#include <map>
#include <vector>

#include "fake_driver/fake.hpp"

namespace fake {

struct Kernel : Object {
  struct Parameter {
    size_t offset;
    size_t size;
  };

  std::string name;
  std::vector<Parameter> parameters;
  int max_threads = 1024;
  int static_shared = 0;
  CUlibrary library = nullptr;
  /// What cuKernelSetAttribute has set, by device.
  std::map<std::pair<int, CUfunction_attribute>, int> attributes;
};

/// What a cubin or PTX says of itself.
struct Image {
  int arch = 0;
  bool is_ptx = false;
  std::vector<Kernel> kernels;
};

/// Like the real driver, it trusts the image to be whole.
Image read_image(const void* data);

int kernel_attribute(const Kernel& kernel, CUfunction_attribute which, int device);

/// The parameters as the kernel would see them, with zeros between.
std::string pack_parameters(const Kernel& kernel, void** parameters);

}  // namespace fake
