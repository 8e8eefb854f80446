// An iteration of conjugate gradient. The peer with `grid.sync()` runs the example's code for a block's rows.
#include <cmath>
#include <numeric>

#include "conjugate_gradient/matrices.cuh"
#include "conjugate_gradient/solver.cuh"
#include "grid_peers.cuh"
#include "harness.hpp"
#include "peer_launch.cuh"

namespace bench::conjugate_gradient_cases {
namespace {

namespace ib = interblock;
using example::cg_job;
using example::laplacian;
using example::must;

constexpr int iterations = 200;
constexpr int side = 512;
constexpr int rows = side * side;

std::vector<double> solve_on_host(const laplacian& matrix, std::vector<double> r) {
  std::vector<double> x(rows);
  std::vector<double> p = r;
  std::vector<double> q(rows);
  double rr = std::inner_product(r.begin(), r.end(), r.begin(), 0.0);
  for (int i = 0; i < iterations; ++i) {
    for (int row = 0; row < rows; ++row) q[row] = matrix.times(p.data(), row);
    const double alpha = rr / std::inner_product(p.begin(), p.end(), q.begin(), 0.0);
    for (int row = 0; row < rows; ++row) x[row] += alpha * p[row], r[row] -= alpha * q[row];
    const double before = std::exchange(rr, std::inner_product(r.begin(), r.end(), r.begin(), 0.0));
    for (int row = 0; row < rows; ++row) p[row] = r[row] + rr / before * p[row];
  }
  return x;
}

struct cg_workload : workload {
  cg_workload() { steps = iterations; }

  void load_inputs(bool second_set) override {
    b.write(std::vector<double>(rows, second_set ? 3 : 1), stream);
    must(cudaMemsetAsync(x.data(), 0, rows * sizeof(double), stream));
  }

  bool is_right() override {
    const std::vector<double> got = x.read(stream);
    return std::equal(got.begin(), got.end(), expected.begin(),
                      [](double one, double other) { return std::fabs(one / other - 1) < 1e-7; });
  }

  laplacian matrix{side, std::min(sm_count(), grid_sum<double, false>::most_blocks)};
  ib::buffer<double> b{rows, stream};
  ib::buffer<double> x{rows, stream};
  std::vector<double> expected = solve_on_host(matrix, std::vector<double>(rows, 3));
};

std::vector<setting> with_team(cg_workload& data) {
  const auto solver = std::make_shared<example::cg_solver<laplacian>>(data.matrix, data.stream);
  return {{"", [solver, &data] { (*solver)(data.b.data(), data.x.data(), 0, iterations, data.stream); },
           [solver, &data] { (void)solver->result(data.stream); }}};
}

template <int Threads, bool Atomically>
struct grid_link {
  grid_sum<double, Atomically> sum;
  double* crossing;
  example::first_crossings first;

