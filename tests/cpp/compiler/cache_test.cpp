#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <chrono>

#include "compiler/cache/dependencies.hpp"
#include "compiler/cache/digest.hpp"
#include "compiler/cache/entry.hpp"
#include "compiler/cache/store.hpp"
#include "compiler/compiler_test.hpp"
#include "compiler/source/include_scanner.hpp"
#include "cupola/compiler/program_cache.hpp"
#include "cupola/support/files.hpp"

namespace cupola {
namespace {

namespace fs = std::filesystem;

class CacheTest : public CompilerTest {
 protected:
  static void define(const fs::path& header, int value) {
    write(header, "#define VALUE " + std::to_string(value) + "\n");
  }

  /// What VALUE is, after `prologue`.
  static int value(const std::string& prologue, const ProgramOptions& options = {}) {
    const std::string ptx = compile(prologue + "\n__device__ int answer = VALUE;", options).code();
    return std::stoi(ptx.substr(ptx.find("answer = ") + 9));
  }

  static std::vector<fs::path> entries() {
    std::vector<fs::path> paths;
    for (const auto& entry : fs::recursive_directory_iterator("cache/programs/entries")) {
      if (entry.is_regular_file()) paths.push_back(entry);
    }
    return paths;
  }
};

TEST_F(CacheTest, AHitGivesAllThatTheCompileDid) {
  const std::string source = std::string(kFill) + "__global__ void warns() { int unused; }";
  const ObjectCode first = compile(source, {}, CodeType::cubin, {"twice<int>"});
  EXPECT_TRUE(is_hit([&] {
    const ObjectCode second = compile(source, {}, CodeType::cubin, {"twice<int>"});
    EXPECT_TRUE(second.code() == first.code());
    EXPECT_EQ(second.info().symbol_mapping, first.info().symbol_mapping);
    const ParameterUse stored{ParameterUse::Role::address, ParameterUse::Store::certain};
    const ParameterUse number{ParameterUse::Role::number};
    EXPECT_EQ(second.kernel_types("fill"),
              (KernelTypes{"void (float*, float, int)", {"u64", "f32", "u32"}, {stored, number, number}}));
    EXPECT_CONTAINS(second.info().log, "unused");
  }));
  EXPECT_FALSE(is_hit([&] { compile(source, {}, CodeType::cubin, {"twice<float>"}); }));
  EXPECT_FALSE(is_hit([&] { compile(source, {.arch = "sm_80"}, CodeType::cubin, {"twice<int>"}); }));
  EXPECT_FALSE(is_hit([&] { compile(source, {.ftz = true}, CodeType::cubin, {"twice<int>"}); }));
  EXPECT_FALSE(is_hit([&] { compile(source, {.no_cache = true}, CodeType::cubin, {"twice<int>"}); }));
  EXPECT_EQ(fs::status("cache/programs").permissions(), fs::perms::owner_all);
  EXPECT_EQ(clear_cache(), 4U);
  EXPECT_EQ(cache_info().entries, 0U);
}

TEST_F(CacheTest, AnEditedHeaderIsSeenHoweverItIsIncluded) {
  write("inc/outer.h", "#include \"v.h\"\n");
  write("next/v.h", "#include_next <v.h>\n");
  write("inc/deep/up.h", "#pragma once\n#include \"../deep/up.h\"\n#include \"../v.h\"\n");
  const ProgramOptions path{.include_path = {"inc"}};
  const std::pair<std::string, ProgramOptions> ways[] = {
      {"#include <v.h>", path},
      {"#include \"inc/v.h\"", {}},
      {"#include \"v.h\"", {.name = "inc/main.cu"}},
      {"#include \"" + fs::absolute("inc/v.h").string() + "\"", {}},
      {"#include <outer.h>", path},
      {"#include <deep/up.h>", path},
      {"#include <v.h>", {.include_path = {"next", "inc"}}},
      {"", {.pre_include = {"inc/v.h"}}},
      {"/* a */ # /* b */ inc\\\nlude /* c */ <v.h>", path},
      {"%:include <v.h>", path},
      {"#define HEADER \"inc/v.h\"\n#include HEADER", {}},
      {"#include HEADER", {.define_macro = {"HEADER=<v.h>"}, .include_path = {"inc"}}},
      {"#define A \"/*\" R\"x(\")x\" 1'000 '\"'\n#include <v.h>", path},
  };
  int wanted = 100;
  for (const auto& [prologue, options] : ways) {
    for (int edit = 0; edit < 2; ++edit) {
      define("inc/v.h", ++wanted);
      fs::last_write_time("inc/v.h", fs::file_time_type());
      EXPECT_EQ(value(prologue, options), wanted) << prologue;
    }
    EXPECT_TRUE(is_hit([&] { value(prologue, options); })) << prologue;
  }
}

TEST_F(CacheTest, AHeaderThatAppearsOrMovesIsSeen) {
  const ProgramOptions options{.include_path = {"first", "second"}};
  define("second/sub/v.h", 2);
  EXPECT_EQ(value("#include <sub/v.h>", options), 2);
  define("first/sub/v.h", 1);
  EXPECT_EQ(value("#include <sub/v.h>", options), 1);
  fs::remove("first/sub/v.h");
  EXPECT_EQ(value("#include <sub/v.h>", options), 2);

  const char* optional = "#if __has_include(\"extra.h\")\n#define VALUE 4\n#else\n#define VALUE 3\n#endif";
  EXPECT_EQ(value(optional), 3);
  write("extra.h", "");
  EXPECT_EQ(value(optional), 4);

  EXPECT_EQ(value("#include <math.h>\n#ifndef VALUE\n#define VALUE 5\n#endif", options), 5);
  define("second/math.h", 6);
  EXPECT_EQ(value("#include <math.h>\n#ifndef VALUE\n#define VALUE 5\n#endif", options), 6);

  define("a/v.h", 7);
  define("b/v.h", 8);
  for (const auto& [folder, wanted] : {std::pair("a", 7), {"b", 8}}) {
    fs::remove("link");
    fs::create_directory_symlink(folder, "link");
    EXPECT_EQ(value("#include \"link/v.h\""), wanted);
  }
  fs::current_path("a");
  EXPECT_EQ(value("#include \"v.h\""), 7);
  fs::current_path("../b");
  EXPECT_EQ(value("#include \"v.h\""), 8);
}

TEST_F(CacheTest, WhatCannotBeWatchedIsNotStored) {
  define("v.h", 1);
  EXPECT_EQ(value("#if __has_include(HEADER)\n#include HEADER\n#endif", {.define_macro = {"HEADER=\"v.h\""}}), 1);
  EXPECT_EQ(value("#define VALUE sizeof(NOW)", {.define_macro = {"NOW=__TIME__"}}), 9);
  ASSERT_EQ(mkfifo("pipe.h", 0600), 0);
  EXPECT_EQ(value("#if 0\n#include \"pipe.h\"\n#endif\n#define VALUE 2"), 2);
  EXPECT_EQ(value("#define VALUE 3", {.time = "times.csv"}), 3);
  EXPECT_EQ(cache_info().entries, 0U);
}

TEST_F(CacheTest, AnEditDuringTheCompileIsNoticed) {
  define("v.h", 1);
  compiler::Dependencies dependencies;
  EXPECT_EQ(dependencies.read("", "v.h").value().text, "#define VALUE 1\n");
  EXPECT_TRUE(dependencies.unchanged());
  define("v.h", 2);
  EXPECT_FALSE(dependencies.unchanged());
  // A tool that changed after this process started may not be the one that is loaded.
  dependencies.watch_tool("v.h");
  EXPECT_TRUE(dependencies.in_doubt);
}

TEST_F(CacheTest, AnEntryDependsOnTheCompilersBuildAndIsCheckedAtEveryByte) {
  value("#define VALUE 1");
  const fs::path path = entries().at(0);
  const std::string whole = read_file(path);
  EXPECT_CONTAINS(whole, "libnvrtc.so");
  EXPECT_TRUE(compiler::decode_entry(whole));
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] ^= 1;
    ASSERT_FALSE(compiler::decode_entry(flipped) || compiler::decode_entry(whole.substr(0, at))) << at;
  }
  write(path, whole.substr(0, whole.size() / 2));
  EXPECT_FALSE(is_hit([] { value("#define VALUE 1"); }));
  EXPECT_TRUE(is_hit([] { value("#define VALUE 1"); }));

