// The catalogue. A new component is one row.

#include <array>

#include "pathfinder/catalogue.hpp"

namespace cupola::pathfinder {
namespace {

template <std::size_t N>
constexpr std::array<Component, N> rows(Kind kind, const Component (&given)[N]) {
  std::array<Component, N> result = std::to_array(given);
  for (Component& row : result) row.kind = kind;
  return result;
}

// WSL, JetPack 6 and 5, Debian, Kubernetes, Colab, NixOS.
constexpr std::string_view kDriverDirs =
    "usr/lib/wsl/lib usr/lib/@/nvidia usr/lib/@/tegra usr/lib/@/nvidia/current usr/local/nvidia/lib64 "
    "usr/lib64-nvidia run/opengl-driver/lib";

constexpr std::string_view kToolDirs = "nvidia/cu13/bin nvidia/cuda_nvcc/bin";

constexpr std::string_view kMgDropped =
    "cuTENSOR 2.8.0 dropped cutensorMg. Its successor is cutensorMp, which has another API and also needs cudart and "
    "NCCL. To keep using cutensorMg, install a release that has it, such as 2.7.0.";

// clang-format off
constexpr auto kLibraries = rows(Kind::library, {
    {.name = "cudart", .family = Family::toolkit, .files = "libcudart.so.13 libcudart.so.12",
     .wheel_dirs = "nvidia/cu13/lib nvidia/cuda_runtime/lib", .package = "nvidia-cuda-runtime", .major_offset = 0},
    {.name = "nvfatbin", .family = Family::toolkit, .files = "libnvfatbin.so.13 libnvfatbin.so.12",
     .wheel_dirs = "nvidia/cu13/lib nvidia/nvfatbin/lib", .package = "nvidia-nvfatbin", .major_offset = 0},
    {.name = "nvJitLink", .family = Family::compiler, .files = "libnvJitLink.so.13 libnvJitLink.so.12",
     .wheel_dirs = "nvidia/cu13/lib nvidia/nvjitlink/lib", .package = "nvidia-nvjitlink", .major_offset = 0},
    {.name = "nvrtc", .family = Family::compiler, .files = "libnvrtc.so.13 libnvrtc.so.12",
     .wheel_dirs = "nvidia/cu13/lib nvidia/cuda_nvrtc/lib", .package = "nvidia-cuda-nvrtc", .major_offset = 0},
    {.name = "nvvm", .family = Family::compiler, .files = "libnvvm.so.4 libnvvm.so",
     .wheel_dirs = "nvidia/cu13/lib nvidia/cuda_nvcc/nvvm/lib64", .package = "nvidia-nvvm",
     .package_cu12 = "nvidia-cuda-nvcc-cu12", .root_dirs = "nvvm/lib64 lib64 lib lib/@"},
    {.name = "cublas", .family = Family::toolkit, .files = "libcublas.so.13 libcublas.so.12",
     .wheel_dirs = "nvidia/cu13/lib nvidia/cublas/lib", .package = "nvidia-cublas", .needs = "cublasLt",
     .major_offset = 0, .comes_with = "cublasLt"},
    {.name = "cublasLt", .family = Family::toolkit, .files = "libcublasLt.so.13 libcublasLt.so.12",
     .wheel_dirs = "nvidia/cu13/lib nvidia/cublas/lib", .package = "nvidia-cublas", .major_offset = 0},
    {.name = "cufft", .family = Family::toolkit, .files = "libcufft.so.12 libcufft.so.11",
     .wheel_dirs = "nvidia/cu13/lib nvidia/cufft/lib", .package = "nvidia-cufft", .major_offset = 1},
    {.name = "cufftw", .family = Family::toolkit, .files = "libcufftw.so.12 libcufftw.so.11",
     .wheel_dirs = "nvidia/cu13/lib nvidia/cufft/lib", .package = "nvidia-cufft", .needs = "cufft", .major_offset = 1,
     .comes_with = "cufft"},
    {.name = "curand", .family = Family::toolkit, .files = "libcurand.so.11 libcurand.so.10",
     .wheel_dirs = "nvidia/cu13/lib nvidia/curand/lib", .package = "nvidia-curand"},
    {.name = "cusolver", .family = Family::toolkit, .files = "libcusolver.so.12 libcusolver.so.11",
     .wheel_dirs = "nvidia/cu13/lib nvidia/cusolver/lib", .package = "nvidia-cusolver",
     .needs = "nvJitLink cusparse cublasLt cublas", .major_offset = 1},
    {.name = "cusolverMg", .family = Family::toolkit, .files = "libcusolverMg.so.12 libcusolverMg.so.11",
     .wheel_dirs = "nvidia/cu13/lib nvidia/cusolver/lib", .package = "nvidia-cusolver",
     .needs = "nvJitLink cublasLt cublas", .major_offset = 1},
    {.name = "cusparse", .family = Family::toolkit, .files = "libcusparse.so.12",
     .wheel_dirs = "nvidia/cu13/lib nvidia/cusparse/lib", .package = "nvidia-cusparse", .needs = "nvJitLink"},
    {.name = "nppc", .family = Family::toolkit, .files = "libnppc.so.13 libnppc.so.12",
     .wheel_dirs = "nvidia/cu13/lib nvidia/npp/lib", .package = "nvidia-npp", .major_offset = 0},
    {.name = "nppial", .family = Family::toolkit, .files = "libnppial.so.13 libnppial.so.12",
     .wheel_dirs = "nvidia/cu13/lib nvidia/npp/lib", .package = "nvidia-npp", .needs = "nppc", .major_offset = 0},
    {.name = "nppicc", .family = Family::toolkit, .files = "libnppicc.so.13 libnppicc.so.12",
     .wheel_dirs = "nvidia/cu13/lib nvidia/npp/lib", .package = "nvidia-npp", .needs = "nppc", .major_offset = 0},
    {.name = "nppidei", .family = Family::toolkit, .files = "libnppidei.so.13 libnppidei.so.12",
     .wheel_dirs = "nvidia/cu13/lib nvidia/npp/lib", .package = "nvidia-npp", .needs = "nppc", .major_offset = 0},
    {.name = "nppif", .family = Family::toolkit, .files = "libnppif.so.13 libnppif.so.12",
     .wheel_dirs = "nvidia/cu13/lib nvidia/npp/lib", .package = "nvidia-npp", .needs = "nppc", .major_offset = 0},
    {.name = "nppig", .family = Family::toolkit, .files = "libnppig.so.13 libnppig.so.12",
     .wheel_dirs = "nvidia/cu13/lib nvidia/npp/lib", .package = "nvidia-npp", .needs = "nppc", .major_offset = 0},
    {.name = "nppim", .family = Family::toolkit, .files = "libnppim.so.13 libnppim.so.12",
     .wheel_dirs = "nvidia/cu13/lib nvidia/npp/lib", .package = "nvidia-npp", .needs = "nppc", .major_offset = 0},
    {.name = "nppist", .family = Family::toolkit, .files = "libnppist.so.13 libnppist.so.12",
     .wheel_dirs = "nvidia/cu13/lib nvidia/npp/lib", .package = "nvidia-npp", .needs = "nppc", .major_offset = 0},
    {.name = "nppisu", .family = Family::toolkit, .files = "libnppisu.so.13 libnppisu.so.12",
     .wheel_dirs = "nvidia/cu13/lib nvidia/npp/lib", .package = "nvidia-npp", .needs = "nppc", .major_offset = 0},
    {.name = "nppitc", .family = Family::toolkit, .files = "libnppitc.so.13 libnppitc.so.12",
     .wheel_dirs = "nvidia/cu13/lib nvidia/npp/lib", .package = "nvidia-npp", .needs = "nppc", .major_offset = 0},
    {.name = "npps", .family = Family::toolkit, .files = "libnpps.so.13 libnpps.so.12",
     .wheel_dirs = "nvidia/cu13/lib nvidia/npp/lib", .package = "nvidia-npp", .needs = "nppc", .major_offset = 0},
    {.name = "nvblas", .family = Family::toolkit, .files = "libnvblas.so.13 libnvblas.so.12",
     .wheel_dirs = "nvidia/cu13/lib nvidia/cublas/lib", .package = "nvidia-cublas", .needs = "cublas cublasLt",
     .major_offset = 0},
    {.name = "nvjpeg", .family = Family::toolkit, .files = "libnvjpeg.so.13 libnvjpeg.so.12",
     .wheel_dirs = "nvidia/cu13/lib nvidia/nvjpeg/lib", .package = "nvidia-nvjpeg", .major_offset = 0},
    {.name = "cupti", .family = Family::toolkit, .files = "libcupti.so.13 libcupti.so.12",
     .wheel_dirs = "nvidia/cu13/lib nvidia/cuda_cupti/lib", .package = "nvidia-cuda-cupti", .major_offset = 0,
     .root_dirs = "extras/CUPTI/lib64 lib64 lib lib/@"},
    {.name = "cudla", .family = Family::toolkit, .files = "libcudla.so.1", .wheel_dirs = "nvidia/cu13/lib",
     .package = "nvidia-cudla", .package_cu12 = "nvidia-cudla"},
    {.name = "cufile", .family = Family::toolkit, .files = "libcufile.so.0", .wheel_dirs = "nvidia/cu13/lib nvidia/cufile/lib",
     .package = "nvidia-cufile"},
    {.name = "cublasmp", .files = "libcublasmp.so.0",
     .wheel_dirs = "nvidia/cublasmp/cu13/lib nvidia/cublasmp/cu12/lib", .package = "nvidia-cublasmp-cu#",
     .needs = "cublas cublasLt nvshmem_host"},
    {.name = "cufftMp", .files = "libcufftMp.so.12 libcufftMp.so.11",
     .wheel_dirs = "nvidia/cufftmp/cu13/lib nvidia/cufftmp/cu12/lib", .package = "nvidia-cufftmp-cu#",
     .needs = "nvshmem_host", .major_offset = 1, .deep_bind = true},
    {.name = "cudnn", .files = "libcudnn.so.9", .wheel_dirs = "nvidia/cudnn/lib", .package = "nvidia-cudnn-cu#",
     .needs = "cublasLt", .may_use = "nvrtc", .variable = "CUDNN_PATH"},
    {.name = "cusolverMp", .files = "libcusolverMp.so.0", .wheel_dirs = "nvidia/cu13/lib nvidia/cu12/lib",
     .package = "nvidia-cusolvermp-cu#", .needs = "cublas cudart cusolver nccl"},
    {.name = "mathdx", .files = "libmathdx.so.0", .wheel_dirs = "nvidia/cu13/lib nvidia/cu12/lib",
     .package = "nvidia-libmathdx-cu#", .needs = "nvrtc"},
    {.name = "cudss", .files = "libcudss.so.1 libcudss.so.0", .wheel_dirs = "nvidia/cu13/lib nvidia/cu12/lib",
     .package = "nvidia-cudss-cu#", .needs = "cublas cublasLt"},
    {.name = "cusparseLt", .files = "libcusparseLt.so.0", .wheel_dirs = "nvidia/cu13/lib nvidia/cusparselt/lib",
     .package = "nvidia-cusparselt-cu#"},
    {.name = "cutensor", .files = "libcutensor.so.2", .wheel_dirs = "cutensor/lib", .package = "cutensor-cu#",
     .needs = "cublasLt", .system_dirs = "usr/lib/@/libcutensor/#"},
    {.name = "cutensorMg", .files = "libcutensorMg.so.2", .wheel_dirs = "cutensor/lib", .package = "cutensor-cu#",
     .needs = "cutensor cublasLt", .system_dirs = "usr/lib/@/libcutensor/#", .comes_with = "cutensor",
     .note = kMgDropped},
    {.name = "cutensorMp", .files = "libcutensorMp.so.2", .wheel_dirs = "cutensor/lib", .package = "cutensor-cu#",
     .needs = "cutensor cublasLt cudart nccl", .system_dirs = "usr/lib/@/libcutensor/#", .comes_with = "cutensor"},
    {.name = "cudensitymat", .files = "libcudensitymat.so.0", .wheel_dirs = "cuquantum/lib",
     .package = "cudensitymat-cu#", .needs = "cutensornet cutensor cusolver cublasLt cublas curand cusparse nvJitLink"},
    {.name = "cupauliprop", .files = "libcupauliprop.so.0", .wheel_dirs = "cuquantum/lib",
     .package = "cupauliprop-cu#"},
    {.name = "cutensornet", .files = "libcutensornet.so.2", .wheel_dirs = "cuquantum/lib",
     .package = "cutensornet-cu#", .needs = "cutensor cublas cusolver"},
    {.name = "custabilizer", .files = "libcustabilizer.so.0", .wheel_dirs = "cuquantum/lib",
     .package = "custabilizer-cu#"},
    {.name = "custatevec", .files = "libcustatevec.so.1", .wheel_dirs = "cuquantum/lib", .package = "custatevec-cu#",
     .needs = "cublas cublasLt"},
    {.name = "nccl", .files = "libnccl.so.2", .wheel_dirs = "nvidia/nccl/lib", .package = "nvidia-nccl-cu#",
     .root_dirs = "lib lib64 build/lib", .variable = "NCCL_HOME"},
    {.name = "nvpl_fftw", .files = "libnvpl_fftw.so.0", .wheel_dirs = "nvpl/lib", .package = "nvpl-fft"},
    {.name = "nvshmem_host", .files = "libnvshmem_host.so.3", .wheel_dirs = "nvidia/nvshmem/lib",
     .package = "nvidia-nvshmem-cu#", .system_dirs = "usr/lib/@/nvshmem/#"},
    {.name = "cuda", .family = Family::driver, .files = "libcuda.so.1", .system_dirs = kDriverDirs},
    {.name = "nvcudla", .family = Family::driver, .files = "libnvcudla.so", .system_dirs = kDriverDirs},
    {.name = "nvml", .family = Family::driver, .files = "libnvidia-ml.so.1", .system_dirs = kDriverDirs},
});

constexpr auto kHeaders = rows(Kind::headers, {
    {.name = "cccl", .family = Family::compiler, .files = "cuda/std/version",
     .wheel_dirs = "nvidia/cu13/include/cccl nvidia/cuda_cccl/include", .package = "nvidia-cuda-cccl",
     .root_dirs = "include/cccl include"},
    {.name = "cublas", .family = Family::toolkit, .files = "cublas.h",
     .wheel_dirs = "nvidia/cu13/include nvidia/cublas/include", .package = "nvidia-cublas"},
    {.name = "cudart", .family = Family::compiler, .files = "cuda_runtime.h",
     .wheel_dirs = "nvidia/cu13/include nvidia/cuda_runtime/include", .package = "nvidia-cuda-runtime"},
    {.name = "cufft", .family = Family::toolkit, .files = "cufft.h", .wheel_dirs = "nvidia/cu13/include nvidia/cufft/include",
     .package = "nvidia-cufft"},
    {.name = "curand", .family = Family::toolkit, .files = "curand.h",
     .wheel_dirs = "nvidia/cu13/include nvidia/curand/include", .package = "nvidia-curand"},
    {.name = "cusolver", .family = Family::toolkit, .files = "cusolverDn.h",
     .wheel_dirs = "nvidia/cu13/include nvidia/cusolver/include", .package = "nvidia-cusolver"},
    {.name = "cusparse", .family = Family::toolkit, .files = "cusparse.h",
     .wheel_dirs = "nvidia/cu13/include nvidia/cusparse/include", .package = "nvidia-cusparse"},
    {.name = "npp", .family = Family::toolkit, .files = "npp.h", .wheel_dirs = "nvidia/cu13/include nvidia/npp/include",
     .package = "nvidia-npp"},
    {.name = "profiler", .family = Family::toolkit, .files = "cuda_profiler_api.h",
     .wheel_dirs = "nvidia/cu13/include nvidia/cuda_profiler_api/include", .package = "nvidia-cuda-profiler-api"},
    {.name = "nvcc", .family = Family::toolkit, .files = "fatbinary_section.h",
     .wheel_dirs = "nvidia/cu13/include nvidia/cuda_nvcc/include", .package = "nvidia-cuda-nvcc"},
    {.name = "nvfatbin", .family = Family::toolkit, .files = "nvFatbin.h",
     .wheel_dirs = "nvidia/cu13/include nvidia/nvfatbin/include", .package = "nvidia-nvfatbin"},
    {.name = "nvjitlink", .family = Family::compiler, .files = "nvJitLink.h",
     .wheel_dirs = "nvidia/cu13/include nvidia/nvjitlink/include", .package = "nvidia-nvjitlink"},
    {.name = "nvjpeg", .family = Family::toolkit, .files = "nvjpeg.h",
     .wheel_dirs = "nvidia/cu13/include nvidia/nvjpeg/include", .package = "nvidia-nvjpeg"},
    {.name = "nvrtc", .family = Family::compiler, .files = "nvrtc.h",
     .wheel_dirs = "nvidia/cu13/include nvidia/cuda_nvrtc/include", .package = "nvidia-cuda-nvrtc"},
    {.name = "nvvm", .family = Family::compiler, .files = "nvvm.h",
     .wheel_dirs = "nvidia/cu13/include nvidia/cuda_nvcc/nvvm/include", .package = "nvidia-nvvm",
     .package_cu12 = "nvidia-cuda-nvcc-cu12", .root_dirs = "nvvm/include include"},
    {.name = "cufile", .family = Family::toolkit, .files = "cufile.h",
     .wheel_dirs = "nvidia/cu13/include nvidia/cufile/include", .package = "nvidia-cufile"},
    {.name = "cudla", .family = Family::toolkit, .files = "cudla.h", .wheel_dirs = "nvidia/cu13/include",
     .package = "nvidia-cudla", .package_cu12 = "nvidia-cudla"},
    {.name = "cudnn", .files = "cudnn.h", .wheel_dirs = "nvidia/cudnn/include", .package = "nvidia-cudnn-cu#",
     .system_dirs = "usr/include/@ usr/include usr/local/include", .variable = "CUDNN_PATH"},
    {.name = "cusolverMp", .files = "cusolverMp.h", .wheel_dirs = "nvidia/cu13/include nvidia/cu12/include",
     .package = "nvidia-cusolvermp-cu#"},
    {.name = "cusparseLt", .files = "cusparseLt.h", .wheel_dirs = "nvidia/cu13/include nvidia/cusparselt/include",
     .package = "nvidia-cusparselt-cu#"},
    {.name = "cute", .files = "cute/tensor.hpp", .wheel_dirs = "cutlass_library/source/include",
     .package = "nvidia-cutlass"},
    {.name = "cutensor", .files = "cutensor.h", .wheel_dirs = "cutensor/include", .package = "cutensor-cu#"},
    {.name = "cudensitymat", .files = "cudensitymat.h", .wheel_dirs = "cuquantum/include",
     .package = "cudensitymat-cu#"},
    {.name = "cupauliprop", .files = "cupauliprop.h", .wheel_dirs = "cuquantum/include", .package = "cupauliprop-cu#"},
    {.name = "cutensornet", .files = "cutensornet.h", .wheel_dirs = "cuquantum/include", .package = "cutensornet-cu#"},
    {.name = "custabilizer", .files = "custabilizer.h", .wheel_dirs = "cuquantum/include",
     .package = "custabilizer-cu#"},
    {.name = "custatevec", .files = "custatevec.h", .wheel_dirs = "cuquantum/include", .package = "custatevec-cu#"},
    {.name = "cutlass", .files = "cutlass/cutlass.h", .wheel_dirs = "cutlass_library/source/include",
     .package = "nvidia-cutlass"},
    {.name = "mathdx", .files = "libmathdx.h", .wheel_dirs = "nvidia/cu13/include nvidia/cu12/include",
     .package = "nvidia-libmathdx-cu#"},
    {.name = "nccl", .files = "nccl.h", .wheel_dirs = "nvidia/nccl/include", .package = "nvidia-nccl-cu#",
     .root_dirs = "include build/include", .system_dirs = "usr/include usr/local/include", .variable = "NCCL_HOME"},
    {.name = "nvshmem", .files = "nvshmem.h", .wheel_dirs = "nvidia/nvshmem/include", .package = "nvidia-nvshmem-cu#",
     .system_dirs = "usr/include/nvshmem_#"},
});

constexpr auto kBinaries = rows(Kind::binary, {
    {.name = "nvcc", .family = Family::toolkit, .files = "nvcc", .wheel_dirs = kToolDirs, .package = "nvidia-cuda-nvcc",
     .package_cu12 = kNoWheel},
    {.name = "ptxas", .family = Family::toolkit, .files = "ptxas", .wheel_dirs = kToolDirs, .package = "nvidia-cuda-nvcc"},
    {.name = "nvdisasm", .family = Family::toolkit, .files = "nvdisasm", .wheel_dirs = kToolDirs,
     .package = "nvidia-cuda-nvdisasm", .package_cu12 = "nvidia-cuda-nvdisasm"},
    {.name = "tileiras", .family = Family::toolkit, .files = "tileiras", .wheel_dirs = kToolDirs,
     .package = "nvidia-cuda-tileiras", .package_cu12 = "nvidia-cuda-tileiras"},
    {.name = "cuobjdump", .family = Family::toolkit, .files = "cuobjdump", .wheel_dirs = kToolDirs,
     .package = "nvidia-cuda-cuobjdump", .package_cu12 = "nvidia-cuda-cuobjdump"},
    {.name = "nvprune", .family = Family::toolkit, .files = "nvprune", .wheel_dirs = "nvidia/cuda_nvcc/bin"},
    {.name = "fatbinary", .family = Family::toolkit, .files = "fatbinary", .wheel_dirs = kToolDirs,
     .package = "nvidia-cuda-nvcc", .package_cu12 = kNoWheel},
    {.name = "bin2c", .family = Family::toolkit, .files = "bin2c", .wheel_dirs = kToolDirs, .package = "nvidia-cuda-nvcc",
     .package_cu12 = kNoWheel},
    {.name = "nvlink", .family = Family::toolkit, .files = "nvlink", .wheel_dirs = kToolDirs, .package = "nvidia-cuda-nvcc",
     .package_cu12 = kNoWheel},
    {.name = "cuda-gdb", .family = Family::toolkit, .files = "cuda-gdb", .wheel_dirs = "nvidia/cuda_nvcc/bin"},
    {.name = "cuda-gdbserver", .family = Family::toolkit, .files = "cuda-gdbserver", .wheel_dirs = "nvidia/cuda_nvcc/bin"},
    {.name = "compute-sanitizer", .family = Family::toolkit, .files = "compute-sanitizer", .wheel_dirs = kToolDirs,
     .package = "nvidia-cuda-sanitizer-api", .root_dirs = "bin compute-sanitizer"},
    {.name = "nvprof", .family = Family::toolkit, .files = "nvprof", .wheel_dirs = "nvidia/cuda_nvcc/bin"},
    {.name = "nsys", .files = "nsys", .wheel_dirs = "nvidia/nsight_systems/bin",
     .system_dirs = "opt/nvidia/nsight-systems/#/bin"},
    {.name = "nsight-sys", .files = "nsight-sys", .wheel_dirs = "nvidia/nsight_systems/bin",
     .system_dirs = "opt/nvidia/nsight-systems/#/bin"},
    {.name = "ncu", .files = "ncu", .wheel_dirs = "nvidia/nsight_compute/bin",
     .system_dirs = "opt/nvidia/nsight-compute/#"},
    {.name = "nsight-compute", .files = "nsight-compute", .wheel_dirs = "nvidia/nsight_compute/bin",
     .system_dirs = "opt/nvidia/nsight-compute/#"},
});

constexpr auto kStaticLibraries = rows(Kind::static_library, {
    {.name = "cudadevrt", .family = Family::compiler, .files = "libcudadevrt.a",
     .wheel_dirs = "nvidia/cu13/lib nvidia/cuda_runtime/lib", .package = "nvidia-cuda-runtime"},
    {.name = "cudart_static", .family = Family::compiler, .files = "libcudart_static.a",
     .wheel_dirs = "nvidia/cu13/lib nvidia/cuda_runtime/lib", .package = "nvidia-cuda-runtime"},
    {.name = "cufft_static", .files = "libcufft_static.a"},
});

constexpr auto kBitcode = rows(Kind::bitcode, {
    {.name = "device", .family = Family::compiler, .files = "libdevice.10.bc",
     .wheel_dirs = "nvidia/cu13/nvvm/libdevice nvidia/cuda_nvcc/nvvm/libdevice", .package = "nvidia-nvvm",
     .package_cu12 = "nvidia-cuda-nvcc-cu12",
     .root_dirs = "nvvm/libdevice lib/cuda/nvvm/libdevice lib/nvidia-cuda-toolkit/libdevice"},
    {.name = "nccl_device", .files = "libnccl_device.bc", .wheel_dirs = "nvidia/nccl/lib",
     .package = "nvidia-nccl-cu#", .root_dirs = "lib lib64 lib/@ build/lib", .variable = "NCCL_HOME"},
    {.name = "nvshmem_device", .files = "libnvshmem_device.bc", .wheel_dirs = "nvidia/nvshmem/lib",
     .package = "nvidia-nvshmem-cu#", .system_dirs = "usr/lib/@/nvshmem/#"},
});

constexpr auto kUnlisted = rows(Kind::headers, {
    {.name = "crt", .family = Family::compiler, .files = "crt/host_defines.h",
     .wheel_dirs = "nvidia/cu13/include nvidia/cuda_nvcc/include", .package = "nvidia-cuda-crt",
     .package_cu12 = "nvidia-cuda-nvcc-cu12"},
});
// clang-format on

}  // namespace

std::span<const Component> catalogue(Kind kind) {
  switch (kind) {
    case Kind::library: return kLibraries;
    case Kind::headers: return kHeaders;
    case Kind::binary: return kBinaries;
    case Kind::static_library: return kStaticLibraries;
    case Kind::bitcode: return kBitcode;
  }
  return {};
}

const Component& crt_headers() { return kUnlisted[0]; }

}  // namespace cupola::pathfinder
