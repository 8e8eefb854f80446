// The cases in which all blocks go through rounds together: barrier, phases, halo and all_reduce.
#include <cuda/barrier>

#include "grid_peers.cuh"
#include "one_object.hpp"
#include "peer_launch.cuh"

namespace bench::barrier_cases {
namespace {

using example::must;

constexpr int threads = 128;
constexpr int rounds = 1000;

/// In each round every thread writes a word, and after the barrier reads its neighbour block's.
struct exchange {
  const unsigned* seed;
  unsigned* words;
  unsigned* errors;
  unsigned blocks;

  static __host__ __device__ unsigned word(unsigned seed, unsigned round, unsigned place) {
    return seed + round * 0x9E3779B1U + place;
  }

  __device__ void write(unsigned start, unsigned round, unsigned block) const {
    const unsigned place = block * threads + threadIdx.x;
    words[round % 2 * blocks * threads + place] = word(start, round, place);
  }

  /// Zero if the word is right.
  [[nodiscard]] __device__ unsigned read(unsigned start, unsigned round, unsigned block) const {
    const unsigned place = (block + 1 == blocks ? 0 : block + 1) * threads + threadIdx.x;
    return words[round % 2 * blocks * threads + place] ^ word(start, round, place);
  }

  template <class Sync>
  __device__ void run(unsigned block, Sync sync) const {
    const unsigned start = *seed;
    unsigned wrong = 0;
#pragma unroll 1
    for (int round = 0; round < rounds; ++round) {
      write(start, round, block);
      sync();
      wrong |= read(start, round, block);
    }
    if (wrong != 0) *errors = 1;
  }
};

struct exchange_workload : workload {
  explicit exchange_workload(int count) : blocks(count) { steps = rounds; }

  void load_inputs(bool second_set) override {
    seed.write({second_set ? 7U : 1U}, stream);
    errors.write({0}, stream);
  }

  bool is_right() override {
    const std::vector<unsigned> got = words.read(stream);
    const unsigned places = blocks * threads;
    for (unsigned place = 0; place < places; ++place) {
      if (got[(rounds - 1) % 2 * places + place] != exchange::word(7, rounds - 1, place)) return false;
    }
    return errors.read(stream).front() == 0;
  }

  [[nodiscard]] bool crowded() const { return blocks > 4 * sm_count(); }

  [[nodiscard]] exchange job() const {
    return {seed.data(), words.data(), errors.data(), static_cast<unsigned>(blocks)};
  }

  int blocks;
  ib::buffer<unsigned> seed{1, stream};
  ib::buffer<unsigned> words{std::size_t{2} * blocks * threads, stream};
  ib::buffer<unsigned> errors{1, stream};
};

// Only the largest case needs 16 blocks on an SM, and so 32 registers.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ == 900
#define BENCH_BOUNDS(crowded) __launch_bounds__(threads, (crowded) ? 16 : 4)
#else
#define BENCH_BOUNDS(crowded) __launch_bounds__(threads)
#endif

template <bool Crowded>
__global__ void BENCH_BOUNDS(Crowded) exchange_in_team(ib::workspace_ref ws, ib::barriers barriers, exchange job) {
  auto block = ib::enter(ws);
  auto team = barriers.join(block);
  job.run(block.rank(), [&] { team.sync(); });
}

std::vector<setting> with_barrier(exchange_workload& data) {
  return on_one_object<ib::barriers>(ib::barriers::shape{1, data.blocks}, data.stream,
                                     data.crowded() ? exchange_in_team<true> : exchange_in_team<false>,
                                     {data.blocks, threads}, data.job());
}

__global__ void __launch_bounds__(threads) exchange_in_phases(ib::workspace_ref ws, ib::phases phases, exchange job) {
  auto block = ib::enter(ws);
  const unsigned start = *job.seed;
  unsigned wrong = 0;
  for (const auto [round, i] : phases.run(block, rounds + 1, static_cast<int>(job.blocks))) {
    const unsigned difference = job.read(start, round - 1, i);  // first, as after a barrier
    if (round != rounds) job.write(start, round, i);
    if (round != 0) wrong |= difference;
  }
  if (wrong != 0) *job.errors = 1;
}

std::vector<setting> with_phases(exchange_workload& data) {
  return on_one_object<ib::phases>(1, data.stream, exchange_in_phases, {data.blocks, threads}, data.job());
}

struct alignas(8) halo {
  unsigned words[threads];
};

using halo_channels = ib::channels<halo, ib::message_only>;

/// The words travel in a message, so only the last round's go to global memory.
__global__ void __launch_bounds__(threads) exchange_halos(ib::workspace_ref ws, halo_channels channels, exchange job) {
  __shared__ halo mine;
  __shared__ halo theirs;
  auto block = ib::enter(ws);
  const unsigned me = block.rank();
  const unsigned next = me + 1 == job.blocks ? 0 : me + 1;
  auto out = channels.sender(block, me);
  auto in = channels.receiver(block, next);
  const unsigned start = *job.seed;
  unsigned wrong = 0;
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
    mine.words[threadIdx.x] = exchange::word(start, round, me * threads + threadIdx.x);
    out.send_from(&mine);
    if (!in.receive_into(&theirs)) return;
    wrong |= theirs.words[threadIdx.x] ^ exchange::word(start, round, next * threads + threadIdx.x);
  }
  job.write(start, rounds - 1, me);
  if (wrong != 0) *job.errors = 1;
}

std::vector<setting> with_channels(exchange_workload& data) {
  return on_one_object<halo_channels>(halo_channels::shape{data.blocks, channel_capacity}, data.stream, exchange_halos,
                                      {data.blocks, threads}, data.job());
}

template <bool Crowded>
__global__ void BENCH_BOUNDS(Crowded) exchange_in_grid(exchange job) {
  const auto grid = cooperative_groups::this_grid();
  job.run(blockIdx.x, [&] { grid.sync(); });
}

std::vector<setting> with_grid_sync(exchange_workload& data) {
  return {{"", [&data] {
             launch_peer(data.crowded() ? exchange_in_grid<true> : exchange_in_grid<false>, data.blocks, threads,
                         chaining::cooperative, data.stream, data.job());
           }}};
}

using device_barrier = cuda::barrier<cuda::thread_scope_device>;

__global__ void set_up(device_barrier* barrier, int blocks) { init(barrier, blocks); }

template <bool Crowded>
__global__ void BENCH_BOUNDS(Crowded) exchange_at(device_barrier* barrier, exchange job) {
  job.run(blockIdx.x, [&] {
    __syncthreads();
    if (threadIdx.x == 0) barrier->arrive_and_wait();
    __syncthreads();
  });
}

std::vector<setting> with_cuda_barrier(exchange_workload& data) {
  const auto bytes = std::make_shared<ib::buffer<char>>(sizeof(device_barrier), data.stream);
  auto* barrier = reinterpret_cast<device_barrier*>(bytes->data());
  ib::launch(set_up, {1, 1}, data.stream, barrier, data.blocks);
  return {{"", [bytes, barrier, &data] {
             launch_peer(data.crowded() ? exchange_at<true> : exchange_at<false>, data.blocks, threads,
                         chaining::cooperative, data.stream, barrier, data.job());
           }}};
}

/// Each round's values depend on the last sum. They stay whole numbers, so that no order of adding rounds.
template <class T>
struct summing {
  static constexpr int blocks = 132;

