// Shuffles, votes and the like. Each is three ops: the lanes put their values in `kExchange`, meet, and then compute.

#include <algorithm>

#include "checks/definedness.hpp"
#include "checks/divergence.hpp"
#include "cupola/support/text.hpp"
#include "execute/access.hpp"
#include "instructions/common.hpp"
#include "instructions/control.hpp"

namespace cupola::emulator {
namespace {

/// The lanes of `present` that name only lanes which are there too, with the same mask, or have ended.
LaneMask find_met(const Warp& warp, const Lanes& members, LaneMask present) {
  LaneMask met = 0;
  for (LaneMask rest = present; rest;) {
    const LaneMask mask = members[*LanesOf{rest}];
    LaneMask group = 0;
    for (unsigned lane = 0; lane < kLanes; ++lane) group |= members[lane] == mask ? kLaneBits[lane] : 0;
    group &= present;
    if (!(mask & warp.live & ~group)) met |= group;
    rest &= ~group;
  }
  return met;
}

/// Runs the checks for the active lanes, which have met their members.
void note_meeting(Warp& warp, const Op& op) {
  const Lanes& members = warp.input(op, 0);
  for (LaneMask rest = warp.active; rest;) {
    const unsigned lane = *LanesOf{rest};
    const LaneMask mask = members[lane];
    if (mask & ~warp.live) check_absent_lanes({warp, op, lane}, warp, mask & ~warp.live, "a warp intrinsic");
    order_lanes(warp, mask & warp.converged);
    rest &= ~mask;
  }
}

const Op* converge(Warp& warp, const Op& op) {
  if (warp.is_tracking) require_defined(warp, op, 0, "is a warp intrinsic's mask");
  const Lanes& members = warp.input(op, 0);
  LaneMask named = 0;
  LaneMask itself = 0;
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    named |= members[lane] & warp.enabled[lane];
    itself |= members[lane] & kLaneBits[lane];
  }
  if (const LaneMask strangers = warp.active & ~itself) {
    const unsigned lane = *LanesOf{strangers};
    Thread{warp, op, lane}.fail(
        Fault::Kind::divergent_barrier,
        concat("lane ", lane, " calls a warp intrinsic whose mask, ", hex(members[lane]), ", leaves it out"));
  }
  if (named & warp.live & ~warp.active) {
    warp.suspend(&op, warp.active, Path::State::converging);
    release_converged(warp);
    return warp.resume();
  }
  warp.converged = warp.active;
  if (warp.is_checked) note_meeting(warp, op);
  return op.next();
}

enum class Shuffle : std::uint8_t { up, down, butterfly, index };

const Op* run_shuffle(Warp& warp, const Op& op) {
  const auto kind = static_cast<Shuffle>(op.mode.variant);
  for (unsigned i = 1; warp.is_tracking && i <= 2; ++i) require_defined(warp, op, i, "chooses a shuffle's lane");
  const Lanes& offsets = warp.input(op, 1);
  const Lanes& limits = warp.input(op, 2);
  const Lanes& members = warp.input(op, 3);
  const Lanes& values = warp.row(kExchange);
  Lanes& results = warp.output(op, 0);
  Lanes& in_range = warp.output(op, 1);
  for (const unsigned lane : LanesOf{warp.active}) {
    const unsigned b = offsets[lane] & 31;
    const unsigned segment = limits[lane] >> 8 & 31;
    const auto limit = static_cast<int>((lane & segment) | (limits[lane] & 31 & ~segment));
    const auto wanted = static_cast<int>(kind == Shuffle::up          ? lane - b
                                         : kind == Shuffle::down      ? lane + b
                                         : kind == Shuffle::butterfly ? lane ^ b
                                                                      : (lane & segment) | (b & ~segment));
    const bool is_valid = kind == Shuffle::up ? wanted >= limit : wanted <= limit;
    const unsigned source = is_valid ? wanted : lane;
    const bool is_present = (members[lane] & warp.converged) >> source & 1;
    if (is_present && !warp.is_tracking) [[likely]] {
      results[lane] = values[source];
      in_range[lane] = is_valid ? ~0U : 0;
      continue;
    }
    const Thread thread{warp, op, lane};
    Word value = warp.converged >> source & 1 ? warp.word(kExchange, source) : Word{};
    if (!is_present && warp.is_checked) {
      value.undefined = ~0U;
      value.origin = kResult | origin_at(thread, nullptr, Fault::Kind::divergent_barrier, [&] {
                       return concat("a shuffle reads lane ", source,
                                     ", which never reaches it or is not in its mask, and the value is used");
                     });
    }
    thread.set(0, value);
    thread.set(1, {is_valid ? ~0U : 0});
  }
  return op.next();
}

enum class Gather : std::uint8_t {
  all,
  any,
  uniform,
  ballot,
  match_any,
  match_all,
  add,
  min,
  max,
  both,
  either,
  exclusive
};

uint32_t reduce(Gather kind, Type type, uint32_t a, uint32_t b) {
  const bool is_less = is_signed(type) ? static_cast<std::int32_t>(a) < static_cast<std::int32_t>(b) : a < b;
  switch (kind) {
    case Gather::add: return a + b;
    case Gather::min: return is_less ? a : b;
    case Gather::max: return is_less ? b : a;
    case Gather::both: return a & b;
    case Gather::either: return a | b;
    default: return a ^ b;
  }
}

/// What `lane` gets from the values of `group`.
Word gather(const Warp& warp, const Op& op, LaneMask group, unsigned lane) {
  const auto kind = static_cast<Gather>(op.mode.variant);
  const Lanes& low = warp.row(kExchange);
  const Lanes& high = warp.row(is_wide(op.mode.type) ? kExchangeHigh : kZero);
  LaneMask ayes = 0;
  LaneMask same = 0;
  for (unsigned i = 0; i < kLanes; ++i) {
    ayes |= low[i] & kLaneBits[i];
    same |= low[i] == low[lane] && high[i] == high[lane] ? kLaneBits[i] : 0;
  }
  ayes &= group;
  same &= group;
  Word result;
  switch (kind) {
    case Gather::all: result.bits = ayes == group ? ~0U : 0; break;
    case Gather::any: result.bits = ayes ? ~0U : 0; break;
    case Gather::uniform: result.bits = same == group ? ~0U : 0; break;
    case Gather::ballot: result.bits = ayes; break;
    case Gather::match_any: result.bits = same; break;
    case Gather::match_all: result.bits = same == group ? group : 0; break;
    default:
      result.bits = low[lane];
      for (const unsigned i : LanesOf{group & ~(1U << lane)})
        result.bits = reduce(kind, op.mode.type, result.bits, low[i]);
  }
  const LaneMask undefined_high = is_wide(op.mode.type) ? warp.undefined_in(kExchangeHigh) & group : 0;
  const LaneMask undefined = (warp.undefined_in(kExchange) & group) | undefined_high;
  const bool is_decided =
      (kind == Gather::any && (ayes & ~undefined)) || (kind == Gather::all && (group & ~ayes & ~undefined));
  if (!undefined || is_decided) return result;
  spoil(result, undefined_high ? warp.word(kExchangeHigh, *LanesOf{undefined_high})
                               : warp.word(kExchange, *LanesOf{undefined}));
  if (kind == Gather::ballot || (kind == Gather::match_any && !(undefined >> lane & 1))) result.undefined = undefined;
  return result;
}

const Op* run_gather(Warp& warp, const Op& op) {
  const Lanes members = warp.input(op, 1);
  Word result;
  LaneMask last_group = 0;
  for (const unsigned lane : LanesOf{warp.active}) {
    const LaneMask group = members[lane] & warp.converged;
    if (std::exchange(last_group, group) != group || static_cast<Gather>(op.mode.variant) == Gather::match_any)
      result = gather(warp, op, group, lane);
    warp.set_word(op.output(0), lane, result);
    if (op.outputs == 2) warp.set_word(op.output(1), lane, {result.bits ? ~0U : 0, result.undefined, result.origin});
  }
  return op.next();
}

void decode_shfl(Decoder& d) {
  d.require("sync");
  const auto kind = static_cast<std::uint8_t>(d.take_one({"up", "down", "bfly", "idx"}));
  const Type type = d.take_type(Type::b32);
  const auto [result, in_range] = d.destination_and_predicate(0, type);
  const std::array inputs{kExchange, d.source(2, type).low, d.source(3, type).low, d.source(4, type).low};
  emit_move(d, type, {kExchange}, d.source(1, type));
  emit_convergence(d, inputs[3], Meeting::shuffle);
  d.emit(run_shuffle, std::array{result.low, in_range}, inputs).mode.variant = kind;
}

void emit_gather(Decoder& d, Meeting meeting, unsigned kind, Type type, std::span<const Row> outputs) {
  const Row members = d.source(2, Type::b32).low;
  emit_move(d, type, {kExchange, kExchangeHigh}, d.source(1, type));
  emit_convergence(d, members, meeting);
  d.emit(run_gather, outputs, std::array{kExchange, members}).mode = {.type = type,
                                                                      .variant = static_cast<std::uint8_t>(kind)};
}

void decode_vote(Decoder& d) {
  d.require("sync");
  const unsigned kind = d.take_one({"all", "any", "uni", "ballot"});
  const Type type = d.take_type(kind == static_cast<unsigned>(Gather::ballot) ? Type::b32 : Type::pred);
  emit_gather(d, Meeting::vote, kind, Type::pred, std::array{d.destination(0, type).low});
}

void decode_match(Decoder& d) {
  d.require("sync");
  const unsigned kind = static_cast<unsigned>(Gather::match_any) + d.take_one({"any", "all"});
  const auto [result, all_match] = d.destination_and_predicate(0, Type::b32);
  emit_gather(d, Meeting::match, kind, d.take_type({Type::b32, Type::b64}), std::array{result.low, all_match});
}

void decode_redux(Decoder& d) {
  d.require("sync");
  const unsigned kind = static_cast<unsigned>(Gather::add) + d.take_one({"add", "min", "max", "and", "or", "xor"});
  const Type type = d.take_type(kind < static_cast<unsigned>(Gather::both) ? Types{Type::u32, Type::s32} : Type::b32);
  emit_gather(d, Meeting::reduce, kind, type, std::array{d.destination(0, type).low});
}

}  // namespace

