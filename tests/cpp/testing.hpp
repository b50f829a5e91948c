#pragma once

// What the C++ tests share. All but those in the folders gpu and driver are linked to the test driver.

#include <gmock/gmock.h>

#include <string>

#include "cupola/support/error.hpp"
#include "test_driver/control.hpp"

namespace cupola {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

// Declared here so that each test need not include the launch headers.
void clear_loaded_kernels();  // NOLINT(readability-redundant-declaration)

/// Starts with a clean script, and ends by checking that nothing leaked and no stale handle reached the driver.
class FakeDriverTest : public testing::Test {
 protected:
  FakeDriverTest() {
    clear_loaded_kernels();
    before_ = fake_ledger();
    fake_reset();
  }
  ~FakeDriverTest() override {
    clear_loaded_kernels();
    EXPECT_EQ(fake_ledger(), before_);
    EXPECT_STREQ(fake_misuse(), "");
  }

 private:
  std::string before_;
};

/// The text of the `E` that `action` throws, or a text saying that it threw nothing.
template <class E, class Action>
std::string message_of(Action action) {
  try {
    action();
  } catch (const E& error) {
    return error.what();
  }
  return "<nothing was thrown>";
}

}  // namespace cupola

/// Expects `statement` to throw `Type` with `text` in its message. It compiles far faster than gMock's ThrowsMessage.
#define EXPECT_ERROR(statement, Type, text) \
  EXPECT_PRED_FORMAT2(testing::IsSubstring, text, ::cupola::message_of<Type>([&] { statement; }))
