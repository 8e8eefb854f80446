// One tiled product three ways. In each, an SM works on two tiles of C at a time, with 512 threads.
#pragma once

#include <interblock/interblock.cuh>

#include "tiles.cuh"

namespace example {

namespace ib = interblock;

/// Two ordinary blocks on each SM. Every thread loads, and then computes. They share nothing but what L1 happens to
/// keep.
__global__ void __launch_bounds__(tile_threads, 2) by_two_blocks(product job) {
  __shared__ slab a[2];
  __shared__ slab b[2];
  const int me = static_cast<int>(threadIdx.x);
  const int top = static_cast<int>(blockIdx.y) * side;
  const int left = static_cast<int>(blockIdx.x) * side;
  accumulator sums{me};
  slab_share<tile_threads> next_a;
  slab_share<tile_threads> next_b;
  const auto load = [&](int k) { next_a.load(job.a, job.size, k, top, me), next_b.load(job.b, job.size, k, left, me); };
  load(0);
  for (int k = 0; k < job.size; k += depth) {
    const int turn = k / depth % 2;
    next_a.store(a[turn], me);
    next_b.store(b[turn], me);
    __syncthreads();
    if (k + depth < job.size) load(k + depth);
    sums.add(a[turn], b[turn]);
  }
  sums.store(job, top, left);
}

constexpr int loader_threads = 128;
constexpr int stages = 4;
using crew = ib::warp_roles<2 * tile_threads, loader_threads>;

/// The slabs for two tiles of C, one above the other: they share that of B.
struct stage {
  slab a[2];
  slab b;
};

using pipeline = ib::block_channel<stage, stages>;

/// The loader warps run ahead of the compute warps, through a channel. They load `Slabs` slabs of A from number
/// `first` on; `complete(loaders)` returns what they then call to fill the rest of each stage.
template <int Slabs, class Complete>
__device__ void multiply(const ib::block_group& block, pipeline& loaded, const product& job, int first,
                         Complete complete) {
  const int top = static_cast<int>(blockIdx.y) * 2 * side;
  const int left = static_cast<int>(blockIdx.x) * side;
  crew::play(
      block,
      [&](const auto& computers) {
        const int tile = computers.thread_rank() / tile_threads;
        accumulator sums{computers.thread_rank() % tile_threads};
        auto in = loaded.receiver(computers);
        for (; const stage* next = in.peek(); in.pop()) sums.add(next->a[tile], next->b);
        sums.store(job, top + tile * side, left);
      },
      [&](const auto& loaders) {
        const int me = loaders.thread_rank();
        auto out = loaded.sender(loaders);
        auto rest = complete(loaders);
        for (int k = 0; k < job.size; k += depth) {
          slab_share<loader_threads> a[Slabs];
          slab_share<loader_threads> b;
          for (int i = 0; i < Slabs; ++i) a[i].load(job.a, job.size, k, top + (first + i) * side, me);
          b.load(job.b, job.size, k, left, me);
          stage* next = out.claim();
          if (next == nullptr) return;
          for (int i = 0; i < Slabs; ++i) a[i].store(next->a[first + i], me);
          b.store(next->b, me);
          if (!rest(*next)) return;
          out.commit();
        }
        out.close();
      });
}

struct one_sm {
  pipeline loaded;
};

/// One block fills the SM, and loads all that it needs.
__global__ void __launch_bounds__(crew::threads)
    by_warp_roles(ib::workspace_ref ws, ib::roles<one_sm> roles, product job) {
  const auto block = ib::enter(ws);
  roles.play(block, [&](one_sm& mine, int /*index*/) {
    multiply<2>(block, mine.loaded, job, 0,
                [](const auto& /*loaders*/) { return [](stage& /*next*/) { return true; }; });
  });
}

struct half_of_pair {
  pipeline loaded;
  ib::cluster_channel<slab, 2, ib::message_only> borrowed;
};

/// Two such blocks side by side need the same two slabs of A. Each loads one, and sends it to the other.
__global__ void __launch_bounds__(crew::threads)
    by_cluster(ib::workspace_ref ws, ib::cluster_shared<half_of_pair> pair, product job) {
  const auto cluster = ib::enter(ws, pair);
  const int own = cluster.block_rank();
  multiply<1>(cluster.block(), cluster.mine().loaded, job, own, [&](const auto& loaders) {
    return [own, out = cluster.of(1 - own).borrowed.sender(loaders), in = cluster.mine().borrowed.receiver(loaders)](
               stage& next) mutable { return out.send_from(&next.a[own]) && in.receive_into(&next.a[1 - own]); };
  });
}

}  // namespace example
