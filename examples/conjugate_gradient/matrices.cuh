// The two kinds of matrix that iteration.cuh works on.
#pragma once

#include <map>

#include "common/matrix.hpp"
#include "iteration.cuh"

namespace example {

/// The five-point Laplacian on a square of `side` x `side` points. Its ghosts are a line of points before and after.
struct laplacian {
  int side;

  /// `v[i]` is the element of `row`.
  __host__ __device__ double times(const double* v, int i, int row) const {
    const int column = row % side;
    return 4 * v[i] - (column != 0 ? v[i - 1] : 0) - (column + 1 != side ? v[i + 1] : 0) -
           (row >= side ? v[i - side] : 0) - (row + side < side * side ? v[i + side] : 0);
  }

  [[nodiscard]] int most_ghosts() const { return 2 * side; }
  [[nodiscard]] __device__ int ghosts_before() const { return side; }
  [[nodiscard]] __device__ int ghosts(row_range /*rows*/) const { return 2 * side; }
  [[nodiscard]] __device__ bool is_ghost_elsewhere(row_range rows, int i) const {
    return i < side || i + side >= rows.count;
  }

  [[nodiscard]] __device__ ghost ghost_of(row_range rows, int g) const {
    const int place = g - side + (g < side ? 0 : rows.count);
    return {rows.first + place < side * side ? rows.first + place : -1, place};
  }
};

/// A matrix whose diagonal is 1. Each block's ghosts follow its own rows.
struct unit_matrix {
  const std::size_t* row_starts;
  const int* places;  // of each entry's column
  const double* values;
  const int* ghost_starts;  // by block
  const int* ghost_rows;
  const char* wanted;  // by row
  int longest_list;

  __device__ double times(const double* v, int i, int row) const {
    double sum = v[i];
    for (std::size_t entry = row_starts[row]; entry < row_starts[row + 1]; ++entry)
      sum += values[entry] * v[places[entry]];
    return sum;
  }

  [[nodiscard]] int most_ghosts() const { return longest_list; }
  [[nodiscard]] __device__ int ghosts_before() const { return 0; }
  [[nodiscard]] __device__ int ghosts(row_range rows) const {
    return ghost_starts[rows.block + 1] - ghost_starts[rows.block];
  }
  [[nodiscard]] __device__ bool is_ghost_elsewhere(row_range rows, int i) const { return wanted[rows.first + i] != 0; }
  [[nodiscard]] __device__ ghost ghost_of(row_range rows, int g) const {
    return {ghost_rows[ghost_starts[rows.block] + g], rows.count + g};
  }
};

/// Owns a `unit_matrix`: the entries of `a` off its diagonal, for blocks of `share` rows.
class divided_matrix {
 public:
  divided_matrix(const sparse_matrix& a, int share, cudaStream_t stream)
      : row_starts_(a.row_starts, stream), values_(a.values, stream) {
    std::vector<int> places(a.columns.size());
    std::vector<int> ghost_starts{0};
    std::vector<int> ghost_rows;
    std::vector<char> wanted(a.rows());
    for (int first = 0; first < a.rows(); first += share) {
      const int count = std::min(share, a.rows() - first);
      std::map<int, int> ghost_places;
      for (std::size_t entry = a.row_starts[first]; entry < a.row_starts[first + count]; ++entry) {
        const int column = a.columns[entry];
        places[entry] = column - first;
        if (column >= first && column < first + count) continue;
        const auto [at, is_new] = ghost_places.try_emplace(column, count + ghost_places.size());
        if (is_new) ghost_rows.push_back(column);
        places[entry] = at->second;
        wanted[column] = 1;
      }
      ghost_starts.push_back(static_cast<int>(ghost_rows.size()));
      longest_list_ = std::max(longest_list_, static_cast<int>(ghost_places.size()));
    }
    places_ = {places, stream};
    ghost_starts_ = {ghost_starts, stream};
    ghost_rows_ = {ghost_rows, stream};
    wanted_ = {wanted, stream};
  }

  [[nodiscard]] unit_matrix ref() const {
    return {row_starts_.data(), places_.data(), values_.data(), ghost_starts_.data(),
            ghost_rows_.data(), wanted_.data(), longest_list_};
  }

 private:
  ib::buffer<std::size_t> row_starts_;
  ib::buffer<double> values_;
  ib::buffer<int> places_;
  ib::buffer<int> ghost_starts_;
  ib::buffer<int> ghost_rows_;
  ib::buffer<char> wanted_;
  int longest_list_ = 0;
};

}  // namespace example
