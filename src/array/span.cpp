#include "cupola/array/span.hpp"

#include <algorithm>

namespace cupola {

void detail::fill_elements(const Buffer& buffer, std::span<const std::byte> value, const Stream& stream) {
  // The driver fills with 1, 2 or 4 bytes. A wider value, such as 0.0, is often those over again.
  std::size_t word = 4;
  while ((value.size() | buffer.handle()) % word != 0) word /= 2;
  const auto rest = value.subspan(word);
  if (buffer.size() == 0 || std::ranges::equal(rest, value.first(rest.size()))) {
    return buffer.fill(value.first(word), stream);
  }
  for (std::size_t at = 0; at < value.size(); at += word) buffer.slice(at, word).fill(value.subspan(at, word), stream);
  // Each copy doubles what is done.
  for (std::size_t done = value.size(); done < buffer.size(); done *= 2) {
    const std::size_t size = std::min(done, buffer.size() - done);
    buffer.slice(done, size).copy_from(buffer.slice(0, size), stream);
  }
}

}  // namespace cupola
