# Optimising the tests would double the time that a build takes, and prove nothing more.
set(CMAKE_CXX_FLAGS_RELEASE -g1)
add_compile_options(-O0)

set(CUPOLA_GOOGLETEST_SOURCE "" CACHE PATH "GoogleTest's source, for a processor that it is not installed for")
if(CUPOLA_GOOGLETEST_SOURCE)
  set(INSTALL_GTEST OFF)
  add_subdirectory(${CUPOLA_GOOGLETEST_SOURCE} googletest EXCLUDE_FROM_ALL SYSTEM)
else()
  find_package(GTest REQUIRED)
endif()

add_subdirectory(test_driver)
add_subdirectory(fuzz)
add_subdirectory(fake_nvml)
add_subdirectory(fake_profiler)
add_subdirectory(cufile_shim)
add_subdirectory(slow_library)

# A program under qemu-user cannot start another of its kind, so a script takes the worker's place. The link gives the
# process the worker's name.
if(CMAKE_CROSSCOMPILING_EMULATOR)
  set(options ${CMAKE_CROSSCOMPILING_EMULATOR})
  list(POP_FRONT options emulator)
  list(JOIN options " " options)
  find_program(CUPOLA_QEMU ${emulator} REQUIRED)
  file(CREATE_LINK ${CUPOLA_QEMU} ${CMAKE_CURRENT_BINARY_DIR}/cupola-worker SYMBOLIC)
  set_target_properties(cupola_worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/worker)
  set(script [[#!/bin/sh
here=$(dirname "$0")
exec "$here/tests/cupola-worker" @options@ "$here/worker/cupola-worker"
]])
  string(CONFIGURE "${script}" script @ONLY)
  file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/cupola-worker CONTENT "${script}"
       FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
endif()

# The tests in gpu_test that ctest runs with the emulator's checks off.
set(unchecked ExitDeathTest.*:Threads.*)

add_library(sanitizer_settings OBJECT cpp/sanitizers.cpp)

# Builds the executable <folder>_test from cpp/<folder>. A folder with a CMakeLists.txt can add to it there.
file(GLOB folders CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/cpp cpp/*)
foreach(folder IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS cpp/${folder}/*.cpp)
  if(NOT sources)
    continue()
  endif()
  add_executable(${folder}_test ${sources})
  target_include_directories(${folder}_test PRIVATE ${PROJECT_SOURCE_DIR}/src . cpp)
  target_link_libraries(${folder}_test PRIVATE sanitizer_settings cupola cupola_headers GTest::gmock GTest::gtest_main
                                               ${CMAKE_DL_LIBS})
  add_dependencies(${folder}_test cupola_worker)
  if(NOT first_test)
    set(first_test ${folder}_test)
    cupola_precompile(${first_test} <gmock/gmock.h>)
  elseif(CUPOLA_PRECOMPILE)
    target_precompile_headers(${folder}_test REUSE_FROM ${first_test})
  endif()
  set(environment CUPOLA_CACHE=${PROJECT_BINARY_DIR}/test-cache)
  if(folder STREQUAL gpu)
    add_dependencies(gpu_test emulated_driver)
    list(APPEND environment CUPOLA_DRIVER=emulated GTEST_FILTER=-${unchecked})
  elseif(folder STREQUAL emulation)
    add_dependencies(emulation_test emulated_driver)
  elseif(folder STREQUAL driver)
    target_link_libraries(driver_test PRIVATE emulated_driver)
    target_include_directories(driver_test PRIVATE ${PROJECT_SOURCE_DIR}/emulator)
    list(APPEND environment CUPOLA_EMULATOR_DEVICES=2)
  else()
    # Once the test driver is in the process, it is the libcuda.so.1 that Cupola finds.
    target_link_libraries(${folder}_test PRIVATE -Wl,--no-as-needed test_driver)
  endif()
  add_test(NAME ${folder} COMMAND ${folder}_test --gtest_brief=1)
  set_tests_properties(${folder} PROPERTIES ENVIRONMENT "${environment}")
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/cpp/${folder}/CMakeLists.txt)
    add_subdirectory(cpp/${folder})
  endif()
endforeach()
