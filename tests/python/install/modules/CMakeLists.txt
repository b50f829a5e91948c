# The extension modules that the tests import: the example, and the same functions bound in each of three ways.
cmake_minimum_required(VERSION 3.25)
project(modules LANGUAGES CXX)

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(pybind11 CONFIG REQUIRED)
find_package(cupola CONFIG REQUIRED)

Python_add_library(with_cpython MODULE WITH_SOABI with_cpython.cpp)
Python_add_library(with_pybind11 MODULE WITH_SOABI with_pybind11.cpp)
target_link_libraries(with_pybind11 PRIVATE pybind11::headers)
nanobind_add_module(with_nanobind NB_SUPPRESS_WARNINGS with_nanobind.cpp)
foreach(module with_cpython with_pybind11 with_nanobind)
  target_link_libraries(${module} PRIVATE cupola::cupola)
  target_compile_options(${module} PRIVATE -Werror)
endforeach()

add_subdirectory(../../../../examples/extension example)
