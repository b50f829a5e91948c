#include "checks/definedness.hpp"

#include "checks/origins.hpp"
#include "cupola/support/text.hpp"
#include "execute/grid.hpp"

namespace cupola::emulator {
namespace {

/// No op without side effects has more.
constexpr unsigned kMaxInputs = 8;
constexpr unsigned kMaxOutputs = 2;

using Shadows = std::array<Lanes, kMaxOutputs>;

/// The inputs of an op that have uninitialized bits.
struct Suspects {
  Suspects(const Warp& warp, const Op& op) {
    for (unsigned i = 0; i < op.inputs; ++i) {
      const LaneMask lanes = warp.undefined_in(op.input(i)) & warp.active;
      if (!lanes) continue;
      const RowShadow& shadow = warp.shadows[index_of(op.input(i))];
      rows[count] = op.input(i);
      undefined[count] = {};
      for (const unsigned lane : LanesOf{lanes}) {
        undefined[count][lane] = shadow.undefined[lane];
        if (!(origins[lane] & kResult)) origins[lane] = shadow.origins[lane];
      }
      ++count;
    }
  }

  std::array<Lanes, kMaxInputs> undefined;
  Lanes origins{};
  std::array<Row, kMaxInputs> rows{};
  unsigned count = 0;
};

/// Runs the op with several values in the uninitialized bits, and sees which bits of the result change.
/// So `x & 0`, a shift that drops the bits and a select of the other operand all give initialized results.
Shadows try_values(Warp& warp, const Op& op, const Suspects& suspects) {
  std::array<Lanes, kMaxInputs> inputs;
  for (unsigned i = 0; i < suspects.count; ++i) inputs[i] = warp.row(suspects.rows[i]);
  Shadows outputs;
  for (unsigned i = 0; i < op.outputs; ++i) outputs[i] = warp.output(op, i);
  Shadows first{};
  Shadows changed{};
  // All inputs get the pattern, or only one while the rest get zeros.
  const auto run = [&](std::uint32_t pattern, unsigned only) {
    for (unsigned i = 0; i < suspects.count; ++i) {
      if (only < suspects.count && suspects.rows[i] == suspects.rows[only] && i != only) continue;
      const std::uint32_t bits = only == kMaxInputs || only == i ? pattern : 0;
      Lanes& row = warp.row(suspects.rows[i]);
      for (unsigned lane = 0; lane < kLanes; ++lane) {
        row[lane] = inputs[i][lane] ^ ((inputs[i][lane] ^ bits) & suspects.undefined[i][lane]);
      }
    }
    op.run(warp, op);
    for (unsigned i = 0; i < op.outputs; ++i) {
      Lanes& result = warp.output(op, i);
      if (pattern == 0) first[i] = result;
      for (unsigned lane = 0; lane < kLanes; ++lane) changed[i][lane] |= first[i][lane] ^ result[lane];
    }
    for (unsigned i = 0; i < op.outputs; ++i) warp.output(op, i) = outputs[i];
  };
  run(0, kMaxInputs);
  run(~0U, kMaxInputs);
  if (op.flow == Flow::integer) {
    run(0x55555555, kMaxInputs);
    run(0xAAAAAAAA, kMaxInputs);
  }
  for (unsigned i = 0; suspects.count > 1 && i < suspects.count; ++i) run(~0U, i);
  for (unsigned i = 0; i < suspects.count; ++i) warp.row(suspects.rows[i]) = inputs[i];
  return changed;
}

/// Whether the initialized bits of two operands of `words` words each differ.
bool differ(const Warp& warp, const Op& op, unsigned lane, unsigned words) {
  for (unsigned i = 0; i < words; ++i) {
    const Word a = warp.word(op.input(i), lane);
    const Word b = warp.word(op.input(words + i), lane);
    if ((a.bits ^ b.bits) & ~(a.undefined | b.undefined)) return true;
  }
  return false;
}

Shadows spread(const Warp& warp, const Op& op, const Suspects& suspects) {
  Lanes result{};
  for (const unsigned lane : LanesOf{warp.active}) {
    std::uint32_t bits = 0;
    for (unsigned i = 0; i < suspects.count; ++i) bits |= suspects.undefined[i][lane];
    if (!bits || (op.flow == Flow::equality && differ(warp, op, lane, op.inputs / 2))) continue;
    result[lane] = op.flow != Flow::halves ? ~0U : (bits & 0xFFFF ? 0xFFFF : 0) | (bits >> 16 ? 0xFFFF0000 : 0);
  }
  return {result, result};
}

}  // namespace

const Op* run_tracking(Warp& warp, const Op& op) {
  LaneMask lanes = 0;
  for (unsigned i = 0; i < op.inputs; ++i) lanes |= warp.undefined_in(op.input(i)) & warp.active;
  if (lanes && op.flow == Flow::copy) {
    for (unsigned i = 0; i < op.outputs; ++i) {
      for (const unsigned lane : LanesOf{warp.active}) warp.set_word(op.output(i), lane, warp.word(op.input(i), lane));
    }
    return op.next();
  }
  if (lanes) {
    const Suspects suspects(warp, op);
    const Shadows shadows = op.flow <= Flow::integer ? try_values(warp, op, suspects) : spread(warp, op, suspects);
    const Origin flag = op.flow == Flow::bits ? 0 : kResult;
    for (unsigned i = 0; i < op.outputs; ++i) {
      for (const unsigned lane : LanesOf{lanes})
        warp.set_shadow(op.output(i), lane, shadows[i][lane], suspects.origins[lane] | flag);
    }
  }
  for (unsigned i = 0; i < op.outputs; ++i) warp.mark_defined(op.output(i), warp.active & ~lanes);
  return op.run(warp, op);
}

void fail_undefined(const Thread& thread, Origin origin, const char* use) {
  Fault fault = thread.fault(Fault::Kind::uninitialized, concat("an uninitialized value ", use));
  explain_origin(fault, origin);
  throw FaultError(std::move(fault));
}

}  // namespace cupola::emulator
