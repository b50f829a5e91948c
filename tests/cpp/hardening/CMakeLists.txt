# These need nothing of the test driver's, so they run on a real GPU and on the emulated one too.
target_sources(gpu_test PRIVATE exit_test.cpp threads_test.cpp)
# Their threads use the same bytes on different streams, on purpose.
add_test(NAME gpu_unchecked COMMAND gpu_test --gtest_brief=1 --gtest_filter=${unchecked})
set_tests_properties(gpu_unchecked PROPERTIES ENVIRONMENT
                     "${environment};CUPOLA_DRIVER=emulated;CUPOLA_EMULATOR_CHECKS=off")
