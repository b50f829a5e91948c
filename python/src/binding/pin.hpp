#pragma once

#include <vector>

#include "binding/binding.hpp"

namespace cupola::python {

/// Keeps the state of a Python object's handle alive for a scope, though another thread may close it while the GIL is
/// released. A copy of the handle does that too, for two atomic operations, which show in the shortest calls.
/// The class must close through `Pin::close`. The GIL guards it all.
class Pin {
 public:
  explicit Pin(const void* handle) {
    while (index_ < slots().size() && slots()[index_].handle) ++index_;
    if (index_ == slots().size()) slots().emplace_back();
    slots()[index_].handle = handle;
  }
  Pin(const Pin&) = delete;
  Pin& operator=(const Pin&) = delete;
  ~Pin() {
    const auto last = std::move(slots()[index_].rescued);
    slots()[index_].handle = nullptr;
  }

  /// Closes `handle`, after giving its state to those that have pinned it.
  template <class T>
  static void close(T& handle) {
    for (Slot& slot : slots()) {
      if (slot.handle == &handle && !handle.is_closed()) slot.rescued = handle.share();
    }
    handle.close();
  }

 private:
  struct Slot {
    const void* handle = nullptr;
    std::shared_ptr<const void> rescued;
  };

  /// Never destroyed, since a daemon thread may be inside a call at exit.
  static std::vector<Slot>& slots() {
    static auto& all = *new std::vector<Slot>;
    return all;
  }

  std::size_t index_ = 0;
};

/// `def_closing`, where `close` does the closing. It is to end in `Pin::close`.
template <class T>
void def_pinned_closing(nb::class_<T>& type, void (*close)(T&) = Pin::close<T>) {
  def_closing(type);
  nb::delattr(type, "close");
  nb::delattr(type, "__exit__");
  type.def("close", close, "Let go of it. It is destroyed once nothing else depends on it.")
      .def("__exit__", [close](T& self, const nb::args&) { close(self); });
}

}  // namespace cupola::python
