// What an error adds to the driver's status.

#include "api/driver_log.hpp"
#include "cupola/api/status.hpp"
#include "cupola/cupola.hpp"
#include "testing.hpp"

namespace cupola {
namespace {

TEST(DriverLog, GivesTheMessagesOfThisThreadsCall) {
  constexpr const char* kLog =
      "[07:57:07.238][11][CUDA][E] An earlier cause\n"
      "[07:57:07.238][11][CUDA][E] Returning 1 (CUDA_ERROR_INVALID_VALUE) from cuMemFree_v2\n"
      "[07:57:07.238][11][CUDA][E] The block is [too] large\n"
      "[07:57:07.238][111][CUDA][E] Another thread's\n"
      "[07:57:07.238][11][CUDA][E] Returning 1 (CUDA_ERROR_INVALID_VALUE) from cuLaunchKernel\n";
  EXPECT_EQ(api::find_in_driver_log(kLog, "11", 1, "cuLaunchKernel"), "The block is [too] large");
  EXPECT_EQ(api::find_in_driver_log(kLog, "11", 1, "cuMemFree"), "An earlier cause");
  EXPECT_EQ(api::find_in_driver_log(kLog, "11", 2, "cuLaunchKernel"), "");
  EXPECT_EQ(api::find_in_driver_log(kLog, "111", 1, "cuLaunchKernel"), "");
}

class Faults : public FakeDriverTest {};

TEST_F(Faults, AnIllegalAddressNamesTheLastKernels) {
  const Module ops("template <int> __global__ void k() {}");
  for (const char* name : {"k<1>", "k<2>", "k<3>", "k<4>", "k<4>", "k<5>"}) launch({.grid = 1, .block = 1}, ops[name]);
  EXPECT_THAT(api::describe_driver_status(700).meaning, HasSubstr("first: k<5>, k<4>, k<3>, k<2>. "));
}

}  // namespace
}  // namespace cupola
