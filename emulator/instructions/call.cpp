// Calls and returns. A call's outputs are its results. Its inputs are the callee's address and then the arguments.

#include "cupola/support/text.hpp"
#include "execute/access.hpp"
#include "instructions/builtins.hpp"
#include "instructions/common.hpp"
#include "instructions/control.hpp"
#include "program/function_builder.hpp"

namespace cupola::emulator {
namespace {

constexpr unsigned kFirstArgument = 2;

const Function& find_callee(const Thread& thread) {
  const std::vector<Function>& functions = thread.warp.block->grid.program.functions;
  const Address address = thread.defined64(0, "is called as a function");
  const Address index = (address - function_address(0)) / (function_address(1) - function_address(0));
  if (index >= functions.size() || address != function_address(index) || functions[index].is_kernel ||
      !(thread.op.mode.variant || functions[index].is_address_taken)) {
    thread.fail(Fault::Kind::invalid_call, concat("call to ", hex(address), ", which is no function of this module"));
  }
  const Function& callee = functions[index];
  if (callee.parameters.size() + kFirstArgument != thread.op.inputs || callee.results.size() != thread.op.outputs) {
    thread.fail(Fault::Kind::invalid_call,
                concat("call to ", demangle(callee.name), " with the arguments or the result of another function"));
  }
  return callee;
}

/// Words on their way between a caller and a callee, which may be the same function.
thread_local std::vector<Word> passing;

const Op* run_call(Warp& warp, const Op& op) {
  Lanes& frames = warp.row(kFrame);
  std::vector<Word>& arguments = passing;
  for (const unsigned lane : LanesOf{warp.active}) {
    const Thread thread{warp, op, lane};
    const Function& callee = find_callee(thread);
    frames[lane] += frame_span(op.frame_bytes);
    LaneState& state = warp.state(lane);
    if (frames[lane] + callee.frame_bytes > warp.block->grid.stack_bytes) {
      thread.fail(Fault::Kind::stack_overflow, concat("stack overflow in a call to ", demangle(callee.name), ", ",
                                                      state.calls.size() + 1, " calls deep"));
    }
    state.calls.push_back({&op, &callee});
    for (std::uint32_t i = 0; callee.is_recursive && i < callee.row_count; ++i) {
      state.saved.push_back(warp.word(register_row(callee.first_row + i), lane));
    }
    arguments.clear();
    for (unsigned i = kFirstArgument; i < op.inputs; ++i) arguments.push_back(thread.word(i));
    for (std::size_t i = 0; i < arguments.size(); ++i) warp.set_word(callee.parameters[i], lane, arguments[i]);
    warp.suspend({callee.code.data(), 1U << lane, warp.depth + 1, Path::State::ready});
  }
  // A recursion can be endless without a loop.
  if (op.mode.variant && !warp.block->grid.function.reaches_recursion) return warp.resume();
  return --warp.iterations_left > 0 ? warp.resume() : nullptr;
}

/// The rows of what stands in a call's parentheses.
std::vector<Row> rows_of(Decoder& d, const Decoder::Operand& list, bool is_written) {
  std::vector<Row> rows;
  for (const Decoder::Operand& each : list.items) {
    const Symbol* symbol = d.symbol(each);
    if (!symbol || symbol->kind > Symbol::Kind::parameter) {
      if (is_written) d.invalid("its result must go to a register or a parameter");
      d.unsupported();
    }
    for (std::uint32_t i = 0; i * 4 < symbol->size; ++i) rows.push_back(symbol->first_row + register_row(i));
  }
  return rows;
}

void decode_call(Decoder& d) {
  d.take("uni");
  const auto is_list = [&](unsigned index) {
    return index < d.operand_count() && d.operand(index).kind == Decoder::Operand::Kind::list;
  };
  unsigned next = 0;
  const std::vector<Row> results = is_list(next) ? rows_of(d, d.operand(next++), true) : std::vector<Row>();
  const Decoder::Operand& callee = d.operand(next++);
  std::vector<Row> inputs = is_list(next) ? rows_of(d, d.operand(next++), false) : std::vector<Row>();
  const Symbol* symbol = d.symbol(callee);
  if (const Builtin* builtin = symbol && symbol->kind == Symbol::Kind::external ? find_builtin(callee.name) : nullptr) {
    if (results.size() != builtin->results || inputs.size() != builtin->arguments) {
      d.invalid(concat(callee.name, " has other parameters or another result"));
    }
    d.emit(builtin->run, results, inputs);
    return;
  }
  const bool is_direct = symbol && symbol->kind == Symbol::Kind::function;
  const Value address = is_direct ? d.constant64(function_address(symbol->value)) : d.source(callee, Type::u64);
  if (is_direct) {
    d.builder.function.callees.insert(symbol->value);
  } else {
    // The prototype. The call is checked against the function that it reaches.
    d.operand(next);
    d.builder.function.calls_indirectly = true;
  }
  inputs.insert(inputs.begin(), {address.low, address.high});
  Op& op = d.emit(run_call, results, inputs);
  op.mode.variant = is_direct;
  if (!is_direct || d.builder.linker.program().functions[symbol->value].reads_clock) op.role = Role::clock;
}

}  // namespace

const Op* return_from_call(Warp& warp, const Op&) {
  std::vector<Word>& results = passing;
  for (const unsigned lane : LanesOf{warp.active}) {
    LaneState& state = warp.state(lane);
    const auto [call, callee] = state.calls.back();
    state.calls.pop_back();
    results.clear();
    for (const Row row : callee->results) results.push_back(warp.word(row, lane));
    for (std::uint32_t i = callee->is_recursive ? callee->row_count : 0; i-- > 0; state.saved.pop_back()) {
      warp.set_word(register_row(callee->first_row + i), lane, state.saved.back());
    }
    for (unsigned i = 0; i < call->outputs; ++i) warp.set_word(call->output(i), lane, results[i]);
    warp.row(kFrame)[lane] -= frame_span(call->frame_bytes);
    warp.suspend({call->next(), 1U << lane, warp.depth - 1, Path::State::ready});
  }
  return warp.resume();
}

Opcodes call_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"call", decode_call}};
  return kOpcodes;
}

}  // namespace cupola::emulator
