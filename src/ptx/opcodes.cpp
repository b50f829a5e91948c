#include "ptx/opcodes.hpp"

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "cupola/support/text.hpp"

namespace cupola::ptx {
namespace {

struct Row {
  Effect effect;
  /// Opcodes, some with their first modifier.
  std::string_view names;
};

constexpr Row kRows[] = {
    {Effect::none,
     "bra brx ret exit trap brkpt bar barrier membar fence nanosleep pmevent griddepcontrol setmaxnreg activemask "
     "elect vote mbarrier clusterlaunchcontrol stackrestore"},
    {Effect::compute,
     "mov cvt cvta add addc sub subc mul mad madc mul24 mad24 sad div rem abs neg min max popc clz bfind fns brev bfe "
     "bfi bmsk szext dp4a dp2a and or xor not cnot lop3 shf shl shr selp slct prmt shfl redux copysign fma rcp sqrt "
     "rsqrt sin cos lg2 ex2 tanh mma wmma.mma movmatrix mapa getctarank vadd vsub vabsdiff vmin vmax vshl vshr vmad "
     "vset vadd2 vsub2 vavrg2 vabsdiff2 vmin2 vmax2 vset2 vadd4 vsub4 vavrg4 vabsdiff4 vmin4 vmax4 vset4"},
    {Effect::compare, "setp set testp isspacep istypep match"},
    {Effect::load,
     "ld ldu stacksave alloca ldmatrix wmma.load multimem.ld_reduce tex tld4 txq suld suq prefetch prefetchu "
     "applypriority createpolicy"},
    {Effect::store, "st stmatrix wmma.store red multimem.st multimem.red sust sured discard"},
    {Effect::atomic, "atom"},
    {Effect::copy, "cp"},
    {Effect::on_chip, "wgmma tcgen05"},
    {Effect::call, "call"},
};

const auto& effects() {
  static const auto& table = *[] {
    auto* made = new std::unordered_map<std::string_view, Effect>;
    for (const Row& row : kRows) {
      for (const std::string_view name : split(row.names, ' ')) made->emplace(name, row.effect);
    }
    return made;
  }();
  return table;
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

/// Whether it is integer arithmetic that wraps, on whole registers. There no bit depends on a higher one.
bool is_plain(const Instruction& instruction) {
  const auto is_plain_modifier = [](std::string_view modifier) {
    return is_one_of(modifier, {".s64", ".u64", ".b64", ".s32", ".u32", ".b32", ".s16", ".u16", ".b16", ".lo", ".wide",
                                ".to", ".global"});
  };
  return std::ranges::all_of(instruction.modifiers, is_plain_modifier) &&
         std::ranges::all_of(instruction.operands, [](const Operand& operand) { return !operand.bracket; });
}

std::optional<std::uint64_t> literal(const Instruction& instruction, std::size_t index) {
  if (index >= instruction.operands.size() || !instruction.operands[index].variables.empty()) return std::nullopt;
  return instruction.operands[index].number;
}

std::uint8_t bit_count(std::uint64_t count) { return std::min<std::uint64_t>(count, 64); }

bool keeps_address(const Instruction& instruction, std::size_t index) {
  const std::string_view opcode = instruction.opcode;
  if (is_one_of(opcode, {"mov", "cvta", "shfl", "mapa"})) return true;
  if (opcode == "mad") return index == 3;
  if (!is_wide(instruction)) return false;
  if (opcode == "cvt") return !instruction.has(".u32") && !instruction.has(".s32") && is_plain(instruction);
  return is_one_of(opcode, {"add", "and", "or", "selp", "min", "max"}) || (opcode == "sub" && index == 1);
}

}  // namespace

Effect effect_of(const Instruction& instruction) {
  if (instruction.opcode == "cp" && instruction.has(".prefetch")) return Effect::load;
  auto found = effects().find(instruction.opcode);
  if (found == effects().end() && !instruction.modifiers.empty()) {
    found = effects().find(concat(instruction.opcode, instruction.modifiers[0]));
  }
  return found == effects().end() ? Effect::unknown : found->second;
}

bool may_make_address(const Instruction& instruction) {
  if (instruction.opcode == "cvta") return !instruction.has(".global");
  if (instruction.opcode == "mov") return instruction.operands.back().bracket == '{';
  return is_wide(instruction) && is_one_of(instruction.opcode, {"or", "xor", "bfi"}) && !literal(instruction, 2);
}

bool has_descriptor(const Instruction& instruction) {
  return is_one_of(instruction.opcode, {"tex", "tld4", "txq", "suld", "sust", "sured", "suq"}) ||
         instruction.has(".tensor");
}

bool is_wide(const Instruction& instruction) {
  return std::ranges::any_of(instruction.modifiers, [](std::string_view modifier) {
    return is_one_of(modifier, {".u64", ".s64", ".b64", ".b128"});
  });
}

Flow flow_of(const Instruction& instruction, std::size_t index) {
  const std::string_view opcode = instruction.opcode;
  Flow flow{.keeps_address = keeps_address(instruction, index)};
  if (!is_plain(instruction)) return flow;
  const std::optional<std::uint64_t> second = literal(instruction, 2);
  if (opcode == "and" && second) {
    flow.width = std::bit_width(*second);
    flow.shift = 0;
    if (flow.width < 32) flow.keeps_address = false;
  } else if (opcode == "rem" && index == 1 && second.value_or(0) <= UINT16_MAX) {
    // What is left of a division tells no more than an alignment does.
    flow = {.width = 1, .shift = 0};
  } else if (opcode == "shr" && second) {
    flow.shift = bit_count(*second);
  } else if (opcode == "div" && std::has_single_bit(second.value_or(0))) {
    flow.shift = std::countr_zero(second.value_or(0));
  } else if (opcode == "bfe" && second) {
    flow.shift = bit_count(*second);
    flow.width = bit_count(literal(instruction, 3).value_or(64));
  } else if (is_one_of(opcode,
                       {"mov", "add", "sub", "mul", "mad", "cvt", "cvta", "neg", "not", "and", "or", "xor", "selp"}) ||
             (opcode == "shl" && index == 1)) {
    flow.shift = 0;
  }
  return flow;
}

}  // namespace cupola::ptx
