#include <gmock/gmock.h>

#include <cerrno>
#include <fstream>

#include "cupola/support/error.hpp"
#include "cupola/support/files.hpp"
#include "cupola/support/text.hpp"
#include "cupola/support/version.hpp"

namespace cupola {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Property;
using testing::Throws;
using testing::ThrowsMessage;

TEST(Text, ConcatenatesEveryKindOfPiece) {
  EXPECT_EQ(concat("a", std::string("b"), 'c', -1, 2U, 0.5, Version{13, 0}, std::filesystem::path("/x")),
            "abc-120.513.0/x");
}

TEST(Text, JoinsUpToALimit) {
  EXPECT_EQ(join({"a", "b", "c"}), "a, b, c");
  EXPECT_EQ(join({"a", "b", "c"}, ", ", 2), "a, b and 1 more");
}

TEST(Text, SplitsAndTrims) {
  EXPECT_THAT(split("a::b", ':'), ElementsAre("a", "", "b"));
  EXPECT_EQ(trim(" \ta b\r\n"), "a b");
  EXPECT_EQ(trim("  "), "");
}

TEST(Text, FormatsSizes) {
  EXPECT_EQ(format_bytes(1023), "1023 bytes");
  EXPECT_EQ(format_bytes(3 << 29), "1.5 GiB");
  EXPECT_EQ(format_bytes(UINT64_MAX), "16.0 EiB");
}

TEST(Text, DemanglesOnlyMangledNames) {
  EXPECT_EQ(demangle("_Z4fillPffi"), "fill(float*, float, int)");
  EXPECT_EQ(demangle("f"), "f");
}

TEST(Version, ComparesByNumber) {
  EXPECT_GT(*Version::parse("12.10"), *Version::parse("12.9.86"));
  EXPECT_EQ(Version::from_cuda(12040).string(), "12.4");
  for (const char* text : {"", "12.", "12.x", "-1", "99999999999"}) EXPECT_FALSE(Version::parse(text)) << text;
}

TEST(Files, ReadsWholeFilesUpToALimit) {
  const std::string path = testing::TempDir() + "cupola_read_file";
  const std::string bytes(10000, '\0');
  std::ofstream(path) << bytes;
  EXPECT_EQ(read_file(path, 10000), bytes);
  EXPECT_THAT([&] { read_file(path, 9999); }, Throws<FileError>(Property(&Error::code, EFBIG)));
  std::filesystem::remove(path);
  EXPECT_THAT([&] { read_file(path); }, ThrowsMessage<FileError>(HasSubstr(path)));
}

TEST(Files, ReadsFilesThatReportNoSize) {
  EXPECT_THAT(read_file("/proc/self/status"), HasSubstr("Pid:"));
  EXPECT_THROW(read_file("/dev/zero", 1 << 20), FileError);
}

}  // namespace
}  // namespace cupola
