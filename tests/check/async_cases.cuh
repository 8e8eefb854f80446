// Copies that complete later, mbarriers and clusters.
#pragma once

#include <cuda_pipeline.h>

#include "cases.cuh"

inline __device__ void store_in_bulk(int* to, const int* from) {
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 128;" ::"l"(to),
               "r"(shared_address(from)));  // [half_awaited_store] [no_proxy_fence] [exit_during_store]
  asm volatile("cp.async.bulk.commit_group;");
}

__global__ void publish_tile(int* tile, int* flag, int* out, bool waits_in_full, bool fences) {
  __shared__ alignas(16) int staged[32];
  if (blockIdx.x == 0) {
    staged[threadIdx.x] = 7;  // [no_proxy_fence]
    if (fences) asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();
    if (threadIdx.x != 0) return;
    store_in_bulk(tile, staged);
    if (waits_in_full)
      asm volatile("cp.async.bulk.wait_group 0; fence.proxy.async.global;" ::: "memory");
    else
      asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
    return raise_flag(*flag);
  }
  await_flag(*flag);
  out[threadIdx.x] = tile[threadIdx.x];  // [half_awaited_store]
}

inline bool publishes_tile(bool waits_in_full, bool fences) {
  int* out = zeros(32);
  publish_tile<<<2, 32>>>(zeros(32), zeros(1), out, waits_in_full, fences);
  return wait_for_device() && out[31] == 7;
}

CASE(half_awaited_store) { return publishes_tile(mended, true); }
CASE(no_proxy_fence) { return publishes_tile(true, mended); }

__global__ void stage_twice(const int* in, int* out, bool mended) {
  __shared__ int staged[2][32];
  for (auto& stage : staged) {
    __pipeline_memcpy_async(stage + threadIdx.x, in + threadIdx.x, sizeof(int));  // [early_copy]
    __pipeline_commit();
  }
  __pipeline_wait_prior(1);
  __syncthreads();
  out[threadIdx.x] = staged[mended ? 0 : 1][31 - threadIdx.x];  // [early_copy]
}

CASE(early_copy) {
  int *in = zeros(32), *out = zeros(32);
  in[0] = 7;
  stage_twice<<<1, 32>>>(in, out, mended);
  return wait_for_device() && out[31] == 7;
}

__global__ void load_in_bulk(const int* in, int* out, int parity) {
  __shared__ alignas(16) int staged[32];
  __shared__ long long word;
  if (threadIdx.x == 0) init_mbarrier(&word, 1);
  __syncthreads();
  if (parity != 0) await_phase(&word, parity);
  if (threadIdx.x == 0) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 128;" ::"r"(shared_address(&word)));
    const unsigned to = shared_address(staged), barrier = shared_address(&word);
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 128, [%2];"
                 :
                 : "r"(to), "l"(in), "r"(barrier));  // [wrong_phase]
  }
  if (parity == 0) await_phase(&word, parity);
  out[threadIdx.x] = staged[threadIdx.x];  // [wrong_phase]
}

CASE(wrong_phase) {
  int *in = zeros(32), *out = zeros(32);
  in[31] = 7;
  load_in_bulk<<<1, 32>>>(in, out, mended ? 0 : 1);
  return wait_for_device() && out[31] == 7;
}

__global__ void __cluster_dims__(2) run_ahead(int* done, bool mended) {
  constexpr int stages = 4;
  __shared__ long long words[stages];
  for (long long& word : words) init_mbarrier(&word, 1);
  cg::this_cluster().sync();
#pragma unroll 1
  for (int stage = 0; stage < stages; ++stage) {
    long long* word = &words[mended ? stage : 0];
    if (blockIdx.x == 0) {
      const unsigned remote = shared_address(cg::cluster_group::map_shared_rank(word, 1));
      asm volatile("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];" ::"r"(remote));  // [unseen_phase]
    } else {
      await_phase(word, mended ? 0 : stage % 2), ++*done;
    }
  }
  cg::this_cluster().sync();
}

CASE(unseen_phase) {
  int* done = zeros(1);
  run_ahead<<<2, 1>>>(done, mended);
  return wait_for_device() && *done == 4;
}

__global__ void __cluster_dims__(2) swap_rounds(int* sums, bool mended) {
  __shared__ int own;
  const cg::cluster_group cluster = cg::this_cluster();
#pragma unroll 1
  for (unsigned round = 0; round < (mended ? 2 : 2 + blockIdx.x); ++round) {
    own = 1;
    cluster.sync();
    sums[blockIdx.x] += *cg::cluster_group::map_shared_rank(&own, 1 - blockIdx.x);  // [unequal_rounds]
    cluster.sync();
  }
}  // [unequal_rounds]

CASE(unequal_rounds) {
  int* sums = zeros(2);
  swap_rounds<<<2, 1>>>(sums, mended);
  return wait_for_device() && sums[1] == 2;
}

/// The first warp fills, and the second reads.
__global__ void use_named_barrier(int* out, bool mended) {
  __shared__ int staged[32];
  if (threadIdx.x < 32) {
    if (!mended) asm volatile("bar.arrive 1, 64;" ::: "memory");
    staged[threadIdx.x] = 7;  // [early_arrival]
    if (mended) asm volatile("bar.arrive 1, 64;" ::: "memory");
    return;
  }
  asm volatile("bar.sync 1, 64;" ::: "memory");
  out[threadIdx.x - 32] = staged[threadIdx.x - 32];  // [early_arrival]
}

CASE(early_arrival) {
  int* out = zeros(32);
  use_named_barrier<<<1, 64>>>(out, mended);
  return wait_for_device() && out[31] == 7;
}

__global__ void share_between_phases(int* out, bool mended) {
  __shared__ long long word;
  __shared__ int value;
  if (threadIdx.x == 0) init_mbarrier(&word, 2);
  __syncthreads();
  int phase = 0;
  const auto meet = [&] {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(&word)) : "memory");
    await_phase(&word, phase++ % 2);
  };
  meet();
  if (threadIdx.x == 0) value = blockDim.x;  // [same_phase]
  if (mended) meet();
  if (threadIdx.x == 1) *out = value;  // [same_phase]
  meet();
}

CASE(same_phase) {
  share_between_phases<<<1, 2>>>(zeros(1), mended);
  return wait_for_device();
}

__global__ void store_tile(int* tile, bool waits) {
  __shared__ alignas(16) int staged[32];
  for (int& one : staged) one = 7;
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  store_in_bulk(tile, staged);
  if (waits) asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
}

CASE(exit_during_store) {
  store_tile<<<1, 1>>>(zeros(32), mended);
  return wait_for_device();
}

__global__ void read_after_wait(int* tile) {
  cudaGridDependencySynchronize();
  tile[32] = tile[31];
}

// This one and the next are right.
CASE(store_before_exit) {
  int* tile = zeros(33);
  store_tile<<<1, 1>>>(tile, true);
  launch_to_overlap(read_after_wait, tile);
  return wait_for_device() && tile[32] == 7;
}

__global__ void count_whole_warps() {
  if (threadIdx.x < 50) asm volatile("bar.sync 1, 64;" ::: "memory");
}

CASE(partial_warp) {
  count_whole_warps<<<8, 60>>>();
  return wait_for_device();
}
