# These need nothing of the fake driver's, so they run on a real GPU too.
target_sources(gpu_test PRIVATE exit_test.cpp threads_test.cpp)
