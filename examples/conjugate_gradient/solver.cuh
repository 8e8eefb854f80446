// Conjugate gradient in one launch. Each block keeps its rows of x, r, p and q = A p in shared memory.
#pragma once

#include <interblock/interblock.cuh>

#include "common/runtime.hpp"

namespace example {

namespace ib = interblock;

/// The five-point Laplacian on a square of `side` x `side` points.
struct laplacian {
  int side;

  __host__ __device__ double times(const double* v, int row) const {
    const int column = row % side;
    return 4 * v[row] - (column != 0 ? v[row - 1] : 0) - (column + 1 != side ? v[row + 1] : 0) -
           (row >= side ? v[row - side] : 0) - (row + side < side * side ? v[row + side] : 0);
  }
};

/// The vectors of one block's rows, and the two halves of an iteration. Each returns the thread's part of a dot
/// product.
///
/// A p follows from A r, so r is the only vector that other blocks read, and the two dot products are the only
/// barriers.
struct cg_rows {
  int first;
  int count;
  double *x, *r, *p, *q;

  template <class Matrix>
  __device__ double turn(const Matrix& a, const double* all_r, double beta) const {
    constexpr int at_once = 4;  // rows whose loads are in flight together
    const int threads = static_cast<int>(blockDim.x);
    double pq = 0;
    for (int start = static_cast<int>(threadIdx.x); start < count; start += at_once * threads) {
      double ar[at_once];
#pragma unroll
      for (int k = 0; k < at_once; ++k) ar[k] = a.times(all_r, first + min(start + k * threads, count - 1));
#pragma unroll
      for (int k = 0; k < at_once; ++k) {
        if (const int i = start + k * threads; i < count)
          pq += (p[i] = r[i] + beta * p[i]) * (q[i] = ar[k] + beta * q[i]);
      }
    }
    return pq;
  }

  __device__ double advance(double* all_r, double alpha) const {
    double rr = 0;
#pragma unroll 4
    for (int i = static_cast<int>(threadIdx.x); i < count; i += static_cast<int>(blockDim.x)) {
      const double rest = all_r[first + i] = r[i] - alpha * q[i];
      r[i] = rest;
      x[i] += alpha * p[i];
      rr += rest * rest;
    }
    return rr;
  }
};

/// Only the first thread gets the sum. A barrier of the block must come before the next call.
__device__ inline double sum_over_block(double value) {
  __shared__ double warps[32];
  const auto sum_over_warp = [&] {
#pragma unroll
    for (int step = 16; step != 0; step /= 2) value += __shfl_xor_sync(~0U, value, step);
  };
  sum_over_warp();
  if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = value;
  __syncthreads();
  if (threadIdx.x >= 32) return 0;
  value = threadIdx.x < blockDim.x / 32 ? warps[threadIdx.x] : 0;
  sum_over_warp();
  return value;
}

struct cg_result {
  int iterations;
  bool converged;
  bool definite;  // false if a direction showed that the matrix is not positive definite
};

struct cg_job {
  int rows;
  int rows_per_block;
  int most_iterations;
  double tolerance;  // of |r| / |b|
  const double* b;
  double* x;
  double* r;
  cg_result* result;
};

/// `sum_over_grid` is also a barrier, and gives all blocks the same bits, so that they leave the loop together.
template <class Matrix, class Sum>
__device__ void iterate(const Matrix& a, const cg_job& job, int block, Sum sum_over_grid) {
  const int share = job.rows_per_block;
  auto* state = ib::dynamic_shared<double>();
  const cg_rows mine{block * share,    min(share, job.rows - block * share), state, state + share, state + 2 * share,
                     state + 3 * share};
  for (int i = static_cast<int>(threadIdx.x); i < mine.count; i += static_cast<int>(blockDim.x)) {
    mine.x[i] = mine.p[i] = mine.q[i] = 0;
    mine.r[i] = job.b[mine.first + i];
  }

  double rr = sum_over_grid(sum_over_block(mine.advance(job.r, 0)));
  const double enough = job.tolerance * job.tolerance * rr;
  cg_result result{0, false, true};
  for (double beta = 0; rr > enough && result.iterations < job.most_iterations; ++result.iterations) {
    const double pq = sum_over_grid(sum_over_block(mine.turn(a, job.r, beta)));
    result.definite = pq > 0;
    if (!result.definite) break;
    const double next = sum_over_grid(sum_over_block(mine.advance(job.r, rr / pq)));
    beta = next / rr;
    rr = next;
  }

  result.converged = rr <= enough;
  for (int i = static_cast<int>(threadIdx.x); i < mine.count; i += static_cast<int>(blockDim.x))
    job.x[mine.first + i] = mine.x[i];
  if (block == 0 && threadIdx.x == 0) *job.result = result;
}

constexpr int cg_threads = on_simulator ? 32 : 512;

template <class Matrix>
__global__ void __launch_bounds__(cg_threads, 1)
    solve_on_chip(ib::workspace_ref ws, ib::barriers barriers, Matrix a, cg_job job) {
  auto block = ib::enter(ws);
  auto team = barriers.join(block);
  iterate(a, job, block.rank(), [&](double part) { return team.sum(part); });
}

/// Solves systems of `rows` unknowns, with at most one block on each SM.
template <class Matrix>
class cg_solver {
 public:
  static constexpr std::size_t bytes_per_row = 4 * sizeof(double);

  cg_solver(int rows, cudaStream_t stream)
      : share_(share_of(rows, stream)),
        blocks_((rows - 1) / share_ + 1),
        r_(rows, stream),
        result_(1, stream),
        ws_(layout_, stream) {}

  void operator()(const Matrix& a, const double* b, double* x, double tolerance, int most_iterations,
                  cudaStream_t stream) const {
    const cg_job job{static_cast<int>(r_.size()), share_, most_iterations, tolerance, b, x, r_.data(), result_.data()};
    ib::launch(solve_on_chip<Matrix>, {blocks_, cg_threads, share_ * bytes_per_row}, stream, ws_.ref(), barriers_, a,
               job);
  }

  [[nodiscard]] cg_result result(cudaStream_t stream) const {
    ws_.check(stream);
    return result_.read(stream).front();
  }

 private:
  static int share_of(int rows, cudaStream_t stream) {
    constexpr std::size_t static_bytes = 1024;
    const int most_rows = static_cast<int>((most_shared_bytes() - static_bytes) / bytes_per_row);
    const int blocks = ib::resident_blocks(solve_on_chip<Matrix>, cg_threads, most_rows * bytes_per_row, stream);
    if (rows < 1 || rows > most_rows * blocks) {
      throw std::runtime_error("the matrix has " + std::to_string(rows) + " rows, but this device holds from 1 to " +
                               std::to_string(most_rows * blocks) + " on chip");
    }
    return std::max((rows - 1) / blocks + 1, cg_threads / 4);
  }

  int share_;
  int blocks_;
  ib::buffer<double> r_;
  ib::buffer<cg_result> result_;
  ib::layout layout_;
  ib::barriers barriers_ = layout_.add<ib::barriers>({1, blocks_}, "dot products");
  ib::workspace ws_;
};

}  // namespace example
