#include "memory/region.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>

#include "cupola/support/text.hpp"

namespace cupola::emulator {
namespace {

std::string bytes(std::uint64_t count) { return concat(count, count == 1 ? " byte" : " bytes"); }

std::uint64_t line_count(std::uint64_t size) { return size / kLineBytes + 2; }
std::uint64_t lines_size(std::uint64_t size) { return round_up(line_count(size) * sizeof(Line), 16); }
std::uint64_t cells_size(std::uint64_t size) { return line_count(size) * kLineBytes / 4 * sizeof(Cell); }

}  // namespace

std::string Region::describe(Address address) const {
  const std::string whole = concat(name, ", of ", bytes(size));
  if (address < base) return concat(bytes(base - address), " before the start of ", whole);
  if (address - base >= size) return concat(bytes(address - base - size), " past the end of ", whole);
  return concat("offset ", address - base, " of ", whole);
}

void Region::mark_written(std::uint64_t offset, std::uint64_t bytes) {
  if (is_all_defined()) return;
  std::memset(defined + offset, 0xFF, bytes);
  if (const std::uint64_t prefix = defined_prefix; offset <= prefix && prefix < offset + bytes) {
    defined_prefix = offset + bytes;
  }
}

void Region::shorten_defined_prefix(std::uint64_t offset) {
  if (offset < defined_prefix) defined_prefix = offset;
}

void Region::extend_defined_prefix() {
  std::uint64_t start = defined_prefix.load(std::memory_order_relaxed);
  const std::uint64_t limit = std::min(size, start + 4096);
  std::uint64_t end = start;
  for (std::uint64_t word = 0; end + 8 <= limit; end += 8) {
    std::memcpy(&word, defined + end, 8);
    if (~word) break;
  }
  while (end < limit && defined[end] == 0xFF) ++end;
  if (end != start) defined_prefix.compare_exchange_strong(start, end, std::memory_order_relaxed);
}

Pages::Pages(std::uint64_t size, bool page_aligned) {
  constexpr std::uint64_t kLeastMapped = 64 << 10;
  if (size < kLeastMapped && !page_aligned) {
    data_.reset(static_cast<std::byte*>(std::calloc(size + 1, 1)));
  } else if (void* mapping =
                 mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
             mapping != MAP_FAILED) {
    *this = Pages(mapping, size);
  }
  if (!data_) throw std::bad_alloc();
}

void Pages::Release::operator()(std::byte* data) const {
  if (mapped) {
    munmap(data, mapped);
  } else {
    std::free(data);
  }
}

std::uint64_t shadow_size(std::uint64_t size) {
  return lines_size(size) + cells_size(size) + round_up(size, 16) * (1 + sizeof(Origin));
}

void attach_shadow(Region& region, std::byte* shadow) {
  region.lines = reinterpret_cast<Line*>(shadow);
  shadow += lines_size(region.size);
  region.cells = reinterpret_cast<Cell*>(shadow);
  region.defined = reinterpret_cast<std::uint8_t*>(shadow + cells_size(region.size));
  region.origins = reinterpret_cast<Origin*>(region.defined + round_up(region.size, 16));
}

}  // namespace cupola::emulator
