set_source_files_properties(cache_test.cpp TARGET_DIRECTORY compiler_test PROPERTIES
                            COMPILE_DEFINITIONS CUPOLA_TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data")
