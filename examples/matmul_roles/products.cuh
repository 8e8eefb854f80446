// One tiled product two ways, each in the shape that suits it best. In both, an SM has 256 threads that compute.
#pragma once

#include "common/read_ahead.cuh"
#include "common/runtime.hpp"
#include "tiles.cuh"

namespace example {

namespace ib = interblock;

// With 255 registers a thread has room for 16 x 8 results. Beside loader warps it has 168, and room for half as many.
using ordinary_sums = accumulator<4>;
using ordinary_slabs = slabs<32>;
using role_sums = accumulator<2>;

/// A thread starts its share of the copy of a slab.
__device__ inline void start_loading(float4 (&to)[ordinary_slabs::depth][side / 4], const float* from, int size) {
  constexpr int rows_at_once = ordinary_sums::threads / (side / 4);
  const int column = static_cast<int>(threadIdx.x) % (side / 4);
#pragma unroll
  for (int i = 0; i < ordinary_slabs::depth; i += rows_at_once) {
    const int row = i + static_cast<int>(threadIdx.x) / (side / 4);
    start_copy(&to[row][column], reinterpret_cast<const float4*>(from + row * size) + column);
  }
}

/// Two ordinary blocks on each SM. Every thread starts to load the next slabs, and then computes.
__global__ void __launch_bounds__(ordinary_sums::threads, 2) by_two_blocks(product job) {
  constexpr int depth = ordinary_slabs::depth;
  auto* turns = ib::dynamic_shared<ordinary_slabs>();
  const int top = static_cast<int>(blockIdx.y) * side;
  const int left = static_cast<int>(blockIdx.x) * side;
  const auto load = [&](int k) {
    start_loading(turns[k / depth % 2].a, job.a + k * job.size + top, job.size);
    start_loading(turns[k / depth % 2].b, job.b + k * job.size + left, job.size);
  };
  ordinary_sums sums{static_cast<int>(threadIdx.x)};
  load(0);
  for (int k = 0; k < job.size; k += depth) {
    end_batch();
    finish_batches_but(0);
    __syncthreads();
    if (k + depth < job.size) load(k + depth);
    sums.add(turns[k / depth % 2]);
  }
  sums.store(job, top, left);
}

inline void enqueue_two_blocks(const product& job, cudaStream_t stream) {
  const auto across = static_cast<unsigned>(job.size / side);
  ib::launch(by_two_blocks, {dim3{across, across}, ordinary_sums::threads, 2 * sizeof(ordinary_slabs)}, stream, job);
}

/// A loader warp for each of the SM's four schedulers, so that none has more to do than the others.
using crew = ib::warp_roles<role_sums::threads, 128>;

/// Each compute warp is a receiver of its own, so none waits for another.
template <class Slabs>
struct pipeline {
  ib::block_channel<Slabs, 3, role_sums::threads / 32> loaded;
};

/// One block fills the SM. Its loader warps run ahead of its compute warps, and do not even wait for their own copies.
template <class Slabs>
__global__ void __launch_bounds__(crew::threads, 1)
    by_warp_roles(ib::workspace_ref ws, ib::roles<pipeline<Slabs>> roles, product job) {
  constexpr int depth = Slabs::depth;
  const auto block = ib::enter(ws);
  const int top = static_cast<int>(blockIdx.y) * side;
  const int left = static_cast<int>(blockIdx.x) * side;
  roles.play(block, [&](pipeline<Slabs>& mine, int /*index*/) {
    const auto compute = [&](const auto& computers) {
      auto in = mine.loaded.receiver(block.warp(), computers.thread_rank() / 32);
      role_sums sums{computers.thread_rank()};
      for (int k = 0; k < job.size; k += depth) {
        const Slabs* next = in.peek();
        if (next == nullptr) return;
        sums.add(*next);
        in.pop();
      }
      sums.store(job, top, left);
    };
    const auto load = [&](const auto& loaders) {
      auto out = mine.loaded.sender(loaders);
      const std::size_t pitch = job.size * sizeof(float);
      for (int k = 0; k < job.size; k += depth) {
        Slabs* next = out.claim();
        if (next == nullptr) return;
        out.fill_async(next->a, sizeof next->a[0], job.a + k * job.size + top, pitch, sizeof next->a[0], depth);
        out.fill_async(next->b, sizeof next->b[0], job.b + k * job.size + left, pitch, sizeof next->b[0], depth);
        out.commit();
      }
    };
    crew::play(block, compute, load);
  });
}

/// Deeper slabs take fewer hand-offs, but not every GPU has room for them.
template <int Depth = 64>
void enqueue_warp_roles(const product& job, const ib::workspace& ws, cudaStream_t stream) {
  const ib::roles<pipeline<slabs<Depth>>> roles;
  if constexpr (Depth > 16) {
    if (roles.shared_bytes > most_shared_bytes()) return enqueue_warp_roles<16>(job, ws, stream);
  }
  const auto across = static_cast<unsigned>(job.size / side);
  ib::launch(by_warp_roles<slabs<Depth>>, {dim3{across, across}, crew::threads}, stream, ws.ref(), roles, job);
}

}  // namespace example
