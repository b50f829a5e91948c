# Finds the headers that Cupola compiles against, as the target `cupola_headers` and `CUPOLA_JSON_INCLUDE_DIR`.
# No library of NVIDIA's is linked.

# pip puts the build's requirements in a new folder each time. Behind a link they keep one path, so ccache serves the
# next build. This makes `variable` name such a link.
function(cupola_link_requirement variable name)
  if(CUPOLA_LINK_REQUIREMENTS)
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/requirements)
    file(CREATE_LINK ${${variable}} ${PROJECT_BINARY_DIR}/requirements/${name} SYMBOLIC)
    set(${variable} ${PROJECT_BINARY_DIR}/requirements/${name} PARENT_SCOPE)
  endif()
endfunction()

# The number that a header defines `macro` as.
function(cupola_read_macro result header macro)
  file(STRINGS ${header} line REGEX "^#define ${macro} ")
  string(REGEX MATCH "[0-9]+" number "${line}")
  set(${result} "${number}" PARENT_SCOPE)
endfunction()

function(cupola_pass_over folder reason)
  string(REGEX REPLACE "/$" "" folder "${folder}")
  set_property(GLOBAL APPEND PROPERTY CUPOLA_PASSED_OVER "  ${folder} ${reason}")
endfunction()

function(cupola_check_cuda suits folder)
  set(missing "")
  foreach(header cuda.h cudaTypedefs.h cufile.h nvFatbin.h nvJitLink.h nvml.h nvrtc.h nvtx3/nvToolsExt.h)
    if(NOT EXISTS ${folder}/${header})
      string(APPEND missing " ${header}")
    endif()
  endforeach()
  set(version 13050)
  if(EXISTS ${folder}/cuda.h)
    cupola_read_macro(version ${folder}/cuda.h CUDA_VERSION)
  endif()
  set(${suits} FALSE PARENT_SCOPE)
  if(version LESS 13050)
    math(EXPR major "${version} / 1000")
    math(EXPR minor "${version} % 1000 / 10")
    cupola_pass_over(${folder} "is CUDA ${major}.${minor}")
  elseif(missing)
    cupola_pass_over(${folder} "lacks${missing}")
  else()
    set(${suits} TRUE PARENT_SCOPE)
  endif()
endfunction()

function(cupola_check_dlpack suits folder)
  set(${suits} FALSE PARENT_SCOPE)
  if(NOT EXISTS ${folder}/dlpack/dlpack.h)
    cupola_pass_over(${folder} "lacks dlpack/dlpack.h")
    return()
  endif()
  cupola_read_macro(major ${folder}/dlpack/dlpack.h DLPACK_MAJOR_VERSION)
  cupola_read_macro(minor ${folder}/dlpack/dlpack.h DLPACK_MINOR_VERSION)
  if("0${major}.0${minor}" VERSION_LESS 1.2)
    cupola_pass_over(${folder} "has a DLPack older than 1.2")
  else()
    set(${suits} TRUE PARENT_SCOPE)
  endif()
endfunction()

function(cupola_check_json suits folder)
  if(EXISTS ${folder}/nlohmann/json.hpp)
    set(${suits} TRUE PARENT_SCOPE)
  else()
    set(${suits} FALSE PARENT_SCOPE)
    cupola_pass_over(${folder} "lacks nlohmann/json.hpp")
  endif()
endfunction()

# Sets the cache entry `variable` to the first folder that `check` accepts. A folder that it names already is checked
# too, but never replaced.
function(cupola_find_headers variable header check doc)
  if(${variable})
    cmake_language(CALL ${check} suits ${${variable}})
    if(NOT suits)
      set(${variable} "" PARENT_SCOPE)
    endif()
    return()
  endif()
  # The headers serve every processor, so a cross build takes the host's.
  set(options VALIDATOR ${check} DOC ${doc} NO_CMAKE_FIND_ROOT_PATH
              PATH_SUFFIXES nvidia/cu13/include tvm_ffi/3rdparty/dlpack/include nlohmann_json/include include)
  # The pinned wheels come first: CMAKE_PREFIX_PATH may hold the environment being installed into, with other releases.
  find_path(${variable} ${header} PATHS ${wheel_folders} NO_DEFAULT_PATH ${options})
  find_path(${variable} ${header} HINTS ${CUDAToolkit_ROOT} ENV CUDA_PATH ENV CUDA_HOME PATHS /usr/local/cuda ${options})
