#include "equations.hpp"

#include <climits>
#include <stdexcept>

namespace example {

equations::equations(const sparse_matrix& triangle) {
  std::size_t count = 0;
  for (int row = 0; row < triangle.rows(); ++row) count += sums_for(triangle.length_of(row), most_terms);
  if (count > INT_MAX) throw std::length_error("the rows and their partial sums are more than 2^31 - 1");
  matrix.row_starts.reserve(count + 1);
  matrix.columns.reserve(triangle.columns.size() + count - triangle.rows());
  matrix.values.reserve(matrix.columns.capacity());
  matrix.diagonal.reserve(count);
  rows.reserve(count);
  levels.reserve(count);

  const auto add = [&](const std::vector<term>& terms, int row = partial_sum) {
    for (const term& one : terms) {
      matrix.columns.push_back(one.source);
      matrix.values.push_back(one.factor);
    }
    matrix.row_starts.push_back(matrix.columns.size());
    matrix.diagonal.push_back(row == partial_sum ? 1 : triangle.diagonal[row]);
    rows.push_back(row);
    levels.push_back(level_of(terms));
    return matrix.rows() - 1;
  };
  std::vector<int> equation_of(triangle.rows());
  std::vector<term> terms;
  for (int row = 0; row < triangle.rows(); ++row) {
    terms.clear();
    for (std::size_t i = triangle.row_starts[row]; i < triangle.row_starts[row + 1]; ++i) {
      const int source = equation_of[triangle.columns[i]];
      terms.push_back({source, levels[source] + 1, triangle.values[i]});
    }
    shorten(terms, most_terms, add);
    equation_of[row] = add(terms, row);
  }
}

}  // namespace example
