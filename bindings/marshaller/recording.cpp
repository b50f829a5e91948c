#include <algorithm>
#include <array>

#include "call.hpp"
#include "cupola/support/text.hpp"
#include "memory/thread_watch.hpp"

namespace cupola::bindings {

void admit_queued_work(const Function& function) {
  static constexpr std::array kWork{"Launch",      "Memcpy",     "Memset",      "Async",      "Synchronize",
                                    "EventRecord", "StreamWait", "StreamWrite", "BatchMemOp", "AddCallback",
                                    "RecordEvent", "WaitEvent",  "submit"};
  const std::string_view name = function.name;
  const auto has = [&](const char* part) { return name.find(part) != std::string_view::npos; };
  // These only describe work.
  if (has("Node") || has("Notification")) return;
  if (std::ranges::any_of(kWork, has) || name.starts_with("read") || name.starts_with("write")) {
    recording::admit(concat("a call of ", name));
  }
}

}  // namespace cupola::bindings
