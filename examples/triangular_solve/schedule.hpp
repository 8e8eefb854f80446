// The thorough analysis, on the CPU: cuts a triangle into parts, and lays each out for a block.
#pragma once

#include <cstdint>
#include <vector>

#include "equations.hpp"

namespace example {

/// A thread's job: (b[row] - the sum of its terms) / diagonal. A longer row is a tree of nodes.
struct alignas(16) node {
  static constexpr std::size_t terms = 4;
  static constexpr std::uint16_t none = UINT16_MAX;

  std::uint16_t sources[terms] = {};  // slots; 0 for an unused term
  int row = partial_sum;              // negative for a partial sum
  std::uint16_t level = none;         // in its part
  std::uint16_t cell = none;          // counted from its part's first, or `none` if no other part needs the value
};

/// A block's job. Its values lie in *slots* of shared memory: a zero, those of its nodes, and its imports.
struct alignas(16) job {
  std::size_t first_node;
  std::size_t first_import;
  int nodes;
  int imports;
  int first_cell;
  int levels;
};

struct schedule {
  /// `triangle` has nothing above its diagonal. `most_nodes` is a block's size, and enough for any equation.
  schedule(const sparse_matrix& triangle, int most_nodes);

  int stages = 0;
  int cells = 0;
  std::vector<job> jobs;         // each imports only from earlier ones
  std::vector<node> nodes;       // of each job, by level
  std::vector<double> diagonal;  // of each node
  std::vector<double> factors;   // of each job: those of its nodes' first terms, of their second terms, ...
  std::vector<int> imports;      // of each job: cells, in rising order
};

}  // namespace example
