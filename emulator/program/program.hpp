#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "checks/report.hpp"
#include "program/module.hpp"
#include "program/op.hpp"

namespace cupola::emulator {

/// The high word of a generic address in each window. No host has memory there.
constexpr std::uint32_t window_of(Space space) { return 0x8000 + static_cast<unsigned>(space); }
constexpr Address function_address(std::uint32_t index) { return 0x10000 + Address{index} * 16; }

/// Each shared variable has a slot of addresses to itself, so an overrun cannot land in another.
inline constexpr unsigned kSharedSlotBits = 18;
inline constexpr std::uint32_t kSharedMargin = 16 << 10;
inline constexpr std::uint32_t kMaxSharedBytes = (1U << kSharedSlotBits) - kSharedMargin;
/// Slot 0 is empty.
inline constexpr std::uint32_t kDynamicSharedSlot = 1;
/// What the driver keeps in each block for cooperative groups. It starts as zeros.
inline constexpr std::uint32_t kReservedSharedSlot = 2;
constexpr std::uint32_t shared_address(std::uint32_t slot) { return (slot << kSharedSlotBits) + kSharedMargin; }

/// The unused bytes before each frame of local variables. Frames are aligned to it.
inline constexpr std::uint32_t kFrameGap = 128;
constexpr std::uint32_t frame_span(std::uint32_t frame_bytes) { return round_up(frame_bytes, kFrameGap) + kFrameGap; }

struct SharedVariable {
  std::string name;
  std::uint32_t size = 0;
  std::uint32_t alignment = 1;
};

/// Each function has registers of its own. One that recurses saves them when it is called.
struct Function {
  std::string name;
  bool is_kernel = false;
  bool is_address_taken = false;
  bool calls_indirectly = false;
  bool is_recursive = false;
  /// Itself, or through a call.
  bool reads_clock = false;
  std::vector<Op> code;
  /// Of a kernel: what a warp computes once, for all the blocks that it serves.
  std::vector<Op> setup;
  std::vector<Row> operands;
  std::vector<Row> parameters;
  std::vector<Row> results;
  std::uint32_t first_row = 0;
  std::uint32_t row_count = 0;
  std::uint32_t frame_bytes = 0;
  std::set<std::uint32_t> callees;
  /// For a kernel, these cover all that it calls.
  std::set<std::uint32_t> shared_slots;
  std::uint32_t stack_bytes = 0;
  bool reaches_recursion = false;
  /// What the function calls dynamic shared memory.
  std::string dynamic_shared_name;
};

struct Program {
  Program() = default;
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  std::vector<Function> functions;
  std::vector<Kernel> kernels;
  std::vector<Global> globals;
  /// Some code asks for the memory through which a grid syncs.
  bool reads_workspace = false;
  /// By slot.
  std::vector<SharedVariable> shared{{}, {}, {"the shared memory of cooperative groups", 512}};
  std::vector<Lanes> constants{Lanes{}};
  std::shared_ptr<std::vector<Site>> sites = std::make_shared<std::vector<Site>>();
};

}  // namespace cupola::emulator
