// The two kinds of matrix that iteration.cuh works on.
#pragma once

#include <cmath>
#include <map>

#include "common/matrix.hpp"
#include "iteration.cuh"

namespace example {

/// The five-point Laplacian on a square of `side` x `side` points, cut into tiles, whose borders are short.
class laplacian {
 public:
  laplacian(int side, int most_blocks) : side_(side) {
    constexpr int shortest = 4;
    const int across = static_cast<int>(std::sqrt(most_blocks));
    width_ = std::max((side - 1) / across + 1, shortest);
    height_ = std::max((side - 1) / (most_blocks / across) + 1, shortest);
    across_ = (side - 1) / width_ + 1;
  }

  [[nodiscard]] division divided() const {
    const int blocks = across_ * ((side_ - 1) / height_ + 1);
    return {side_ * side_, blocks, width_ * height_, (width_ + 2) * (height_ + 4), blocks * 2 * (width_ + height_)};
  }

  /// For a whole vector.
  __host__ __device__ double times(const double* v, int row) const {
    const int column = row % side_;
    return 4 * v[row] - (column != 0 ? v[row - 1] : 0) - (column + 1 != side_ ? v[row + 1] : 0) -
           (row >= side_ ? v[row - side_] : 0) - (row + side_ < side_ * side_ ? v[row + side_] : 0);
  }

  class part;

 private:
  int side_;
  int width_;  // of a tile, but for the last ones
  int height_;
  int across_;
};

/// A tile, in a frame of ghosts. Those outside the square stay 0.
class laplacian::part {
 public:
  __device__ part(const laplacian& a, int block)
      : a_(a),
        block_(block),
        left_(block % a.across_ * a.width_),
        top_(block / a.across_ * a.height_),
        width_(min(a.width_, a.side_ - left_)),
        height_(min(a.height_, a.side_ - top_)) {}

  [[nodiscard]] __device__ int rows() const { return width_ * height_; }
  [[nodiscard]] __device__ int places() const { return (width_ + 2) * (height_ + 4); }
  [[nodiscard]] __device__ int row(int i) const { return (top_ + i / width_) * a_.side_ + left_ + i % width_; }
  [[nodiscard]] __device__ int place(int i) const { return at(i % width_, i / width_); }
  [[nodiscard]] __device__ int spare_place() const {
    return at(width_, height_ + 1);
  }  // below a corner, so among zeros

  /// `own` is `v[place]`.
  __device__ double times(const double* v, int place, double own) const {
    return 4 * own - ((v[place - 1] + v[place + 1]) + (v[place - width_ - 2] + v[place + width_ + 2]));
  }

  [[nodiscard]] __device__ int borders() const { return 2 * (width_ + height_); }
  [[nodiscard]] __device__ int ghosts() const { return borders(); }
  [[nodiscard]] __device__ crossing border(int i) const { return on_edge(i, 0); }
  [[nodiscard]] __device__ crossing ghost(int i) const { return on_edge(i, 1); }

 private:
  [[nodiscard]] __device__ int at(int x, int y) const { return (y + 1) * (width_ + 2) + x + 1; }

  /// Point `i` of the top, bottom, left and right edges, or the one that is `out` = 1 further. Its key names the block
  /// that it belongs to, the edge there, and the place along that.
  [[nodiscard]] __device__ crossing on_edge(int i, int out) const {
    const bool upright = i >= 2 * width_;
    const int length = upright ? height_ : width_;
    const int along = upright ? i - 2 * width_ : i;
    const int far = along >= length ? 1 : 0;
    const int n = along - far * length;
    const int depth = upright ? width_ : height_;
    const int start = upright ? left_ : top_;
    if (far != 0 ? start + depth == a_.side_ : start == 0) return {-1, 0};
    const int owner = block_ + out * (2 * far - 1) * (upright ? 1 : a_.across_);
    const int edge = upright ? 2 * a_.width_ + (far ^ out) * a_.height_ : (far ^ out) * a_.width_;
    const int inward = far != 0 ? depth - 1 + out : -out;
    return {owner * 2 * (a_.width_ + a_.height_) + edge + n, upright ? at(inward, n) : at(n, inward)};
  }

  laplacian a_;
  int block_;
  int left_;
  int top_;
  int width_;
  int height_;
};

/// A matrix whose diagonal is 1, in runs of rows. Each block's ghosts follow its own rows, and a row is its own key.
struct unit_matrix {
  /// Some rows for each block.
  struct lists {
    const int* starts;
    const int* rows;

