#include "call.hpp"
#include "cupola/support/text.hpp"
#include "memory/thread_watch.hpp"

namespace cupola::bindings {

void admit_queued_work(const Function& function) {
  const std::string_view name = function.name;
  for (const char* part : {"Launch", "Memcpy", "Memset", "Async", "Synchronize", "EventRecord", "StreamWait",
                           "StreamWrite", "BatchMemOp", "AddCallback", "read", "write"}) {
    if (name.find(part) != std::string_view::npos) recording::admit(concat("a call of ", name));
  }
}

}  // namespace cupola::bindings
