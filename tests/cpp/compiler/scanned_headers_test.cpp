#include "compiler/source/scanned_headers.hpp"

#include "cupola/compiler/program.hpp"
#include "cupola/pathfinder/toolkit.hpp"
#include "cupola/support/text.hpp"
#include "io/scratch.hpp"
#include "testing.hpp"

namespace cupola::compiler {
namespace {

TEST(ScannedHeaders, AToolkitHeaderIsScannedAgainOnlyIfItsStateDiffers) {
  const std::string path = pathfinder::toolkit().include_dirs.front() / "cuda_fp16.h";
  const io::Scratch scratch;
  int serial = 0;
  // The folder's name makes each a miss, whatever earlier runs have cached.
  const auto miss = [&] {
    Program(concat("#include <cuda_fp16.h>\n// ", scratch.root().native(), ' ', ++serial), {.arch = "sm_90"}).compile();
    return recall_header(path);
  };
  const auto first = miss();
  ASSERT_TRUE(first);
  EXPECT_FALSE(first->includes.headers.empty());
  EXPECT_EQ(miss(), first);

  remember_header(path, std::make_shared<const ScannedHeader>(ScannedHeader{"of an older file", {}}));
  const auto again = miss();
  EXPECT_EQ(again->state, first->state);
  EXPECT_EQ(again->includes.headers.size(), first->includes.headers.size());
}

}  // namespace
}  // namespace cupola::compiler
