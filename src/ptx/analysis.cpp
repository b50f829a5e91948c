#include "ptx/analysis.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <unordered_map>
#include <utility>

#include "ptx/flow_graph.hpp"
#include "ptx/instructions.hpp"
#include "ptx/opcodes.hpp"

namespace cupola::ptx {
namespace {

using syntax::Function;
using Node = FlowGraph::Node;
using Sink = FlowGraph::Sink;

/// The state spaces. A generic address can lie in any of those before it.
enum Space : std::uint8_t { global, shared, local, param, generic };

constexpr Flow kCopy{.keeps_address = true, .shift = 0};
/// A copy that may move bytes about.
constexpr Flow kShuffle{.keeps_address = true};

/// The driver's own functions that store nothing through their arguments.
constexpr std::string_view kReadOnlyCalls[] = {"vprintf", "__assertfail", "malloc"};

/// The nodes by which a function is called.
struct Interface {
  std::vector<Node> parameters;
  std::vector<Node> results;
  /// The contents of each state space. They are the function's own, so that unrelated kernels stay apart.
  std::array<Node, generic> memory;
};

struct Program {
  FlowGraph graph;
  std::vector<Interface> interfaces;
  /// Null for a function that is defined twice.
  std::unordered_map<std::string_view, const Interface*> callees;
};

/// The state space that the instruction names after `skipped` others.
Space space_of(const Instruction& instruction, int skipped = 0) {
  for (const std::string_view modifier : instruction.modifiers) {
    Space space = generic;
    if (modifier == ".global" || modifier == ".const") space = global;
    if (modifier == ".shared") space = shared;
    if (modifier == ".local") space = local;
    if (modifier == ".param") space = param;
    if (space != generic && skipped-- == 0) return space;
  }
  return generic;
}

/// Adds one function's instructions to the graph.
class FunctionFlow {
 public:
  FunctionFlow(Program& program, const Function& function, const Interface& own)
      : program_(program), graph_(program.graph), function_(function), own_(own), reader_(function) {
    nodes_ = own.parameters;
    nodes_.insert(nodes_.end(), own.results.begin(), own.results.end());
  }

  void add() {
    for (Instruction instruction; reader_.next(instruction);) {
      // Registers start with a percent sign. Any other name may stand for a variable's address.
      for (const Variable& variable : std::span(reader_.variables()).subspan(nodes_.size())) {
        nodes_.push_back(graph_.add_node(!variable.is_parameter && !variable.name.starts_with('%')));
      }
      add(instruction);
    }
  }

 private:
  void add(const Instruction& instruction) {
    const Effect effect = effect_of(instruction);
    const bool is_oversized = instruction.modifiers.size() > kPartLimit || instruction.operands.size() > kPartLimit;
    if (effect == Effect::unknown || is_oversized) return add_unknown(instruction);
    if (effect == Effect::none || instruction.operands.empty()) return;
    if (effect == Effect::call) return add_call(instruction);
    if (space_of(instruction) == param && effect != Effect::compute && add_parameter_access(instruction)) return;
    for (const Operand& operand : instruction.operands) expose_parameters(operand);
    switch (effect) {
      case Effect::compute: return add_computation(instruction);
      case Effect::compare: return add_comparison(instruction);
      case Effect::copy: return add_copy(instruction);
      case Effect::on_chip: return add_on_chip(instruction);
      default: return add_access(instruction, effect != Effect::store, effect != Effect::load);
    }
  }

  void flow(const Operand& from, Node to, Flow how) {
    for (const auto variable : from.variables) graph_.add_flow(nodes_[variable], to, how);
  }
  void flow(Node from, const Operand& to, Flow how) {
    for (const auto variable : to.variables) graph_.add_flow(from, nodes_[variable], how);
  }
  void sink(const Operand& operand, Sink kind) {
    for (const auto variable : operand.variables) graph_.add_sink(nodes_[variable], kind);
  }
  void sink_address(const Instruction& instruction, const Operand& address, Sink kind) {
    if (!has_descriptor(instruction)) return sink(address, kind);
    // Coordinates follow the descriptor. A store changes what it describes, and a texture's handle is no address.
    sink(address, Sink::number);
    if (address.variables.empty() || (kind != Sink::store && instruction.opcode != "cp")) return;
    graph_.add_sink(nodes_[address.variables[0]], kind == Sink::store ? Sink::unknown : kind);
  }
  /// One node for all of the operand, so that vectors do not multiply the edges.
  Node node_for(const Operand& result) {
    if (result.variables.size() == 1) return nodes_[result.variables[0]];
    const Node node = graph_.add_node();
    flow(node, result, kCopy);
    return node;
  }
  std::span<const Node> memory(Space space) const {
    return space == generic ? std::span<const Node>(own_.memory) : std::span(&own_.memory[space], 1);
  }

