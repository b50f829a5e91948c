# The emulated GPU's libcuda.so.1. The tests build a second one from the same objects, with their layer on top.
include(Tables.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(emulated_driver_objects OBJECT ${sources})
set_target_properties(emulated_driver_objects PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
cupola_unite(emulated_driver_objects)
target_include_directories(emulated_driver_objects PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(emulated_driver_objects PUBLIC emulator_engine cupola_headers ${CMAKE_DL_LIBS})
# Its threads outlive any dlclose.
target_link_options(emulated_driver_objects INTERFACE LINKER:-z,nodelete LINKER:-Bsymbolic
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
cupola_precompile(emulated_driver_objects <cuda.h> <cudaTypedefs.h> <chrono> <condition_variable> <set> <thread>)
set_source_files_properties(core/exports.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)

add_library(emulated_driver SHARED)
target_link_libraries(emulated_driver PRIVATE emulated_driver_objects)
set_target_properties(emulated_driver PROPERTIES PREFIX "" OUTPUT_NAME libcuda SUFFIX .so.1
                                                 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/emulator)
