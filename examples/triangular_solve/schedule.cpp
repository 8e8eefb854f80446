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

/// Appends parts to a schedule, in any order.
class encoder {
 public:
  encoder(const equations& system, const std::vector<int>& part_of, schedule& plan)
      : system_(system), matrix_(system.matrix()), part_of_(part_of), plan_(plan), places_(part_of.size()) {
    std::size_t nodes = 0;
    for (int equation = 0; equation < matrix_.rows(); ++equation) {
      nodes += sums_for(matrix_.length_of(equation), node::terms);
      for (std::size_t i = matrix_.row_starts[equation]; i < matrix_.row_starts[equation + 1]; ++i) {
        if (part_of[matrix_.columns[i]] != part_of[equation]) places_[matrix_.columns[i]].cell = 0;
      }
    }
    plan.nodes.reserve(nodes);
    plan.diagonal.reserve(nodes);
    plan.factors.reserve(nodes * node::terms);
  }

  void add(int equation) {
    const std::size_t first = matrix_.row_starts[equation];
    terms_.resize(matrix_.length_of(equation));
    for (std::size_t k = 0; k < terms_.size(); ++k) {
      const int source = matrix_.columns[first + k];
      place& from = places_[source];
      term& next = terms_[k];
      next.factor = matrix_.values[first + k];
      if (part_of_[source] == part_of_[equation]) {
        next.source = from.draft;
        next.level = levels_[from.draft] + 1;
      } else {
        if (from.import == node::none) {
          from.import = plan_.imports.size() - first_import_;
          plan_.imports.push_back(source);
        }
        next.source = ~int{from.import};
        next.level = 0;
      }
    }
    shorten(terms_, node::terms, [&](const std::vector<term>& terms) { return add_draft(terms, none); });
    places_[equation].draft = add_draft(terms_, equation);
  }

  /// The job's imports are still equations, since some may have no cell yet.
  job end_part() {
    const job made{plan_.nodes.size(),
                   first_import_,
                   static_cast<int>(drafts_.size()),
                   static_cast<int>(plan_.imports.size() - first_import_),
                   plan_.cells,
                   *std::max_element(levels_.begin(), levels_.end()) + 1};
    plan_.nodes.resize(made.first_node + made.nodes);
    plan_.diagonal.resize(plan_.nodes.size(), 1);
    plan_.factors.resize(plan_.nodes.size() * node::terms);
    double* factors = &plan_.factors[made.first_node * node::terms];
    const groups by_level{levels_, made.levels};
    for (int i = 0; i < made.nodes; ++i) {
      draft& from = drafts_[by_level.members[i]];
      from.slot = 1 + i;
      node& next = plan_.nodes[made.first_node + i];
      next.level = levels_[by_level.members[i]];
      for (int k = 0; k < from.length; ++k) {
        const int source = from.terms[k].source;
        next.sources[k] = source < 0 ? 1 + made.nodes + ~source : drafts_[source].slot;
        factors[k * drafts_.size() + i] = from.terms[k].factor;
      }
      if (from.equation == none) continue;
      next.row = system_.row_of(from.equation);
      plan_.diagonal[made.first_node + i] = matrix_.diagonal[from.equation];
      if (int& cell = places_[from.equation].cell; cell != none) {
        cell = plan_.cells++;
        next.cell = cell - made.first_cell;
      }
    }

    for (; first_import_ < plan_.imports.size(); ++first_import_) {
      places_[plan_.imports[first_import_]].import = node::none;
    }
    drafts_.clear();
    levels_.clear();
    return made;
  }

  /// Once all parts have ended: turns a job's imports into cells, and sorts them, so that a warp polls few lines.
  void link(const job& part) {
    int* imports = plan_.imports.data() + part.first_import;
    std::vector<std::uint64_t> sorted(part.imports);  // cells, each above its old position
    for (int i = 0; i < part.imports; ++i) sorted[i] = static_cast<std::uint64_t>(places_[imports[i]].cell) << 16 | i;
    std::sort(sorted.begin(), sorted.end());

    const int first_slot = 1 + part.nodes;
    std::vector<std::uint16_t> moved(first_slot + part.imports);
    std::iota(moved.begin(), moved.end(), 0);
    for (int i = 0; i < part.imports; ++i) {
      imports[i] = static_cast<int>(sorted[i] >> 16);
      moved[first_slot + (sorted[i] & UINT16_MAX)] = first_slot + i;
    }
    for (int i = 0; i < part.nodes; ++i) {
      for (std::uint16_t& source : plan_.nodes[part.first_node + i].sources) source = moved[source];
    }
  }

 private:
  /// Where an equation's value is to be found.
  struct place {
    int cell = none;                    // if other parts need it; 0 until its own has ended
    std::uint16_t draft = node::none;   // in its own part
    std::uint16_t import = node::none;  // in the part in hand
  };

  /// A node of the part in hand. The source of a term is a draft, or the complement of an import.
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
  const sparse_matrix& matrix_;
  const std::vector<int>& part_of_;
  schedule& plan_;
  std::vector<place> places_;
  std::size_t first_import_ = 0;
  std::vector<draft> drafts_;
  std::vector<int> levels_;  // by draft
  std::vector<term> terms_;
};

}  // namespace

schedule::schedule(const sparse_matrix& triangle, int most_nodes) {
  const equations system{triangle};
  const partition parts = cut(system, most_nodes, node::terms);
  stages = parts.stages;

  // In the order of the parts, which reads the matrix nearly from front to back, and then in that of the stages.
  std::vector<job> by_number(parts.stage_of.size());
  const groups by_part{parts.part_of, static_cast<int>(by_number.size())};
  encoder encode{system, parts.part_of, *this};
  for (std::size_t part = 0; part < by_number.size(); ++part) {
    for (int i = by_part.starts[part]; i < by_part.starts[part + 1]; ++i) encode.add(by_part.members[i]);
    by_number[part] = encode.end_part();
  }
  for (const job& part : by_number) encode.link(part);
  const groups by_stage{parts.stage_of, stages};
  for (const int part : by_stage.members) jobs.push_back(by_number[part]);
}

}  // namespace example
