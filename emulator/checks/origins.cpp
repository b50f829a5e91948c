#include "checks/origins.hpp"

#include <map>
#include <mutex>
#include <vector>

#include "checks/report.hpp"
#include "cupola/support/text.hpp"

namespace cupola::emulator {
namespace {

constexpr std::size_t kMaxOrigins = 1 << 16;
/// A line that reads new allocations for ever must not use up the numbers, or the host's memory.
constexpr std::size_t kMaxObjectsForLine = 256;

struct Origins {
  std::mutex mutex;
  std::vector<Fault> reads{Fault{.kind = Fault::Kind::uninitialized, .message = "read that is no longer known"}};
  /// By line, and then by object.
  std::map<std::string, std::map<std::string, Origin>> numbers;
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

Origin add_origin(Fault read) {
  const std::string line = concat(static_cast<int>(read.kind), read.kernel, '\n', read.file, '\n', read.line);
  const std::lock_guard lock(origins().mutex);
  std::vector<Fault>& reads = origins().reads;
  std::map<std::string, Origin>& numbers = origins().numbers[line];
  const bool is_one_too_many = numbers.size() >= kMaxObjectsForLine && !numbers.contains(read.object);
  if (is_one_too_many && read.kind == Fault::Kind::uninitialized) {
    read.object.clear();
    read.message = concat("read of memory that was never written\n  at ", where(read));
  }
  if (const auto found = numbers.find(read.object); found != numbers.end()) {
    reads[found->second] = std::move(read);
    return found->second;
  }
  if (reads.size() == kMaxOrigins) return kMaxOrigins;
  reads.push_back(std::move(read));
  return numbers[reads.back().object] = static_cast<Origin>(reads.size() - 1);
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
