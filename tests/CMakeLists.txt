find_package(GTest REQUIRED)

# Optimising the tests would double the time that a build takes, and prove nothing more.
set(CMAKE_CXX_FLAGS_RELEASE -g1)
add_compile_options(-O0)

add_subdirectory(fake_driver)
add_subdirectory(fuzz)
add_subdirectory(fake_nvml)
add_subdirectory(cufile_shim)

# Builds the executable <room>_test from cpp/<room>. A room with a CMakeLists.txt can add to it there.
file(GLOB rooms CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/cpp cpp/*)
foreach(room IN LISTS rooms)
  file(GLOB sources CONFIGURE_DEPENDS cpp/${room}/*.cpp)
  if(NOT sources)
    continue()
  endif()
  add_executable(${room}_test ${sources})
  target_include_directories(${room}_test PRIVATE ${PROJECT_SOURCE_DIR}/src . cpp)
  target_link_libraries(${room}_test PRIVATE cupola cupola_headers GTest::gmock GTest::gtest_main ${CMAKE_DL_LIBS})
  if(NOT room STREQUAL gpu)
    # Once the fake driver is in the process, it is the libcuda.so.1 that Cupola finds.
    target_link_libraries(${room}_test PRIVATE -Wl,--no-as-needed fake_driver)
  endif()
  add_test(NAME ${room} COMMAND ${room}_test --gtest_brief=1)
  set_tests_properties(${room} PROPERTIES ENVIRONMENT CUPOLA_CACHE=${PROJECT_BINARY_DIR}/test-cache)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/cpp/${room}/CMakeLists.txt)
    add_subdirectory(cpp/${room})
  endif()
endforeach()
