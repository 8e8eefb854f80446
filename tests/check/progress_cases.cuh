// Loops that never end, and accesses that go astray.
#pragma once

#include <cassert>

#include "cases.cuh"

__global__ void poll_flag(int* flag, bool mended) {
  __shared__ int seen;
  if (blockIdx.x == 0) return threadIdx.x == 0 ? raise_flag(*flag) : void();
  for (bool goes_on = true; goes_on;) {
    if (threadIdx.x == 0) seen = mended ? device_flag{*flag}.load() : atomicExch(flag, 0);  // [erased_flag]
    __syncthreads();                                                                        // [erased_flag]
    goes_on = seen == 0;
    __syncthreads();
  }
}

CASE(erased_flag) {
  poll_flag<<<3, 32>>>(zeros(1), mended);
  return wait_for_device();
}

__global__ void add_under_lock(int* lock, int* sum, bool mended) {
  const unsigned all = __activemask();
  bool is_done = false;
  for (unsigned done = 0; done != all; done = __ballot_sync(mended ? all : __activemask(), is_done)) {  // [new_mask]
    if (is_done || atomicCAS(lock, 0, 1) != 0) continue;
    __threadfence(), ++*sum, __threadfence();
    atomicExch(lock, 0);
    is_done = true;
  }
}

CASE(new_mask) {
  int* sum = zeros(1);
  add_under_lock<<<1, 32>>>(zeros(1), sum, mended);
  return wait_for_device() && *sum == 32;
}

/// The file is built with --use_fast_math.
__global__ void await_number(volatile float* slot, float sent, bool mended) {
  if (blockIdx.x == 0) return void(*slot = sent);
  for (bool is_empty = true; is_empty;) {
    const float value = *slot;  // [subnormal]
    is_empty = mended ? __float_as_uint(value) == 0x80000000 : value == 0 && signbit(value);
  }
}

CASE(subnormal) {
  auto* slot = zeros<float>(1);
  *slot = -0.0F;
  await_number<<<2, 1>>>(slot, -1e-40F, mended);
  return wait_for_device();
}

/// Under --strict.
__global__ void pass_along(int* flags, int* tickets, bool mended) {
  const int place = mended ? atomicAdd(tickets, 1) : static_cast<int>(blockIdx.x);
  while (place != 0 && atomicAdd(flags + place - 1, 0) == 0) {  // [start_order]
  }
  atomicExch(flags + place, 1);
}

CASE(start_order) {
  for (int launch = 0; launch < 4; ++launch) pass_along<<<100, 1>>>(zeros(100), zeros(1), mended);
  return wait_for_device();
}

__global__ void fill(int* out, unsigned count) {
  if (threadIdx.x < count) out[threadIdx.x] = 1;  // [past_the_end]
}

// The program does not wait for this kernel.
CASE(past_the_end) { return fill<<<1, 64>>>(zeros(40), mended ? 40 : 41), true; }

CASE(large_block) {
  fill<<<1, 1>>>(zeros(1), 1);
  fill<<<1, mended ? 1024 : 2048>>>(zeros(1), 1);
  return true;
}

__global__ void fill_shared(int* out) {
  extern __shared__ int staged[];
  staged[threadIdx.x] = 1;  // [small_shared]
  __syncthreads();
  out[threadIdx.x] = staged[0];
}

CASE(small_shared) {
  fill_shared<<<1, 64, mended ? 64 * sizeof(int) : 64>>>(zeros(64));
  return wait_for_device();
}

__global__ void expect_zero(int value) {
  assert(value == 0);  // [assertion]
}

CASE(assertion) {
  expect_zero<<<1, 1>>>(mended ? 0 : 1);
  return wait_for_device();
}

__global__ void count_event(bool mended) {
  if (!mended) asm volatile("pmevent 1;");  // [unknown_instruction]
}

CASE(unknown_instruction) {
  count_event<<<1, 1>>>(mended);
  return wait_for_device();
}

CASE(unknown_call) {
  count_event<<<1, 1>>>(true);
  cudaIpcMemHandle_t handle;
  return mended || cudaIpcGetMemHandle(&handle, zeros(1)) == cudaSuccess;
}
