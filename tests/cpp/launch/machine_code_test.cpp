// A cubin with no PTX does not show whether its kernel follows an address that is stored in an array.

#include <elf.h>

#include "compiler/compiler_test.hpp"
#include "cupola/cupola.hpp"
#include "cupola/launch/tracing.hpp"
#include "cupola/tune/autotune.hpp"

namespace cupola {
namespace {

class MachineCode : public CompilerTest {
 protected:
  static ModuleKernel compiled(const char* source) {
    std::string image = Program(source).compile().with_signatures();
    // The emulated GPU finds a cubin's PTX by its bytes, so one byte of padding hides it.
    image[EI_NIDENT - 1] = 1;
    return Module::from_parts({ObjectCode(CodeType::cubin, image)})["k"];
  }
};

constexpr const char* kFollows = "__global__ void k(long long* table) { ++*(int*)*table; }";

TEST_F(MachineCode, IsTracedOnlyIfNoArrayCanHoldAnAddress) {
  const AbstractArray wide(dtype_of<long long>(), {1}), narrow(dtype_of<int>(), {1});
  const std::array table{to_argument(wide)}, plain{to_argument(narrow)};
  const ModuleKernel follows = compiled(kFollows);
  EXPECT_THAT(trace_effects(follows, table, Device(0)).unseen_memory, HasSubstr("from source or PTX"));
  EXPECT_EQ(trace_effects(compiled("__global__ void k(int* x) { *x = 1; }"), plain, Device(0)).unseen_memory, "");
}

TEST_F(MachineCode, IsNotTunedIfAnArrayCanHoldAnAddress) {
  const TunedKernel tuned(compiled(kFollows), combinations({{"block", {"1", "2"}}}), {.store = false});
  const TuningHooks hooks{.shape = [](std::size_t index) { return LaunchConfig{.block = index + 1}; }};
  EXPECT_ERROR(launch(tuned, hooks, zeros<long long>({1})), ValueError, "from source or PTX");
}

}  // namespace
}  // namespace cupola
