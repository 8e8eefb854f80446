// An iteration of conjugate gradient. The peers run the example's code for a block's rows.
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
using example::cg_rows;
using example::laplacian;
using example::must;

constexpr int iterations = 200;
constexpr laplacian matrix{512};
constexpr int rows = matrix.side * matrix.side;

std::vector<double> solve_on_host(std::vector<double> r) {
  std::vector<double> x(rows);
  std::vector<double> p = r;
  std::vector<double> q(rows);
  double rr = std::inner_product(r.begin(), r.end(), r.begin(), 0.0);
  for (int i = 0; i < iterations; ++i) {
    for (int row = 0; row < rows; ++row) q[row] = matrix.times(p.data(), row, row);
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

  ib::buffer<double> b{rows, stream};
  ib::buffer<double> x{rows, stream};
  std::vector<double> expected = solve_on_host(std::vector<double>(rows, 3));
};

std::vector<setting> with_team(cg_workload& data) {
  const auto solver = std::make_shared<example::cg_solver<laplacian>>(rows, data.stream);
  return {{"", [solver, &data] { (*solver)(matrix, data.b.data(), data.x.data(), 0, iterations, data.stream); },
           [solver, &data] { (void)solver->result(data.stream); }}};
}

template <bool Atomically>
struct grid_link {
  grid_sum<double, Atomically> sum;
  double* r;

  __device__ void publish(int row, int /*round*/, double value) const { r[row] = value; }

  __device__ double sum_and_fetch(double part, const laplacian& a, const cg_rows& mine, int /*round*/) {
    const double total = sum(part);
    const int threads = static_cast<int>(blockDim.x);
    for (int g = static_cast<int>(threadIdx.x); g < a.ghosts(mine.rows); g += 2 * threads) {
      const example::ghost one = a.ghost_of(mine.rows, g);
      const example::ghost other = g + threads < a.ghosts(mine.rows) ? a.ghost_of(mine.rows, g + threads) : one;
      const double values[] = {r[max(one.row, 0)], r[max(other.row, 0)]};  // in one trip
      mine.r[one.place] = values[0];
      mine.r[other.place] = values[1];
    }
    __syncthreads();
    return total;
  }
};

template <int Threads, bool Atomically>
__global__ void __launch_bounds__(Threads, 1) solve_in_grid(double* scratch, laplacian a, cg_job job) {
  grid_link<Atomically> others{grid_sum<double, Atomically>{scratch},
                               scratch + grid_sum<double, Atomically>::scratch_size};
  example::iterate(a, job, static_cast<int>(blockIdx.x), others);
}

std::vector<setting> with_grid_sync(cg_workload& data) {
  const auto memory = std::make_shared<ib::buffer<double>>(rows + grid_sum<double, true>::scratch_size, data.stream);
  const auto result = std::make_shared<ib::buffer<example::cg_result>>(1, data.stream);
  const auto with = [&](const char* label, auto kernel, int threads) {
    const int blocks = std::min(sm_count(), grid_sum<double, false>::most_blocks);
    const int share = (rows - 1) / blocks + 1;
    const int bytes = static_cast<int>(example::cg_shared_bytes(share, matrix.most_ghosts()));
    must(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
    return setting{label, [=, &data] {
                     double* scratch = memory->data();
                     laplacian a = matrix;
                     cg_job job{rows, share, iterations, 0, data.b.data(), data.x.data(), result->data()};
                     void* args[] = {static_cast<void*>(&scratch), &a, &job};
                     must(cudaMemsetAsync(scratch, 0, sizeof(double), data.stream));
                     must(cudaLaunchCooperativeKernel(kernel, blocks, threads, args, bytes, data.stream));
                   }};
  };
  return {with("atomicAdd, 256 threads", solve_in_grid<256, true>, 256),
          with("atomicAdd, 1024 threads", solve_in_grid<1024, true>, 1024),
          with("atomicAdd, 512 threads", solve_in_grid<512, true>, 512),
          with("partial sums, 512 threads", solve_in_grid<512, false>, 512)};
}

/// The vectors in global memory, and a zeroed sum for each dot product: r.r of iteration i at 2 i, and p.q behind it.
struct spread_state {
  cg_rows all;
  double* sums;
  int share;

  [[nodiscard]] __device__ cg_rows mine() const {
    const int first = static_cast<int>(blockIdx.x) * share;
    return {{0, first, min(share, rows - first)}, all.x + first, all.r + first, all.p + first, all.q + first};
  }

  __device__ void add(int index, double part) const {
    part = example::sum_over_block(part);
    if (threadIdx.x == 0) atomicAdd(sums + index, part);
  }
};

__global__ void __launch_bounds__(1024) turn(chaining how, laplacian a, spread_state state, int i) {
  follow_previous_kernel(how);
  state.add(2 * i + 1, state.mine().turn(a, i == 0 ? 0 : state.sums[2 * i] / state.sums[2 * i - 2]));
}

__global__ void __launch_bounds__(1024) advance(chaining how, spread_state state, int i) {
  follow_previous_kernel(how);
  const double alpha = i == 0 ? 0 : state.sums[2 * i - 2] / state.sums[2 * i - 1];
  state.add(2 * i, state.mine().advance(alpha, [](int /*i*/, double /*value*/) {}));
}

std::vector<setting> with_launches(cg_workload& data) {
  const auto memory = std::make_shared<ib::buffer<double>>(3 * rows + 2 * iterations + 1, data.stream);
  std::vector<setting> settings;
  for (const chaining how : {chaining::pdl_early, chaining::pdl_late}) {
    for (const auto& [per_sm, threads] : {std::pair{1, 512}, {1, 1024}, {2, 1024}, {2, 256}, {2, 512}, {4, 512}}) {
      const auto enqueue = [memory, how, &data, blocks = per_sm * sm_count(), threads = threads] {
        double* r = memory->data();
        const spread_state state{
            {{0, 0, rows}, data.x.data(), r, r + rows, r + 2 * rows}, r + 3 * rows, (rows - 1) / blocks + 1};
        must(cudaMemsetAsync(r, 0, memory->size() * sizeof(double), data.stream));
        must(cudaMemsetAsync(data.x.data(), 0, rows * sizeof(double), data.stream));
        must(cudaMemcpyAsync(r, data.b.data(), rows * sizeof(double), cudaMemcpyDeviceToDevice, data.stream));
        launch_peer(advance, blocks, threads, chaining::plain, data.stream, how, state, 0);
        for (int i = 0; i < iterations; ++i) {
          launch_peer(turn, blocks, threads, how, data.stream, how, matrix, state, i);
          launch_peer(advance, blocks, threads, how, data.stream, how, state, i + 1);
        }
      };
      settings.push_back(
          {std::to_string(per_sm) + " x " + std::to_string(threads) + " threads an SM" + label(how), enqueue});
    }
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
