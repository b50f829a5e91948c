# The ordinary build only compiles the targets, so that they are linted and stay current. `make fuzz` runs them.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(fuzz_targets OBJECT ${sources})
target_include_directories(fuzz_targets PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/emulator)
target_link_libraries(fuzz_targets PRIVATE cupola)
