#include "program/linker.hpp"

#include <algorithm>
#include <charconv>

#include "cupola/support/text.hpp"
#include "program/function_builder.hpp"

namespace cupola::emulator {
namespace {

using syntax::Linkage;

constexpr std::uint64_t kMaxStackBytes = 4 << 20;

Unit parse(const PtxSource& source) {
  Unit unit{.name = std::make_shared<const std::string>(source.name)};
  try {
    unit.syntax = syntax::parse(source.text);
  } catch (const ValueError& error) {
    unit.fail(error.what());
  }
  if (unit.syntax.unknown) unit.fail(unit.syntax.unknown->problem);
  if (unit.syntax.address_size != 64) {
    throw LoadError(LoadError::Kind::unsupported, concat(source.name, ": the emulated GPU needs .address_size 64"));
  }
  for (const auto& [number, name] : unit.syntax.files) unit.files[number] = std::make_shared<const std::string>(name);
  return unit;
}

std::uint32_t target_number(std::string_view target) {
  std::uint32_t number = 0;
  const std::size_t mark = target.find('_');
  if (mark != std::string_view::npos) std::from_chars(target.data() + mark + 1, target.data() + target.size(), number);
  return number;
}

/// The functions that `start` may call, at any depth.
std::set<std::uint32_t> reachable(const std::vector<Function>& functions, std::uint32_t start) {
  std::set<std::uint32_t> result;
  for (std::vector<std::uint32_t> pending{start}; !pending.empty();) {
    const Function& caller = functions[pending.back()];
    pending.pop_back();
    for (const std::uint32_t callee : caller.callees) {
      if (result.insert(callee).second) pending.push_back(callee);
    }
  }
  return result;
}

}  // namespace

Row Linker::constant(std::uint32_t value) {
  const auto [entry, is_new] = constants_.try_emplace(value, constant_row(program_.constants.size()));
  if (is_new) std::ranges::fill(program_.constants.emplace_back().words, value);
  return entry->second;
}

Row Linker::constant(const Lanes& values) {
  const auto [entry, is_new] =
      lane_constants_.try_emplace(std::to_array(values.words), constant_row(program_.constants.size()));
  if (is_new) program_.constants.push_back(values);
  return entry->second;
}

std::uint32_t Linker::site(const std::shared_ptr<const std::string>& file, std::uint32_t line, std::uint32_t column) {
  const auto [entry, is_new] = sites_.try_emplace({file.get(), line, column}, program_.sites->size());
  if (is_new) program_.sites->push_back({file, line, is_toolkit_header(*file)});
  return entry->second;
}

std::uint32_t Linker::ptx_site(const Unit& unit, std::uint32_t line) {
  const std::uint32_t index = site(unit.name, line, 0);
  // Where other code has lines, this is a function that the compiler supplied.
  Site& made = (*program_.sites)[index];
  if (!unit.files.empty()) made.is_in_toolkit = made.is_builtin = true;
  return index;
}

std::vector<Linker::Definition> Linker::choose_definitions(std::vector<Unit>& units) {
  std::vector<Definition> result;
  // Names that are visible everywhere have no unit.
  std::map<std::pair<const Unit*, std::string_view>, std::size_t> chosen;
  const auto offer = [&](const Definition& each) {
    const Unit* scope = each.linkage == Linkage::internal ? each.unit : nullptr;
    const auto [entry, is_new] = chosen.try_emplace({scope, each.name}, result.size());
    if (is_new) return result.push_back(each);
    if (each.linkage == Linkage::weak) return;
    if (result[entry->second].linkage != Linkage::weak) {
      each.unit->fail(LoadError::Kind::invalid, each.line, concat(each.name, " is defined twice"));
    }
    result[entry->second] = each;
  };
  for (Unit& unit : units) {
    for (const syntax::Variable& each : unit.syntax.variables) {
      unit.symbols[each.name] = {};
      const bool is_dynamic = each.space == "shared" && each.elements == 0;
      if (is_dynamic) {
        unit.symbols[each.name] = define(unit, each);
      } else if (each.linkage != Linkage::external) {
        offer({&unit, nullptr, &each, each.linkage, each.name, each.line});
      }
    }
    for (const syntax::Function& each : unit.syntax.functions) {
      unit.symbols[each.name] = {};
      if (each.has_body()) offer({&unit, &each, nullptr, each.linkage, each.name, each.line});
    }
  }
  return result;
}

void Linker::add_kernel(const Definition& definition, std::uint32_t index) {
  const Unit& unit = *definition.unit;
  Kernel kernel{.name = std::string(definition.name),
                .parameters = lay_out_parameters(unit, *definition.function),
                .target = target_number(unit.syntax.target),
                .program = &program_,
                .function = index};
  if (!kernel.parameters.empty())
    kernel.parameter_bytes = kernel.parameters.back().offset + kernel.parameters.back().size;
  for (const auto& [name, numbers] : definition.function->directives) {
    if (name == "maxntid" || name == "reqntid") {
      Dim3 sizes{1, 1, 1};
      std::copy_n(numbers.begin(), std::min<std::size_t>(numbers.size(), 3), sizes.begin());
      kernel.max_threads = 1;
      for (const std::uint64_t size : sizes)
        kernel.max_threads = std::min<std::uint64_t>(kernel.max_threads * size, 1024);
      if (name == "reqntid") kernel.required_block = sizes;
    } else if (name == "maxnreg" && numbers.size() == 1) {
      kernel.max_registers = numbers[0];
    } else if (name != "minnctapersm" && name != "maxnctapersm") {
      unit.fail(LoadError::Kind::unsupported, definition.line,
                concat("the emulated GPU does not support .", name, " on ", definition.name));
    }
  }
  program_.kernels.push_back(std::move(kernel));
}

/// It goes by the text, because a loop is judged before the functions that it calls have been decoded.
void Linker::mark_clock_readers(std::span<const Definition> definitions) {
  for (std::vector<std::string_view> names{"%clock", "%globaltimer"}; !names.empty();) {
    const std::string_view name = names.back();
    names.pop_back();
    auto function = program_.functions.begin();
    for (const Definition& each : definitions) {
      if (!each.function) continue;
      Function& caller = *function++;
      if (caller.is_kernel || caller.reads_clock || each.function->body.text.find(name) == name.npos) continue;
      caller.reads_clock = true;
      names.push_back(each.name);
    }
  }
}

void Linker::follow_calls() {
  std::vector<Function>& functions = program_.functions;
  for (Function& caller : functions) {
    for (std::uint32_t i = 0; caller.calls_indirectly && i < functions.size(); ++i) {
      if (functions[i].is_address_taken && !functions[i].is_kernel) caller.callees.insert(i);
    }
  }
  for (std::uint32_t i = 0; i < functions.size(); ++i) functions[i].is_recursive = reachable(functions, i).contains(i);
  std::uint64_t constant_bytes = 0;
  for (const Global& each : program_.globals) constant_bytes += each.is_constant ? each.size : 0;
  for (Kernel& kernel : program_.kernels) {
    Function& entry = functions[kernel.function];
    std::uint64_t stack_bytes = frame_span(entry.frame_bytes);
    kernel.local_bytes = entry.frame_bytes;
    for (const std::uint32_t index : reachable(functions, kernel.function)) {
      const Function& callee = functions[index];
      stack_bytes += frame_span(callee.frame_bytes);
      kernel.local_bytes = std::max(kernel.local_bytes, entry.frame_bytes + callee.frame_bytes);
      entry.reaches_recursion |= callee.is_recursive;
      entry.shared_slots.insert(callee.shared_slots.begin(), callee.shared_slots.end());
      if (entry.dynamic_shared_name.empty()) entry.dynamic_shared_name = callee.dynamic_shared_name;
    }
    entry.stack_bytes = std::min(stack_bytes, kMaxStackBytes);
    for (const std::uint32_t slot : entry.shared_slots) {
      if (slot == kReservedSharedSlot) continue;
      kernel.shared_bytes = round_up(kernel.shared_bytes, program_.shared[slot].alignment) + program_.shared[slot].size;
    }
    kernel.constant_bytes = constant_bytes;
  }
}

void Linker::link(std::span<const PtxSource> sources) {
  program_.sites->push_back({std::make_shared<const std::string>("an unknown line"), 0});
  std::vector<Unit> units;
  for (const PtxSource& source : sources) units.push_back(parse(source));
  const std::vector<Definition> definitions = choose_definitions(units);

  std::unordered_map<std::string_view, Symbol> visible;
  for (const Definition& each : definitions) {
    Symbol symbol{.kind = Symbol::Kind::function, .value = program_.functions.size()};
    if (each.variable) {
      symbol = define(*each.unit, *each.variable);
    } else {
      program_.functions.push_back({.name = std::string(each.name), .is_kernel = each.function->is_kernel});
      if (each.function->is_kernel) add_kernel(each, symbol.value);
    }
    each.unit->symbols[each.name] = symbol;
    if (each.linkage != Linkage::internal) visible[each.name] = symbol;
  }
  for (Unit& unit : units) {
    for (auto& [name, symbol] : unit.symbols) {
      if (symbol.kind == Symbol::Kind::external && visible.contains(name)) symbol = visible[name];
    }
    for (const auto& [alias, name] : unit.syntax.aliases) unit.symbols[alias] = Symbol(unit.symbols[name]);
  }

  mark_clock_readers(definitions);

  // Kernels come last, and share their rows, since only one of them runs in a warp.
  std::uint32_t rows = kReservedRows;
  for (const bool kernels : {false, true}) {
    std::uint32_t index = 0;
    for (const Definition& each : definitions) {
      if (each.variable) {
        if (!kernels) initialize(*each.unit, *each.variable, each.unit->symbols[each.name]);
        continue;
      }
      Function& function = program_.functions[index++];
      if (function.is_kernel != kernels) continue;
      function.first_row = rows;
      FunctionBuilder(*this, *each.unit, *each.function, function).build();
      if (!kernels) rows += function.row_count;
    }
  }
  follow_calls();
}

}  // namespace cupola::emulator
