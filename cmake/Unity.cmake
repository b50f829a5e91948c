# Has a target compile the files of each folder as one, which takes a third of the time. So two files in a folder must
# not give one name to private things. A file with compile settings of its own stays apart.
function(cupola_unite target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${CUPOLA_UNITY} UNITY_BUILD_MODE GROUP)
  # GCC takes the files that a unity file includes for headers.
  target_compile_options(${target} PRIVATE $<$<AND:$<BOOL:${CUPOLA_UNITY}>,$<CXX_COMPILER_ID:GNU>>:-Wno-subobject-linkage>)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${group})
  endforeach()
endfunction()
