#pragma once

#include "binding/pin.hpp"
#include "runtime/runtime.hpp"

namespace cupola::python {

/// `to_stream` for the length of one call, without copying a Stream. If another thread closes it meanwhile, what was
/// read from it stays valid, and further use throws.
class HeldStream {
 public:
  explicit HeldStream(nb::handle object)
      : stream_(instance_of<Stream>(object)), pin_(stream_ ? static_cast<const void*>(stream_) : this) {
    if (!stream_) stream_ = &converted_.emplace(to_stream(object));
  }

  const Stream& operator*() const noexcept { return *stream_; }
  const Stream* operator->() const noexcept { return stream_; }

 private:
  const Stream* stream_;
  Pin pin_;
  std::optional<Stream> converted_;
};

}  // namespace cupola::python
