# The program in which the library runs NVIDIA's compilers. The library looks for it beside itself.
add_executable(cupola_worker main.cpp)
target_include_directories(cupola_worker PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(cupola_worker PRIVATE cupola)
set_target_properties(cupola_worker PROPERTIES OUTPUT_NAME cupola-worker RUNTIME_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:cupola>
                                               BUILD_RPATH_USE_ORIGIN ON INSTALL_RPATH $ORIGIN/..)
