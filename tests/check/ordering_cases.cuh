// Hand-offs whose ordering falls short.
#pragma once

#include <cuda_fp16.h>

#include "cases.cuh"

__global__ void produce(int* value) {
  cudaTriggerProgrammaticLaunchCompletion();
  *value = 7;  // [early_load]
}

struct operand {
  __device__ explicit operand(const int* from) : value(*from) {}  // [early_load]
  int value;
};

template <bool Mended>
__global__ void consume(int* value) {
  if (Mended) cudaGridDependencySynchronize();
  const operand given{value};
  if (!Mended) cudaGridDependencySynchronize();
  value[1] = given.value;
}

CASE(early_load) {
  int* value = zeros(2);
  produce<<<1, 1>>>(value);
  launch_to_overlap(mended ? consume<true> : consume<false>, value);
  return wait_for_device() && value[1] == 7;
}

template <cuda::thread_scope Scope>
__global__ void pass_in_scope(int* words) {
  cuda::atomic_ref<int, Scope> flag{words[0]};
  if (blockIdx.x == 0) {
    words[1] = 7;  // [block_scope]
    return flag.store(1, cuda::memory_order_release);
  }
  while (flag.load(cuda::memory_order_acquire) == 0) {
  }
  words[2] = words[1];  // [block_scope]
}

CASE(block_scope) {
  int* words = zeros(3);
  (mended ? pass_in_scope<cuda::thread_scope_device> : pass_in_scope<cuda::thread_scope_block>)<<<2, 1>>>(words);
  return wait_for_device() && words[2] == 7;
}

__global__ void __cluster_dims__(2) pass_in_cluster(int* words, unsigned reader) {
  if (blockIdx.x == 0) {
    words[1] = 7;  // [cluster_scope]
    asm volatile("st.release.cluster.b32 [%0], 1;" ::"l"(words) : "memory");
  }
  if (blockIdx.x != reader) return;
  for (int flag = 0; flag == 0;) asm volatile("ld.acquire.cluster.b32 %0, [%1];" : "=r"(flag) : "l"(words) : "memory");
  words[2] = words[1];  // [cluster_scope]
}

CASE(cluster_scope) {
  int* words = zeros(3);
  pass_in_cluster<<<4, 1>>>(words, mended ? 1 : 2);
  return wait_for_device() && words[2] == 7;
}

__global__ void use_queue(int* count, int* items, int* sum, bool mended) {
  for (int i = 0, seen = 0; i < 4; ++i) {
    if (blockIdx.x == 0) {
      items[i] = i + 1;  // [relaxed_count]
      if (mended)
        asm volatile("st.release.gpu.b32 [%0], %1;" ::"l"(count), "r"(i + 1) : "memory");
      else
        asm volatile("st.relaxed.gpu.b32 [%0], %1;" ::"l"(count), "r"(i + 1) : "memory");
      continue;
    }
    while (seen <= i) {
      if (mended)
        asm volatile("ld.acquire.gpu.b32 %0, [%1];" : "=r"(seen) : "l"(count) : "memory");
      else
        asm volatile("ld.relaxed.gpu.b32 %0, [%1];" : "=r"(seen) : "l"(count) : "memory");
    }
    *sum += items[i];  // [relaxed_count]
  }
}

CASE(relaxed_count) {
  int* sum = zeros(1);
  use_queue<<<2, 1>>>(zeros(1), zeros(4), sum, mended);
  return wait_for_device() && *sum == 10;
}

__global__ void add_tiles(__half* partial, int* flag, float* out, bool mended) {
  if (blockIdx.x == 0) {
    __stcg(partial + threadIdx.x, __half{2.0F});  // [unfenced_tile]
    __syncthreads();
    if (threadIdx.x == 0 && mended) __threadfence();
    if (threadIdx.x == 0) atomicExch(flag, 1);
    return;
  }
  if (threadIdx.x == 0) await_flag(*flag);
  __syncthreads();
  out[threadIdx.x] = __half2float(__ldcg(partial + threadIdx.x)) + 1;  // [unfenced_tile]
}

CASE(unfenced_tile) {
  auto* out = zeros<float>(64);
  add_tiles<<<2, 64>>>(zeros<__half>(64), zeros(1), out, mended);
  return wait_for_device() && out[63] == 3;
}

/// Each of two streams has a block that sums both inputs, and then a kernel that writes its next input.
__global__ void all_reduce(int* inputs, int* arrivals, int* sums, int rank, bool mended) {
  const auto barrier = [](int& count) {
    device_flag{count}.fetch_add(1, cuda::memory_order_release);
    while (device_flag{count}.load(cuda::memory_order_acquire) < 2) {
    }
  };
  barrier(arrivals[0]);
  sums[rank] = inputs[0] + inputs[1];  // [open_all_reduce]
  if (mended) barrier(arrivals[1]);
}

__global__ void set_input(int* input, int value) {
  *input = value;  // [open_all_reduce]
}

CASE(open_all_reduce) {
  int *inputs = zeros(2), *arrivals = zeros(2), *sums = zeros(2);
  for (int rank = 0; rank < 2; ++rank) {
    cudaStream_t stream = nullptr;
    cudaStreamCreate(&stream);
    set_input<<<1, 1, 0, stream>>>(inputs + rank, rank + 1);
    all_reduce<<<1, 1, 0, stream>>>(inputs, arrivals, sums, rank, mended);
    set_input<<<1, 1, 0, stream>>>(inputs + rank, 100);
  }
  return wait_for_device() && sums[0] == 3 && sums[1] == 3;
}

