#include "api/driver_log.hpp"

#include <pthread.h>

#include "api/driver.hpp"
#include "cupola/support/text.hpp"

namespace cupola::api {
namespace {

/// The size of the driver's own buffer.
constexpr std::size_t kLogSize = 25600;

}  // namespace

std::string find_in_driver_log(std::string_view log, std::string_view thread, int status, std::string_view call) {
  const std::string own = concat("][", thread, "][");
  std::vector<std::string> messages;
  std::string found;
  for (const std::string_view line : split(log, '\n')) {
    const std::size_t start = line.find("] ");
    if (start == std::string_view::npos || line.substr(0, start).find(own) == std::string_view::npos) continue;
    const std::string_view message = line.substr(start + 2);
    // The messages about a call end in a line that only repeats its status.
    if (!message.starts_with("Returning ")) {
      messages.emplace_back(message);
      continue;
    }
    const bool is_wanted =
        message.starts_with(concat("Returning ", status, " ")) && message.find(concat(" ", call)) != message.npos;
    if (is_wanted) found = join(messages, "; ");
    messages.clear();
  }
  return found;
}

std::string driver_log_of(int status, std::string_view call) {
  // Asking for the log would start the driver, which may be what has failed.
  if (call.empty() || call == "cuInit" || process::forked() || !process::cuda_started()) return "";
  if (!cuLogsDumpToMemory.available()) return "";
  static thread_local CUlogIterator position = 0;
  std::string log(kLogSize, '\0');
  std::size_t size = log.size();
  if (cuLogsDumpToMemory.unchecked(&position, log.data(), &size, 0) != CUDA_SUCCESS) return "";
  log.resize(std::min(size, kLogSize));
  return find_in_driver_log(log, std::to_string(pthread_self()), status, call);
}

}  // namespace cupola::api
