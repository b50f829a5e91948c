# The engine of the emulated GPU. It holds its own copy of what it needs from src/, so that it does not link libcupola.
file(GLOB engine_sources CONFIGURE_DEPENDS checks/*.cpp execute/*.cpp instructions/*.cpp memory/*.cpp program/*.cpp)
foreach(source ptx/operand_parser ptx/syntax ptx/tokens support/demangle support/files support/limits support/paths
               support/strings support/symbol_tree support/text)
  list(APPEND engine_sources ${PROJECT_SOURCE_DIR}/src/${source}.cpp)
endforeach()
add_library(emulator_engine STATIC ${engine_sources})
set_target_properties(emulator_engine PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
cupola_unite(emulator_engine)
target_include_directories(emulator_engine PUBLIC . ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(emulator_engine PUBLIC Threads::Threads)
# Unoptimised, it is too slow to test with. Each PTX instruction rounds by itself, so nothing may be fused.
target_compile_options(emulator_engine PRIVATE -O2 -ffp-contract=off -fno-math-errno -fno-trapping-math
                                               -fno-strict-aliasing)
# The loops over lanes are vectorised, and then unrolled whole.
target_compile_options(emulator_engine PRIVATE $<IF:$<CXX_COMPILER_ID:GNU>,-fpeel-loops;-fvect-cost-model=dynamic,-Wno-pass-failed>)
# The driver keeps only those parts of src/ that it calls.
target_compile_options(emulator_engine PRIVATE -ffunction-sections)
target_link_options(emulator_engine INTERFACE LINKER:--gc-sections)
cupola_precompile(emulator_engine <bitset> <chrono> <cmath> <deque> <set> <thread> <unordered_set> <variant>)