  value("#define VALUE 2");
  for (const fs::path& other : entries()) write(other, whole);
  EXPECT_EQ(value("#define VALUE 2"), 2);
}

TEST_F(CacheTest, TheEntriesUsedLongestAgoGoFirst) {
  const auto use = [](int number) { return is_hit([=] { value("#define VALUE " + std::to_string(number)); }); };
  use(1);
  setenv("CUPOLA_CACHE_SIZE", std::to_string(cache_info().bytes * 7 / 2).c_str(), 1);
  for (const int number : {2, 3, 1, 4}) use(number);
  EXPECT_EQ(cache_info().entries, 3U);
  EXPECT_TRUE(use(1) && use(3) && use(4));
  EXPECT_FALSE(use(2));

  setenv("CUPOLA_CACHE_SIZE", "1.5 GiB", 1);
  EXPECT_EQ(cache_info().limit, 3U << 29);
  setenv("CUPOLA_CACHE_SIZE", "lots", 1);
  EXPECT_ERROR(use(1), ValueError, "CUPOLA_CACHE_SIZE must be a size");
}

TEST_F(CacheTest, DiskTroubleOnlyLosesTheCaching) {
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tiny{100, usual.rlim_max};
  setrlimit(RLIMIT_FSIZE, &tiny);
  const int answer = value("#define VALUE 1");
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_EQ(answer, 1);
  EXPECT_EQ(cache_info().entries, 0U);
  EXPECT_TRUE(fs::is_empty("cache/programs/tmp"));

  write("file", "");
  setenv("CUPOLA_CACHE", "file/cache", 1);
  EXPECT_EQ(value("#define VALUE 2"), 2);
  EXPECT_CONTAINS(cache_info().problem, "Not a directory");
  setenv("CUPOLA_CACHE", "off", 1);
  EXPECT_EQ(value("#define VALUE 3"), 3);
  EXPECT_FALSE(fs::exists("off"));
}

