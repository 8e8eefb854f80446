// The whole solve in one launch. All that crosses blocks travels in messages, so an iteration has no fence.
#pragma once

#include <cmath>

#include "common/runtime.hpp"
#include "iteration.cuh"

namespace example {

using residual_cells = ib::round_cells<double, ib::message_only>;

constexpr int cg_threads = on_simulator ? 64 : 256;

/// A thread's rows. Those that it does not need take time too, so there is a kernel for either number.
constexpr int few_rows = 8;
constexpr int many_rows = 28;

/// The block's first warp is its member of the team. While it waits for a sum, the others trade ghosts. After a fault
/// every sum is NaN, which ends the iteration.
class team_link {
 public:
  template <class Part>
  __device__ team_link(const ib::block_group& block, const ib::barriers& barriers, residual_cells cells,
                       const Part& part)
      : block_(block),
        team_(barriers.join(block.warps<0, 1, 1>(), 0, block.rank(), static_cast<int>(gridDim.x))),
        cells_(cells),
        first_(part, block.thread_rank() - busy) {}

  __device__ double sum(double mine, bool ok = true) {
    __shared__ double total;
    if (block_.thread_rank() < busy) {
      const ib::outcome<double> got = team_.sum(mine, ib::message_only{});
      if (block_.thread_rank() == 0) total = got.value;
      ok = got.ok;
    }
    return block_.any(!ok) ? NAN : total;
  }

  template <class Part>
  __device__ double sum_and_trade(double mine, const Part& part, double* copy, int round) {
    bool ok = true;
    const auto put = [&](crossing at) {
      if (at.key >= 0) cells_.put(block_.thread(), {at.key, round}, copy[at.place]);
    };
    const auto get = [&](crossing at) {
      if (at.key < 0) return;
      const ib::outcome<double> got = cells_.get(block_.thread(), {at.key, round});
      copy[at.place] = got.value;
      ok = got.ok;
    };
    if (const int me = block_.thread_rank() - busy; me >= 0) {
      put(first_.border);
#pragma unroll 1
      for (int i = me + traders; i < part.borders(); i += traders) put(part.border(i));
      get(first_.ghost);
#pragma unroll 1
      for (int i = me + traders; ok && i < part.ghosts(); i += traders) get(part.ghost(i));
    }
    return sum(mine, ok);
  }

 private:
  static constexpr int busy = 32;
  static constexpr int traders = cg_threads - busy;

  ib::block_group block_;
  ib::team<ib::warps_group<0, 1, 1>> team_;
  residual_cells cells_;
  first_crossings first_;
};

template <class Matrix, int Rows>
__global__ void __launch_bounds__(cg_threads, 1)
    solve_on_chip(ib::workspace_ref ws, ib::barriers barriers, residual_cells cells, Matrix a, cg_job job) {
  auto block = ib::enter(ws);
  const typename Matrix::part part{a, block.rank()};
  team_link others{block, barriers, cells, part};
  iterate<cg_threads, Rows>(part, job, others);
}

/// Solves systems with the matrix `a`, which is divided for at most `most_blocks`.
template <class Matrix>
class cg_solver {
 public:
  /// One on each SM.
  static int most_blocks(cudaStream_t stream) {
    return ib::resident_blocks(solve_on_chip<Matrix, many_rows>, cg_threads, most_bytes(), stream);
  }

  cg_solver(const Matrix& a, cudaStream_t stream)
      : a_(a), shape_(checked(a.divided())), result_(1, stream), ws_(layout_, stream) {}

  void operator()(const double* b, double* x, double tolerance, int most_iterations, cudaStream_t stream) const {
    const bool few = shape_.most_rows <= few_rows * cg_threads;
    ib::launch(few ? solve_on_chip<Matrix, few_rows> : solve_on_chip<Matrix, many_rows>,
               {shape_.blocks, cg_threads, shape_.shared_bytes()}, stream, ws_.ref(), barriers_, cells_, a_,
               cg_job{most_iterations, tolerance, b, x, result_.data()});
  }

  [[nodiscard]] cg_result result(cudaStream_t stream) const {
    ws_.check(stream);
    return result_.read(stream).front();
  }

 private:
  /// What is left beside the kernel's static shared memory.
  static std::size_t most_bytes() { return most_shared_bytes() - 1024; }

  static division checked(const division& shape) {
    const auto require = [&](std::size_t needed, std::size_t most, const std::string& what) {
      if (needed <= most) return;
      throw std::runtime_error("the matrix has " + std::to_string(shape.rows) + " rows, so a block needs " +
                               std::to_string(needed) + what + " on chip, but it has room for " + std::to_string(most));
    };
    if (shape.rows < 1) throw std::runtime_error("the matrix has 0 rows");
    require(shape.most_rows, many_rows * cg_threads, " rows");
    require(shape.shared_bytes(), most_bytes(), " bytes");
    return shape;
  }

  Matrix a_;
  division shape_;
  ib::buffer<cg_result> result_;
  ib::layout layout_;
  ib::barriers barriers_ = layout_.add<ib::barriers>({1, shape_.blocks}, "dot products");
  residual_cells cells_ = layout_.add<residual_cells>(shape_.keys, "r");
  ib::workspace ws_;
};

}  // namespace example
