add_library(cufile_shim MODULE shim.cpp)
target_link_libraries(cufile_shim PRIVATE ${CMAKE_DL_LIBS})
