#include <unordered_map>

#include "instructions/common.hpp"

namespace cupola::emulator {

DecodeFunction find_opcode(std::string_view opcode) {
  static const auto* const table = [] {
    auto* result = new std::unordered_map<std::string_view, DecodeFunction>;
    for (const Opcodes each : {
             async_opcodes(),
             atomic_opcodes(),
             barrier_opcodes(),
             bit_opcodes(),
             call_opcodes(),
             compare_opcodes(),
             control_opcodes(),
             convert_opcodes(),
             float_opcodes(),
             integer_opcodes(),
             matrix_opcodes(),
             memory_opcodes(),
             move_opcodes(),
             texture_opcodes(),
             video_opcodes(),
             warp_opcodes(),
         }) {
      for (const auto& [name, decode] : each) result->emplace(name, decode);
    }
    return result;
  }();
  const auto found = table->find(opcode);
  return found == table->end() ? nullptr : found->second;
}

}  // namespace cupola::emulator
