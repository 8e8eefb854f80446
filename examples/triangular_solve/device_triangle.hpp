// A lower triangle in device memory, in compressed rows as cuSPARSE takes them.
#pragma once

#include <climits>
#include <stdexcept>

#include <interblock/interblock.cuh>

#include "common/matrix.hpp"

namespace example {

/// The entries of a row lie in any order. Those in one place add up, and those above the diagonal are ignored.
struct triangle_ref {
  int rows;
  const int* row_starts;
  const int* columns;
  const double* values;
};

class device_triangle {
 public:
  /// Refuses more than 2^31 - 1 entries.
  device_triangle(const sparse_matrix& from, cudaStream_t stream) {
    if (from.columns.size() + from.rows() > INT_MAX) throw std::length_error("the limit is 2147483647 entries");
    std::vector<int> starts{0};
    std::vector<int> columns;
    std::vector<double> values;
    for (int row = 0; row < from.rows(); ++row) {
      for (std::size_t i = from.row_starts[row]; i < from.row_starts[row + 1]; ++i) {
        columns.push_back(from.columns[i]);
        values.push_back(from.values[i]);
      }
      columns.push_back(row);
      values.push_back(from.diagonal[row]);
      starts.push_back(static_cast<int>(columns.size()));
    }
    row_starts_ = {starts, stream};
    columns_ = {columns, stream};
    values_ = {values, stream};
  }

  [[nodiscard]] int rows() const { return static_cast<int>(row_starts_.size() - 1); }
  [[nodiscard]] std::size_t entries() const { return columns_.size(); }
  [[nodiscard]] triangle_ref ref() const { return {rows(), row_starts_.data(), columns_.data(), values_.data()}; }

  /// Waits for `stream`.
  [[nodiscard]] sparse_matrix on_host(cudaStream_t stream) const {
    const std::vector<int> starts = row_starts_.read(stream);
    sparse_matrix made{{0}, columns_.read(stream), values_.read(stream), std::vector<double>(rows())};
    std::size_t kept = 0;
    for (int row = 0; row < rows(); ++row) {
      for (int i = starts[row]; i < starts[row + 1]; ++i) {
        if (made.columns[i] == row) made.diagonal[row] += made.values[i];
        if (made.columns[i] >= row) continue;
        made.columns[kept] = made.columns[i];
        made.values[kept++] = made.values[i];
      }
      made.row_starts.push_back(kept);
    }
    made.columns.resize(kept);
    made.values.resize(kept);
    return made;
  }

 private:
  interblock::buffer<int> row_starts_;
  interblock::buffer<int> columns_;
  interblock::buffer<double> values_;
};

}  // namespace example
