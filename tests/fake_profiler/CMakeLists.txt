add_library(fake_profiler MODULE profiler.cpp)
target_link_libraries(fake_profiler PRIVATE cupola_headers)
