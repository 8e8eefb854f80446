// Graphs from columns of numbers, and their plans.
#pragma once

#include "conversions.hpp"

namespace interblock::detail::python {

/// Nodes from the number of tasks on are joins.
inline graph graph_of(const column<u16>& kinds, const column<u32>& words, const column<float>& costs, int joins,
                      const column<int>& edge_ends, const column<int>& kept) {
  graph made;
  for (usize task = 0; task < kinds.size(); ++task) made.add({}, {kinds(task), words(task), costs(task)});
  for (int join = 0; join < joins; ++join) made.join({});
  const auto id_of = [&](int node) { return node < made.size() ? node : first_join + (node - made.size()); };
  for (usize end = 0; end + 1 < edge_ends.size(); end += 2)
    made.add_edge(id_of(edge_ends(end)), id_of(edge_ends(end + 1)));
  for (usize i = 0; i < kept.size(); ++i) made.keep(kept(i));
  return made;
}

/// As `graph::data` and the like, for elements of any size. Returns the array's id.
inline std::pair<u32, u32> add_array(graph& to, const std::string& name, usize element_bytes, usize alignment,
                                     bool is_matrix, std::pair<long long, long long> size,
                                     std::pair<long long, long long> piece_size, bool is_scratch) {
  std::vector<array_shape>& arrays = access::view(to).arrays;
  require_within("a graph of", {"arrays", arrays.size() + 1, 0, most_arrays});
  array_shape shape{name, element_bytes, alignment};
  cut_into_pieces(shape, is_matrix, {size.first, size.second}, {piece_size.first, piece_size.second});
  shape.is_scratch = is_scratch;
  arrays.push_back(std::move(shape));
  return {arrays.size() - 1, arrays.back().hash};
}

/// One operand of many tasks: the array's index, a `piece_form`, a `use_mode`, the delay, and the form's two arguments.
using operand_columns = std::tuple<u32, u8, u8, int, column<long long>, column<long long>>;

/// Adds a task for each row of the columns: all of them, or none if it throws. The caller has checked the costs.
inline void add_tasks(graph& to, const column<u16>& kinds, const column<u32>& words, const column<float>& costs,
                      bool may_cancel_launch, const std::vector<operand_columns>& operands,
                      const std::vector<column<int>>& inputs) {
  enum class any_kind : u16 {};
  const graph_contents& contents = access::view(to);
  const usize count = kinds.size();
  require_within("a graph of", {"tasks and joins", to.size() + contents.joins + count, 0, graph::max_nodes});
  require_within("a graph of", {"operands", contents.uses.size() + count * operands.size(), 0, graph::max_edges});
  require_within("a graph of", {"edges", contents.edges.size() + count * inputs.size(), 0, graph::max_edges});
  declared_list declared;
  after earlier{std::vector<task_id>(inputs.size())};
  const auto read_row = [&](usize row) {
    declared.clear();
    for (const auto& [array, form, mode, steps, a, b] : operands) {
      const piece named{{array, contents.arrays.at(array).hash}, static_cast<piece_form>(form), a(row), b(row)};
      declared.push_back({static_cast<use_mode>(mode), {named}, {steps}});
    }
    for (usize i = 0; i < inputs.size(); ++i) earlier.inputs[i] = inputs[i](row);
  };
  for (usize row = 0; row < count; ++row) {
    read_row(row);
    const auto id = static_cast<task_id>(to.size() + row);
    for (const auto& one : declared)
      use_of(contents.arrays[one.pieces[0].which.array.index], one.pieces[0], one.mode, 0, id);
    for (const task_id input : earlier.inputs) {
      if (input >= id && (input < first_join || input - first_join >= contents.joins))
        fail(errc::invalid_argument, "task ", id, " is to come after ", node_name(input),
             ", which is not added before it");
    }
  }
  for (usize row = 0; row < count; ++row) {
    read_row(row);
    const auto add = [&](auto... more) {
      to.add(declared, earlier, any_kind{kinds(row)}, word{words(row)}, cost{costs(row)}, more...);
    };
    may_cancel_launch ? add(may_cancel) : add();
  }
}

/// Labels for `to_dot` and `to_trace`.
inline auto namer(const std::optional<std::vector<std::string>>& names) {
  return [&names](task_id task) { return names ? names->at(task) : node_name(task); };
}

inline void bind_graphs(nb::module_& module) {
  module.attr("MAX_NODES") = graph::max_nodes;
  module.attr("FIRST_JOIN") = first_join;
  module.def("graph_of", graph_of);
  nb::class_<graph>(module, "Graph")
      .def("copy", [](const graph& self) { return self; })
      .def("tasks", [](const graph& self) { return self.size(); })
      .def("joins", [](const graph& self) { return access::view(self).joins; })
      .def("written", [](const graph& self) { return access::view(self).written; })
      .def("add_array", add_array)
      .def("add_tasks", add_tasks)
      .def("join", [](graph& self, const std::vector<task_id>& members) { return self.join(members); })
      .def("add_edges", [](graph& self, const column<int>& from, const column<int>& to, int steps) {
        require_within("a graph of", {"edges", access::view(self).edges.size() + from.size(), 0, graph::max_edges});
        for (usize i = 0; i < from.size(); ++i) self.add_edge(from(i), to(i), delay{steps});
      });

  nb::class_<plan>(module, "Plan")
      .def(
          "__init__",
          [](plan* self, const graph& tasks, int resident, bool is_ordered, int cluster_blocks, int operand_bytes) {
            new (self) plan{tasks, {resident, is_ordered, cluster_blocks, operand_bytes}};
          },
          without_gil{})
      .def("strands", &plan::strands)
      .def("blocks", &plan::blocks)
      .def("strand_of", &plan::strand_of)
      .def("to_dot", [](const plan& self, const std::optional<std::vector<std::string>>& names) {
        return to_dot(self, namer(names));
      });
}

}  // namespace interblock::detail::python
