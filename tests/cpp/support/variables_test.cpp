#include "support/variables.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <cstdlib>
#include <mutex>
#include <thread>

#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"

namespace cupola {
namespace {

constexpr const char* kName = "CUPOLA_TEST_VARIABLE";

/// A host such as Python, whose threads change variables under its lock.
struct Host {
  static inline std::mutex lock;
  static inline thread_local bool is_held = false;

  static bool run(const std::function<void()>& action) {
    std::unique_lock guard(lock, std::defer_lock);
    if (!is_held) guard.lock();
    const bool was_held = std::exchange(is_held, true);
    action();
    is_held = was_held;
    return true;
  }
};

class Variables : public testing::Test {
 protected:
  static void install_host() {
    set_host_hooks({.holds_lock = []() noexcept { return Host::is_held; }, .run_locked = Host::run});
  }
  ~Variables() override {
    set_host_hooks({});
    unsetenv(kName);
  }
};

TEST_F(Variables, AreReadAsTheyAreWritten) {
  EXPECT_EQ(get_variable(kName), std::nullopt);
  setenv(kName, " 'a' ", 1);
  EXPECT_EQ(get_variable(kName), " 'a' ");
  EXPECT_THAT(all_variables(), testing::Contains(concat(kName, "= 'a' ")));
}

TEST_F(Variables, AThreadWithoutTheHostsLockReadsTheLatestSnapshot) {
  setenv(kName, "old", 1);
  install_host();
  Host::run([] {
    setenv(kName, "new", 1);
    EXPECT_EQ(get_variable(kName), "new");
  });
  EXPECT_EQ(get_variable(kName), "old");
  EXPECT_EQ(get_variable("CUPOLA_TEST_VAR"), std::nullopt);
  const VariableSnapshot outer;
  EXPECT_EQ(get_variable(kName), "new");
  // It would deadlock if it waited for the lock.
  const std::lock_guard held_elsewhere(Host::lock);
  const VariableSnapshot nested;
}

TEST_F(Variables, AreReadAndSetWhileTheHostChangesOthers) {
  setenv(kName, "kept", 1);
  install_host();
  const std::jthread host([] {
    for (int i = 0; i < 2000; ++i) Host::run([&] { setenv(concat("CUPOLA_TEST_", i).c_str(), "1", 1); });
    for (int i = 0; i < 2000; ++i) Host::run([&] { unsetenv(concat("CUPOLA_TEST_", i).c_str()); });
  });
  for (int i = 0; i < 500; ++i) {
    const VariableSnapshot snapshot;
    const ScopedVariable other("CUPOLA_TEST_OTHER", "1");
    ASSERT_EQ(get_variable(kName), "kept");
  }
}

TEST_F(Variables, AScopedOneIsOnlyForOtherLibrariesAndFreesNothingThatGetenvReads) {
  setenv(kName, "mine", 1);
  unsetenv(kName);
  char** const being_read = environ;
  std::vector<char*> entries;
  for (char** next = environ; *next; ++next) entries.push_back(*next);
  entries.push_back(nullptr);
  {
    const ScopedVariable scoped(kName, "theirs");
    EXPECT_STREQ(std::getenv(kName), "theirs");
    EXPECT_EQ(get_variable(kName), std::nullopt);
    EXPECT_THAT(all_variables(), testing::Not(testing::Contains(testing::StartsWith(kName))));
    // setenv would have reallocated the array, or written to it.
    EXPECT_NE(environ, being_read);
    EXPECT_TRUE(std::equal(entries.begin(), entries.end(), being_read));
  }
  EXPECT_EQ(std::getenv(kName), nullptr);

  setenv(kName, "mine", 1);
  {
    const ScopedVariable scoped(kName, "theirs");
    EXPECT_STREQ(std::getenv(kName), "theirs");
    EXPECT_EQ(get_variable(kName), "mine");
  }
  EXPECT_STREQ(std::getenv(kName), "mine");
}

}  // namespace
}  // namespace cupola
