#include <sys/stat.h>

#include "compiler/compiler_test.hpp"
#include "compiler/source/source_text.hpp"
#include "cupola/compiler/program_cache.hpp"
#include "cupola/launch/compile_kernel.hpp"
#include "cupola/pathfinder/toolkit.hpp"
#include "cupola/support/text.hpp"

namespace cupola {
namespace {

namespace fs = std::filesystem;

class HeadersTest : public CompilerTest {
 protected:
  static constexpr const char* kAnswer = "\n__device__ int answer = VALUE;\n";
  static constexpr const char* kMark = "\xef\xbb\xbf";

  static void define(const fs::path& header, int value, const std::string& start = "") {
    write(header, start + "#define VALUE " + std::to_string(value) + "\n");
  }

  static int answer(const ObjectCode& code) { return std::stoi(code.code().substr(code.code().find("answer = ") + 9)); }
  static int answer(const Program& program) { return answer(program.compile(CodeType::ptx)); }

  /// What VALUE is, after `text`.
  static int value(const std::string& text, const ProgramOptions& options = {}) {
    return answer(compile(text + kAnswer, options));
  }

  static Program file(const fs::path& path, const std::string& text, ProgramOptions options = {}) {
    write(path, text + kAnswer);
    options.arch = "sm_90";
    return Program::from_file(path, options);
  }
};

TEST_F(HeadersTest, NeitherANameNorAChangeOfFolderMovesTheSearch) {
  define("src/v.h", 1);
  define("v.h", 2);
  define("other/src/v.h", 3);
  define("other/v.h", 4);
  const Program plain = file("src/k.cu", "#include \"v.h\"");
  const Program named = file("src/k.cu", "#include \"v.h\"", {.name = "other/matmul"});
  const Program text(std::string("#include \"v.h\"") + kAnswer, {.arch = "sm_90"});
  const Program searched(std::string("#include <v.h>") + kAnswer, {.arch = "sm_90", .include_path = {"src"}});
  const Program ahead(kAnswer, {.arch = "sm_90", .pre_include = {"v.h"}});
  const Program broken = file("src/bad.cu", "\n#error no", {.name = "a \"name\""});
  for (const char* folder : {"other", ".."}) {
    fs::current_path(folder);
    clear_cache();
    EXPECT_EQ((std::array{answer(plain), answer(named), answer(text), answer(searched), answer(ahead)}),
              (std::array{1, 1, 2, 1, 2}));
    EXPECT_ERROR(answer(broken), CompileError, "\na \"name\"(2): ");
  }
}

TEST_F(HeadersTest, ALoadedKernelIsNotReusedForTheSameTextInAnotherFolder) {
  const std::string source = "#include \"t.h\"\n__global__ void k(T) {}";
  for (const std::string type : {"int", "float"}) {
    write(type + "/t.h", "typedef " + type + " T;");
    write(type + "/k.cu", source);
    EXPECT_EQ(kernel_from_file(Device(0), type + "/k.cu", "k", {.name = "same"}).signature().string(),
              "k(" + type + ")");
    fs::current_path(type);
    EXPECT_EQ(kernel(Device(0), source, "k").signature().string(), "k(" + type + ")");
    fs::current_path("..");
  }
  clear_loaded_kernels();
}

TEST_F(HeadersTest, HowAHeaderIsSavedChangesNothing) {
  write("cr.h", "// A comment\r#define VALUE 1\r");
  EXPECT_EQ(value("#include \"cr.h\""), 1);
  write("blank.h", "#define ONE 0 \\ \t\n + 1\nconstexpr int VALUE = ONE + sizeof(R\"(\\ \n)\");\n");
  EXPECT_EQ(value("#include \"blank.h\""), 5);

  define("a/v.h", 2, kMark);
  write("a/a.h", "#include \"v.h\"\n");
  write("b/b.h", "#if __has_include(\"v.h\")\n#error found\n#endif\n");
  EXPECT_EQ(value("#include \"a/a.h\"\n#include \"b/b.h\""), 2);
  EXPECT_EQ(value("#include NAME", {.define_macro = {"NAME=\"a/v.h\""}}), 2);
  EXPECT_EQ(value("", {.pre_include = {"a/v.h"}}), 2);

  // One of the user's that takes the place of one of the toolkit's.
  write("own/cuda/std/version", kMark + std::string("#error the user's own\r"));
  EXPECT_ERROR(value("#include <cuda/std/cstdint>", {.include_path = {"own"}}), CompileError,
               "directive: the user's own");
}

TEST_F(HeadersTest, OneComputedIncludeCanNameManyHeaders) {
  write("sub/each.h", "#include NAME\n#undef NAME\n");
  write("sub/one.h", "1 +\n");
  write("inc/two.h", kMark + std::string("20 +\n"));
  const char* source =
      "constexpr int VALUE =\n#define NAME \"one.h\"\n#include \"sub/each.h\"\n"
      "#define NAME <two.h>\n#include \"sub/each.h\"\n300;";
  const ObjectCode code = compile(source + std::string(kAnswer), {.include_path = {"inc"}});
  EXPECT_EQ(answer(code), 321);
  EXPECT_EQ(code.info().log, "");
  EXPECT_ERROR(value(source), CompileError, "sub/each.h(1): catastrophic error: cannot open source file \"two.h\"");
  EXPECT_ERROR(value("#include UNDEFINED"), CompileError, "expected a file name, not");
}

TEST_F(HeadersTest, AProjectsOwnHeaderHidesAStandardOneOnlyWhereItWouldForNvcc) {
  define("math.h", 1);
  write("util/math.h", "#define VALUE int(M_PI)\n");
  write("util/all.h", "#include \"math.h\"\n");
  EXPECT_EQ(answer(file("k.cu", "#include <math.h>\n#include <cmath>\n#include \"util/all.h\"")), 3);

  write("wrap/limits.h", "#include_next <limits.h>\n#define VALUE CHAR_BIT\n");
  EXPECT_EQ(value("#include <limits.h>", {.include_path = {"wrap"}}), 8);
  EXPECT_EQ(value("#include <cub/cub.cuh>\n#define VALUE 4", {.include_path = pathfinder::toolkit().include_dirs}), 4);
}

TEST_F(HeadersTest, AMacroAroundHasIncludeFindsTheSameHeaders) {
  write("inc/v.h", "");
  for (const auto& [name, found] : {std::pair("stdint.h", 1), {"cuda_fp16.h", 1}, {"v.h", 1}, {"absent.h", 0}}) {
    const std::string source = concat("#define HAS(name) __has_include(name)\n#if HAS(<", name,
                                      ">)\n#define VALUE 2\n#else\n#define VALUE 1\n#endif");
    EXPECT_EQ(value(source, {.include_path = {"inc"}}), 1 + found) << name;
  }
}

TEST_F(HeadersTest, AFilesFolderIsTheLastResort) {
  define("src/v.h", 1);
  define("inc/v.h", 2);
  EXPECT_EQ(answer(file("src/k.cu", "#include <v.h>", {.include_path = {"inc"}})), 2);
  EXPECT_EQ(answer(file("src/k.cu", "#if __has_include(<v.h>)\n#error found\n#endif\n#define VALUE 3")), 3);
  EXPECT_EQ(answer(file("src/k.cu", "#include <v.h>")), 1);
  EXPECT_ERROR(answer(file("src/k.cu", "#include \"v.h\"", {.no_source_include = true})), CompileError, "open source");
}

TEST_F(HeadersTest, PathsAreOnlyText) {
  for (const fs::path folder : {"a \"b\" c", "new\nline", "caf\xe9 \\ // ,<>"}) {
    write(folder / "v.h", "#pragma once\n#define NAME \"w.h\"\n#include NAME\n");
    define(folder / "w.h", 1);
    EXPECT_EQ(answer(file(folder / "k.cu", "#include \"v.h\"", {.name = "k"})), 1) << folder;
  }
  const char* twice =
      "#ifndef ONCE\n#define ONCE\n#include \"k.cu\"\n#else\n#define VALUE 2\n#define answer inner\n#endif";
  write("self/k.cu", std::string(twice) + "\n#ifndef answer\n#error not included\n#endif\n");
  EXPECT_NO_THROW(Program::from_file(fs::absolute("self/k.cu"), {.arch = "sm_90"}).compile());
}

TEST_F(HeadersTest, RewrittenIncludesKeepEveryLinesNumber) {
  write("e.h", "");
  EXPECT_EQ(value("#inc\\\nlude /* a\nb */ \"e.\\\nh\"\nconstexpr int VALUE = __LINE__;"), 5);
  EXPECT_EQ(value("#define E \"e.h\"\n#include \\\nE /* a\nb */\nconstexpr int VALUE = __LINE__;"), 5);
}

TEST_F(HeadersTest, AHeaderThatCannotBeUsedIsRefusedByNameIfItIsReached) {
  write("huge.h", "");
  fs::resize_file("huge.h", compiler::kSourceLimit + 1);
  write("nul.h", std::string("\n\0#define VALUE 1", 17));
  ASSERT_EQ(mkfifo("pipe.h", 0600), 0);
  for (const auto& [name, cause] : {std::pair("huge.h", "above 1.0 GiB"),
                                    {"nul.h", "nul.h has a NUL character on line 2"},
                                    {"pipe.h", "pipe.h is not a regular file"},
                                    {"/dev/zero", "/dev/zero is not a regular file"}}) {
    const ProgramOptions options{.define_macro = {concat("NAME=\"", name, '"')}};
    EXPECT_ERROR(value(concat("#include \"", name, '"')), CompileError, cause);
    EXPECT_ERROR(value("#include NAME", options), CompileError, cause);
    EXPECT_EQ(value(concat("#if 0\n#include \"", name, "\"\n#endif\n#define VALUE 2")), 2);
  }
}

TEST_F(HeadersTest, TheCacheNoticesALinkThatLeadsToTheSameFileElsewhere) {
  write("a/outer.h", "#include \"v.h\"\n");
  write("a/v.h", "1 +\n");
  write("b/v.h", "20 +\n");
  fs::create_symlink("../a/outer.h", "b/outer.h");
  for (const auto& [folder, wanted] : {std::pair("a", 2), {"b", 21}}) {
    fs::remove("link");
    fs::create_directory_symlink(folder, "link");
    EXPECT_EQ(value("constexpr int VALUE =\n#include \"a/outer.h\"\n#include \"link/outer.h\"\n0;"), wanted);
  }
}

TEST_F(HeadersTest, NeitherAPrecompiledHeaderNorAnExplicitCacheOutlivesAnEdit) {
  const auto cache = make_memory_cache();
  const Program program(std::string("#include \"v.h\"") + kAnswer, {.arch = "sm_90"});
  define("v.h", 1);
  value("#include \"v.h\"", {.create_pch = "v.pch"});
  EXPECT_CONTAINS(compile("#include \"v.h\"\n", {.use_pch = "v.pch"}).info().log, "using precompiled");
  for (const int wanted : {2, 3}) {
    define("v.h", wanted);
    EXPECT_EQ(value("#include \"v.h\"", {.pch = true}), wanted);
    EXPECT_EQ(value("#include \"v.h\"", {.use_pch = "v.pch"}), wanted);
    EXPECT_EQ(answer(program.compile(CodeType::ptx, *cache)), wanted);
  }
}

}  // namespace
}  // namespace cupola
