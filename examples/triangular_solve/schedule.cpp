#include "schedule.hpp"

#include <numeric>

#include "partition.hpp"

namespace example {
namespace {

constexpr int none = -1;

/// The indices of `keys`, which are below `bound`, grouped by key.
struct groups {
  groups(const std::vector<int>& keys, int bound) : starts(bound + 1), members(keys.size()) {
    for (const int key : keys) ++starts[key];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (int i = static_cast<int>(keys.size()) - 1; i >= 0; --i) members[--starts[keys[i]]] = i;
  }

  std::vector<int> starts;
  std::vector<int> members;
};

/// Appends parts to a schedule, one after the other.
class encoder {
 public:
  encoder(const equations& system, const std::vector<int>& part_of, schedule& plan)
      : system_(system), part_of_(part_of), plan_(plan), exported_(part_of.size()), number_(part_of.size()) {
    const sparse_matrix& matrix = system.matrix;
    std::size_t nodes = 0;
    for (int equation = 0; equation < matrix.rows(); ++equation) {
      nodes += sums_for(matrix.length_of(equation), node::terms);
      for (std::size_t i = matrix.row_starts[equation]; i < matrix.row_starts[equation + 1]; ++i) {
        if (part_of[matrix.columns[i]] != part_of[equation]) exported_[matrix.columns[i]] = true;
      }
    }
    plan.nodes.reserve(nodes);
    plan.diagonal.reserve(nodes);
    plan.factors.reserve(nodes * node::terms);
  }

  void add(int equation) {
    const sparse_matrix& matrix = system_.matrix;
    terms_.clear();
    for (std::size_t i = matrix.row_starts[equation]; i < matrix.row_starts[equation + 1]; ++i) {
      const int number = number_[matrix.columns[i]];
      if (part_of_[matrix.columns[i]] == part_of_[equation]) {
        terms_.push_back({number, levels_[number] + 1, matrix.values[i]});
      } else {
        terms_.push_back({~number, 0, matrix.values[i]});
        if (slot_of_[number] == 0) plan_.imports.push_back(number);
        slot_of_[number] = node::none;
      }
    }
    shorten(terms_, node::terms, [&](const std::vector<term>& terms) { return add_draft(terms, none); });
    number_[equation] = add_draft(terms_, equation);
  }

  void end_part() {
    const std::size_t first_import =
        plan_.jobs.empty() ? 0 : plan_.jobs.back().first_import + plan_.jobs.back().imports;
    const int nodes = static_cast<int>(drafts_.size());
    const job made{plan_.nodes.size(),
                   first_import,
                   nodes,
                   static_cast<int>(plan_.imports.size() - first_import),
                   plan_.cells,
                   *std::max_element(levels_.begin(), levels_.end()) + 1};
    plan_.jobs.push_back(made);
    int* imports = plan_.imports.data() + first_import;
    std::sort(imports, imports + made.imports);
    for (int i = 0; i < made.imports; ++i) slot_of_[imports[i]] = 1 + nodes + i;

    plan_.factors.resize(plan_.factors.size() + drafts_.size() * node::terms);
    double* factors = &plan_.factors[made.first_node * node::terms];
    const groups by_level{levels_, made.levels};
    for (int i = 0; i < nodes; ++i) {
      draft& from = drafts_[by_level.members[i]];
      from.slot = 1 + i;
      node next{{}, partial_sum, static_cast<std::uint16_t>(levels_[by_level.members[i]]), node::none};
      for (int k = 0; k < from.length; ++k) {
        const int source = from.terms[k].source;
        next.sources[k] = source < 0 ? slot_of_[~source] : drafts_[source].slot;
        factors[k * drafts_.size() + i] = from.terms[k].factor;
      }
      if (from.equation != none) next.row = system_.rows[from.equation];
      if (from.equation != none && exported_[from.equation]) {
        next.cell = plan_.cells - made.first_cell;
        number_[from.equation] = plan_.cells++;
      }
      plan_.nodes.push_back(next);
      plan_.diagonal.push_back(from.equation == none ? 1 : system_.matrix.diagonal[from.equation]);
    }

    for (int i = 0; i < made.imports; ++i) slot_of_[imports[i]] = 0;
    slot_of_.resize(plan_.cells);
    drafts_.clear();
    levels_.clear();
  }

 private:
  /// A node of the part in hand. The source of a term is a draft, or the complement of a cell.
  struct draft {
    term terms[node::terms];
    int length;
    int equation;  // that it ends, or `none`
    std::uint16_t slot;
  };

  int add_draft(const std::vector<term>& terms, int equation) {
    draft& next = drafts_.emplace_back();
    std::copy(terms.begin(), terms.end(), next.terms);
    next.length = static_cast<int>(terms.size());
    next.equation = equation;
    levels_.push_back(level_of(terms));
    return static_cast<int>(drafts_.size()) - 1;
  }

  const equations& system_;
  const std::vector<int>& part_of_;
  schedule& plan_;
  std::vector<bool> exported_;          // by equation
  std::vector<int> number_;             // by equation: its draft, and once its part has ended its cell
  std::vector<std::uint16_t> slot_of_;  // by cell: 0 unless the part in hand imports it
  std::vector<draft> drafts_;
  std::vector<int> levels_;  // by draft
  std::vector<term> terms_;
};

}  // namespace

schedule::schedule(const sparse_matrix& triangle, int most_nodes) {
  const equations system{triangle};
  const partition parts = cut(system, most_nodes, node::terms);
  stages = parts.stages;
  const groups by_part{parts.part_of, parts.parts};
  encoder encode{system, parts.part_of, *this};
  for (int part = 0; part < parts.parts; ++part) {
    for (int i = by_part.starts[part]; i < by_part.starts[part + 1]; ++i) encode.add(by_part.members[i]);
    encode.end_part();
  }
}

}  // namespace example
