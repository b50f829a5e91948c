target_link_libraries(nvml_test PRIVATE -Wl,--no-as-needed fake_nvml)
