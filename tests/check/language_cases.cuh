// Right programs that use much of the language and the runtime. They have no mended form.
#pragma once

#include <cooperative_groups/reduce.h>
#include <cuda_fp16.h>

#include <vector>

#include "progress_cases.cuh"

__device__ int table[4] = {1, 2, 3, 4};
__device__ int* into_table = table + 1;
__constant__ float factor = 2.5F;
__device__ __managed__ int total;

struct shape {
  __device__ virtual int corners() const { return 0; }
};

struct square : shape {
  __device__ int corners() const override { return 4; }
};

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

struct large {
  int numbers[9];
};

__global__ void use_language(const __grid_constant__ large given, int choice) {
  const shape circle;
  const square tile;
  const shape* volatile chosen = choice != 0 ? &tile : &circle;
  int local[8];
  for (int i = 0; i < 8; ++i) local[(i + choice) % 8] = i;
  int* on_heap = new int{given.numbers[8 * choice]};
  const int* volatile through_pointer = on_heap;
  total += chosen->corners() + fibonacci(10 * choice) + local[choice + 2] + *through_pointer + *into_table;
  delete on_heap;
  printf("%s %5.2f %03d %lld %c%% %.3f\n", "text", factor, total, 1LL << 40, 'x',
         __half2float(__hmul(__float2half(factor), 0.5F)));
}

CASE(language) {
  const float doubled = 5;
  cudaMemcpyToSymbol(factor, &doubled, sizeof doubled);
  total = 1;
  use_language<<<1, 1>>>({{0, 0, 0, 0, 0, 0, 0, 0, 20}}, 1);
  return wait_for_device() && total == 1 + 4 + 55 + 2 + 20 + 2;
}

__global__ void sum_in_groups(int* parts, int* sums) {
  const cg::grid_group grid = cg::this_grid();
  const auto tile = cg::tiled_partition<64>(cg::this_thread_block());
  const int part = cg::reduce(tile, static_cast<int>(grid.thread_rank()), cg::plus<int>{});
  if (tile.thread_rank() == 0) parts[grid.thread_rank() / 64] = part;
  grid.sync();
  if (threadIdx.x >= grid.size() / 64) return;
  const cg::coalesced_group rest = cg::coalesced_threads();
  const int sum = cg::reduce(rest, parts[threadIdx.x], cg::plus<int>{});
  if (rest.thread_rank() == 0) sums[blockIdx.x] = sum;
}

CASE(cooperative_groups) {
  int *parts = zeros(8), *sums = zeros(4);
  void* arguments[] = {static_cast<void*>(&parts), static_cast<void*>(&sums)};
  cudaLaunchCooperativeKernel(sum_in_groups, 4, 128, arguments);
  return wait_for_device() && sums[0] == 511 * 256 && sums[3] == 511 * 256;
}

/// The compiler cannot know the pointer's state space.
__global__ void fill_either(int* global, bool is_global) {
  __shared__ int shared;
  int* volatile either = is_global ? global : &shared;
  *either = 1;
}

/// Each allocation that is freed leaves a hole right before another, and a block's shared memory may come to lie there.
CASE(generic_addresses) {
  std::vector<int*> all(64);
  for (size_t i = 0; i < all.size(); ++i) cudaMalloc(&all[i], i % 2 == 0 ? 2048 + 64 * i : sizeof(int));
  for (size_t i = 0; i < all.size(); i += 2) {
    cudaFree(all[i]);
    for (size_t bytes = 0; bytes < 64 * i; bytes += 64) fill_either<<<1, 1, bytes>>>(all[i + 1], true);
  }
  return wait_for_device();
}

CASE(properties) {
  cudaDeviceProp device{};
  cudaGetDeviceProperties(&device, 0);
  fill<<<1, 1>>>(zeros(1), 1);
  printf("%d SMs, sm_%d%d, %zu, %d%d%d, %d\n", device.multiProcessorCount, device.major, device.minor,
         device.sharedMemPerBlockOptin, device.cooperativeLaunch, device.clusterLaunch, device.managedMemory,
         device.maxGridSize[2]);
  return wait_for_device();
}