void release_converged(Warp& warp) {
  const auto waits = [](const Path& path) { return path.state == Path::State::converging; };
  if (std::ranges::none_of(warp.paths, waits)) return;
  const std::vector<Path> paths = warp.paths;
  for (const Path& one : paths) {
    const auto can_meet = [&](const Path& path) {
      const bool is_bound = static_cast<Meeting>(one.op->mode.variant) == Meeting::same_instruction;
      return waits(path) && (is_bound ? path.op == one.op : path.op->mode.variant == one.op->mode.variant);
    };
    if (!waits(one)) continue;
    Lanes members{};
    LaneMask present = 0;
    for (const Path& path : warp.paths) {
      if (!can_meet(path)) continue;
      present |= path.lanes;
      for (const unsigned lane : LanesOf{path.lanes}) members[lane] = warp.input(*path.op, 0)[lane];
    }
    warp.converged = find_met(warp, members, present);
    for (Path& path : warp.paths) path.lanes &= ~warp.converged;
    std::erase_if(warp.paths, [](const Path& path) { return path.lanes == 0; });
    // Each computes its result before any goes on to overwrite what it offered.
    for (const Path& path : paths) {
      if (!(path.lanes & warp.converged)) continue;
      warp.activate(path.lanes & warp.converged);
      warp.depth = path.depth;
      if (warp.is_checked) note_meeting(warp, *path.op);
      const Op* next = path.op->next();
      if (static_cast<Meeting>(path.op->mode.variant) != Meeting::same_instruction) next = next->run(warp, *next);
      warp.suspend(next, warp.active);
    }
  }
}

void emit_convergence(Decoder& d, Row members, Meeting kind) {
  d.emit(converge, {}, {members}).mode.variant = static_cast<std::uint8_t>(kind);
}

Opcodes warp_opcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"shfl", decode_shfl}, {"vote", decode_vote}, {"match", decode_match}, {"redux", decode_redux}};
  return kOpcodes;
}

}  // namespace cupola::emulator
