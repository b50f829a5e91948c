file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(test_driver SHARED ${sources})
set_target_properties(test_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
target_include_directories(test_driver PUBLIC ..)
target_link_libraries(test_driver PRIVATE emulated_driver_objects)
cupola_precompile(test_driver <cuda.h> <cudaTypedefs.h> <chrono> <condition_variable> <set> <thread>)
# So that the tests also redirect an import whose table is read-only.
target_link_options(test_driver PRIVATE LINKER:-z,relro,-z,now)
