#pragma once

#include "api/nvfatbin.hpp"
#include "compiler/backends/log.hpp"
#include "cupola/compiler/object_code.hpp"

namespace cupola {

/// As nvcc makes them. `arch` is the PTX's, such as "90".
inline ObjectCode compressed_fatbin(const ObjectCode& ptx, const char* arch = "90") {
  nvFatbinHandle handle = nullptr;
  const char* options[] = {"-compress=true"};
  api::nvFatbinCreate(&handle, options, 1);
  api::nvFatbinAddPTX(handle, ptx.code().c_str(), ptx.code().size(), arch, "part", "");
  std::string bytes = compiler::fetch(api::nvFatbinSize, api::nvFatbinGet, handle);
  api::nvFatbinDestroy(&handle);
  return {CodeType::fatbin, std::move(bytes)};
}

}  // namespace cupola
