// Conjugate gradient as one block sees it. Its rows of r, p and q = A p stay in registers, and x in shared memory.
//
// A p follows from A r, so r is the only vector that crosses threads, through a copy in shared memory. Between blocks
// only its *ghosts* travel: the rows of other blocks that this one's refer to. A `Matrix` divides the rows into a
// `part` for each block, which says where in the copy each row and each ghost lies.
#pragma once

#include <interblock/interblock.cuh>

namespace example {

namespace ib = interblock;

/// How a matrix is divided.
struct division {
  int rows;
  int blocks;
  int most_rows;    // of a block
  int most_places;  // in a block's copy of r
  int keys;         // by which blocks name what they pass on

  [[nodiscard]] std::size_t shared_bytes() const { return sizeof(double) * (most_places + most_rows); }
};

struct crossing {
  int key;  // -1 for none
  int place;
};

/// Border and ghost number `i` of a part. As a rule a thread has only one of each, so it works them out ahead of the
/// iterations, where that does not delay the values.
struct first_crossings {
  template <class Part>
  __device__ first_crossings(const Part& part, int i)
      : border(i >= 0 && i < part.borders() ? part.border(i) : crossing{-1, 0}),
        ghost(i >= 0 && i < part.ghosts() ? part.ghost(i) : crossing{-1, 0}) {}

  crossing border;
  crossing ghost;
};

/// Only the first thread gets the sum. A barrier of the block must come before the next call.
template <int Threads>
__device__ double sum_over_block(double value) {
  constexpr int warps = Threads / 32;
  alignas(16) __shared__ double of_warp[warps];
#pragma unroll
  for (int step = 16; step != 0; step /= 2) value += __shfl_xor_sync(~0U, value, step);
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
  __syncthreads();
  if (threadIdx.x >= 32) return 0;
  double sums[warps];
#pragma unroll
  for (int i = 0; i < warps; ++i) sums[i] = of_warp[i];
#pragma unroll
  for (int step = 1; step < warps; step *= 2) {
#pragma unroll
    for (int i = 0; i + step < warps; i += 2 * step) sums[i] += sums[i + step];
  }
  return sums[0];
}

struct cg_result {
  int iterations;
  bool converged;
  bool definite;  // false if a direction showed that the matrix is not positive definite
};

struct cg_job {
  int most_iterations;
  double tolerance;  // of |r| / |b|
  const double* b;
  double* x;
  cg_result* result;
};

/// For blocks of `Threads` threads, each of which holds up to `Rows` rows.
///
/// `others` links the blocks. Its sums give all of them the same bits, so that they leave the loop together, and
/// `sum_and_trade` also passes on the part's border and brings in its ghosts. A border is passed on again only after a
/// sum that its readers joined when they had it.
template <int Threads, int Rows, class Part, class Link>
__device__ void iterate(const Part& part, const cg_job& job, Link& others) {
  const int me = static_cast<int>(threadIdx.x);
  const auto for_my_rows = [&](auto visit) {
#pragma unroll
    for (int k = 0; k < Rows; ++k) visit(k, k * Threads + me);
  };

  auto* copy = ib::dynamic_shared<double>();
  double* x = copy + part.places();
  for (int i = me; i < part.places() + part.rows(); i += Threads) copy[i] = 0;
  __syncthreads();
  double r[Rows] = {};
  double p[Rows] = {};
  double q[Rows] = {};
  int place[Rows] = {};
  // Rows past the part's end are zeros in a spare place, and stay so. Without branches a thread's rows overlap.
  for_my_rows([&](int k, int i) {
    r[k] = i < part.rows() ? job.b[part.row(i)] : 0;
    place[k] = i < part.rows() ? part.place(i) : part.spare_place();
  });

  const auto turn = [&](double beta) {
    double pq = 0;
    for_my_rows([&](int k, int /*i*/) {
      p[k] = r[k] + beta * p[k];
      q[k] = part.times(copy, place[k], r[k]) + beta * q[k];
      pq += p[k] * q[k];
    });
    return others.sum(sum_over_block<Threads>(pq));
  };
  const auto advance = [&](double alpha, int round) {
    double rr = 0;
    for_my_rows([&](int k, int i) {
      r[k] -= alpha * q[k];
      if (i < part.rows()) copy[place[k]] = r[k];
      rr += r[k] * r[k];
    });
    for_my_rows([&](int k, int i) {
      if (i < part.rows()) x[i] += alpha * p[k];
    });
    return others.sum_and_trade(sum_over_block<Threads>(rr), part, copy, round);
  };

  double rr = advance(0, 0);
  const double enough = job.tolerance * job.tolerance * rr;
  cg_result result{0, false, true};
  for (double beta = 0; rr > enough && result.iterations < job.most_iterations;) {
    const double pq = turn(beta);
    result.definite = pq > 0;
    if (!result.definite) break;
    const double next = advance(rr / pq, ++result.iterations);
    beta = next / rr;
    rr = next;
  }

  result.converged = rr <= enough;
  for (int i = me; i < part.rows(); i += Threads) job.x[part.row(i)] = x[i];
  if (blockIdx.x == 0 && me == 0) *job.result = result;
}

}  // namespace example
