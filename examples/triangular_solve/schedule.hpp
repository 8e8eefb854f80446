// The analysis: orders the rows of a triangle by level, and lays them out for warps.
#pragma once

#include "common/matrix.hpp"

namespace example {

/// A warp's job: rows of one level, which do not depend on each other. Each has `width` lanes, a power of two, so that
/// all its entries are waited for at once; a row of more than 32 takes `depth` steps.
struct alignas(16) slice {
  std::size_t first_step : 48;  // its entries start at 32 times this
  std::size_t width : 8;
  std::size_t rows : 8;
  int first_position;
  int depth;
};

/// A row's *position* is its place in the order of solving.
struct schedule {
  /// `matrix` has nothing above its diagonal.
  explicit schedule(const sparse_matrix& matrix);

  int levels = 0;
  std::vector<slice> slices;
  std::vector<int> rows;         // by position
  std::vector<double> diagonal;  // by position
  std::vector<int> sources;      // of each entry: the position of its column, or -1 for padding
  std::vector<double> factors;   // of each entry
};

}  // namespace example
