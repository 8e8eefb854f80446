#include "equations.hpp"

#include <climits>
#include <stdexcept>

namespace example {

equations::equations(const sparse_matrix& triangle) : triangle_(triangle) {
  std::size_t count = 0;
  for (int row = 0; row < triangle.rows(); ++row) count += sums_for(triangle.length_of(row), most_terms);
  if (count > INT_MAX) throw std::length_error("the rows and their partial sums are more than 2^31 - 1");
  if (static_cast<int>(count) == triangle.rows()) return;

  split_.row_starts.reserve(count + 1);
  split_.columns.reserve(triangle.columns.size() + count - triangle.rows());
  split_.values.reserve(split_.columns.capacity());
  split_.diagonal.reserve(count);
  rows_.reserve(count);
  std::vector<int> levels;
  levels.reserve(count);

  const auto add = [&](const std::vector<term>& terms, int row = partial_sum) {
    for (const term& one : terms) {
      split_.columns.push_back(one.source);
      split_.values.push_back(one.factor);
    }
    split_.row_starts.push_back(split_.columns.size());
    split_.diagonal.push_back(row == partial_sum ? 1 : triangle.diagonal[row]);
    rows_.push_back(row);
    levels.push_back(level_of(terms));
    return split_.rows() - 1;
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
