#pragma once

#include <array>
#include <string>
#include <vector>

#include "checks/ordering.hpp"
#include "memory/region.hpp"
#include "program/program.hpp"

namespace cupola::emulator {

/// Lanes that stand at the same op.
struct Path {
  enum class State : std::uint8_t {
    ready,
    /// It lets the others run first.
    yielded,
    at_barrier,
    /// It waits for the other lanes of a warp's intrinsic.
    converging,
  };

  const Op* op;
  LaneMask lanes;
  std::uint32_t depth;
  State state;
};

struct Call {
  const Op* op;
  const Function* callee;
};

/// One lane's word of a register or of memory, with its shadow.
struct Word {
  std::uint32_t bits = 0;
  std::uint32_t undefined = 0;
  Origin origin = 0;
};

/// Up to 16 bytes.
using Words = std::array<Word, 4>;

struct AsyncCopy {
  const Op* op;
  Region* region;
  std::uint32_t offset;
  /// The number of groups that its lane had committed.
  std::uint32_t group;
  Words words;
};

/// What few kernels need of each lane.
struct LaneState {
  std::vector<Call> calls;
  /// The registers of the recursive functions among `calls`.
  std::vector<Word> saved;
  std::vector<AsyncCopy> copies;
  std::uint32_t committed_groups = 0;
};

struct RowShadow {
  Lanes undefined;
  Lanes origins;
};

/// The loop iterations in one turn of a warp.
inline constexpr int kTurnLength = 4096;

struct Warp {
  void prepare(Block& owner, unsigned number);
  /// Starts the kernel for the block's present index.
  void start();
  /// Runs until all lanes have ended, wait or have yielded.
  void take_turn();

  Lanes& output(const Op& op, unsigned index) const { return row(op.output(index)); }
  const Lanes& input(const Op& op, unsigned index) const { return row(op.input(index)); }
  Lanes& row(Row row) const { return *reinterpret_cast<Lanes*>(bases[row & 1] + row); }
  unsigned thread(unsigned lane) const { return index * kLanes + lane; }
  unsigned first_lane() const { return std::countr_zero(active); }

  void activate(LaneMask lanes);
  /// Sets lanes aside, and joins them with any that stand at the same place.
  void suspend(const Op* op, LaneMask lanes, Path::State state = Path::State::ready) {
    suspend({op, lanes, depth, state});
  }
  void suspend(const Path& path);
  /// Activates the ready lanes that are deepest in calls, and then earliest in the code.
  const Op* resume();
  /// Moves the active lanes.
  const Op* go_to(const Op* target) {
    if (reinterpret_cast<std::uintptr_t>(target) < earliest_ready) return target;
    suspend(target, active);
    return resume();
  }

  /// The user's line for an op, which is a caller's if the op is in the toolkit's code.
  std::uint32_t site(const Op& op, unsigned lane) const { return depth == 0 ? op.site : calling_site(op, lane); }
  std::uint32_t calling_site(const Op& op, unsigned lane) const;
  /// The op of the kernel itself that the lane is in.
  const Op& kernel_op(const Op& op, unsigned lane) const;
  LaneState& state(unsigned lane);

  LaneMask undefined_in(Row row) const { return is_tracking && !is_constant(row) ? undefined_lanes[index_of(row)] : 0; }
  Word word(Row row, unsigned lane) const {
    if (!(undefined_in(row) >> lane & 1)) return {this->row(row)[lane]};
    const RowShadow& shadow = shadows[index_of(row)];
    return {this->row(row)[lane], shadow.undefined[lane], shadow.origins[lane]};
  }
  void set_word(Row row, unsigned lane, Word word) {
    this->row(row)[lane] = word.bits;
    if (is_tracking || word.undefined) set_shadow(row, lane, word.undefined, word.origin);
  }
  void set_shadow(Row row, unsigned lane, std::uint32_t undefined, Origin origin);
  void mark_defined(Row row, LaneMask lanes);

  /// All ones in each active lane.
  Lanes enabled{};
  /// The registers, and one byte before the constants.
  std::array<std::byte*, 2> bases{};
  LaneMask active = 0;
  LaneMask live = 0;
  /// Those that have met at the warp's intrinsic that is running.
  LaneMask converged = 0;
  std::uint32_t depth = 0;
  std::uintptr_t earliest_ready = UINTPTR_MAX;
  int iterations_left = 0;
  /// Some register has uninitialized bits.
  bool is_tracking = false;
  bool is_checked = false;
  /// In this turn.
  bool has_worked = false;
  unsigned polls = 0;
  unsigned index = 0;
  Block* block = nullptr;
  std::vector<Path> paths;

  /// The lanes' local memory, one after another.
  Region stack;
  std::vector<LaneState> states;
  /// From nanosleep.
  std::uint64_t wake_time = 0;

  WarpOrder order;
  /// Each lane's last store since its last barrier: 0, or its place in the kernel's code plus 1.
  Lanes last_store{};
  std::vector<LaneMask> undefined_lanes;
  std::uint32_t undefined_rows = 0;
  RowShadow* shadows = nullptr;
  Pages shadow_storage;
  Pages stack_shadow;
};

/// One lane at one op.
struct Thread {
  Warp& warp;
  const Op& op;
  unsigned lane;

  Fault fault(Fault::Kind kind, const std::string& problem) const;
  /// Ends the launch, by throwing the fault.
  [[noreturn]] void fail(Fault::Kind kind, const std::string& problem, const std::string& object = {}) const;
  Word word(unsigned input) const { return warp.word(op.input(input), lane); }
  /// An input that must be initialized. `use` is such as "decides a branch".
  std::uint32_t defined(unsigned input, const char* use) const;
  std::uint64_t defined64(unsigned input, const char* use) const {
    return defined(input, use) | std::uint64_t{defined(input + 1, use)} << 32;
  }
  void set(unsigned output, Word word) const { warp.set_word(op.output(output), lane, word); }
};

}  // namespace cupola::emulator