  /// A parameter whose address is taken can be reached as memory. A device function's is then in local memory.
  void expose_parameters(const Operand& operand) {
    for (const auto variable : operand.variables) {
      if (!reader_.variables()[variable].is_parameter) continue;
      const bool is_kernels = function_.is_kernel && variable < own_.parameters.size();
      graph_.add_flow(nodes_[variable], own_.memory[is_kernels ? param : local], kShuffle);
      if (!is_kernels) graph_.add_flow(own_.memory[local], nodes_[variable], kShuffle);
    }
  }

  void add_computation(const Instruction& instruction) {
    const Node result = node_for(instruction.operands[0]);
    for (std::size_t i = 1; i < instruction.operands.size(); ++i) {
      if (!instruction.operands[i].variables.empty()) flow(instruction.operands[i], result, flow_of(instruction, i));
    }
    const std::span inputs = std::span(instruction.operands).subspan(1);
    if (instruction.opcode == "sub" && inputs.size() == 2 && inputs[0].variables.size() == 1 &&
        inputs[1].variables.size() == 1) {
      graph_.add_difference(nodes_[inputs[0].variables[0]], nodes_[inputs[1].variables[0]], result);
    }
    if (may_make_address(instruction)) graph_.add_flow(graph_.add_node(true), result, kCopy);
    // Only an address is converted.
    if (instruction.opcode == "cvta" && instruction.has(".global")) sink(instruction.operands.back(), Sink::load);
  }

  void add_comparison(const Instruction& instruction) {
    const Operand& last = instruction.operands.back();
    const bool tests_null =
        (instruction.has(".eq") || instruction.has(".ne")) && last.variables.empty() && last.number == 0;
    if (tests_null) return;
    for (const Operand& operand : std::span(instruction.operands).subspan(1)) sink(operand, Sink::number);
  }

  /// ld.param and st.param. The address, be it the parameter's name or made from it, stands for the contents.
  bool add_parameter_access(const Instruction& instruction) {
    const bool is_load = instruction.opcode == "ld";
    if (instruction.operands.size() != 2 || (!is_load && instruction.opcode != "st")) return false;
    const Operand& address = instruction.operands[is_load ? 1 : 0];
    const Operand& value = instruction.operands[is_load ? 0 : 1];
    if (address.variables.size() != 1) return false;
    const bool is_named = reader_.variables()[address.variables[0]].is_parameter;
    const bool keeps_low_bits =
        is_named && address.number.value_or(1) % 8 == 0 && (!value.bracket || is_wide(instruction));
    const Flow how{.keeps_address = is_wide(instruction), .shift = static_cast<std::uint8_t>(keeps_low_bits ? 0 : 64)};
    if (is_load) {
      flow(nodes_[address.variables[0]], value, how);
    } else {
      flow(value, nodes_[address.variables[0]], how);
      if (!is_named) flow(value, own_.memory[local], how);
    }
    return true;
  }

  /// Loads, stores and atomics. Results stand before the address, and inputs after it.
  void add_access(const Instruction& instruction, bool loads, bool stores) {
    const Space space = space_of(instruction);
    const bool can_be_global = space == global || space == generic;
    const Flow how{.keeps_address = is_wide(instruction)};
    bool is_past_address = false;
    for (const Operand& operand : instruction.operands) {
      if (operand.bracket == '[') {
        sink_address(instruction, operand, !can_be_global ? Sink::number : stores ? Sink::store : Sink::load);
        is_past_address = true;
        continue;
      }
      if (is_past_address) sink(operand, Sink::number);
      for (const Node contents : memory(space)) {
        if (!is_past_address && loads) flow(contents, operand, how);
        if (is_past_address && stores) flow(operand, contents, how);
      }
    }
  }

  void add_copy(const Instruction& instruction) {
    const Space target = space_of(instruction);
    bool is_target = true;
    for (const Operand& operand : instruction.operands) {
      if (operand.bracket != '[') {
        sink(operand, Sink::number);
      } else {
        sink_address(instruction, operand,
                     std::exchange(is_target, false) && target != shared ? Sink::store : Sink::load);
      }
    }
    for (const Node from : memory(space_of(instruction, 1))) {
      for (const Node to : memory(target)) graph_.add_flow(from, to, kShuffle);
    }
  }

  void add_on_chip(const Instruction& instruction) {
    for (const Operand& operand : instruction.operands) {
      sink(operand, Sink::number);
      if (operand.bracket != '{') continue;
      flow(operand, own_.memory[shared], {});
      flow(own_.memory[shared], operand, {});
    }
  }

