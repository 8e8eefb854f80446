// The tile routines of the benchmark's Cholesky factorisation, which all variants but cuSOLVER share.
#pragma once

namespace bench {

struct alignas(16) four_floats {
  float rows[4];
};

/// A tile of `Side` by `Side` floats, column by column.
template <int Side>
struct tile {
  four_floats columns[Side][Side / 4];
};

/// A block works on one tile, of which each thread holds 4 by 4 elements in registers. Two routines on one block need a
/// barrier between them.
template <int Side>
class tile_work {
  static constexpr int fours = Side / 4;

 public:
  static constexpr int threads = fours * fours;

  struct shared_tiles {
    tile<Side> left, right;
  };

  __device__ tile_work(shared_tiles& shared, const tile<Side>& own) : shared_(held_in_register(shared)) {
#pragma unroll
    for (int c = 0; c < 4; ++c) held_[c] = own.columns[4 * column_ + c][row_];
  }

  __device__ void store(tile<Side>& to) const {
#pragma unroll
    for (int c = 0; c < 4; ++c) to.columns[4 * column_ + c][row_] = held_[c];
  }

  /// Subtracts `left` times the transpose of `right`.
  __device__ void update(const tile<Side>& left, const tile<Side>& right) {
    copy(left, shared_.left);
    copy(right, shared_.right);
    __syncthreads();
    subtract<Side>(shared_.left, shared_.right, 0);
  }

  /// Divides by the transpose of a factored `diagonal` tile, four columns at a time.
  __device__ void solve(const tile<Side>& diagonal) {
    copy(diagonal, shared_.right);
    __syncthreads();
    for (int done = 0; done < fours; ++done) {
      if (column_ == done) solve_own_columns(), store(shared_.left);
      __syncthreads();
      if (column_ > done) subtract<4>(shared_.left, shared_.right, 4 * done);
    }
  }

  /// Factors a diagonal tile, four columns at a time.
  __device__ void factor() {
    for (int done = 0; done < fours; ++done) {
      if (column_ == done && row_ == done) {
#pragma unroll
        for (int c = 0; c < 4; ++c) scale(c, rsqrtf(held_[c].rows[c])), eliminate(c, held_[c]);
        store(shared_.right);
      }
      __syncthreads();
      if (column_ == done && row_ > done) solve_own_columns(), store(shared_.right);
      __syncthreads();
      if (column_ > done && row_ >= column_) subtract<4>(shared_.right, shared_.right, 4 * done);
    }
  }

 private:
  /// In a large kernel nvcc would otherwise work the address out again in each round, from a special register that is
  /// slow to read.
  static __device__ shared_tiles& held_in_register(shared_tiles& shared) {
    auto address = static_cast<unsigned>(__cvta_generic_to_shared(&shared));
    asm volatile("" : "+r"(address));
    return *static_cast<shared_tiles*>(__cvta_shared_to_generic(address));
  }

  __device__ void copy(const tile<Side>& from, tile<Side>& to) const {
    four_floats loaded[4];
#pragma unroll
    for (int c = 0; c < 4; ++c) loaded[c] = from.columns[4 * column_ + c][row_];
#pragma unroll
    for (int c = 0; c < 4; ++c) to.columns[4 * column_ + c][row_] = loaded[c];
  }

  template <int Count>
  __device__ void subtract(const tile<Side>& left, const tile<Side>& right, int first) {
#pragma unroll 8
    for (int k = 0; k < Count; ++k) {
      const four_floats a = left.columns[first + k][row_];
      const four_floats b = right.columns[first + k][column_];
#pragma unroll
      for (int i = 0; i < 16; ++i) held_[i / 4].rows[i % 4] -= a.rows[i % 4] * b.rows[i / 4];
    }
  }

  __device__ void scale(int c, float factor) {
    for (float& element : held_[c].rows) element *= factor;
  }

  /// Takes column `c` out of the thread's later columns.
  __device__ void eliminate(int c, const four_floats factors) {
#pragma unroll
    for (int i = 4 * (c + 1); i < 16; ++i) held_[i / 4].rows[i % 4] -= held_[c].rows[i % 4] * factors.rows[i / 4];
  }

  __device__ void solve_own_columns() {
#pragma unroll
    for (int c = 0; c < 4; ++c) {
      const four_floats factors = shared_.right.columns[4 * column_ + c][column_];
      scale(c, __fdividef(1, factors.rows[c]));
      eliminate(c, factors);
    }
  }

  shared_tiles& shared_;
  int row_ = static_cast<int>(threadIdx.x) % fours;
  int column_ = static_cast<int>(threadIdx.x) / fours;
  four_floats held_[4];
};

}  // namespace bench
