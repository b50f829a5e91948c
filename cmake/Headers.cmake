# Finds the headers that Cupola compiles against, as the target `cupola_headers`. No library of NVIDIA's is linked.

if(NOT Python_EXECUTABLE)
  find_package(Python QUIET COMPONENTS Interpreter)
endif()
set(python_paths "")
if(Python_EXECUTABLE)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import sys; print(*sys.path, sep=';', end='')"
                  OUTPUT_VARIABLE python_paths)
endif()

find_path(CUPOLA_CUDA_INCLUDE_DIR cuda.h
          HINTS ${python_paths} ${CUDAToolkit_ROOT} ENV CUDA_PATH ENV CUDA_HOME
          PATHS /usr/local/cuda
          PATH_SUFFIXES nvidia/cu13/include include
          DOC "Folder with the CUDA 13.3 headers")
find_path(CUPOLA_DLPACK_INCLUDE_DIR dlpack/dlpack.h
          HINTS ${python_paths}
          PATH_SUFFIXES tvm_ffi/3rdparty/dlpack/include
          DOC "Folder with dlpack/dlpack.h, version 1.2 or later")

set(cuda_version 0)
if(CUPOLA_CUDA_INCLUDE_DIR)
  file(STRINGS ${CUPOLA_CUDA_INCLUDE_DIR}/cuda.h line REGEX "^#define CUDA_VERSION ")
  string(REGEX MATCH "[0-9]+" cuda_version "${line}")
endif()
if(cuda_version LESS 13030 OR NOT CUPOLA_DLPACK_INCLUDE_DIR)
  message(FATAL_ERROR
          "Cupola builds against the headers of CUDA 13.3 (found: ${cuda_version} in ${CUPOLA_CUDA_INCLUDE_DIR}) and "
          "DLPack (found: ${CUPOLA_DLPACK_INCLUDE_DIR}). Run `make setup` to get them from PyPI, or set "
          "CUPOLA_CUDA_INCLUDE_DIR and CUPOLA_DLPACK_INCLUDE_DIR.")
endif()

add_library(cupola_headers INTERFACE)
target_include_directories(cupola_headers SYSTEM INTERFACE ${CUPOLA_CUDA_INCLUDE_DIR} ${CUPOLA_DLPACK_INCLUDE_DIR})
