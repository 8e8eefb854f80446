// The cases in which blocks act one after another: chain and mutex.
#include <cuda/semaphore>

#include "common/five.cuh"
#include "flag_peers.cuh"
#include "one_object.hpp"

namespace bench::chain_cases {
namespace {

using example::five;
using example::must;

constexpr int threads = 128;

/// Every thread leaves a trace of the value that its block saw.
__host__ __device__ unsigned digest(const five& value, unsigned thread) {
  return value.v[0] + value.v[1] + value.v[2] + value.v[3] + value.v[4] * thread;
}

struct chain_workload : workload {
  static constexpr int blocks = 20'000;

  void load_inputs(bool second_set) override {
    start.write({five{{second_set ? 7U : 1U}}}, stream);
    must(cudaMemsetAsync(seen.data(), 0, seen.size() * sizeof(unsigned), stream));
  }

  bool is_right() override {
    std::vector<unsigned> expected;
    five value{{7}};
    for (int n = 0; n < blocks; ++n) {
      value = example::stirred(value, n);
      for (int thread = 0; thread < threads; ++thread) expected.push_back(digest(value, thread));
    }
    return seen.read(stream) == expected;
  }

  ib::buffer<five> start{1, stream};
  ib::buffer<unsigned> seen{std::size_t{blocks} * threads, stream};
};

template <class Ordering>
__global__ void __launch_bounds__(threads)
    chain_of_cells(ib::workspace_ref ws, ib::cells<five, Ordering> cells, const five* start, unsigned* seen) {
  auto block = ib::enter(ws);
  const int n = block.rank();
  const five value = example::stirred(n == 0 ? *start : cells.get(block, n - 1), n);
  cells.put(block, n, value);
  seen[n * threads + threadIdx.x] = digest(value, threadIdx.x);
}

template <class Ordering>
std::vector<setting> with_cells(chain_workload& data) {
  return on_one_object<ib::cells<five, Ordering>>(data.blocks, data.stream, chain_of_cells<Ordering>,
                                                  {data.blocks, threads}, data.start.data(), data.seen.data());
}

template <class Ordering>
__global__ void __launch_bounds__(threads)
    chain_of_links(ib::workspace_ref ws, ib::chain<five, Ordering> chain, const five* start, unsigned* seen) {
  auto link = ib::enter(ws, chain);
  const int n = link.rank();
  const five value = example::stirred(n == 0 ? *start : link.receive(), n);
  link.send(value);
  seen[n * threads + threadIdx.x] = digest(value, threadIdx.x);
}

template <class Ordering>
std::vector<setting> with_links(chain_workload& data) {
  return on_one_object<ib::chain<five, Ordering>>(data.blocks, data.stream, chain_of_links<Ordering>,
                                                  {data.blocks, threads}, data.start.data(), data.seen.data());
}

struct alignas(32) flagged {
  five value;
  unsigned flag;
};

/// `links[0].flag` hands out the places in the chain, and block n writes `links[n + 1]`.
template <bool PollRelaxed>
__global__ void __launch_bounds__(threads) chain_of_flags(flagged* links, const five* start, unsigned* seen) {
  __shared__ unsigned n;
  if (threadIdx.x == 0) {
    const unsigned place = n = atomicAdd(&links[0].flag, 1);
    acquire_flag<PollRelaxed>(links[place].flag, [](unsigned flag) { return flag != 0; });
  }
  __syncthreads();
  const five value = example::stirred(n == 0 ? *start : links[n].value, n);
  if (threadIdx.x == 0) {
    links[n + 1].value = value;
    flag_ref{links[n + 1].flag}.store(1, cuda::memory_order_release);
  }
  seen[n * threads + threadIdx.x] = digest(value, threadIdx.x);
}

std::vector<setting> with_flags(chain_workload& data) {
  const auto links = std::make_shared<ib::buffer<flagged>>(data.blocks + 1, data.stream);
  const auto with = [&](const char* label, auto kernel) {
    return setting{label, [links, kernel, &data] {
                     must(cudaMemsetAsync(links->data(), 0, links->size() * sizeof(flagged), data.stream));
                     ib::launch(kernel, {data.blocks, threads}, data.stream, links->data(), data.start.data(),
                                data.seen.data());
                   }};
  };
  return {with("acquiring polls", chain_of_flags<false>), with("relaxed polls", chain_of_flags<true>)};
}

struct mutex_workload : workload {
  explicit mutex_workload(int count) : blocks(count) {}

  void load_inputs(bool second_set) override { record.write(std::vector<int>(threads, second_set ? 7 : 0), stream); }
  bool is_right() override { return record.read(stream) == std::vector<int>(threads, 7 + blocks); }

  int blocks;
  ib::buffer<int> record{threads, stream};
};

__global__ void __launch_bounds__(threads) add_under_mutex(ib::workspace_ref ws, ib::mutexes mutexes, int* record) {
  auto block = ib::enter(ws);
  const auto guard = mutexes.lock(block, 0);
  ++record[threadIdx.x];
}

std::vector<setting> with_mutex(mutex_workload& data) {
  return on_one_object<ib::mutexes>(1, data.stream, add_under_mutex, {data.blocks, threads}, data.record.data());
}

// NOLINTNEXTLINE(bugprone-dynamic-static-initializers): its constructor is constexpr
__device__ cuda::binary_semaphore<cuda::thread_scope_device> semaphore{1};

__global__ void __launch_bounds__(threads) add_under_semaphore(int* record) {
  if (threadIdx.x == 0) semaphore.acquire();
  __syncthreads();
  ++record[threadIdx.x];
  __syncthreads();
  if (threadIdx.x == 0) semaphore.release();
}

std::vector<setting> with_semaphore(mutex_workload& data) {
  return {{"", [&data] { ib::launch(add_under_semaphore, {data.blocks, threads}, data.stream, data.record.data()); }}};
}

}  // namespace

void register_all() {
  bench_case<chain_workload>{"chain"}
      .variant("interblock", with_links<ib::message_only>)
      .variant("interblock_ordered", with_links<ib::ordered>)
      .variant("interblock_cells", with_cells<ib::message_only>)
      .variant("interblock_cells_ordered", with_cells<ib::ordered>)
      .variant("release_acquire", with_flags);
  bench_case<mutex_workload>{"mutex/1056", 1056}
      .variant("interblock", with_mutex)
      .variant("cuda_semaphore", with_semaphore);
}

}  // namespace bench::chain_cases
