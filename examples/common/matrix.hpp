// Matrices, and how to read one from a file.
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
  [[nodiscard]] std::size_t length_of(int row) const { return row_starts[row + 1] - row_starts[row]; }
};

enum class part : bool { lower, whole };

/// Reads a square, real Matrix Market file of at most 2^31 - 1 rows. A pattern entry is 1, and entries in one place add
/// up. Throws an error that starts with `path` for any other file, and for a zero or missing diagonal.
sparse_matrix read_matrix(const std::string& path, part wanted);

/// The places of a matrix's entries, in compressed rows: row i has an edge to each of its columns.
struct sparse_pattern {
  std::vector<int> row_starts{0};
  std::vector<int> columns;

  [[nodiscard]] int rows() const { return static_cast<int>(row_starts.size() - 1); }
};

/// As `read_matrix`, but with any diagonal, from 1 to 2^27 rows, and fewer than 2^31 entries. Values play no part,
/// except that a zero in a file of the format "array" is no entry.
sparse_pattern read_pattern(const std::string& path);

/// A square matrix, column by column.
struct dense_matrix {
  int order;
  std::vector<double> elements;

  [[nodiscard]] double at(int row, int column) const {
    return elements[static_cast<std::size_t>(column) * order + row];
  }
};

/// As `read_matrix`, but with any diagonal, from 1 to `most_rows` rows, and only finite values.
dense_matrix read_dense(const std::string& path, int most_rows);

}  // namespace example
