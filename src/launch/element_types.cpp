#include "launch/element_types.hpp"

#include <algorithm>
#include <utility>

#include "cupola/support/text.hpp"

namespace cupola {
namespace {

/// Integers of one size pass for each other, since array libraries have few unsigned types. So do bytes.
bool agree(DType wanted, DType given) {
  if (!wanted.is_known() || !given.is_known()) return true;
  if (wanted.bits != given.bits) return false;
  if (wanted.is_integer() && given.is_integer()) return true;
  return wanted.kind == given.kind || (wanted.bits == 8 && (wanted.is_integer() || given.is_integer()));
}

bool suits(const StructMember& wanted, const Argument::Member& given) {
  if (!given.type.is_known()) return true;
  if (given.offset != wanted.offset) return false;
  // ctypes has no 16-bit floats, so those come as their bits. A flag is as often an int as a bool.
  if (wanted.type.bits == 16 && given.type == dtype_of<std::uint16_t>()) return true;
  return agree(wanted.type, given.type) || (wanted.type.kind == DType::boolean && given.type.is_integer());
}

bool is_byte(const StructMember& member) { return member.type.is_integer() && member.type.bits == 8; }

bool is_all_bytes(std::span<const StructMember> wanted, const Argument::Member& given) {
  const auto first = std::ranges::lower_bound(wanted, given.offset, {}, &StructMember::offset);
  const auto last = std::ranges::lower_bound(wanted, given.offset + given.type.size(), {}, &StructMember::offset);
  return std::cmp_equal(std::count_if(first, last, is_byte), given.type.size());
}

}  // namespace

bool elements_agree(const Parameter& pointer, DType given) {
  const DType wanted = pointer.type;
  if (agree(wanted, given)) return true;
  if (pointer.lanes == 1) return false;
  if (given.kind == DType::complex) {
    return pointer.lanes % 2 == 0 && wanted.kind == DType::floating && given.bits == 2 * wanted.bits;
  }
  // Pixels and other bytes are often packed into words.
  return wanted.bits == 8 && given.kind == DType::unsigned_int && given.size() == pointer.lanes;
}

std::optional<std::string> find_wrong_member(std::span<const StructMember> wanted,
                                             std::span<const Argument::Member> given) {
  for (const StructMember& member : wanted) {
    while (!given.empty() && given[0].offset + given[0].type.size() <= member.offset) given = given.subspan(1);
    const auto after = std::ranges::find_if(given, [&](const auto& other) { return other.offset > member.offset; });
    if (std::any_of(given.begin(), after, [&](const auto& other) { return suits(member, other); })) continue;
    const bool is_padding = after == given.begin();
    // Bytes serve as padding, and as storage for a number that they cover whole.
    if (is_byte(member) && (is_padding || is_all_bytes(wanted, given[0]))) continue;
    const std::string found = is_padding                        ? "padding"
                              : given[0].offset < member.offset ? concat("the middle of its ", given[0].type)
                                                                : given[0].type.string();
    return concat("at byte ", member.offset, " the kernel has ", member.type, " and the argument has ", found);
  }
  return std::nullopt;
}

}  // namespace cupola
