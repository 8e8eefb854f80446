// The whole solve in one launch. All that crosses blocks travels in messages, so an iteration has no fence.
#pragma once

#include <cmath>

#include "common/runtime.hpp"
#include "iteration.cuh"

namespace example {

using residual_cells = ib::round_cells<double, ib::message_only>;

constexpr int cg_threads = on_simulator ? 64 : 512;
constexpr int summing_warps = on_simulator ? 1 : 4;

/// The block's first warps are its member of the team. While they wait for a sum, the others wait for the ghosts. After
/// a fault every sum is NaN, which ends the iteration.
class team_link {
 public:
  __device__ team_link(const ib::block_group& block, const ib::barriers& barriers, residual_cells cells)
      : block_(block),
        team_(barriers.join(block.warps<0, summing_warps, 1>(), 0, block.rank(), static_cast<int>(gridDim.x))),
        cells_(cells) {}

  __device__ void publish(int row, int round, double value) const { cells_.put(block_.thread(), {row, round}, value); }

  __device__ double sum(double part, bool ok = true) {
    __shared__ double total;
    if (block_.thread_rank() < busy) {
      const ib::outcome<double> got = team_.sum(part, ib::message_only{});
      if (block_.thread_rank() == 0) total = got.value;
      ok = got.ok;
    }
    return block_.any(!ok) ? NAN : total;
  }

  template <class Matrix>
  __device__ double sum_and_fetch(double part, const Matrix& a, const cg_rows& mine, int round) {
    bool ok = true;
    for (int g = block_.thread_rank() - busy; ok && g >= 0 && g < a.ghosts(mine.rows); g += cg_threads - busy) {
      const ghost one = a.ghost_of(mine.rows, g);
      if (one.row < 0) continue;
      const ib::outcome<double> got = cells_.get(block_.thread(), {one.row, round});
      mine.r[one.place] = got.value;
      ok = got.ok;
    }
    return sum(part, ok);
  }

 private:
  static constexpr int busy = 32 * summing_warps;

  ib::block_group block_;
  ib::team<ib::warps_group<0, summing_warps, 1>> team_;
  residual_cells cells_;
};

template <class Matrix>
__global__ void __launch_bounds__(cg_threads, 1)
    solve_on_chip(ib::workspace_ref ws, ib::barriers barriers, residual_cells cells, Matrix a, cg_job job) {
  auto block = ib::enter(ws);
  team_link others{block, barriers, cells};
  iterate(a, job, block.rank(), others);
}

/// Solves systems of `rows` unknowns, with at most one block on each SM.
template <class Matrix>
class cg_solver {
 public:
  cg_solver(int rows, cudaStream_t stream)
      : rows_(rows),
        share_(share_of(rows, stream)),
        blocks_((rows - 1) / share_ + 1),
        result_(1, stream),
        ws_(layout_, stream) {}

  [[nodiscard]] int rows_per_block() const { return share_; }

  void operator()(const Matrix& a, const double* b, double* x, double tolerance, int most_iterations,
                  cudaStream_t stream) const {
    const std::size_t bytes = bytes_for(rows_, share_, a.most_ghosts());
    const cg_job job{rows_, share_, most_iterations, tolerance, b, x, result_.data()};
    ib::launch(solve_on_chip<Matrix>, {blocks_, cg_threads, bytes}, stream, ws_.ref(), barriers_, cells_, a, job);
  }

  [[nodiscard]] cg_result result(cudaStream_t stream) const {
    ws_.check(stream);
    return result_.read(stream).front();
  }

 private:
  /// What is left beside the kernel's static shared memory.
  static std::size_t most_bytes() { return most_shared_bytes() - 1024; }

  static std::size_t bytes_for(int rows, int share, int ghosts) {
    const std::size_t bytes = cg_shared_bytes(share, ghosts);
    if (bytes <= most_bytes()) return bytes;
    throw std::runtime_error("the matrix has " + std::to_string(rows) + " rows, which need " + std::to_string(bytes) +
                             " bytes on chip in each block, but this device has " + std::to_string(most_bytes()));
  }

  static int share_of(int rows, cudaStream_t stream) {
    if (rows < 1) throw std::runtime_error("the matrix has 0 rows");
    constexpr int fewest_rows = 16;
    const int blocks = ib::resident_blocks(solve_on_chip<Matrix>, cg_threads, most_bytes(), stream);
    const int share = std::max((rows - 1) / blocks + 1, fewest_rows);
    bytes_for(rows, share, 0);
    return share;
  }

  int rows_;
  int share_;
  int blocks_;
  ib::buffer<cg_result> result_;
  ib::layout layout_;
  ib::barriers barriers_ = layout_.add<ib::barriers>({1, blocks_}, "dot products");
  residual_cells cells_ = layout_.add<residual_cells>(rows_, "r");
  ib::workspace ws_;
};

}  // namespace example
