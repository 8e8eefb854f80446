// The solve after the thorough analysis, in one launch: a block solves a part of the rows on chip, and waits for just
// the values of other parts that those refer to.
#pragma once

#include <algorithm>

#include "common/runtime.hpp"
#include "schedule.hpp"
#include "unknowns.cuh"

namespace example {

/// The arrays of a `schedule`, on the device.
struct schedule_ref {
  const job* jobs;
  std::size_t job_count;
  const node* nodes;
  const double* diagonal;
  const double* factors;
  const int* imports;
};

/// A thread's node, in registers.
class loaded_node {
 public:
  __device__ loaded_node(const schedule_ref& plan, const job& part, int thread, const double* b)
      : diagonal_(thread < part.nodes ? plan.diagonal[part.first_node + thread] : 1) {
    if (thread < part.nodes) {
      shape = plan.nodes[part.first_node + thread];
      const double* factors = plan.factors + part.first_node * node::terms + thread;
      for (std::size_t k = 0; k < node::terms; ++k) factors_[k] = factors[k * part.nodes];
    }
    if (shape.row != partial_sum) side_ = b[shape.row];
  }

  [[nodiscard]] __device__ double solve(const double* slots) const {
    double rest = side_;
    for (std::size_t k = 0; k < node::terms; ++k) rest -= factors_[k] * slots[shape.sources[k]];
    return rest / diagonal_;
  }

  node shape;

 private:
  double factors_[node::terms] = {};
  double side_ = 0;
  divisor diagonal_;
};

/// A ticket stands for a job, which imports only from lower tickets.
template <int Threads>
__global__ void __launch_bounds__(Threads, 1) solve_parts(ib::workspace_ref ws, ib::tickets tickets, unknowns solved,
                                                          schedule_ref plan, const double* b, double* x) {
  __shared__ double slots[1 + Threads + Threads * node::terms];
  auto block = ib::enter(ws);
  const int thread = block.thread_rank();
  if (thread == 0) slots[0] = 0;
  for (const std::size_t ticket : tickets.below(block, plan.job_count)) {
    const job part = plan.jobs[ticket];
    const auto cell_of = [&](int i) { return i < part.imports ? plan.imports[part.first_import + i] : 0; };
    int cell = cell_of(thread);
    const loaded_node mine{plan, part, thread, b};

    bool ok = true;
    for (int i = thread; ok && i < part.imports; i += Threads) {
      const int next = cell_of(i + Threads);
      const ib::outcome<double> known = solved.get(block.thread(), cell);
      ok = known.ok;
      slots[1 + part.nodes + i] = known.value;
      cell = next;
    }
    if (block.any(!ok)) return;

    double value = 0;
    for (int level = 0;; ++level) {
      if (level == mine.shape.level) slots[1 + thread] = value = mine.solve(slots);
      if (level + 1 == part.levels) break;
      block.sync();
    }
    if (mine.shape.cell != node::none) solved.put(block.thread(), part.first_cell + mine.shape.cell, value);
    block.sync();  // frees the slots. Here, so that no put queues behind the scattered stores to x.
    if (mine.shape.row != partial_sum) x[mine.shape.row] = value;
  }
}

/// A triangle on the device, ready for any number of right-hand sides. It has nothing above its diagonal.
template <int Threads = 1024>
class solver_by_parts {
  static_assert(Threads >= sums_for(equations::most_terms, node::terms), "any equation must fit into a block");

 public:
  solver_by_parts(const sparse_matrix& triangle, cudaStream_t stream)
      : solver_by_parts(schedule{triangle, Threads}, stream) {}

  void operator()(const double* b, double* x, cudaStream_t stream) const {
    const schedule_ref plan{jobs_.data(),     jobs_.size(),    nodes_.data(),
                            diagonal_.data(), factors_.data(), imports_.data()};
    ib::launch(solve_parts<Threads>, {blocks(), Threads}, stream, ws_.ref(), tickets_, solved_, plan, b, x);
  }

  void check(cudaStream_t stream) const { ws_.check(stream); }

  [[nodiscard]] std::size_t parts() const { return jobs_.size(); }
  [[nodiscard]] int stages() const { return stages_; }

 private:
  solver_by_parts(const schedule& plan, cudaStream_t stream)
      : jobs_(plan.jobs, stream),
        nodes_(plan.nodes, stream),
        diagonal_(plan.diagonal, stream),
        factors_(plan.factors, stream),
        imports_(plan.imports, stream),
        stages_(plan.stages),
        solved_(layout_.add<unknowns>(plan.cells, "values that cross parts")),
        ws_(layout_, stream) {}

  /// Enough to have fetched a stage by the time that its imports are known. More would only slow those at work.
  [[nodiscard]] std::size_t blocks() const {
    constexpr std::size_t stages_ahead = 8;
    const std::size_t wanted = std::min(parts(), stages_ahead * parts() / std::max(stages_, 1));
    return std::clamp<std::size_t>(wanted, 1, sms_);
  }

  ib::buffer<job> jobs_;
  ib::buffer<node> nodes_;
  ib::buffer<double> diagonal_;
  ib::buffer<double> factors_;
  ib::buffer<int> imports_;
  int stages_;
  int sms_ = sm_count();
  ib::layout layout_;
  ib::tickets tickets_ = layout_.add<ib::tickets>(1, "jobs");
  unknowns solved_;
  ib::workspace ws_;
};

}  // namespace example
