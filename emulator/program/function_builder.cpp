#include "program/function_builder.hpp"

#include <algorithm>
#include <charconv>

#include "cupola/support/text.hpp"
#include "instructions/control.hpp"
#include "instructions/memory.hpp"
#include "program/decoder.hpp"

namespace cupola::emulator {
namespace {

constexpr std::uint64_t kMaxRows = 1 << 22;
constexpr std::uint64_t kMaxFrameBytes = 512 << 10;

}  // namespace

Row FunctionBuilder::new_rows(std::uint64_t count) {
  if (function.first_row + rows_ + count > kMaxRows) {
    fail(LoadError::Kind::unsupported, concat("the code needs more than ", kMaxRows, " registers"));
  }
  return register_row(std::exchange(rows_, rows_ + count));
}

Symbol FunctionBuilder::make_registers(const syntax::Variable& variable) {
  const Type type = unit_.type_of(variable);
  if (variable.space == "param") {
    const std::uint64_t size = unit_.size_of(variable);
    if (size > 32 << 10) fail(LoadError::Kind::unsupported, concat(variable.name, " takes more than 32 KiB"));
    return {.kind = Symbol::Kind::parameter, .size = size, .first_row = new_rows((size + 3) / 4)};
  }
  if (variable.elements != 1) fail(LoadError::Kind::invalid, concat("the register ", variable.name, " is an array"));
  const unsigned rows = variable.vector_size * (is_wide(type) ? 2 : 1);
  return {.kind = Symbol::Kind::registers,
          .type = type,
          .vector_size = variable.vector_size,
          .size = rows * 4,
          .first_row = new_rows(rows)};
}

Symbol FunctionBuilder::make_local(const syntax::Variable& variable) {
  const std::uint64_t size = unit_.size_of(variable);
  const std::uint64_t offset = round_up(function.frame_bytes, unit_.alignment_of(variable));
  if (offset + size > kMaxFrameBytes) {
    fail(LoadError::Kind::invalid, concat(function.name, " has more than 512 KiB of local variables"));
  }
  if (variable.alignment > kFrameGap) {
    fail(LoadError::Kind::unsupported, concat(variable.name, " is aligned to more than ", kFrameGap, " bytes"));
  }
  function.frame_bytes = offset + size;
  return {.kind = Symbol::Kind::variable, .space = Space::local, .size = size, .value = offset};
}

const Symbol* FunctionBuilder::find(std::string_view name) {
  for (auto each = open_scopes_.rbegin(); each != open_scopes_.rend(); ++each) {
    Scope& scope = **each;
    if (const auto found = scope.symbols.find(name); found != scope.symbols.end()) return &found->second;
    for (std::size_t split = name.size(); split > 1 && name[split - 1] >= '0' && name[split - 1] <= '9';) {
      const auto range = scope.ranges.find(name.substr(0, --split));
      std::uint32_t number = UINT32_MAX;
      std::from_chars(name.data() + split, name.data() + name.size(), number);
      if (range == scope.ranges.end() || number >= *range->second->range) continue;
      return &(scope.symbols[name] = make_registers(*range->second));
    }
  }
  const auto found = unit_.symbols.find(name);
  return found == unit_.symbols.end() ? nullptr : &found->second;
}

Op& FunctionBuilder::emit(Handler handler, std::span<const Row> outputs, std::span<const Row> inputs, Flow flow) {
  if (outputs.size() + inputs.size() > UINT16_MAX) fail(LoadError::Kind::unsupported, "it has too many operands");
  Draft& draft = blocks_[current_].ops.emplace_back();
  draft.op = {.run = handler,
              .outputs = static_cast<std::uint16_t>(outputs.size()),
              .inputs = static_cast<std::uint16_t>(inputs.size()),
              .flow = flow};
  draft.rows.resize(outputs.size() + inputs.size());
  std::ranges::copy(inputs, std::ranges::copy(outputs, draft.rows.begin()).out);
  if (flow == Flow::custom) {
    draft.op.site = position_ ? linker.site(unit_.files[(*position_)[0]], (*position_)[1], (*position_)[2])
                              : linker.ptx_site(unit_, line_);
  }
  return draft.op;
}

std::uint32_t FunctionBuilder::new_block() {
  blocks_.emplace_back();
  return blocks_.size() - 1;
}

const FunctionBuilder::LabelTarget& FunctionBuilder::find_label(std::string_view name) {
  for (auto each = open_scopes_.rbegin(); each != open_scopes_.rend(); ++each) {
    if (const auto found = (*each)->labels.find(name); found != (*each)->labels.end()) return found->second;
  }
  fail(LoadError::Kind::invalid, concat("there is no label ", name));
}

std::uint32_t FunctionBuilder::block_of(std::string_view label) { return find_label(label).block; }

std::vector<std::uint32_t> FunctionBuilder::targets_of(std::string_view label) {
  std::vector<std::uint32_t> result;
  for (const std::string_view each : find_label(label).label->targets) result.push_back(block_of(each));
  return result;
}

void FunctionBuilder::enter(std::uint32_t block) {
  emit(jump, {}, {}, Flow::custom).role = Role::jump;
  blocks_[std::exchange(current_, block)].successors = {block};
}

void FunctionBuilder::jump_to(std::uint32_t target) {
  enter(target);
  current_ = new_block();
}

void FunctionBuilder::branch_to(Row predicate, bool is_negated, std::uint32_t target) {
  emit(branch_handler(), {}, {&predicate, 1}, Flow::custom).role = Role::branch;
  const std::uint32_t next = new_block();
  blocks_[std::exchange(current_, next)].successors = {is_negated ? next : target, is_negated ? target : next};
}

void FunctionBuilder::leave(Handler handler) {
  emit(handler, {}, {}, Flow::custom).role = Role::leave;
  current_ = new_block();
}

void FunctionBuilder::add(const syntax::Instruction& instruction) {
  line_ = instruction.line;
  Decoder decoder(*this, instruction);
  if (!instruction.guard) return decoder.decode();
  syntax::Operand guard = *instruction.guard;
  const bool is_negated = std::exchange(guard.is_negated, false);
  const Row predicate = decoder.source(guard, Type::pred).low;
  const bool is_branch = instruction.form == "bra" || instruction.form == "bra.uni";
  if (is_branch && instruction.operands.size() == 1) {
    return branch_to(predicate, is_negated, block_of(instruction.operands[0].name));
  }
  const std::uint32_t after = new_block();
  branch_to(predicate, !is_negated, after);
  decoder.decode();
  enter(after);
}

void FunctionBuilder::add(const syntax::Variable& variable) {
  line_ = variable.line;
  Scope& scope = *open_scopes_.back();
  if (variable.space == "reg" || variable.space == "param") {
    if (variable.range) {
      scope.ranges[variable.name] = &variable;
    } else {
      scope.symbols[variable.name] = make_registers(variable);
    }
  } else if (variable.space == "local") {
    scope.symbols[variable.name] = make_local(variable);
  } else {
    linker.initialize(unit_, variable, scope.symbols[variable.name] = linker.define(unit_, variable));
  }
}

void FunctionBuilder::add(const syntax::Label& label) { enter(block_of(label.name)); }

void FunctionBuilder::add(const syntax::Location& location) {
  const auto file = unit_.files.find(location.position[0]);
  if (file == unit_.files.end()) return;
  Position position = location.position;
  if (location.inlined_at && unit_.files.contains((*location.inlined_at)[0]) && is_toolkit_header(*file->second)) {
    const auto caller = callers_.find(*location.inlined_at);
    position = caller == callers_.end() ? *location.inlined_at : caller->second;
  }
  callers_[location.position] = position;
  // Line 0 is code that the compiler made up.
  if (position[1] != 0) position_ = position;
}

void FunctionBuilder::add(syntax::Brace brace) {
  if (brace == syntax::Brace::open) {
    open_scopes_.push_back(&scopes_[++opened_]);
  } else {
    open_scopes_.pop_back();
  }
}

/// Finds the labels, which may be used before they are seen, and the names whose address is taken.
void FunctionBuilder::scan() {
  std::vector<Scope*> open;
  for (const syntax::Statement& statement : body_) {
    if (const auto* unknown = std::get_if<syntax::Unknown>(&statement)) add(*unknown);
    if (open.empty() && scopes_.size() > 1) fail(LoadError::Kind::invalid, "its braces do not match");
    if (const auto* brace = std::get_if<syntax::Brace>(&statement)) {
      *brace == syntax::Brace::open ? open.push_back(&scopes_.emplace_back()) : open.pop_back();
    } else if (const auto* label = std::get_if<syntax::Label>(&statement)) {
      if (!open.back()->labels.try_emplace(label->name, LabelTarget{new_block(), label}).second) {
        unit_.fail(LoadError::Kind::invalid, label->line, concat("the label ", label->name, " is defined twice"));
      }
    } else if (const auto* instruction = std::get_if<syntax::Instruction>(&statement)) {
      const bool takes_address = instruction->form.starts_with("mov.") || instruction->form.starts_with("cvta.");
      if (takes_address && instruction->operands.size() == 2 && !instruction->operands[1].name.starts_with('%')) {
        moved_names_.insert(instruction->operands[1].name);
      }
    }
  }
}

void FunctionBuilder::declare_parameters() {
  auto& symbols = scopes_[0].symbols;
  if (function.is_kernel) {
    const std::vector<KernelParameter> layout = lay_out_parameters(unit_, source_);
    for (std::size_t i = 0; i < layout.size(); ++i) {
      symbols[source_.parameters[i].name] = {
          .kind = Symbol::Kind::variable, .space = Space::param, .size = layout[i].size, .value = layout[i].offset};
    }
    return;
  }
  const auto declare = [&](const syntax::Variable& variable, std::vector<Row>& rows) {
    const Symbol symbol = symbols[variable.name] = make_registers(variable);
    for (std::uint32_t i = 0; i * 4 < symbol.size; ++i) rows.push_back(symbol.first_row + register_row(i));
    return symbol;
  };
  for (const syntax::Variable& each : source_.results) declare(each, function.results);
  for (const syntax::Variable& each : source_.parameters) {
    const Symbol symbol = declare(each, function.parameters);
    if (symbol.kind != Symbol::Kind::parameter || !moved_names_.contains(each.name)) continue;
    // Its address is a local one.
    function.frame_bytes = round_up(function.frame_bytes, 4);
    const Symbol& local = symbols[each.name] = make_local(each);
    function.frame_bytes = round_up(function.frame_bytes, 4);
    for (std::uint32_t i = 0; i * 4 < symbol.size; ++i) {
      Op& op = emit(store_handler(4), {}, std::array{kFrame, kZero, symbol.first_row + register_row(i)}, Flow::custom);
      op.mode = {.space = Space::local, .size = 4};
      op.immediate = local.value + i * 4;
    }
  }
}

void FunctionBuilder::finish() {
  const auto order = order_blocks(blocks_);
  if (!order) fail(LoadError::Kind::unsupported, concat("loops nest more than ", kMaxLoopDepth, " deep"));
  classify_loads(blocks_, *order);
  blocks_.push_back(simplify(blocks_, *order, rows_, function));
  allocate_rows(blocks_, rows_, function);
  std::size_t operands = 0;
  for (const BasicBlock& block : blocks_) {
    for (const Draft& draft : block.ops) operands += draft.rows.size();
  }
  function.operands.reserve(operands);
  const auto append = [&](const BasicBlock& block, std::vector<Op>& code) {
    for (const Draft& draft : block.ops) {
      Op& op = code.emplace_back(draft.op);
      op.rows = function.operands.data() + function.operands.size();
      op.frame_bytes = function.frame_bytes;
      function.operands.insert(function.operands.end(), draft.rows.begin(), draft.rows.end());
    }
  };
  append(blocks_.back(), function.setup);
  std::vector<std::int32_t> starts(blocks_.size());
  for (const std::uint32_t index : *order) {
    starts[index] = static_cast<std::int32_t>(function.code.size());
    append(blocks_[index], function.code);
  }
  for (const std::uint32_t index : *order) {
    const std::int32_t last = starts[index] + static_cast<std::int32_t>(blocks_[index].ops.size()) - 1;
    std::ranges::transform(blocks_[index].successors, function.code[last].targets,
                           [&](std::uint32_t next) { return starts[next] - last; });
  }
}

void FunctionBuilder::build() {
  line_ = source_.line;
  scan();
  open_scopes_.push_back(&scopes_[0]);
  declare_parameters();
  for (const syntax::Statement& statement : body_) std::visit([&](const auto& each) { add(each); }, statement);
  leave(function.is_kernel ? exit_thread : return_from_call);
  finish();
}

}  // namespace cupola::emulator