  __device__ double sum_and_trade(double mine, const laplacian::part& part, double* copy, int /*round*/) {
    const int me = Threads - 1 - static_cast<int>(threadIdx.x);  // the first warp is busy with the sum
    if (first.border.key >= 0) crossing[first.border.key] = copy[first.border.place];
#pragma unroll 1
    for (int i = me + Threads; i < part.borders(); i += Threads) {
      if (const auto [key, place] = part.border(i); key >= 0) crossing[key] = copy[place];
    }
    const double total = sum(mine);
    if (first.ghost.key >= 0) copy[first.ghost.place] = crossing[first.ghost.key];  // in one trip with the total
#pragma unroll 1
    for (int i = me + Threads; i < part.ghosts(); i += Threads) {
      if (const auto [key, place] = part.ghost(i); key >= 0) copy[place] = crossing[key];
    }
    __syncthreads();
    return total;
  }
};

template <int Threads, int Rows, bool Atomically>
__global__ void __launch_bounds__(Threads, 1) solve_in_grid(double* scratch, laplacian a, cg_job job) {
  const laplacian::part part{a, static_cast<int>(blockIdx.x)};
  grid_link<Threads, Atomically> others{grid_sum<double, Atomically>{scratch},
                                        scratch + grid_sum<double, Atomically>::scratch_size,
                                        {part, Threads - 1 - static_cast<int>(threadIdx.x)}};
  example::iterate<Threads, Rows>(part, job, others);
}

std::vector<setting> with_grid_sync(cg_workload& data) {
  const example::division shape = data.matrix.divided();
  const auto memory =
      std::make_shared<ib::buffer<double>>(shape.keys + grid_sum<double, true>::scratch_size, data.stream);
  const auto result = std::make_shared<ib::buffer<example::cg_result>>(1, data.stream);
  std::vector<setting> settings;
  const auto offer = [&](const char* label, auto kernel, int threads, int rows_of_thread) {
    if (threads * rows_of_thread < shape.most_rows) return;
    const int bytes = static_cast<int>(shape.shared_bytes());
    must(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
    settings.push_back({label, [=, &data] {
                          double* scratch = memory->data();
                          cg_job job{iterations, 0, data.b.data(), data.x.data(), result->data()};
                          void* args[] = {static_cast<void*>(&scratch), &data.matrix, &job};
                          must(cudaMemsetAsync(scratch, 0, sizeof(double), data.stream));
                          must(cudaLaunchCooperativeKernel(kernel, shape.blocks, threads, args, bytes, data.stream));
                        }});
  };
  offer("atomicAdd, 256 threads", solve_in_grid<256, 8, true>, 256, 8);
  offer("atomicAdd, 512 threads", solve_in_grid<512, 4, true>, 512, 4);
  offer("atomicAdd, 1024 threads", solve_in_grid<1024, 2, true>, 1024, 2);
  offer("partial sums, 512 threads", solve_in_grid<512, 4, false>, 512, 4);
  offer("atomicAdd, 256 threads of 28 rows", solve_in_grid<256, 28, true>, 256, 28);
  return settings;
}

/// The vectors in global memory, and a zeroed sum for each dot product: r.r of iteration i at 2 i, and p.q behind it.
struct spread_state {
  double *x, *r, *p, *q;
  double* sums;
  int share;

  /// Adds what `term(row)` returns for each of the block's rows to a sum.
  template <int Threads, class Term>
  __device__ void add(int index, Term term) const {
    const int first = static_cast<int>(blockIdx.x) * share;
    double mine = 0;
#pragma unroll 2
    for (int row = first + static_cast<int>(threadIdx.x); row < min(first + share, rows); row += Threads) {
      mine += term(row);
    }
    mine = example::sum_over_block<Threads>(mine);
    if (threadIdx.x == 0) atomicAdd(sums + index, mine);
  }
};

template <int Threads>
__global__ void __launch_bounds__(Threads) turn(chaining how, laplacian a, spread_state s, int i) {
  follow_previous_kernel(how);
  const double beta = i == 0 ? 0 : s.sums[2 * i] / s.sums[2 * i - 2];
  s.add<Threads>(2 * i + 1, [&](int row) {
    const double direction = s.r[row] + beta * s.p[row];
    const double image = a.times(s.r, row) + beta * s.q[row];
    return (s.p[row] = direction) * (s.q[row] = image);
  });
}

template <int Threads>
__global__ void __launch_bounds__(Threads) advance(chaining how, spread_state s, int i) {
  follow_previous_kernel(how);
  const double alpha = i == 0 ? 0 : s.sums[2 * i - 2] / s.sums[2 * i - 1];
  s.add<Threads>(2 * i, [&](int row) {
    const double rest = s.r[row] - alpha * s.q[row];
    s.x[row] += alpha * s.p[row];
    return (s.r[row] = rest) * rest;
  });
}

template <int Threads>
setting in_launches(cg_workload& data, const std::shared_ptr<ib::buffer<double>>& memory, chaining how, int per_sm) {
  const auto enqueue = [memory, how, &data, blocks = per_sm * sm_count()] {
    double* r = memory->data();
    const spread_state state{data.x.data(), r, r + rows, r + 2 * rows, r + 3 * rows, (rows - 1) / blocks + 1};
    must(cudaMemsetAsync(r, 0, memory->size() * sizeof(double), data.stream));
    must(cudaMemsetAsync(data.x.data(), 0, rows * sizeof(double), data.stream));
    must(cudaMemcpyAsync(r, data.b.data(), rows * sizeof(double), cudaMemcpyDeviceToDevice, data.stream));
    launch_peer(advance<Threads>, blocks, Threads, chaining::plain, data.stream, how, state, 0);
    for (int i = 0; i < iterations; ++i) {
      launch_peer(turn<Threads>, blocks, Threads, how, data.stream, how, data.matrix, state, i);
      launch_peer(advance<Threads>, blocks, Threads, how, data.stream, how, state, i + 1);
    }
  };
  return {std::to_string(per_sm) + " x " + std::to_string(Threads) + " threads an SM" + label(how), enqueue};
}

std::vector<setting> with_launches(cg_workload& data) {
  const auto memory = std::make_shared<ib::buffer<double>>(3 * rows + 2 * iterations + 1, data.stream);
  std::vector<setting> settings;
  for (const chaining how : {chaining::pdl_early, chaining::pdl_late}) {
    settings.push_back(in_launches<256>(data, memory, how, 2));
    for (const int per_sm : {1, 2, 4}) settings.push_back(in_launches<512>(data, memory, how, per_sm));
    for (const int per_sm : {1, 2}) settings.push_back(in_launches<1024>(data, memory, how, per_sm));
  }
  return settings;
}

}  // namespace

void register_all() {
  bench_case<cg_workload>{"cg"}
      .variant("interblock", with_team)
      .variant("grid_sync", with_grid_sync)
      .variant("graph_pdl", with_launches);
}

}  // namespace bench::conjugate_gradient_cases
