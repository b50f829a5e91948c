#include "cupola/launch/argument_key.hpp"

#include <algorithm>

#include "cupola/array/import.hpp"
#include "cupola/support/small_array.hpp"

namespace cupola {

Argument to_sized_argument(const Buffer& buffer) {
  Argument argument = to_argument(buffer);
  argument.axes = {.itemsize = 1, .count = static_cast<std::int64_t>(buffer.size())};
  return argument;
}

StridedLayout layout_of(const Argument& array) {
  const Argument::Axes& axes = array.axes;
  Extents shape = axes.shape || axes.rank == 0 ? Extents(axes.shape, axes.shape + axes.rank) : Extents{axes.count};
  const auto strides = array.is_strided ? std::optional(Extents(axes.strides, axes.strides + axes.rank)) : std::nullopt;
  return {std::move(shape), strides, axes.itemsize};
}

AddressRange AddressRange::of(const Argument& array) {
  const Argument::Axes& axes = array.axes;
  if (!array.is_strided) return {array.address, array.address + axes.count * axes.itemsize};
  const auto [begin, end] = ArrayInfo{.address = array.address,
                                      .element_bits = std::size_t(axes.itemsize) * 8,
                                      .shape = {axes.shape, std::size_t(axes.rank)},
                                      .strides = axes.strides}
                                .bounds();
  return {begin, end};
}

void add_types_to_key(std::string& key, std::span<const Argument> arguments) {
  for (const Argument& argument : arguments) {
    const Argument::Axes& axes = argument.axes;
    const bool is_null = argument.kind == Argument::Kind::pointer && argument.address == 0;
    const int flags =
        argument.is_unchecked | argument.is_strided << 1 | argument.operand.is_read_only << 2 | is_null << 3;
    add_to_key(key,
               std::array<std::int64_t, 3>{std::bit_cast<std::uint32_t>(argument.type) | std::int64_t{flags} << 32 |
                                               std::int64_t{std::uint8_t(argument.kind)} << 40,
                                           std::int64_t{axes.itemsize} << 8 | std::uint8_t(axes.rank), axes.count});
    if (axes.rank > 1) key.append(reinterpret_cast<const char*>(axes.shape), axes.rank * sizeof(std::int64_t));
    if (argument.is_strided) key.append(reinterpret_cast<const char*>(axes.strides), axes.rank * sizeof(std::int64_t));
  }
}

std::vector<Overlap> find_overlaps(std::span<const Argument> arguments) {
  struct Entry {
    AddressRange range;
    std::size_t index;
  };
  SmallArray<Entry> storage(arguments.size());
  std::size_t count = 0;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    const Argument& argument = arguments[index];
    if (argument.is_array() && argument.axes.count > 0) storage[count++] = {AddressRange::of(argument), index};
  }
  const std::span entries(storage.data(), count);
  std::ranges::sort(entries, {}, [](const Entry& entry) { return entry.range.begin; });
  std::vector<Overlap> groups;
  for (std::size_t first = 0, next = 0; first < count; first = next) {
    AddressRange whole = entries[first].range;
    for (++next; next < count && entries[next].range.begin < whole.end; ++next)
      whole.end = std::max(whole.end, entries[next].range.end);
    if (next - first == 1) continue;
    std::vector<std::size_t>& members = groups.emplace_back(Overlap{whole}).members;
    for (const Entry& entry : entries.subspan(first, next - first)) members.push_back(entry.index);
    std::ranges::sort(members);
  }
  std::ranges::sort(groups, {}, [](const Overlap& group) { return group.members.front(); });
  return groups;
}

}  // namespace cupola
