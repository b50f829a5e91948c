add_library(fake_nvml SHARED nvml.cpp)
set_target_properties(fake_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1)
target_link_libraries(fake_nvml PRIVATE cupola_headers Threads::Threads)
target_include_directories(fake_nvml PUBLIC ..)
