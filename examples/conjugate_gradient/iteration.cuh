// Conjugate gradient as one block sees it. Its rows of x, r, p and q = A p stay in shared memory.
//
// A p follows from A r, so r is the only vector that crosses blocks, and only its *ghosts*: the rows of other blocks
// that this one's refer to. A `Matrix` says which those are, and where they lie beside the block's own rows of r.
#pragma once

#include <interblock/interblock.cuh>

namespace example {

namespace ib = interblock;

struct row_range {
  int block;
  int first;
  int count;
};

struct ghost {
  int row;    // -1 for none
  int place;  // counted from the block's first row of r
};

/// The vectors of one block's rows, and the two halves of an iteration. Each returns the thread's part of a dot
/// product.
struct cg_rows {
  row_range rows;
  double *x, *r, *p, *q;

  template <class Matrix>
  __device__ double turn(const Matrix& a, double beta) const {
    double pq = 0;
#pragma unroll 2
    for (int i = static_cast<int>(threadIdx.x); i < rows.count; i += static_cast<int>(blockDim.x)) {
      const double direction = r[i] + beta * p[i];
      const double image = a.times(r, i, rows.first + i) + beta * q[i];
      pq += (p[i] = direction) * (q[i] = image);
    }
    return pq;
  }

  template <class Publish>
  __device__ double advance(double alpha, Publish publish) const {
    double rr = 0;
#pragma unroll 2
    for (int i = static_cast<int>(threadIdx.x); i < rows.count; i += static_cast<int>(blockDim.x)) {
      const double rest = r[i] - alpha * q[i];
      const double moved = x[i] + alpha * p[i];
      publish(i, rest);
      r[i] = rest;
      x[i] = moved;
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
  cg_result* result;
};

constexpr std::size_t cg_shared_bytes(int rows_per_block, int ghosts) {
  return (std::size_t{4} * rows_per_block + ghosts) * sizeof(double);
}

/// `others` links the blocks. Its sums give all of them the same bits, so that they leave the loop together, and
/// `sum_and_fetch` also brings in the ghosts. A row is published again only after a sum that its readers joined when
/// they had it.
template <class Matrix, class Link>
__device__ void iterate(const Matrix& a, const cg_job& job, int block, Link& others) {
  const int me = static_cast<int>(threadIdx.x);
  const int threads = static_cast<int>(blockDim.x);
  const int share = job.rows_per_block;
  const row_range rows{block, block * share, min(share, job.rows - block * share)};
  auto* x = ib::dynamic_shared<double>();
  double* p = x + share;
  double* q = p + share;
  const cg_rows mine{rows, x, q + share + a.ghosts_before(), p, q};
  for (int i = me; i < rows.count; i += threads) {
    x[i] = p[i] = q[i] = 0;
    mine.r[i] = job.b[rows.first + i];
  }

  const auto advance = [&](double alpha, int round) {
    const auto publish = [&](int i, double value) {
      if (a.is_ghost_elsewhere(rows, i)) others.publish(rows.first + i, round, value);
    };
    return others.sum_and_fetch(sum_over_block(mine.advance(alpha, publish)), a, mine, round);
  };

  double rr = advance(0, 0);
  const double enough = job.tolerance * job.tolerance * rr;
  cg_result result{0, false, true};
  for (double beta = 0; rr > enough && result.iterations < job.most_iterations;) {
    const double pq = others.sum(sum_over_block(mine.turn(a, beta)));
    result.definite = pq > 0;
    if (!result.definite) break;
    const double next = advance(rr / pq, ++result.iterations);
    beta = next / rr;
    rr = next;
  }

  result.converged = rr <= enough;
  for (int i = me; i < rows.count; i += threads) job.x[rows.first + i] = x[i];
  if (block == 0 && me == 0) *job.result = result;
}

}  // namespace example