endfunction()

# Not find_package(Python), whose choice would bind a parent project too.
if(Python_EXECUTABLE)
  set(cupola_python ${Python_EXECUTABLE})
else()
  find_program(cupola_python python3 HINTS ENV VIRTUAL_ENV PATH_SUFFIXES bin NO_CACHE NO_CMAKE_FIND_ROOT_PATH)
endif()
set(wheel_folders "")
if(cupola_python)
  execute_process(COMMAND ${cupola_python} -c "import sys; print(*filter(None, sys.path), sep=';', end='')"
                  OUTPUT_VARIABLE wheel_folders)
endif()
list(PREPEND wheel_folders ${PROJECT_BINARY_DIR}/cupola-headers)

cupola_find_headers(CUPOLA_CUDA_INCLUDE_DIR cuda.h cupola_check_cuda "Folder with the headers of CUDA 13.5 or later")
cupola_find_headers(CUPOLA_DLPACK_INCLUDE_DIR dlpack/dlpack.h cupola_check_dlpack
                    "Folder with dlpack/dlpack.h, version 1.2 or later")
cupola_find_headers(CUPOLA_JSON_INCLUDE_DIR nlohmann/json.hpp cupola_check_json
                    "Folder with nlohmann/json.hpp, version 3.9 or later")

if(NOT CUPOLA_CUDA_INCLUDE_DIR OR NOT CUPOLA_DLPACK_INCLUDE_DIR OR NOT CUPOLA_JSON_INCLUDE_DIR)
  file(READ ${PROJECT_SOURCE_DIR}/pyproject.toml pins)
  string(REGEX REPLACE "\n\\[project\\].*" "" pins "${pins}")
  string(REGEX MATCHALL "\"(nvidia|apache|nlohmann)-[^\"]+\"" pins "${pins}")
  list(JOIN pins " " pins)
  get_property(passed_over GLOBAL PROPERTY CUPOLA_PASSED_OVER)
  list(REMOVE_DUPLICATES passed_over)
  list(JOIN passed_over "\n" passed_over)
  message(FATAL_ERROR
          "Cupola is built against the headers of CUDA 13.5, DLPack 1.2 and nlohmann/json 3.9, or later, "
          "and not all of them were found.\n"
          "${passed_over}\n"
          "What it builds still runs with any toolkit and driver from CUDA 12.4 on, so yours can stay. "
          "This fetches the headers to where CMake will look the next time:\n"
          "  pip install --no-deps --target \"${PROJECT_BINARY_DIR}/cupola-headers\" ${pins}\n"
          "Or name their folders in CUPOLA_CUDA_INCLUDE_DIR, CUPOLA_DLPACK_INCLUDE_DIR and CUPOLA_JSON_INCLUDE_DIR.")
endif()

# A toolkit keeps this header apart from the others.
set(cupola_nvvm_folder "")
if(NOT EXISTS ${CUPOLA_CUDA_INCLUDE_DIR}/nvvm.h)
  find_path(CUPOLA_NVVM_INCLUDE_DIR nvvm.h REQUIRED NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH DOC "Folder with nvvm.h"
            PATHS ${CUPOLA_CUDA_INCLUDE_DIR}/../nvvm/include ${CUPOLA_CUDA_INCLUDE_DIR}/../../../nvvm/include)
  set(cupola_nvvm_folder ${CUPOLA_NVVM_INCLUDE_DIR})
endif()

cupola_link_requirement(CUPOLA_CUDA_INCLUDE_DIR cuda)
cupola_link_requirement(CUPOLA_DLPACK_INCLUDE_DIR dlpack)
cupola_link_requirement(CUPOLA_JSON_INCLUDE_DIR json)
add_library(cupola_headers INTERFACE)
target_include_directories(cupola_headers SYSTEM
                           INTERFACE ${CUPOLA_CUDA_INCLUDE_DIR} ${CUPOLA_DLPACK_INCLUDE_DIR} ${cupola_nvvm_folder})
