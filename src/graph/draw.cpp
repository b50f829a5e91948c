#include "cupola/support/text.hpp"
#include "graph/summary.hpp"

namespace cupola {
namespace {

/// Longer names, such as CUB's, would make a box wider than the page.
constexpr std::size_t kLongestLabel = 100;

std::string escaped(std::string text) {
  if (text.size() > kLongestLabel) {
    std::size_t cut = kLongestLabel;
    while ((text[cut] & 0xC0) == 0x80) --cut;
    text.replace(cut, std::string::npos, "...");
  }
  std::string result;
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') result += '\\';
    result += letter == '&' ? "&amp;" : std::string(1, letter);
  }
  return result;
}

const char* colour(NodeType type) {
  switch (type) {
    case NodeType::kernel: return "#d9ead3";
    case NodeType::memcpy:
    case NodeType::memset: return "#cfe2f3";
    case NodeType::child:
    case NodeType::conditional: return "#fff2cc";
    default: return "#eeeeee";
  }
}

std::string body_title(const NodeSummary& node, std::size_t body) {
  if (node.name == "switch") return concat("case ", body);
  return node.name != "if" ? "body" : body == 0 ? "then" : "else";
}

void draw_nodes(const GraphSummary& graph, const std::string& prefix, std::string& out) {
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    const NodeSummary& node = graph.nodes[i];
    const std::string id = concat(prefix, "_", i);
    const std::string details = node.details();
    out += concat("  ", id, " [label=\"",
                  escaped(node.type == NodeType::kernel && !node.name.empty() ? node.name : node.label()),
                  details.empty() ? "" : "\\n", details, "\", fillcolor=\"", colour(node.type), "\"];\n");
    for (const std::size_t from : node.after) out += concat("  ", prefix, "_", from, " -> ", id, ";\n");
    for (std::size_t body = 0; body < node.bodies.size(); ++body) {
      const std::string inner = concat(id, "_", body);
      const bool empty = node.bodies[body].nodes.empty();
      out += concat("  subgraph cluster_", inner, " {\n  label=\"", body_title(node, body), "\";\n");
      if (empty) out += concat("  ", inner, "_0 [shape=point];\n");
      draw_nodes(node.bodies[body], inner, out);
      out += concat("  }\n  ", id, " -> ", inner, "_0 [style=dashed, lhead=cluster_", inner, "];\n");
    }
  }
}

}  // namespace

std::string draw(const GraphSummary& graph) {
  std::string out =
      "digraph {\n"
      "  graph [compound=true, style=rounded, color=gray, labeljust=l, fontname=Helvetica, fontsize=10];\n"
      "  node [shape=box, style=\"rounded,filled\", fontname=Helvetica, fontsize=10];\n";
  draw_nodes(graph, "n", out);
  return out + "}\n";
}

}  // namespace cupola
