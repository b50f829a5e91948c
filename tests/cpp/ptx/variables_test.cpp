#include "ptx/variables.hpp"

#include "testing.hpp"

namespace cupola::ptx {
namespace {

constexpr const char* kText = R"(.version 8.0
.target sm_80
.address_size 64
.global .align 4 .u32 bar;
.const .align 4 .b8 table[8] = {1, 2};
.const .align 4 .b8 own[4];
.global .align 8 .u64 at = generic(own);
.visible .entry k()
{
  bar.sync 0;
  ld.global.u32 %r1, [bar];
  ld.const.u32 %r2, [table+4];
  ld.const.u32 %r3, [own];
}
)";

TEST(Variables, AreReachedThroughPointers) {
  EXPECT_THAT(redirect_variables(kText, {{"bar", "p"}}),
              AllOf(HasSubstr(".visible .const .align 8 .u64 p;"), HasSubstr("ld.const.u64 %p, [p];\n  bar.sync 0;"),
                    HasSubstr("%r1, [%p]"), HasSubstr("ld.const.u32 %r2"), Not(HasSubstr(".u32 bar;"))));
}

TEST(Variables, OneConstantTakesAllToGlobalMemory) {
  EXPECT_THAT(redirect_variables(kText, {{"table", "p"}}),
              AllOf(HasSubstr("ld.global.nc.u32 %r2, [%p+4]"), HasSubstr("ld.global.nc.u32 %r3, [own]"),
                    HasSubstr(".global .align 4 .b8 own[4]"), HasSubstr("ld.const.u64 %p")));
  EXPECT_ERROR(redirect_variables(kText, {{"own", "p"}}), ValueError, "of at is the address of own");
}

TEST(Variables, RenamingLeavesOpcodesAlone) {
  EXPECT_THAT(rename_variables(kText, {{"bar", "b2"}, {"own", "o2"}}),
              AllOf(HasSubstr(".u32 b2;"), HasSubstr("bar.sync"), HasSubstr("[b2]"), HasSubstr("generic(o2)")));
}

}  // namespace
}  // namespace cupola::ptx
