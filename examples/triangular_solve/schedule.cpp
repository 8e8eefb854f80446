#include "schedule.hpp"

#include <algorithm>
#include <numeric>

namespace example {
namespace {

constexpr int lanes = 32;

/// A row's level is the length of the longest chain of rows that it waits for.
std::vector<int> levels_of(const sparse_matrix& matrix) {
  std::vector<int> levels(matrix.rows());
  for (int row = 0; row < matrix.rows(); ++row) {
    for (std::size_t i = matrix.row_starts[row]; i < matrix.row_starts[row + 1]; ++i) {
      levels[row] = std::max(levels[row], levels[matrix.columns[i]] + 1);
    }
  }
  return levels;
}

std::size_t length_of(const sparse_matrix& matrix, int row) {
  return matrix.row_starts[row + 1] - matrix.row_starts[row];
}

int width_for(std::size_t length) {
  int width = 1;
  while (width < lanes && static_cast<std::size_t>(width) < length) width *= 2;
  return width;
}

}  // namespace

schedule::schedule(const sparse_matrix& matrix) : rows(matrix.rows()), diagonal(matrix.rows()) {
  const std::vector<int> level_of = levels_of(matrix);
  levels = level_of.empty() ? 0 : *std::max_element(level_of.begin(), level_of.end()) + 1;

  // A counting sort. Within a level the widest rows come first, so the first row of a slice decides its shape.
  constexpr std::size_t widths = 6;
  const auto bin_of = [&](int row) {
    return widths * level_of[row] + __builtin_ctz(lanes / width_for(length_of(matrix, row)));
  };
  std::vector<int> starts(widths * levels + 1);
  std::vector<int> position_of(rows.size());
  for (int row = 0; row < matrix.rows(); ++row) ++starts[bin_of(row)];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (int row = matrix.rows() - 1; row >= 0; --row) rows[position_of[row] = --starts[bin_of(row)]] = row;

  std::size_t steps = 0;
  for (int level = 0; level < levels; ++level) {
    const int end = starts[widths * (level + 1)];
    for (int position = starts[widths * level]; position < end; position += static_cast<int>(slices.back().rows)) {
      const std::size_t length = length_of(matrix, rows[position]);
      slice& next = slices.emplace_back();
      next.first_step = steps;
      next.width = width_for(length);
      next.rows = std::min(lanes / width_for(length), end - position);
      next.first_position = position;
      next.depth = static_cast<int>((length + lanes - 1) / lanes);
      steps += next.depth;
    }
  }

  sources.assign(steps * lanes, -1);
  factors.resize(steps * lanes);
  for (const slice& part : slices) {
    for (std::size_t i = 0; i < part.rows; ++i) {
      const int row = rows[part.first_position + i];
      diagonal[part.first_position + i] = matrix.diagonal[row];
      std::size_t place = part.first_step * lanes + i * part.width;
      for (std::size_t entry = matrix.row_starts[row]; entry < matrix.row_starts[row + 1]; ++entry, ++place) {
        sources[place] = position_of[matrix.columns[entry]];
        factors[place] = matrix.values[entry];
      }
    }
  }
}

}  // namespace example
