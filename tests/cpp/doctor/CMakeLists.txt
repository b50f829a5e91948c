target_link_libraries(doctor_test PRIVATE -Wl,--no-as-needed fake_nvml)
