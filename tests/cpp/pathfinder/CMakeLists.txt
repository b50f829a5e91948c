add_dependencies(pathfinder_test slow_library)
set_property(SOURCE toolkit_test.cpp TARGET_DIRECTORY pathfinder_test
             PROPERTY COMPILE_DEFINITIONS SLOW_LIBRARY="$<TARGET_FILE:slow_library>")
