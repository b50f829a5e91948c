#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "cupola/ptx/parameter_use.hpp"

namespace cupola::ptx {

/// How a value is made from one of its inputs.
struct Flow {
  /// An address that goes in comes out as an address: it is copied, offset or masked.
  bool keeps_address = false;
  /// The lowest n bits of the result depend on the lowest min(n, `width`) + `shift` of the input.
  std::uint8_t width = 64;
  std::uint8_t shift = 64;
};

/// Where values can flow, whatever the order of the instructions. Solving it takes time in proportion to its size.
class FlowGraph {
 public:
  using Node = std::uint32_t;

  /// What an instruction does with a value.
  enum class Sink : std::uint8_t {
    /// It is stored or compared.
    number,
    /// Memory is read through it.
    load,
    /// Memory is changed through it.
    store,
    /// Code that cannot be seen gets it.
    unknown,
  };

  /// An origin is a value that may be an address and comes from outside, such as a kernel's parameter.
  Node add_node(bool is_origin = false);
  void add_flow(Node from, Node to, Flow flow);
  /// Notes that `result` is `a - b`, beside the flows that say so.
  void add_difference(Node a, Node b, Node result) { differences_.push_back({a, b, result}); }
  void add_sink(Node node, Sink sink) { sinks_.push_back({node, sink}); }

  /// For each node, what is done with its value. Only origins can be the base of an address.
  std::vector<ParameterUse> solve() const;
  /// Whether memory is accessed at an address that can come from `source`, and from no origin but `others`.
  bool accesses_through(Node source, const std::set<Node>& others) const;

 private:
  static constexpr std::uint32_t kNone = UINT32_MAX;
  static constexpr std::uint32_t kSeveral = kNone - 1;

  struct Edge {
    Node from;
    Node to;
    Flow flow;
    std::uint32_t next_input;
    std::uint32_t next_output;
  };
  struct Links {
    std::uint32_t first_input = kNone;
    std::uint32_t first_output = kNone;
  };
  struct Use {
    Node node;
    Sink sink;
  };

  struct Difference {
    Node a;
    Node b;
    Node result;
  };

  std::vector<std::uint8_t> demanded_bits(Sink least, bool addresses_only,
                                          const std::set<std::pair<Node, Node>>& cut = {}) const;
  std::vector<Node> sole_origins() const;
  std::vector<bool> holders_of(std::vector<Node> addresses, Node except = kNone) const;

  std::vector<Links> nodes_;
  std::vector<Edge> edges_;
  std::vector<Node> origins_;
  std::vector<Use> sinks_;
  std::vector<Difference> differences_;
};

}  // namespace cupola::ptx
