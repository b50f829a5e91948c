target_link_libraries(system_test PRIVATE -Wl,--no-as-needed fake_nvml)
