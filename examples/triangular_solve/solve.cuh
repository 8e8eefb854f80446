// A sparse triangular solve in one launch: each row waits for just the rows that it refers to.
#pragma once

#include <algorithm>
#include <cfloat>

#include <interblock/interblock.cuh>

#include "common/runtime.hpp"
#include "schedule.hpp"

namespace example {

namespace ib = interblock;

/// The arrays of a `schedule`, on the device.
struct schedule_ref {
  const slice* slices;
  std::size_t slice_count;
  const int* rows;
  const double* diagonal;
  const int* sources;
  const double* factors;
};

/// A cell can hold any double, so NaN and infinity need no special case.
using unknowns = ib::cells<double, ib::message_only>;

/// A ticket stands for a slice for each warp. A row's sources lie in earlier slices: under a lower ticket, or in
/// another warp of this block.
template <int Warps>
__global__ void __launch_bounds__(32 * Warps) solve_rows(ib::workspace_ref ws, ib::tickets tickets, unknowns solved,
                                                         schedule_ref plan, const double* b, double* x) {
  auto block = ib::enter(ws);
  const int lane = block.thread_rank() % 32;
  for (const std::size_t ticket : tickets.below(block, (plan.slice_count + Warps - 1) / Warps)) {
    const std::size_t index = ticket * Warps + block.thread_rank() / 32;
    const slice mine = index < plan.slice_count ? plan.slices[index] : slice{0, 1, 0, 0, 0};
    const int width = static_cast<int>(mine.width);
    const int position = mine.first_position + lane / width;
    const bool leads = lane % width == 0 && lane / width < static_cast<int>(mine.rows);
    const int row = leads ? plan.rows[position] : 0;
    const double diagonal = leads ? plan.diagonal[position] : 1;
    // A division would be a quarter of the time from one level to the next.
    const double inverse = 1 / diagonal;
    const bool invertible = fabs(inverse) >= DBL_MIN && fabs(inverse) <= DBL_MAX;

    bool ok = true;
    double rest = leads ? b[row] : 0;
    for (int step = 0; step < mine.depth; ++step) {
      const std::size_t entry = (mine.first_step + step) * 32 + lane;
      const int source = plan.sources[entry];
      const double factor = plan.factors[entry];
      if (ok && source >= 0) {
        const ib::outcome<double> known = solved.get(block.thread(), source);
        ok = known.ok;
        rest -= factor * known.value;
      }
      __syncwarp();
    }
    for (int step = 1; step < width; step *= 2) rest += __shfl_xor_sync(~0U, rest, step);

    const double value = invertible ? rest * inverse : rest / diagonal;
    if (__all_sync(~0U, static_cast<int>(ok)) != 0 && leads) {
      solved.put(block.thread(), position, value);
      x[row] = value;
    }
    if (block.any(!ok)) return;
  }
}

/// A triangle on the device, ready for any number of right-hand sides.
template <int Warps = 8>
class triangular_solver {
 public:
  triangular_solver(const schedule& plan, cudaStream_t stream)
      : slices_(plan.slices, stream),
        rows_(plan.rows, stream),
        diagonal_(plan.diagonal, stream),
        sources_(plan.sources, stream),
        factors_(plan.factors, stream),
        blocks_(blocks_for(plan)),
        ws_(layout_, stream) {}

  void operator()(const double* b, double* x, cudaStream_t stream) const {
    const schedule_ref plan{slices_.data(),   slices_.size(),  rows_.data(),
                            diagonal_.data(), sources_.data(), factors_.data()};
    ib::launch(solve_rows<Warps>, {blocks_, 32 * Warps}, stream, ws_.ref(), tickets_, solved_, plan, b, x);
  }

  void check(cudaStream_t stream) const { ws_.check(stream); }

 private:
  /// Enough warps to have fetched a level by the time that its sources are known. More would only slow those at work.
  static std::size_t blocks_for(const schedule& plan) {
    constexpr std::size_t levels_ahead = 24;
    const std::size_t warps =
        std::min(plan.slices.size(), levels_ahead * plan.slices.size() / std::max(plan.levels, 1));
    constexpr std::size_t warps_per_sm = 32;
    return std::min(warps, warps_per_sm * sm_count()) / Warps + 1;
  }

  ib::buffer<slice> slices_;
  ib::buffer<int> rows_;
  ib::buffer<double> diagonal_;
  ib::buffer<int> sources_;
  ib::buffer<double> factors_;
  std::size_t blocks_;
  ib::layout layout_;
  ib::tickets tickets_ = layout_.add<ib::tickets>(1, "slices");
  unknowns solved_ = layout_.add<unknowns>(rows_.size(), "x, in the order of solving");
  ib::workspace ws_;
};

}  // namespace example
