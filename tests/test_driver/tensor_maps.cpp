// Tensor maps. One holds its address, then a word of ones. The request goes to the trace, innermost axis first.

#include <cstring>

#include "test_driver/layer.hpp"

namespace cupola::emulator::driver {
namespace {

template <class T>
void trace_list(const char* name, const T* values, std::size_t count) {
  std::string text = name;
  for (std::size_t i = 0; i < count; ++i) text += (i ? "," : "=") + std::to_string(values[i]);
  trace(text);
}

void trace_list(const char* name, std::initializer_list<long long> values) {
  trace_list(name, values.begin(), values.size());
}

void encode(CUtensorMap* map, int type, unsigned rank, void* address, const cuuint64_t* dims, const cuuint64_t* strides,
            const cuuint32_t* steps, std::initializer_list<long long> modes) {
  require(attribute(current_device(), CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED), CUDA_ERROR_NOT_SUPPORTED);
  require(strides);
  std::memset(map, 0, sizeof *map);
  std::memcpy(map, &address, sizeof address);
  map->opaque[1] = ~cuuint64_t{0};
  trace_list("type", {type});
  trace_list("dims", dims, rank);
  trace_list("strides", strides, rank - 1);
  trace_list("steps", steps, rank);
  trace_list("modes", modes);
}

}  // namespace

DRIVER_FUNCTION(cuTensorMapEncodeTiled, 12000, CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank,
                void* address, const cuuint64_t* dims, const cuuint64_t* strides, const cuuint32_t* box,
                const cuuint32_t* steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  encode(map, type, rank, address, dims, strides, steps, {interleave, swizzle, promotion, fill});
  trace_list("box", box, rank);
}

DRIVER_FUNCTION(cuTensorMapEncodeIm2col, 12000, CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank,
                void* address, const cuuint64_t* dims, const cuuint64_t* strides, const int* lower, const int* upper,
                cuuint32_t channels, cuuint32_t pixels, const cuuint32_t* steps, CUtensorMapInterleave interleave,
                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  encode(map, type, rank, address, dims, strides, steps, {interleave, swizzle, promotion, fill});
  trace_list("lower", lower, rank - 2);
  trace_list("upper", upper, rank - 2);
  trace_list("column", {channels, pixels});
}

DRIVER_FUNCTION(cuTensorMapEncodeIm2colWide, 12080, CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank,
                void* address, const cuuint64_t* dims, const cuuint64_t* strides, int lower, int upper,
                cuuint32_t channels, cuuint32_t pixels, const cuuint32_t* steps, CUtensorMapInterleave interleave,
                CUtensorMapIm2ColWideMode mode, CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                CUtensorMapFloatOOBfill fill) {
  require(attribute(current_device(), CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) >= 10);
  encode(map, type, rank, address, dims, strides, steps, {interleave, swizzle, promotion, fill});
  trace_list("wide", {lower, upper, channels, pixels, mode});
}

DRIVER_FUNCTION(cuTensorMapReplaceAddress, 12000, CUtensorMap* map, void* address) {
  current_context();
  std::memcpy(map, &address, sizeof address);
  map->opaque[1] = ~cuuint64_t{0};
}

}  // namespace cupola::emulator::driver
