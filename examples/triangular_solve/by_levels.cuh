// The solve after the quick analysis, in one launch: each row waits for just the values that it refers to, and every
// value goes through a cell.
#pragma once

#include "levels.cuh"

namespace example {

struct sorted_ref {
  int row_count;
  int lanes;  // for each row: a power of two, and at most a warp
  const sorted_row* rows;
  const sorted_term* terms;
};

/// One lane's share of a row's terms, of which it has a batch in registers.
class lane_terms {
 public:
  __device__ lane_terms(const sorted_ref& matrix, const sorted_row& row, int lane)
      : next_(matrix.terms + row.first_term + lane), left_(row.end_term - row.first_term - lane), step_(matrix.lanes) {
    load();
  }

  /// All lanes of a warp call it. Those that are `due` wait for their terms, and return the sum.
  __device__ ib::outcome<double> add_up(const ib::warp_group& warp, const unknowns& solved, bool due) {
    double sum = 0;
    for (bool more = true; more;) {
      more = warp.any(due && left_ > 0);
      double values[batch];
      if (!solved.get_each(warp, sources_, values, due ? present_ : 0)) return {0, false};
      for (int k = 0; k < batch; ++k) sum += factors_[k] * values[k];
      if (due && more) load();
    }
    return {sum, true};
  }

 private:
  __device__ void load() {
    present_ = 0;
    for (int k = 0; k < batch; ++k, next_ += step_, left_ -= step_) {
      const sorted_term term = left_ > 0 ? *next_ : sorted_term{};
      sources_[k] = term.source;
      factors_[k] = term.factor;
      present_ |= left_ > 0 ? 1U << k : 0;
    }
  }

  const sorted_term* next_;
  int left_;
  int step_;
  int sources_[batch];
  double factors_[batch];
  unsigned present_;  // a bit for each term of the batch
};

inline constexpr int solve_threads = 128;

/// A ticket stands for the next rows of the sorted order. A row's cell is its place in that order.
__global__ void __launch_bounds__(solve_threads)
    solve_levels(ib::workspace_ref ws, ib::tickets tickets, unknowns solved, sorted_ref matrix, const double* b,
                 double* x) {
  auto block = ib::enter(ws);
  const int rows_at_once = solve_threads / matrix.lanes;
  const int lane = block.thread_rank() % matrix.lanes;
  for (const std::size_t ticket :
       tickets.below(block, (std::int64_t{matrix.row_count} + rows_at_once - 1) / rows_at_once)) {
    const int place = static_cast<int>(ticket) * rows_at_once + block.thread_rank() / matrix.lanes;
    const sorted_row mine = matrix.rows[min(place, matrix.row_count - 1)];
    const double side = b[mine.row];
    const divisor diagonal{mine.diagonal};
    lane_terms terms{matrix, mine, lane};

    // A warp may hold rows of several levels.
    bool ok = true;
    const int last_level = __shfl_sync(~0U, mine.level, 31);
    for (int level = __shfl_sync(~0U, mine.level, 0); ok && level <= last_level; ++level) {
      const bool due = mine.level == level && place < matrix.row_count;
      ib::outcome<double> sum = terms.add_up(block.warp(), solved, due);
      for (int apart = 1; apart < matrix.lanes; apart *= 2) sum.value += __shfl_xor_sync(~0U, sum.value, apart);
      ok = sum.ok;
      if (!ok || !due || lane != 0) continue;
      const double value = (side - sum.value) / diagonal;
      solved.put(block.thread(), place, value);
      x[mine.row] = value;
    }
    if (block.any(!ok)) return;
  }
}

/// A triangle that is sorted by levels, ready for any number of right-hand sides.
class solver_by_levels {
 public:
  /// Waits for `stream`.
  solver_by_levels(const device_triangle& triangle, cudaStream_t stream)
      : solved_(layout_.add<unknowns>(triangle.rows(), "unknowns")),
        ws_(layout_, stream),
        sorted_(triangle.ref(), ws_, tickets_, solved_, stream) {
    while (lanes_ < 32 && sorted_.rows.size() * lanes_ * batch < sorted_.terms.size()) lanes_ *= 2;
  }

  void operator()(const double* b, double* x, cudaStream_t stream) const {
    const sorted_ref matrix{static_cast<int>(sorted_.rows.size()), lanes_, sorted_.rows.data(), sorted_.terms.data()};
    ib::launch(solve_levels, {blocks(), solve_threads}, stream, ws_.ref(), tickets_, solved_, matrix, b, x);
  }

  void check(cudaStream_t stream) const { ws_.check(stream); }

  [[nodiscard]] int levels() const { return sorted_.shape.levels; }

  /// A guess at the time of a solve on an H100: a hand-off for each level and for each batch of the longest row.
  [[nodiscard]] double microseconds() const {
    constexpr double hand_off = 0.8;
    constexpr double row = 5e-5;
    return hand_off * (levels() + sorted_.shape.longest_row / (1.0 * lanes_ * batch)) +
           row * static_cast<double>(sorted_.rows.size());
  }

 private:
  /// Enough to have fetched a level by the time that its sources are known. More would only slow those at work.
  [[nodiscard]] std::size_t blocks() const {
    constexpr std::size_t levels_ahead = 6;
    const std::size_t all = sorted_.rows.size() * lanes_ / solve_threads + 1;
    return std::min({all, levels_ahead * all / std::max(levels(), 1) + sms_ / 4 + 1, 4 * sms_});
  }

  std::size_t sms_ = sm_count();
  ib::layout layout_;
  ib::tickets tickets_ = layout_.add<ib::tickets>(1, "rows");
  unknowns solved_;
  ib::workspace ws_;
  sorted_triangle sorted_;
  int lanes_ = 1;
};

}  // namespace example
