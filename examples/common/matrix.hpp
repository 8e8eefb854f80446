// A sparse matrix, and how to get one.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace example {

/// The entries off the diagonal in compressed rows, and the diagonal, which has no zero.
struct sparse_matrix {
  std::vector<std::size_t> row_starts{0};
  std::vector<int> columns;
  std::vector<double> values;
  std::vector<double> diagonal;

  [[nodiscard]] int rows() const { return static_cast<int>(diagonal.size()); }
};

enum class part : bool { lower, whole };

/// Reads a square, real Matrix Market file of at most 2^31 - 1 rows. A pattern entry is 1, and entries in one place add
/// up. Throws an error that starts with `path` for any other file, and for a zero or missing diagonal.
sparse_matrix read_matrix(const std::string& path, part wanted);

}  // namespace example