__global__ void write_word(int* word) {
  *word = 7;  // [forked_graph] [late_reader]
}

__global__ void read_word(const int* word, int* sum) {
  *sum += *word;  // [forked_graph] [late_reader]
}

CASE(forked_graph) {
  int* words = zeros(2);
  cudaStream_t first = nullptr, second = nullptr;
  cudaEvent_t event = nullptr;
  cudaStreamCreate(&first), cudaStreamCreate(&second), cudaEventCreate(&event);
  const auto follow = [&](cudaStream_t later, cudaStream_t earlier) {
    cudaEventRecord(event, earlier), cudaStreamWaitEvent(later, event);
  };
  cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);
  follow(second, first);
  write_word<<<1, 1, 0, second>>>(words);
  if (mended) follow(first, second);
  read_word<<<1, 1, 0, first>>>(words, words + 1);
  follow(first, second);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  cudaStreamEndCapture(first, &graph), cudaGraphInstantiate(&replay, graph);
  cudaGraphLaunch(replay, first), cudaGraphLaunch(replay, first);
  return wait_for_device() && words[1] == 14;
}

__global__ void read_as_constant(int* words, bool mended) {
  if (blockIdx.x == 0) {
    words[1] = 7;  // [read_only_load]
    return raise_flag(words[0]);
  }
  await_flag(words[0]);
  words[2] = mended ? __ldcg(words + 1) : __ldg(words + 1);  // [read_only_load]
}

CASE(read_only_load) {
  int* words = zeros(3);
  read_as_constant<<<2, 1>>>(words, mended);
  return wait_for_device() && words[2] == 7;
}

/// Under --strict. The first word is the second's flag.
__global__ void pass_pair(int* words, bool mended) {
  if (blockIdx.x == 0) {
    for (int i = 1; i <= 64; ++i) {
      if (mended)
        asm volatile("st.relaxed.gpu.b64 [%0], %1;" ::"l"(words), "l"(i * 0x100000001LL));
      else
        asm volatile("st.relaxed.gpu.v2.b32 [%0], {%1, %1};" ::"l"(words), "r"(i));
    }
    return;
  }
  for (int first = 0, second = 0; first < 64; words[2] += first != second ? 1 : 0) {
    if (mended)
      asm volatile("{ .reg .b64 t; ld.relaxed.gpu.b64 t, [%2]; mov.b64 {%0, %1}, t; }"
                   : "=r"(first), "=r"(second)
                   : "l"(words));
    else
      asm volatile("ld.relaxed.gpu.v2.b32 {%0, %1}, [%2];" : "=r"(first), "=r"(second) : "l"(words));
  }
}

CASE(torn_vector) {
  int* words = zeros(3);
  pass_pair<<<2, 1>>>(words, mended);
  return wait_for_device() && words[2] == 0;
}

/// The last block to count sums up. On most schedules another block's late fence would seem to order its part.
__global__ void sum_at_last(int* parts, unsigned* count, int* sum, bool mended) {
  parts[blockIdx.x] = 1;  // [late_fence]
  if (mended) __threadfence();
  const bool is_last = atomicInc(count, gridDim.x) == gridDim.x - 1;
  __threadfence();
  for (unsigned i = 0; is_last && i < gridDim.x; ++i) *sum += parts[i];  // [late_fence]
}

CASE(late_fence) {
  int* sum = zeros(1);
  sum_at_last<<<4, 1>>>(zeros(4), zeros<unsigned>(1), sum, mended);
  return wait_for_device() && *sum == 4;
}

__global__ void await_word(int* flag) { await_flag(*flag); }
__global__ void set_word(int* flag) { raise_flag(*flag); }

/// The writer has ended when the reader starts, but nothing orders them.
CASE(late_reader) {
  int* words = zeros(3);
  cudaStream_t first = nullptr, second = nullptr;
  cudaStreamCreate(&first), cudaStreamCreate(&second);
  if (!mended) set_word<<<1, 1, 0, first>>>(words + 2);
  write_word<<<1, 1, 0, first>>>(words);
  if (mended) set_word<<<1, 1, 0, first>>>(words + 2);
  for (int i = 0; i < 50; ++i) await_word<<<1, 1, 0, second>>>(words + 2);
  read_word<<<1, 1, 0, second>>>(words, words + 1);
  return wait_for_device();
}

/// All its accesses are atomic for PTX, so only a stale value shows the fault.
__global__ void pass_volatile(volatile int* words, bool mended) {
  if (blockIdx.x == 0) words[1] = 7;
  while (blockIdx.x == 1 && words[0] == 0) {
  }
  mended ? __threadfence() : __threadfence_block();
  words[2 * blockIdx.x] = blockIdx.x == 0 ? 1 : words[1];
}

CASE(block_fence) {
  bool is_right = true;
  for (int launch = 0; launch < 50; ++launch) {
    int* words = zeros(3);
    pass_volatile<<<2, 1>>>(words, mended);
    is_right = wait_for_device() && words[2] == 7 && is_right;
  }
  return is_right;
}
