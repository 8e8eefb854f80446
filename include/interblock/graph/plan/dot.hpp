// Draws a plan as Graphviz DOT, with a subgraph for each strand. Like planning, this needs no GPU and no CUDA header.
#pragma once

#include <interblock/graph/plan/plan.hpp>

namespace interblock {
namespace detail {

/// Escapes `text` for the inside of a DOT label, where a backslash starts an escape and an ampersand an entity.
template <class = on_use>
std::string dot_text(const std::string& text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '\n' || letter == '"' || letter == '\\') {
      escaped += {'\\', letter == '\n' ? 'n' : letter};
    } else if (letter == '&') {
      escaped += "&amp;";
    } else {
      escaped += static_cast<u8>(letter) < ' ' ? ' ' : letter;
    }
  }
  return escaped;
}

/// Names the tasks if the user does not.
struct by_number {
  std::string operator()(task_id id) const { return node_name(id); }
};

}  // namespace detail

/// The plan for Graphviz: a box for each strand, with the edges that cross strands in red. `name(task)` returns
/// a task's label, in UTF-8.
template <class Name = detail::by_number>
std::string to_dot(const plan& chosen, Name name = {}) {
  using detail::concat;
  const detail::topology& shape = detail::access::view(chosen)->shape;
  const detail::schedule& cut = detail::access::view(chosen)->cut;
  std::string dot = "digraph plan {\n  node [shape=box, style=rounded];\n";
  for (detail::u32 strand = 0; strand < cut.strands.size(); ++strand) {
    dot += concat("  subgraph cluster_", strand, " {\n    label=\"strand ", strand, "\";\n");
    for (const detail::u32 node : cut.strands[strand]) {
      const task_id id = shape.id_of(node);
      const std::string label = shape.is_join(node) ? detail::node_name(id) : detail::dot_text(std::string{name(id)});
      dot += concat("    n", node, " [label=\"", label, "\"", shape.is_join(node) ? ", shape=diamond" : "", "];\n");
    }
    dot += "  }\n";
  }
  for (detail::u32 node = 0; node < shape.nodes(); ++node) {
    for (const detail::u32 input : shape.inputs(node)) {
      const bool crosses = cut.strand_of[input] != cut.strand_of[node];
      dot += concat("  n", input, " -> n", node, crosses ? " [color=red]" : "", ";\n");
    }
  }
  return dot + "}\n";
}

}  // namespace interblock