TEST_F(CacheTest, AFolderThatOthersCanWriteIsNotTrusted) {
  value("#define VALUE 1");
  fs::permissions("cache/programs", fs::perms::all);
  EXPECT_FALSE(is_hit([] { value("#define VALUE 1"); }));
  EXPECT_CONTAINS(cache_info().problem, "others may write");
}

TEST_F(CacheTest, ClearingRemovesAbandonedWritesAndNothingForeign) {
  value("#define VALUE 1");
  for (const char* name : {"tmp/entry-old", "tmp/entry-new", "entries/notes.txt"})
    write(fs::path("cache/programs") / name, "x");
  fs::last_write_time("cache/programs/tmp/entry-old", fs::file_time_type::clock::now() - std::chrono::hours(2));
  EXPECT_EQ(clear_cache(), 1U);
  EXPECT_FALSE(fs::exists("cache/programs/tmp/entry-old"));
  EXPECT_TRUE(fs::exists("cache/programs/tmp/entry-new") && fs::exists("cache/programs/entries/notes.txt"));
}

TEST_F(CacheTest, ExplicitCachesHoldBareImagesYetKeepSignatures) {
  const Program program(kFill, {.arch = "sm_90"});
  const std::string key = program_cache_key(kFill, SourceType::cuda, program.options(), CodeType::cubin);
  for (const auto& cache : {make_memory_cache(), make_file_cache("explicit")}) {
    const ObjectCode first = program.compile(CodeType::cubin, *cache);
    EXPECT_TRUE(cache->get(key) == first.code());
    const auto misses = cache_info().misses;
    EXPECT_EQ(program.compile(CodeType::cubin, *cache).kernel_types("fill"), first.kernel_types("fill"));
    EXPECT_EQ(cache_info().misses, misses);
    EXPECT_TRUE(cache->erase(key));
    EXPECT_EQ(cache->size(), 0U);
    EXPECT_ERROR(Program(kFill, {.include_path = {"a"}}).compile(CodeType::ptx, *cache), ValueError, "extra_digest");
  }
}

TEST_F(CacheTest, ItsFolderIsTakenAsWrittenButForALeadingTilde) {
  const std::string home = fs::absolute("home");
  const std::string usual = getenv("HOME") ? getenv("HOME") : "";
  setenv("HOME", home.c_str(), 1);
  for (const char* text : {"\"k\"", " k ", "$HOME/k", "~k"}) {
    setenv("CUPOLA_CACHE", text, 1);
    EXPECT_EQ(cache_info().folder, text);
  }
  setenv("CUPOLA_CACHE", "~/k", 1);
  EXPECT_EQ(cache_info().folder, home + "/k");
  unsetenv("HOME");
  EXPECT_ERROR(value("#define VALUE 1"), ValueError, "CUPOLA_CACHE is \"~/k\", but HOME is not set");
  setenv("HOME", usual.c_str(), 1);
  EXPECT_FALSE(fs::exists("~"));
}