  const T* seed;
  T* totals;

  static __host__ __device__ T value(T total, int block) { return total < (1 << 22) ? total + block : block % 7; }

  template <class Sum>
  __device__ void run(int block, Sum sum) const {
    T total = *seed;
    T trace = 0;
#pragma unroll 1
    for (int round = 0; round < rounds; ++round) trace += (total = sum(value(total, block))) < (1 << 22) ? total : 1;
    totals[block * threads + threadIdx.x] = trace;
  }
};

template <class T>
struct sum_workload : workload {
  static constexpr int blocks = summing<T>::blocks;

  sum_workload() { steps = rounds; }

  void load_inputs(bool second_set) override { seed.write({second_set ? T{7} : T{1}}, stream); }

  bool is_right() override {
    T total = 7;
    T trace = 0;
    for (int round = 0; round < rounds; ++round) {
      const T before = std::exchange(total, 0);
      for (int block = 0; block < blocks; ++block) total += summing<T>::value(before, block);
      trace += total < (1 << 22) ? total : 1;
    }
    return totals.read(stream) == std::vector<T>(totals.size(), trace);
  }

  [[nodiscard]] summing<T> job() const { return {seed.data(), totals.data()}; }

  ib::buffer<T> seed{1, stream};
  ib::buffer<T> totals{blocks * threads, stream};
};

template <class T>
__global__ void __launch_bounds__(threads, 1) sum_in_team(ib::workspace_ref ws, ib::barriers barriers, summing<T> job) {
  auto block = ib::enter(ws);
  auto team = barriers.join(block);
  job.run(block.rank(), [&](T value) { return team.sum(value); });
}

template <class T>
std::vector<setting> with_team_sum(sum_workload<T>& data) {
  return on_one_object<ib::barriers>(ib::barriers::shape{1, data.blocks}, data.stream, sum_in_team<T>,
                                     {data.blocks, threads}, data.job());
}

template <class T, bool Atomically>
__global__ void __launch_bounds__(threads, 1) sum_in_grid(T* scratch, summing<T> job) {
  job.run(static_cast<int>(blockIdx.x), grid_sum<T, Atomically>{scratch});
}

template <class T>
std::vector<setting> with_grid_sum(sum_workload<T>& data) {
  const auto scratch = std::make_shared<ib::buffer<T>>(grid_sum<T, true>::scratch_size, data.stream);
  const auto with = [&](const char* label, auto kernel) {
    return setting{label, [scratch, kernel, &data] {
                     must(cudaMemsetAsync(scratch->data(), 0, sizeof(T), data.stream));
                     launch_peer(kernel, data.blocks, threads, chaining::cooperative, data.stream, scratch->data(),
                                 data.job());
                   }};
  };
  return {with("atomicAdd", sum_in_grid<T, true>), with("partial sums", sum_in_grid<T, false>)};
}

template <class T>
void register_sum(const std::string& type) {
  bench_case<sum_workload<T>>{"all_reduce/" + type}
      .variant("interblock", with_team_sum<T>)
      .variant("grid_sync", with_grid_sum<T>);
}

}  // namespace

void register_all() {
  bench_case<exchange_workload>{"halo/132", 132}
      .variant("interblock", with_channels)
      .variant("grid_sync", with_grid_sync);
  for (const int blocks : {132, 528, 2112}) {
    bench_case<exchange_workload>{"barrier/" + std::to_string(blocks), blocks}
        .variant("interblock", with_barrier)
        .variant("grid_sync", with_grid_sync)
        .variant("cuda_barrier", with_cuda_barrier);
  }
  bench_case<exchange_workload>{"phases/132", 132}
      .variant("interblock", with_phases)
      .variant("grid_sync", with_grid_sync);
  register_sum<int>("int");
  register_sum<double>("double");
}

}  // namespace bench::barrier_cases
