// An NVTX tool that prints each range as it begins and ends.

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <atomic>
#include <cstdio>

namespace {

nvtxDomainHandle_t create_domain(const char* name) {
  std::printf("domain %s\n", name);
  return nullptr;
}

nvtxRangeId_t begin(nvtxDomainHandle_t /*domain*/, const nvtxEventAttributes_t* attributes) {
  static std::atomic<int> count;
  const int id = ++count;
  std::printf("begin %d %s\n", id, attributes->message.ascii);
  return id;
}

void end(nvtxDomainHandle_t /*domain*/, nvtxRangeId_t id) { std::printf("end %d\n", static_cast<int>(id)); }

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): NVTX looks it up by this name
extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS))
      ->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size);
  *table[NVTX_CBID_CORE2_DomainCreateA] = reinterpret_cast<NvtxFunctionPointer>(create_domain);
  *table[NVTX_CBID_CORE2_DomainRangeStartEx] = reinterpret_cast<NvtxFunctionPointer>(begin);
  *table[NVTX_CBID_CORE2_DomainRangeEnd] = reinterpret_cast<NvtxFunctionPointer>(end);
  return 1;
}
