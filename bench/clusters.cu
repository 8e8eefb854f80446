// Inside a cluster: hop, and a sum.
#include <cooperative_groups.h>

#include "cluster_launch.cuh"
#include "pair_cases.cuh"

namespace bench::cluster_cases {
namespace {

int paired_blocks() { return sm_count() / 2 * 2; }

/// Each trial takes the cluster of its first block.
__device__ bool is_playing(const rally& job) { return static_cast<int>(blockIdx.x) / 2 == job.pair->x / 2; }

template <class Ordering>
struct court {
  ib::cluster_channel<five, channel_capacity, Ordering> inbox;
};

template <class Ordering>
__global__ void hop_in_cluster(ib::workspace_ref ws, ib::cluster_shared<court<Ordering>> shared, rally job) {
  const auto cluster = ib::enter(ws, shared);
  if (!is_playing(job)) return;
  const auto player = cluster.block().thread();
  const int side = cluster.block_rank();
  play(job, side, cluster.of(1 - side).inbox.sender(player), cluster.mine().inbox.receiver(player));
}

template <class Ordering>
std::vector<setting> with_cluster_channels(hop_workload& data) {
  return in_clusters(data.stream, hop_in_cluster<Ordering>, {paired_blocks(), 1, 0, apart},
                     ib::cluster_shared<court<Ordering>>{2}, data.job());
}

/// The value lies with the block that reads it next, or else with the one that wrote it.
template <bool Pushes>
__global__ void hop_by_cluster_sync([[maybe_unused]] rally job) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  __shared__ __align__(16) five box;
  if (!is_playing(job)) return;
  const auto cluster = cooperative_groups::this_cluster();
  const unsigned side = cluster.block_rank();
  five* theirs = cluster.map_shared_rank(&box, 1 - side);
  five* in = Pushes ? &box : theirs;
  five* out = Pushes ? theirs : &box;
  cluster.sync();
  if (side == 0) *out = stirred(*job.start, 0);
#pragma unroll 2
  for (unsigned hop = 1; hop < 2 * round_trips; ++hop) {
    cluster.sync();
    if (hop % 2 == side) *out = stirred(*in, side);
  }
  cluster.sync();
  if (side == 0) *job.result = *in;
  cluster.sync();
#endif
}

std::vector<setting> with_cluster_sync(hop_workload& data) {
  return {peer_in_clusters("pushed", data.stream, hop_by_cluster_sync<true>, paired_blocks(), 1, 2, data.job()),
          peer_in_clusters("pulled", data.stream, hop_by_cluster_sync<false>, paired_blocks(), 1, 2, data.job())};
}

constexpr int sum_rounds = 1000;
constexpr int sum_threads = 128;

/// Each round's values depend on the last one's sum, which every thread knows.
__host__ __device__ unsigned summand(unsigned last, unsigned block) { return (last ^ block) * 0x9E3779B1U >> 3; }

struct cluster_workload : workload {
  explicit cluster_workload(int count) : blocks(count) { steps = sum_rounds; }

  void load_inputs(bool second_set) override { seed.write({second_set ? 7U : 1U}, stream); }

  bool is_right() override {
    unsigned last = 7;
    for (int round = 0; round < sum_rounds; ++round) {
      unsigned total = 0;
      for (int block = 0; block < blocks; ++block) total += summand(last, block);
      last = total;
    }
    return sums.read(stream) == std::vector(sums.size(), last);
  }

  int blocks;
  ib::buffer<unsigned> seed{1, stream};
  ib::buffer<unsigned> sums{static_cast<std::size_t>(blocks) * sum_threads, stream};
};

struct nothing {};

template <class Ordering>
__global__ void sum_in_cluster(ib::workspace_ref ws, ib::cluster_shared<nothing> shared, const unsigned* seed,
                               unsigned* sums) {
  auto cluster = ib::enter(ws, shared);
  unsigned last = *seed;
  for (int round = 0; round < sum_rounds; ++round) last = cluster.sum(summand(last, cluster.block_rank()), Ordering{});
  sums[blockIdx.x * sum_threads + threadIdx.x] = last;
}

template <class Ordering>
std::vector<setting> with_cluster_sum(cluster_workload& data) {
  return in_clusters(data.stream, sum_in_cluster<Ordering>, {data.blocks, sum_threads, 0, apart},
                     ib::cluster_shared<nothing>{data.blocks}, data.seed.data(), data.sums.data());
}

__global__ void sum_by_cluster_sync([[maybe_unused]] const unsigned* seed, [[maybe_unused]] unsigned* sums) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  __shared__ unsigned values[2][16];
  const auto cluster = cooperative_groups::this_cluster();
  const unsigned me = cluster.block_rank();
  const unsigned lane = threadIdx.x % 32;
  unsigned last = *seed;
  cluster.sync();
  for (int round = 0; round < sum_rounds; ++round) {
    if (threadIdx.x < gridDim.x) *cluster.map_shared_rank(&values[round % 2][me], threadIdx.x) = summand(last, me);
    cluster.sync();
    last = __reduce_add_sync(~0U, lane < gridDim.x ? values[round % 2][lane] : 0);
  }
  sums[blockIdx.x * sum_threads + threadIdx.x] = last;
#endif
}

}  // namespace

void register_all() {
  if (example::device_attribute(cudaDevAttrClusterLaunch) == 0) return;
  bench_case<hop_workload>{"hop"}
      .variant("interblock_cluster", with_cluster_channels<ib::message_only>)
      .variant("interblock_cluster_ordered", with_cluster_channels<ib::ordered>)
      .variant("cluster_sync", with_cluster_sync);
  for (const int blocks : {2, 8, 16}) {
    bench_case<cluster_workload>{"cluster_sum/" + std::to_string(blocks), blocks}
        .variant("interblock", with_cluster_sum<ib::message_only>)
        .variant("interblock_ordered", with_cluster_sum<ib::ordered>)
        .variant("cluster_sync", [](cluster_workload& data) {
          return std::vector{peer_in_clusters("", data.stream, sum_by_cluster_sync, data.blocks, sum_threads,
                                              data.blocks, data.seed.data(), data.sums.data())};
        });
  }
}

}  // namespace bench::cluster_cases
