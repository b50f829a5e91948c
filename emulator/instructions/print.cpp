// printf and assert.

#include <cstdio>

#include "checks/definedness.hpp"
#include "cupola/support/text.hpp"
#include "execute/access.hpp"
#include "instructions/builtins.hpp"

namespace cupola::emulator {
namespace {

/// For one string or one field.
constexpr std::size_t kMaxText = 1 << 20;

std::uint64_t read_value(const Thread& thread, Address address, unsigned size) {
  const Words value = load(thread, locate(thread, Space::generic, address, size, false), size);
  for (const Word& word : value) {
    if (word.undefined) fail_undefined(thread, word.origin, "is printed");
  }
  return std::uint64_t{value[1].bits} << 32 | value[0].bits;
}

std::string read_string(const Thread& thread, Address address, std::size_t limit = kMaxText) {
  std::string text;
  while (text.size() < limit) {
    const auto letter = static_cast<char>(read_value(thread, address + text.size(), 1));
    if (letter == 0) break;
    text += letter;
  }
  return text;
}

template <class T>
std::string formatted(const std::string& specification, T value) {
  const int size = std::snprintf(nullptr, 0, specification.c_str(), value);
  std::string text(std::max(size, 0), ' ');
  (void)std::snprintf(text.data(), text.size() + 1, specification.c_str(), value);
  return text;
}

class Formatter {
 public:
  Formatter(const Thread& thread, std::string format, Address arguments)
      : thread_(thread), format_(std::move(format)), next_(arguments) {}

  std::string text() {
    std::string result;
    while (at_ < format_.size()) {
      if (format_[at_] == '%') {
        result += field();
      } else {
        result += format_[at_++];
      }
    }
    return result;
  }

  std::uint32_t arguments() const { return arguments_; }

 private:
  std::uint64_t argument(unsigned size) {
    ++arguments_;
    next_ = round_up(next_, size) + size;
    return read_value(thread_, next_ - size, size);
  }

  std::string take(const char* letters) {
    const std::size_t start = std::exchange(at_, std::min(format_.find_first_not_of(letters, at_), format_.size()));
    return format_.substr(start, at_ - start);
  }

  std::optional<std::int64_t> number() {
    constexpr auto kLimit = static_cast<std::int64_t>(kMaxText);
    if (format_[at_] == '*') {
      ++at_;
      return std::clamp(sign_extend(argument(4), 32), -kLimit, kLimit);
    }
    const std::string digits = take("0123456789");
    if (digits.empty()) return std::nullopt;
    return std::min<std::int64_t>(std::strtoll(digits.c_str(), nullptr, 10), kLimit);
  }

  std::string field() {
    const std::size_t start = at_++;
    std::string specification = concat('%', take("-+ #0"));
    if (const auto width = number(); width.value_or(0) != 0) specification += std::to_string(*width);
    std::int64_t precision = -1;
    if (format_[at_] == '.') {
      ++at_;
      precision = number().value_or(0);
    }
    if (precision >= 0) specification += concat('.', precision);
    const std::string length = take("hlzjt");
    const char conversion = at_ < format_.size() ? format_[at_++] : '?';
    const auto is_among = [&](std::string_view letters) { return letters.find(conversion) != std::string_view::npos; };
    if (conversion == '%') return "%";
    if (is_among("diouxX")) {
      if (length.empty() || length == "h" || length == "hh")
        return formatted(specification + length + conversion, static_cast<std::uint32_t>(argument(4)));
      return formatted(concat(specification, "ll", conversion), argument(8));
    }
    specification += conversion;
    if (is_among("eEfFgGaA")) return formatted(specification, std::bit_cast<double>(argument(8)));
    if (conversion == 'c') return formatted(specification, static_cast<int>(argument(4)));
    if (conversion == 'p') return formatted(specification, reinterpret_cast<void*>(argument(8)));
    if (conversion != 's') return format_.substr(start, at_ - start);
    const Address address = argument(8);
    const std::string text = address ? read_string(thread_, address, precision < 0 ? kMaxText : precision) : "(null)";
    return formatted(specification, text.c_str());
  }

  const Thread& thread_;
  std::string format_;
  std::size_t at_ = 0;
  Address next_;
  std::uint32_t arguments_ = 0;
};

void print(Grid& grid, const std::string& text) {
  const std::lock_guard lock(grid.mutex);
  if (grid.launch.print) return grid.launch.print(text);
  (void)std::fwrite(text.data(), 1, text.size(), stdout);
  (void)std::fflush(stdout);
}

}  // namespace

const Op* run_printf(Warp& warp, const Op& op) {
  for (const unsigned lane : LanesOf{warp.active}) {
    const Thread thread{warp, op, lane};
    const Address format = address_in(thread, 0, 0);
    if (format == 0) {
      thread.set(0, {~0U});
      continue;
    }
    Formatter formatter(thread, read_string(thread, format), address_in(thread, 2, 0));
    print(warp.block->grid, formatter.text());
    thread.set(0, {formatter.arguments()});
  }
  warp.has_worked = true;
  return op.next();
}

const Op* run_failed_assertion(Warp& warp, const Op& op) {
  const Thread thread{warp, op, warp.first_lane()};
  Fault fault = thread.fault(Fault::Kind::assertion, "");
  fault.file = read_string(thread, address_in(thread, 2, 0));
  fault.line = thread.word(4).bits;
  fault.message = concat("assertion failed: ", read_string(thread, address_in(thread, 0, 0)), "\n  at ", where(fault));
  throw FaultError(std::move(fault));
}

}  // namespace cupola::emulator
