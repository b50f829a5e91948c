add_library(slow_library SHARED slow_library.cpp)
# It stands for libnppc, whose soname is checked.
set_target_properties(slow_library PROPERTIES OUTPUT_NAME nppc SOVERSION 13)
