// One tiled product three ways. In each, an SM works on two tiles of C at a time, with 512 threads.
#pragma once

#include <interblock/cluster/cluster_channel.cuh>
#include <interblock/cluster/cluster_shared.cuh>
#include <interblock/placement/block_channel.cuh>
#include <interblock/placement/roles.cuh>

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
template <int SlabsOfA>
struct stage {
  slab a[SlabsOfA];
  slab b;
};

/// The loaders' step: they fill the next stage, with slabs of A from row `top` on.
template <int SlabsOfA, class Sender>
__device__ stage<SlabsOfA>* fill(Sender& out, const product& job, int k, int top, int left, int thread) {
  slab_share<loader_threads> shares[SlabsOfA + 1];
#pragma unroll
  for (int i = 0; i < SlabsOfA; ++i) shares[i].load(job.a, job.size, k, top + i * side, thread);
  shares[SlabsOfA].load(job.b, job.size, k, left, thread);
  stage<SlabsOfA>* next = out.claim();
  if (next == nullptr) return nullptr;
#pragma unroll
  for (int i = 0; i < SlabsOfA; ++i) shares[i].store(next->a[i], thread);
  shares[SlabsOfA].store(next->b, thread);
  return next;
}

struct one_sm {
  ib::block_channel<stage<2>, stages> loaded;
};

/// One block fills the SM. Its loader warps run ahead of its compute warps, through a channel.
__global__ void __launch_bounds__(crew::threads)
    by_warp_roles(ib::workspace_ref ws, ib::roles<one_sm> roles, product job) {
  const auto block = ib::enter(ws);
  const int top = static_cast<int>(blockIdx.y) * 2 * side;
  const int left = static_cast<int>(blockIdx.x) * side;
  roles.play(block, [&](one_sm& mine, int /*index*/) {
    crew::play(
        block,
        [&](const auto& computers) {
          const int half = computers.thread_rank() / tile_threads;
          accumulator sums{computers.thread_rank() % tile_threads};
          auto in = mine.loaded.receiver(computers);
          for (; const auto* next = in.peek(); in.pop()) sums.add(next->a[half], next->b);
          sums.store(job, top + half * side, left);
        },
        [&](const auto& loaders) {
          auto out = mine.loaded.sender(loaders);
          for (int k = 0; k < job.size && fill<2>(out, job, k, top, left, loaders.thread_rank()); k += depth)
            out.commit();
          out.close();
        });
  });
}

struct half_of_pair {
  ib::block_channel<stage<1>, stages> loaded;
  ib::cluster_channel<slab, stages, ib::message_only> borrowed;
};

/// Two such blocks side by side need the same two slabs of A. Each loads one, and sends it to the other.
__global__ void __launch_bounds__(crew::threads)
    by_cluster(ib::workspace_ref ws, ib::cluster_shared<half_of_pair> pair, product job) {
  const auto cluster = ib::enter(ws, pair);
  half_of_pair& mine = cluster.mine();
  const int own_half = cluster.block_rank();
  const int top = static_cast<int>(blockIdx.y) * 2 * side;
  const int left = static_cast<int>(blockIdx.x) * side;
  crew::play(
      cluster.block(),
      [&](const auto& computers) {
        const int half = computers.thread_rank() / tile_threads;
        accumulator sums{computers.thread_rank() % tile_threads};
        auto in = mine.loaded.receiver(computers);
        auto across = mine.borrowed.receiver(computers);
        for (; const auto* next = in.peek(); in.pop(), across.pop()) {
          const slab* theirs = across.peek();
          if (theirs == nullptr) return;
          sums.add(half == own_half ? next->a[0] : *theirs, next->b);
        }
        sums.store(job, top + half * side, left);
      },
      [&](const auto& loaders) {
        auto out = mine.loaded.sender(loaders);
        auto across = cluster.of(1 - own_half).borrowed.sender(loaders);
        for (int k = 0; k < job.size; k += depth) {
          const auto* next = fill<1>(out, job, k, top + own_half * side, left, loaders.thread_rank());
          if (next == nullptr || !across.send_from(&next->a[0])) return;
          out.commit();
        }
        out.close();
      });
}

}  // namespace example
