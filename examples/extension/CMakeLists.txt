cmake_minimum_required(VERSION 3.25)
project(scaling LANGUAGES CXX)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(cupola CONFIG REQUIRED)

nanobind_add_module(scaling scaling.cpp)
target_link_libraries(scaling PRIVATE cupola::cupola)

# The module is installed beside the cupola package, and uses the library in it.
set_target_properties(scaling PROPERTIES INSTALL_RPATH $ORIGIN/cupola/lib)
install(TARGETS scaling DESTINATION .)
