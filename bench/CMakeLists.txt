# Each C++ file is a library of loops, which the Python benchmarks load so as to time C and Python side by side.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_library(${name}_bench MODULE ${source})
  set_target_properties(${name}_bench PROPERTIES OUTPUT_NAME ${name} PREFIX "")
  target_include_directories(${name}_bench PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name}_bench PRIVATE cupola cupola_headers)
endforeach()
