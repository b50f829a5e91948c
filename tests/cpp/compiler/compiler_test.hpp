#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "cupola/compiler/cache.hpp"
#include "cupola/compiler/linker.hpp"
#include "cupola/compiler/program.hpp"
#include "testing.hpp"

namespace cupola {

using Strings = std::vector<std::string>;

inline constexpr const char* kFill = R"(
extern "C" __global__ void fill(float* out, float value, int n) { if (threadIdx.x < n) out[threadIdx.x] = value; }
template <class T> __global__ void twice(T* x) { *x *= 2; }
)";

/// Runs in a new folder, which holds a new cache.
class CompilerTest : public FakeDriverTest {
 protected:
  CompilerTest() {
    std::string name = std::filesystem::temp_directory_path() / "cupola-test-XXXXXX";
    folder_ = mkdtemp(name.data());
    std::filesystem::current_path(folder_);
    setenv("CUPOLA_CACHE", (folder_ / "cache").c_str(), 1);
    unsetenv("CUPOLA_CACHE_SIZE");
  }
  ~CompilerTest() override {
    std::filesystem::current_path(previous_);
    std::filesystem::remove_all(folder_);
  }

  static void write(const std::filesystem::path& path, std::string_view text) {
    std::filesystem::create_directories(std::filesystem::absolute(path).parent_path());
    std::ofstream(path, std::ios::binary) << text;
  }

  static ObjectCode compile(std::string source, ProgramOptions options = {}, CodeType target = CodeType::ptx,
                            const Strings& names = {}) {
    if (!options.arch) options.arch = "sm_90";
    return Program(std::move(source), std::move(options)).compile(target, names);
  }

  /// Whether `action` got all that it needed from the cache.
  template <class Action>
  static bool is_hit(Action action) {
    const CacheInfo before = cache_info();
    action();
    return cache_info().misses == before.misses && cache_info().hits > before.hits;
  }

 private:
  std::filesystem::path previous_ = std::filesystem::current_path();
  std::filesystem::path folder_;
};

}  // namespace cupola

#define EXPECT_CONTAINS(whole, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, whole)
