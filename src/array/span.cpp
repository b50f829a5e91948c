#include "cupola/array/span.hpp"

#include <algorithm>

#include "cupola/memory/view.hpp"
#include "cupola/support/text.hpp"
#include "memory/submission.hpp"

namespace cupola {
namespace {

void fill_with(const Target& target, const Buffer& buffer, std::span<const std::byte> value) {
  // The driver fills with 1, 2 or 4 bytes. A wider value, such as 0.0, is often those over again.
  std::size_t word = 4;
  while ((value.size() | buffer.handle()) % word != 0) word /= 2;
  const auto rest = value.subspan(word);
  if (buffer.size() == 0 || std::ranges::equal(rest, value.first(rest.size()))) {
    return submit_fill(target, buffer, value.first(word));
  }
  for (std::size_t at = 0; at < value.size(); at += word)
    submit_fill(target, buffer.slice(at, word), value.subspan(at, word));
  // Each copy doubles what is done.
  for (std::size_t done = value.size(); done < buffer.size(); done *= 2) {
    const std::size_t size = std::min(done, buffer.size() - done);
    submit_copy(target, buffer.slice(done, size), buffer.slice(0, size));
  }
}

}  // namespace

void detail::fill_elements(const Buffer& buffer, std::span<const std::byte> value, const Stream& stream) {
  fill_with(stream, buffer, value);
}

void StridedMemoryView::fill(std::span<const std::byte> element) const {
  if (element.size() != layout_.itemsize()) {
    throw ValueError(concat("an element of the array has ", layout_.itemsize(), " bytes, not ", element.size()));
  }
  if (readonly_) throw ValueError("the array is read-only");
  if (size() == 0) return;
  const auto [lowest, highest] = layout_.offset_bounds();
  if (highest - lowest + 1 != size() || !layout_.is_unique()) {
    throw ValueError(concat("only an array with no gaps can be filled, and this has the shape ",
                            StridedLayout::describe(shape()), " and the strides ", StridedLayout::describe(strides())));
  }
  const Buffer bytes = buffer_.slice(base_ + lowest * element.size() - buffer_.handle(), size() * element.size());
  const Operand operand = destination(bytes);
  fill_with(choose_stream({&operand, 1}), bytes, element);
}

}  // namespace cupola
