#include "checks/origins.hpp"

#include <map>
#include <mutex>
#include <vector>

#include "checks/report.hpp"
#include "cupola/support/text.hpp"

namespace cupola::emulator {
namespace {

constexpr std::size_t kMaxOrigins = 1 << 16;

struct Origins {
  std::mutex mutex;
  std::vector<Fault> reads{Fault{.kind = Fault::Kind::uninitialized, .message = "read that is no longer known"}};
  std::map<std::string, Origin> numbers;
};

Origins& origins() {
  static auto* const instance = new Origins;
  return *instance;
}

Fault read_of(Origin origin) {
  const std::lock_guard lock(origins().mutex);
  const Origin number = origin & ~kResult;
  return origins().reads[number < origins().reads.size() ? number : 0];
}

}  // namespace

Origin add_origin(const Fault& read) {
  const std::string key =
      concat(static_cast<int>(read.kind), read.kernel, '\n', read.file, '\n', read.line, '\n', read.object);
  const std::lock_guard lock(origins().mutex);
  auto& [mutex, reads, numbers] = origins();
  if (const auto found = numbers.find(key); found != numbers.end()) {
    reads[found->second] = read;
    return found->second;
  }
  if (reads.size() == kMaxOrigins) return kMaxOrigins;
  reads.push_back(read);
  return numbers[key] = static_cast<Origin>(reads.size() - 1);
}

void explain_origin(Fault& use, Origin origin) {
  const Fault read = read_of(origin);
  if (read.kind != Fault::Kind::uninitialized) {
    use = read;
    return;
  }
  use.message += concat("\n  The value comes from a ", read.message);
  use.object = read.object;
  use.other_line = read.line;
}

Fault escape_fault(Origin origin, const std::string& place) {
  Fault result = read_of(origin);
  if (result.kind != Fault::Kind::uninitialized) return result;
  result.other_line = result.line;
  result.message =
      concat("an uninitialized value reaches the host from ", place, "\n  The value comes from a ", result.message);
  return result;
}

}  // namespace cupola::emulator