    [[nodiscard]] __device__ int size(int block) const { return starts[block + 1] - starts[block]; }
    [[nodiscard]] __device__ int at(int block, int i) const { return rows[starts[block] + i]; }
  };

  division shape;
  const std::size_t* row_starts;
  const int* places;  // of each entry's column
  const double* values;
  lists ghosts;
  lists borders;

  [[nodiscard]] division divided() const { return shape; }

  class part;
};

class unit_matrix::part {
 public:
  __device__ part(const unit_matrix& a, int block) : a_(a), block_(block), first_(block * a.shape.most_rows) {}

  [[nodiscard]] __device__ int rows() const { return min(a_.shape.most_rows, a_.shape.rows - first_); }
  [[nodiscard]] __device__ int places() const { return spare_place() + 1; }
  [[nodiscard]] __device__ int row(int i) const { return first_ + i; }
  [[nodiscard]] __device__ int place(int i) const { return i; }
  [[nodiscard]] __device__ int spare_place() const { return rows() + ghosts(); }

  __device__ double times(const double* v, int place, double own) const {
    if (place >= rows()) return 0;
#pragma unroll 4
    for (std::size_t entry = a_.row_starts[row(place)]; entry < a_.row_starts[row(place) + 1]; ++entry)
      own += a_.values[entry] * v[a_.places[entry]];
    return own;
  }

  [[nodiscard]] __device__ int borders() const { return a_.borders.size(block_); }
  [[nodiscard]] __device__ int ghosts() const { return a_.ghosts.size(block_); }
  [[nodiscard]] __device__ crossing ghost(int i) const { return {a_.ghosts.at(block_, i), rows() + i}; }
  [[nodiscard]] __device__ crossing border(int i) const {
    const int key = a_.borders.at(block_, i);
    return {key, key - first_};
  }

 private:
  unit_matrix a_;
  int block_;
  int first_;
};

/// Owns a `unit_matrix`: the entries of `a` off its diagonal.
class divided_matrix {
 public:
  divided_matrix(const sparse_matrix& a, int most_blocks, cudaStream_t stream)
      : row_starts_(a.row_starts, stream), values_(a.values, stream) {
    constexpr int fewest_rows = 16;
    const int share = std::max((a.rows() - 1) / most_blocks + 1, fewest_rows);
    shape_ = {a.rows(), (a.rows() - 1) / share + 1, share, 0, a.rows()};
    std::vector<int> places(a.columns.size());
    std::vector<std::vector<int>> ghosts(shape_.blocks);
    std::vector<std::vector<int>> borders(shape_.blocks);
    std::vector<bool> wanted(a.rows());
    for (int first = 0; first < a.rows(); first += share) {
      const int count = std::min(share, a.rows() - first);
      std::map<int, int> ghost_places;
      for (std::size_t entry = a.row_starts[first]; entry < a.row_starts[first + count]; ++entry) {
        const int column = a.columns[entry];
        places[entry] = column - first;
        if (column >= first && column < first + count) continue;
        const auto [at, is_new] = ghost_places.try_emplace(column, count + ghost_places.size());
        if (is_new) ghosts[first / share].push_back(column);
        places[entry] = at->second;
        wanted[column] = true;
      }
      shape_.most_places = std::max(shape_.most_places, count + static_cast<int>(ghost_places.size()) + 1);
    }
    for (int row = 0; row < a.rows(); ++row) {
      if (wanted[row]) borders[row / share].push_back(row);
    }
    places_ = {places, stream};
    ghosts_ = upload(ghosts, stream);
    borders_ = upload(borders, stream);
  }

  [[nodiscard]] unit_matrix ref() const {
    return {shape_, row_starts_.data(), places_.data(), values_.data(), ghosts_.ref(), borders_.ref()};
  }

 private:
  struct lists {
    ib::buffer<int> starts;
    ib::buffer<int> rows;

    [[nodiscard]] unit_matrix::lists ref() const { return {starts.data(), rows.data()}; }
  };

  static lists upload(const std::vector<std::vector<int>>& by_block, cudaStream_t stream) {
    std::vector<int> starts{0};
    std::vector<int> rows;
    for (const std::vector<int>& list : by_block) {
      rows.insert(rows.end(), list.begin(), list.end());
      starts.push_back(static_cast<int>(rows.size()));
    }
    return {{starts, stream}, {rows, stream}};
  }

  division shape_{};
  ib::buffer<std::size_t> row_starts_;
  ib::buffer<double> values_;
  ib::buffer<int> places_;
  lists ghosts_;
  lists borders_;
};

}  // namespace example