  /// "call (results), callee, (arguments)", where either list may be left out.
  void add_call(const Instruction& instruction) {
    const std::span operands(instruction.operands);
    const std::size_t at = operands[0].bracket == '(' ? 1 : 0;
    if (at >= operands.size() || operands[at].variables.size() != 1) return add_unknown(instruction);
    const std::string_view name = reader_.variables()[operands[at].variables[0]].name;
    const Operand none;
    const Operand& results = at == 1 ? operands[0] : none;
    const Operand& arguments = at + 1 < operands.size() ? operands[at + 1] : none;

    const auto found = program_.callees.find(name);
    if (found == program_.callees.end() && std::ranges::count(kReadOnlyCalls, name) > 0) {
      sink(arguments, Sink::number);
      return flow(own_.memory[global], results, kShuffle);
    }
    const Interface* callee = found == program_.callees.end() ? nullptr : found->second;
    if (!callee || operands.size() > at + 2 || callee->parameters.size() != arguments.variables.size() ||
        callee->results.size() != results.variables.size()) {
      return add_unknown(instruction);
    }
    for (std::size_t i = 0; i < callee->parameters.size(); ++i) {
      graph_.add_flow(nodes_[arguments.variables[i]], callee->parameters[i], kCopy);
    }
    for (std::size_t i = 0; i < callee->results.size(); ++i) {
      graph_.add_flow(callee->results[i], nodes_[results.variables[i]], kCopy);
    }
    for (std::size_t space = 0; space < generic; ++space) {
      graph_.add_flow(own_.memory[space], callee->memory[space], kCopy);
      graph_.add_flow(callee->memory[space], own_.memory[space], kCopy);
    }
  }

  /// All that it can reach counts as stored through, so what it gives back need not be followed.
  void add_unknown(const Instruction& instruction) {
    for (const Operand& operand : instruction.operands) {
      sink(operand, Sink::unknown);
      flow(own_.memory[global], operand, kShuffle);
    }
    for (const Node contents : own_.memory) graph_.add_sink(contents, Sink::unknown);
    // After a statement that is not understood, the next ones may be misread.
    if (instruction.opcode.empty() && !std::exchange(is_misread_, true)) {
      for (const Node parameter : own_.parameters) graph_.add_sink(parameter, Sink::unknown);
    }
  }

  /// No instruction has nearly so many operands or modifiers.
  static constexpr std::size_t kPartLimit = 32;

  Program& program_;
  FlowGraph& graph_;
  const Function& function_;
  const Interface& own_;
  InstructionReader reader_;
  /// For each of the reader's variables.
  std::vector<Node> nodes_;
  bool is_misread_ = false;
};

Interface add_interface(FlowGraph& graph, const Function& function) {
  Interface interface{std::vector<Node>(function.parameters.size()), std::vector<Node>(function.results.size())};
  for (Node& node : interface.parameters) node = graph.add_node(function.is_kernel);
  for (Node& node : interface.results) node = graph.add_node();
  // Memory can hold addresses from anywhere.
  for (Node& node : interface.memory) node = graph.add_node(true);
  return interface;
}

Program read_program(const syntax::Module& module) {
  Program program;
  program.interfaces.reserve(module.functions.size());
  for (const Function& function : module.functions) {
    const Interface& interface = program.interfaces.emplace_back(add_interface(program.graph, function));
    if (!function.has_body()) continue;
    const auto [entry, is_new] = program.callees.emplace(function.name, &interface);
    if (!is_new) entry->second = nullptr;
  }
  for (std::size_t i = 0; i < module.functions.size(); ++i) {
    FunctionFlow(program, module.functions[i], program.interfaces[i]).add();
  }
  return program;
}

}  // namespace

bool follows_stored_addresses(const syntax::Module& module, std::string_view kernel,
                              const std::vector<bool>& is_pointer) {
  const auto found = std::ranges::find(module.functions, kernel, &Function::name);
  if (found == module.functions.end()) return false;
  const Program program = read_program(module);
  const Interface& own = program.interfaces[found - module.functions.begin()];
  std::set<Node> others;
  for (const Interface& each : program.interfaces) others.insert(each.memory.begin(), each.memory.end());
  for (std::size_t i = 0; i < std::min(own.parameters.size(), is_pointer.size()); ++i) {
    if (!is_pointer[i]) others.insert(own.parameters[i]);
  }
  return program.graph.accesses_through(own.memory[global], others);
}

std::vector<std::vector<ParameterUse>> analyze_parameters(const syntax::Module& module) {
  const Program program = read_program(module);
  const std::vector<ParameterUse> by_node = program.graph.solve();
  std::vector<std::vector<ParameterUse>> uses(module.functions.size());
  for (std::size_t i = 0; i < uses.size(); ++i) {
    for (const Node node : program.interfaces[i].parameters) uses[i].push_back(by_node[node]);
  }
  return uses;
}

}  // namespace cupola::ptx
