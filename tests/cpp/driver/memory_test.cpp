// Memory, and the code that uses it.

#include <bit>

#include "driver_test.hpp"

namespace cupola {
namespace {

using Memory = DriverTest;
using Code = DriverTest;

TEST_F(Memory, TheHostCannotReadTheDevices) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(std::exit(*reinterpret_cast<volatile int*>(holding({0}))), "");
}

TEST_F(Memory, ACopyOutOfBoundsIsRefusedAtOnce) {
  const CUdeviceptr x = holding({1, 2});
  Ints values(3);
  EXPECT_EQ(cuMemcpyDtoH(values.data(), x, 9), CUDA_ERROR_INVALID_VALUE);
  EXPECT_THAT(cupola_emulator_explain(CUDA_ERROR_INVALID_VALUE), HasSubstr("past the end of allocation"));
  EXPECT_EQ(cuMemcpyHtoD(reinterpret_cast<CUdeviceptr>(values.data()), values.data(), 4), CUDA_ERROR_INVALID_VALUE);
  EXPECT_OK(cuMemFree(x));
  EXPECT_EQ(cuMemsetD8(x, 0, 1), CUDA_ERROR_INVALID_VALUE);
  EXPECT_THAT(cupola_emulator_explain(CUDA_ERROR_INVALID_VALUE), HasSubstr("has been freed"));
  EXPECT_EQ(cuMemFree(x), CUDA_ERROR_INVALID_VALUE);
}

TEST_F(Memory, ACopyTakesPageableBytesAtOnceAndPinnedOnesInItsTurn) {
  const CUdeviceptr x = holding({0, 0});
  int pageable = 1;
  int* pinned = nullptr;
  EXPECT_OK(cuMemAllocHost(reinterpret_cast<void**>(&pinned), sizeof(int)));
  *pinned = 1;
  close_gate(stream);
  EXPECT_OK(cuMemcpyHtoDAsync(x, &pageable, sizeof(int), stream));
  EXPECT_OK(cuMemcpyHtoDAsync(x + sizeof(int), pinned, sizeof(int), stream));
  pageable = *pinned = 2;
  open_gate();
  EXPECT_EQ(read(x, 2), (Ints{1, 2}));
}

TEST_F(Memory, RowsAreCopiedAndFilled) {
  const CUdeviceptr x = holding({1, 2, 3, 4, 5, 6});
  EXPECT_OK(cuMemsetD2D32(x, 12, 9, 1, 2));
  EXPECT_EQ(read(x, 6), (Ints{9, 2, 3, 9, 5, 6}));
  Ints corner(4);
  const CUDA_MEMCPY2D rows{.srcXInBytes = 4,
                           .srcMemoryType = CU_MEMORYTYPE_DEVICE,
                           .srcDevice = x,
                           .srcPitch = 12,
                           .dstMemoryType = CU_MEMORYTYPE_HOST,
                           .dstHost = corner.data(),
                           .dstPitch = 8,
                           .WidthInBytes = 8,
                           .Height = 2};
  EXPECT_OK(cuMemcpy2D(&rows));
  EXPECT_EQ(corner, (Ints{2, 3, 5, 6}));
}

TEST_F(Memory, AFreeTakesEffectInItsStream) {
  CUdeviceptr x = 0;
  EXPECT_OK(cuMemAllocAsync(&x, sizeof(int), stream));
  close_gate(stream);
  EXPECT_OK(cuMemsetD32Async(x, 0, 1, stream));
  EXPECT_OK(launch(stream, "add", 1, x, 1));
  EXPECT_OK(cuMemFreeAsync(x, stream));
  open_gate();
  EXPECT_OK(cuStreamSynchronize(stream));
  EXPECT_OK(launch(stream, "add", 1, x, 1));
  EXPECT_THAT(report(CUDA_ERROR_ILLEGAL_ADDRESS), HasSubstr("freed"));
}

TEST_F(Memory, AnotherDevicesNeedsPeerAccess) {
  CUcontext peer = nullptr;
  EXPECT_OK(cuCtxCreate(&peer, nullptr, 0, 1));
  const CUdeviceptr x = holding({1});
  EXPECT_OK(cuCtxPopCurrent(nullptr));
  EXPECT_OK(cuCtxEnablePeerAccess(peer, 0));
  EXPECT_OK(launch(stream, "add", 1, x, 1));
  EXPECT_EQ(read(x), Ints{2});
  EXPECT_OK(cuCtxDisablePeerAccess(peer));
  EXPECT_OK(launch(stream, "add", 1, x, 1));
  EXPECT_THAT(report(CUDA_ERROR_ILLEGAL_ADDRESS), HasSubstr("allocation"));
  EXPECT_OK(cuCtxDestroy(peer));
}

TEST_F(Memory, VirtualMemoryIsMappedTwiceAndNeedsAccess) {
  constexpr std::size_t kSize = 2 << 20;
  const CUmemAccessDesc grant{{CU_MEM_LOCATION_TYPE_DEVICE, {0}}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  const CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = grant.location};
  CUmemGenericAllocationHandle memory = 0;
  CUdeviceptr x = 0;
  EXPECT_OK(cuMemCreate(&memory, kSize, &properties, 0));
  EXPECT_OK(cuMemAddressReserve(&x, 2 * kSize, 0, 0, 0));
  EXPECT_OK(cuMemMap(x, kSize, 0, memory, 0));
  EXPECT_OK(cuMemMap(x + kSize, kSize, 0, memory, 0));
  EXPECT_OK(cuMemRelease(memory));
  EXPECT_OK(cuMemSetAccess(x, kSize, &grant, 1));
  EXPECT_OK(launch(stream, "add", 1, x, 3));
  EXPECT_EQ(read(x + kSize), Ints{3});
  EXPECT_OK(launch(stream, "add", 1, x + kSize, 3));
  EXPECT_THAT(report(CUDA_ERROR_ILLEGAL_ADDRESS), HasSubstr("allocation"));
  cupola_emulator_clear_fault();
  EXPECT_EQ(cuMemAddressFree(x, 2 * kSize), CUDA_ERROR_INVALID_VALUE);
  EXPECT_OK(cuMemUnmap(x, 2 * kSize));
  EXPECT_OK(cuMemAddressFree(x, 2 * kSize));
}

TEST_F(Memory, AdviceIsKeptForEachPage) {
  constexpr std::size_t kHalf = 1 << 16;
  CUdeviceptr x = 0;
  EXPECT_OK(cuMemAllocManaged(&x, 2 * kHalf, CU_MEM_ATTACH_GLOBAL));
  EXPECT_OK(cuMemAdvise(x, kHalf, CU_MEM_ADVISE_SET_READ_MOSTLY, {}));
  const auto is_read_mostly = [](CUdeviceptr start, std::size_t size) {
    int value = -1;
    EXPECT_OK(cuMemRangeGetAttribute(&value, sizeof value, CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, start, size));
    return value;
  };
  EXPECT_EQ((Ints{is_read_mostly(x, kHalf), is_read_mostly(x + kHalf, 1), is_read_mostly(x, 2 * kHalf)}),
            (Ints{1, 0, 0}));
}

TEST_F(Memory, ALargeAllocationCountsAgainstTheDeviceAndGoesWithItsContext) {
  std::size_t free[3];
  CUcontext brief = nullptr;
  CUdeviceptr x = 0;
  EXPECT_OK(cuMemGetInfo(&free[0], nullptr));
  EXPECT_OK(cuCtxCreate(&brief, nullptr, 0, 0));
  EXPECT_OK(cuMemAlloc(&x, std::size_t{8} << 30));
  EXPECT_OK(cuMemGetInfo(&free[1], nullptr));
  EXPECT_EQ(cuMemAlloc(&x, free[1] + 1), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_OK(cuCtxDestroy(brief));
  EXPECT_OK(cuMemGetInfo(&free[2], nullptr));
  EXPECT_EQ(free[0] - free[1], std::size_t{8} << 30);
  EXPECT_EQ(free[0], free[2]);
}

TEST_F(Memory, ATextureLastsUntilTheKernelsThatWereQueued) {
  const float texels[] = {0, 8, 2, 10};
  const CUDA_ARRAY_DESCRIPTOR shape{2, 2, CU_AD_FORMAT_FLOAT, 1};
  CUDA_RESOURCE_DESC resource{CU_RESOURCE_TYPE_ARRAY};
  EXPECT_OK(cuArrayCreate(&resource.res.array.hArray, &shape));
  const CUDA_MEMCPY2D rows{.srcMemoryType = CU_MEMORYTYPE_HOST,
                           .srcHost = texels,
                           .srcPitch = 8,
                           .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                           .dstArray = resource.res.array.hArray,
                           .WidthInBytes = 8,
                           .Height = 2};
  EXPECT_OK(cuMemcpy2D(&rows));
  const CUDA_TEXTURE_DESC sampling{.filterMode = CU_TR_FILTER_MODE_LINEAR};
  CUtexObject texture = 0;
  EXPECT_OK(cuTexObjectCreate(&texture, &resource, &sampling, nullptr));
  const CUdeviceptr out = holding({0});
  close_gate(stream);
  EXPECT_OK(launch(stream, "fetch", 1, out, texture));
  EXPECT_OK(cuTexObjectDestroy(texture));
  open_gate();
  EXPECT_EQ(std::bit_cast<float>(read(out)[0]), 5);
}

TEST_F(Code, EachContextHasItsOwnVariablesOfALibrary) {
  CUlibrary library = nullptr;
  CUkernel kernel = nullptr;
  EXPECT_OK(cuLibraryLoadData(&library, ptx().c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  EXPECT_OK(cuLibraryGetKernel(&kernel, library, "count"));
  for (const int factor : {2, 3}) {
    CUcontext brief = nullptr;
    CUdeviceptr address = 0;
    EXPECT_OK(cuCtxCreate(&brief, nullptr, 0, factor - 2));
    EXPECT_OK(cuLibraryGetGlobal(&address, nullptr, library, "factor"));
    EXPECT_OK(cuMemcpyHtoD(address, &factor, sizeof factor));
    EXPECT_OK(cuLaunchKernel(reinterpret_cast<CUfunction>(kernel), 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
    EXPECT_OK(cuLibraryGetGlobal(&address, nullptr, library, "counter"));
    EXPECT_EQ(read(address), Ints{5 * factor});
    EXPECT_OK(cuCtxDestroy(brief));
  }
  EXPECT_OK(cuLibraryUnload(library));
}

TEST_F(Code, AQueuedLaunchOutlivesItsModuleAndItsArguments) {
  struct {
    CUdeviceptr x;
    int amount;
  } arguments{holding({1}), 2};
  std::size_t size = sizeof arguments;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &arguments, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
  close_gate(stream);
  EXPECT_OK(cuLaunchKernel(function("add"), 1, 1, 1, 1, 1, 1, 0, stream, nullptr, extra));
  arguments.amount = 9;
  EXPECT_OK(cuModuleUnload(module));
  open_gate();
  EXPECT_EQ(read(arguments.x), Ints{3});
}

TEST_F(Code, WhatCannotRunIsRefusedWithItsReason) {
  const auto refusal = [](const std::string& image, CUresult expected) {
    char log[512];
    CUjit_option keys[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void* values[] = {log, reinterpret_cast<void*>(sizeof log)};
    CUmodule loaded = nullptr;
    EXPECT_EQ(cuModuleLoadDataEx(&loaded, image.c_str(), 2, keys, values), expected);
    return std::string(log);
  };
  const auto kernel = [](const std::string& target, const std::string& body) {
    return ".version 8.0\n.target " + target + "\n.address_size 64\n.visible .entry k() { " + body + " ret; }";
  };
  EXPECT_THAT(refusal(kernel("sm_90", ""), CUDA_ERROR_NO_BINARY_FOR_GPU), HasSubstr("sm_90"));
  EXPECT_THAT(refusal(kernel("sm_90a", "wgmma.fence.sync.aligned;"), CUDA_ERROR_NOT_SUPPORTED), HasSubstr("wgmma"));
  EXPECT_THAT(refusal("not code", CUDA_ERROR_INVALID_IMAGE), HasSubstr("neither PTX"));
  std::string cubin = Program("__global__ void k() {}", {.arch = "sm_80"}).compile(CodeType::cubin).code();
  cubin.replace(cubin.find(".symtab"), 7, ".SYMTAB");
  EXPECT_THAT(refusal(cubin, CUDA_ERROR_NO_BINARY_FOR_GPU), HasSubstr("none is known for this cubin"));
  EXPECT_EQ(launch(stream, "add", 1025, CUdeviceptr{0}, 0), CUDA_ERROR_INVALID_VALUE);
}

TEST_F(Code, TheLinkersImageCarriesItsPtx) {
  const auto link = [](const std::vector<const char*>& sources, CUresult expected) {
    CUlinkState state = nullptr;
    EXPECT_OK(cuLinkCreate(0, nullptr, nullptr, &state));
    for (const char* source : sources) {
      std::string text =
          Program(source, {.arch = "sm_80", .relocatable_device_code = true}).compile(CodeType::ptx).code();
      EXPECT_OK(cuLinkAddData(state, CU_JIT_INPUT_PTX, text.data(), text.size(), "part", 0, nullptr, nullptr));
    }
    void* image = nullptr;
    std::size_t size = 0;
    EXPECT_EQ(cuLinkComplete(state, &image, &size), expected);
    std::string result = image ? std::string(static_cast<char*>(image), size) : cupola_emulator_explain(expected);
    EXPECT_OK(cuLinkDestroy(state));
    return result;
  };
  const char* caller = R"(extern __device__ int seven(); extern "C" __global__ void put(int* x) { *x = seven(); })";
  EXPECT_THAT(link({caller}, CUDA_ERROR_INVALID_PTX), HasSubstr("seven"));
  EXPECT_OK(cuModuleLoadData(&module, link({caller, "__device__ int seven() { return 7; }"}, CUDA_SUCCESS).data()));
  const CUdeviceptr x = holding({0});
  EXPECT_OK(launch(stream, "put", 1, x));
  EXPECT_EQ(read(x), Ints{7});
}

}  // namespace
}  // namespace cupola
