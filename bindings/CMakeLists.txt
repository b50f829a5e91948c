# Generates each library's tables and stubs, and builds them and the marshaller into extension modules.

set(package ${CUPOLA_PACKAGE_DIR}/bindings)
file(GLOB generator CONFIGURE_DEPENDS generator/*.py shims/*.h shims/*/*.h)
file(GLOB annotations CONFIGURE_DEPENDS annotations/*.toml)
file(GLOB sources CONFIGURE_DEPENDS marshaller/*.cpp)

foreach(notes IN LISTS annotations)
  cmake_path(GET notes STEM name)
  set(source ${PROJECT_SOURCE_DIR}/python/cupola/bindings/${name}.py)
  set(tables ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  add_custom_command(OUTPUT ${tables} ${package}/${name}.pyi
                     COMMAND ${Python_EXECUTABLE} -B -m generator ${notes} --source ${source}
                             --cuda ${CUPOLA_CUDA_INCLUDE_DIR} --system ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES}
                             --tables ${tables} --stubs ${package}/${name}.pyi
                     DEPENDS ${notes} ${source} ${generator} ${CUPOLA_CUDA_INCLUDE_DIR}/cuda.h
                     WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
                     COMMENT "Generating cupola.bindings.${name}"
                     VERBATIM)
  list(APPEND all_tables ${tables})
  list(APPEND stubs ${package}/${name}.pyi)
endforeach()

list(REMOVE_ITEM all_tables ${CMAKE_CURRENT_BINARY_DIR}/driver.cpp)
Python_add_library(_libraries MODULE WITH_SOABI libraries.cpp ${all_tables})
Python_add_library(_native MODULE WITH_SOABI ${sources} ${CMAKE_CURRENT_BINARY_DIR}/driver.cpp)
foreach(module IN ITEMS _libraries _native)
  target_include_directories(${module} PRIVATE marshaller)
  target_link_libraries(${module} PRIVATE cupola_python_support cupola_headers)
  target_compile_options(${module} PRIVATE -fno-plt)
  set_target_properties(${module} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/../lib
                                             CXX_VISIBILITY_PRESET hidden)
endforeach()
set_source_files_properties(interposer.cpp marshaller/recording.cpp marshaller/resolve.cpp marshaller/tools.cpp
                            PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/src)
add_dependencies(_native _libraries)
add_dependencies(python _native)

add_library(cupola_interposer MODULE interposer.cpp)
target_link_libraries(cupola_interposer PRIVATE cupola)
set_target_properties(cupola_interposer PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CUPOLA_PACKAGE_DIR}/lib INSTALL_RPATH $ORIGIN)
# All that cupola.emulate() loads.
add_dependencies(_pathfinder cupola_interposer emulated_driver)

if(CUPOLA_IN_WHEEL)
  install(TARGETS cupola_interposer DESTINATION cupola/lib)
  install(TARGETS _libraries _native DESTINATION cupola/bindings)
  install(FILES ${stubs} DESTINATION cupola/bindings)
endif()
