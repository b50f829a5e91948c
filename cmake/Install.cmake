# Installs the library, its headers and a package for find_package(cupola). A wheel holds them under cupola/.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

if(CUPOLA_IN_WHEEL)
  set(CMAKE_INSTALL_LIBDIR cupola/lib)
  set(CMAKE_INSTALL_INCLUDEDIR cupola/include)
endif()
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/cupola)

if(CUPOLA_IN_WHEEL)
  # A wheel cannot hold a link, so there -lcupola finds a linker script.
  set(namelink NAMELINK_SKIP)
  file(WRITE ${PROJECT_BINARY_DIR}/libcupola.ld "INPUT(libcupola.so.${CUPOLA_SOVERSION})\n")
  install(FILES ${PROJECT_BINARY_DIR}/libcupola.ld DESTINATION ${CMAKE_INSTALL_LIBDIR} RENAME libcupola.so)
else()
  set(namelink "")
endif()
install(TARGETS cupola EXPORT cupola LIBRARY ${namelink} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
# In a folder of its own, so that the loader never takes it for NVIDIA's libcuda.so.1.
install(TARGETS emulated_driver LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/cupola/emulator)
install(TARGETS cupola_worker RUNTIME DESTINATION ${CMAKE_INSTALL_LIBDIR}/cupola)
install(DIRECTORY include/cupola DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT cupola NAMESPACE cupola:: FILE cupola-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(cupola-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/cupola-config-version.cmake DESTINATION ${package_dir})