TEST_F(CacheTest, AnEntryOfTheFirstReleaseOpens) {
  fs::copy(CUPOLA_TEST_DATA "/first_release/compile_cache", "cache", fs::copy_options::recursive);
  EXPECT_EQ(cache_info().entries, 1U);
  const std::string bytes = read_file(entries().at(0));
  ASSERT_TRUE(bytes.starts_with("cupola1\n"));
  const compiler::Entry entry = compiler::decode_entry(bytes).value();
  EXPECT_EQ(compiler::Store("cache/programs", compiler::Store::Access::owner).get(entry.key), bytes);
  EXPECT_EQ(entry.code.type(), CodeType::ptx);
  EXPECT_EQ(entry.code.name(), "stored");
  EXPECT_EQ(entry.code.symbol("twice<int>"), "_Z5twiceIiEvPT_");
  EXPECT_EQ(entry.code.kernel_types("fill").declaration, "void (float*, float)");
  EXPECT_THAT(entry.code.kernels(), testing::UnorderedElementsAre("fill", "_Z5twiceIiEvPT_"));
  EXPECT_EQ(entry.dependencies.states.size(), 1U);
}

TEST_F(CacheTest, AFullFileCacheEvictsInOrderWithoutListingAtEachWrite) {
  const ObjectCode code(CodeType::cubin, std::string(10, 'x'));
  const auto cache = make_file_cache("explicit", 1000);
  const auto put = [&](int key) { cache->put(std::to_string(key), code); };
  const auto has = [&](int key) { return cache->get(std::to_string(key)).has_value(); };
  for (int key = 0; key <= 100; ++key) put(key);

  // A listing would remove this.
  write("explicit/tmp/entry-old", "x");
  fs::last_write_time("explicit/tmp/entry-old", fs::file_time_type::clock::now() - std::chrono::hours(2));
  EXPECT_TRUE(has(1));
  for (const int key : {101, 101, 102, 103}) put(key);
  EXPECT_TRUE(fs::exists("explicit/tmp/entry-old"));
  EXPECT_EQ(cache->size(), 100U);
  EXPECT_TRUE(has(1) && has(5));
  EXPECT_FALSE(has(0) || has(2) || has(3) || has(4));

  // Another writer's entries are noticed within a tenth of the limit.
  for (int key = 200; key < 250; ++key) make_file_cache("explicit")->put(std::to_string(key), code);
  for (int key = 300; key <= 310; ++key) put(key);
  EXPECT_EQ(cache->size(), 100U);
}

TEST(IncludeScanner, FindsIncludesAndOnlyThose) {
  const compiler::Includes found = compiler::scan_includes(R"--(
    // #include NOT_THIS \
       #include NOR_THIS
    /* #include <no> */ const char* text = "#include <no>", *raw = R"(
    #include <no>
    )";
    #define STRINGIZE(include) #include
    #define _CCCL_HAS_INCLUDE(x) __has_include(x)
    #if defined(__has_include) && _CCCL_HAS_INCLUDE(<a//b.h>)
    #error don't
    #  include "c.h" // why
    #endif
  )--");
  Strings names;
  for (const auto& header : found.headers) names.push_back((header.quoted ? '"' : '<') + header.name);
  EXPECT_EQ(names, (Strings{"<a//b.h", "\"c.h"}));
  EXPECT_FALSE(found.in_doubt);
  for (const char* text : {"#define HAS __has_include", "#if __has_include(A)", "?\?=include <a>", "__DATE__",
                           "#embed <a>", "#error don't /*", "#include __THRUST_UNKNOWN"}) {
    EXPECT_TRUE(compiler::scan_includes(text).in_doubt) << text;
  }
}

TEST(Digest, IsSha256) {
  const auto hex_of = [](const std::string& text) { return compiler::to_hex(compiler::sha256(text)); };
  EXPECT_EQ(hex_of("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(hex_of(std::string(1000000, 'a')), "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
}

}  // namespace
}  // namespace cupola
