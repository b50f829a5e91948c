execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)
cupola_link_requirement(NB_DIR nanobind)

# The build tree holds an importable package: the extension modules beside links to the Python source.
set(CUPOLA_PACKAGE_DIR ${PROJECT_BINARY_DIR}/python/cupola CACHE INTERNAL "")
file(GLOB_RECURSE old_links ${CUPOLA_PACKAGE_DIR}/*.py)
foreach(link IN LISTS old_links)
  if(NOT EXISTS ${link})
    file(REMOVE ${link})
  endif()
endforeach()
file(GLOB_RECURSE package_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/cupola
     cupola/*.py cupola/*.pyi cupola/*.cu cupola/py.typed)
foreach(name IN LISTS package_files)
  cmake_path(GET name PARENT_PATH folder)
  file(MAKE_DIRECTORY ${CUPOLA_PACKAGE_DIR}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/cupola/${name} ${CUPOLA_PACKAGE_DIR}/${name} SYMBOLIC)
endforeach()

# As in a wheel, it also holds what another extension module is built against.
if(NOT CUPOLA_IN_WHEEL)
  export(TARGETS cupola NAMESPACE cupola:: FILE ${CUPOLA_PACKAGE_DIR}/lib/cmake/cupola/cupola-config.cmake)
  include(CMakePackageConfigHelpers)
  write_basic_package_version_file(${CUPOLA_PACKAGE_DIR}/lib/cmake/cupola/cupola-config-version.cmake
                                   COMPATIBILITY AnyNewerVersion)
  foreach(name libcupola.so libcupola.so.${CUPOLA_SOVERSION})
    file(CREATE_LINK ../../../${name} ${CUPOLA_PACKAGE_DIR}/lib/${name} SYMBOLIC)
  endforeach()
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${CUPOLA_PACKAGE_DIR}/include SYMBOLIC)
endif()

# What every extension module needs from CPython alone: the GIL, warnings, exit, the common exceptions.
file(GLOB support_sources CONFIGURE_DEPENDS src/interpreter/*.cpp)
add_library(cupola_python_support STATIC ${support_sources})
set_target_properties(cupola_python_support PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
target_include_directories(cupola_python_support PUBLIC src)
target_link_libraries(cupola_python_support PUBLIC cupola Python::Module)
# For daemon threads at exit: see src/interpreter/shutdown.cpp.
target_link_options(cupola_python_support INTERFACE LINKER:--wrap=__gxx_personality_v0)
if(NB_FREE_THREADED)
  # A thread that waited on a static's guard would hold the binding lock, which the thread inside needs to go on.
  target_compile_options(cupola_python_support PUBLIC -fno-threadsafe-statics)
endif()
cupola_unite(cupola_python_support)

include(OptionFields.cmake)

add_custom_target(python)

# Builds the module cupola.<name>, with its stubs, from the files in src/ that match the remaining arguments.
function(cupola_add_module name domain)
  list(TRANSFORM ARGN PREPEND src/)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  nanobind_add_module(${name} NB_STATIC FREE_THREADED NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN ${domain} ${sources})
  cupola_unite(${name})
  target_link_libraries(${name} PRIVATE cupola_python_support cupola_headers)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CUPOLA_PACKAGE_DIR} INSTALL_RPATH $ORIGIN/lib)
  nanobind_add_stub(${name}_stub MODULE cupola.${name} OUTPUT ${CUPOLA_PACKAGE_DIR}/${name}.pyi INCLUDE_PRIVATE
                    PATTERN_FILE ${CMAKE_CURRENT_SOURCE_DIR}/stubs.pat PYTHON_PATH ${PROJECT_BINARY_DIR}/python
                    DEPENDS ${name} stubs.pat)
  add_dependencies(python ${name}_stub)
  if(CUPOLA_IN_WHEEL)
    install(TARGETS ${name} DESTINATION cupola)
    install(FILES ${CUPOLA_PACKAGE_DIR}/${name}.pyi DESTINATION cupola)
  endif()
endfunction()

# Modules of one domain share their exception translators, and the last to be imported wins.
cupola_add_module(_pathfinder cupola_pathfinder pathfinder_module.cpp)
cupola_add_module(_core cupola core_module.cpp demo.cpp extension.cpp binding/*.cpp runtime/*.cpp memory/*.cpp array/*.cpp
                  texture/*.cpp compiler/*.cpp launch/*.cpp graph/*.cpp tune/*.cpp io/*.cpp)
cupola_precompile(_core <nanobind/nanobind.h> <nanobind/stl/optional.h> <nanobind/stl/string.h>)
cupola_add_module(_system cupola system_module.cpp binding/binding.cpp binding/classes.cpp binding/enums.cpp
                  nvml/*.cpp checkpoint/*.cpp)
add_dependencies(_system _core)
add_dependencies(_core cupola_worker)

# NVML's enums are written once, in C++.
set(header ${PROJECT_SOURCE_DIR}/include/cupola/nvml/readings.hpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header} nvml_enums.py)
foreach(language IN ITEMS python cpp)
  execute_process(COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/nvml_enums.py ${header} ${language}
                  OUTPUT_VARIABLE ${language}_text COMMAND_ERROR_IS_FATAL ANY)
endforeach()
file(CONFIGURE OUTPUT ${CUPOLA_PACKAGE_DIR}/core/system/typing.py CONTENT "${python_text}" @ONLY)
file(CONFIGURE OUTPUT generated/nvml_enums.inc CONTENT "${cpp_text}" @ONLY)
target_include_directories(_system PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
if(CUPOLA_IN_WHEEL)
  install(FILES ${CUPOLA_PACKAGE_DIR}/core/system/typing.py DESTINATION cupola/core/system)
  # With it, CUPOLA_DRIVER=emulated holds for programs that never import Cupola.
  install(FILES cupola-emulate.pth DESTINATION .)
  if(SKBUILD_STATE STREQUAL editable)
    install(FILES cupola-editable.pth DESTINATION .)
  endif()
endif()

# The tests build these as outside projects. This target is never built: it gives clang-tidy their flags.
if(CUPOLA_BUILD_TESTS)
  file(GLOB outside CONFIGURE_DEPENDS ../examples/extension/*.cpp ../tests/python/install/*/*.cpp)
  add_library(outside_sources OBJECT EXCLUDE_FROM_ALL ${outside})
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import pybind11; print(pybind11.get_include(), end='')"
                  OUTPUT_VARIABLE pybind11_include ERROR_QUIET)
  target_include_directories(outside_sources SYSTEM PRIVATE ${NB_DIR}/include ${pybind11_include})
  target_link_libraries(outside_sources PRIVATE cupola Python::Module)
endif()
