# Settings for building Cupola itself, which a project that adds it as a subdirectory does not want.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

# Relative paths let checkouts in different folders share one cache.
find_program(CUPOLA_CCACHE ccache)
if(CUPOLA_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1
                                  CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
                                  ${CUPOLA_CCACHE})
endif()

find_program(CUPOLA_LLD ld.lld)
if(CUPOLA_LLD AND CMAKE_BUILD_TYPE STREQUAL Debug AND NOT CMAKE_CROSSCOMPILING)
  add_link_options(-fuse-ld=lld)
endif()

# A build tree can be copied to a machine with a GPU and run there.
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
