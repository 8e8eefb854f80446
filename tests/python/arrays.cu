// The kernels of gpu_arrays_test.py.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <interblock/interblock.cuh>

namespace ib = interblock;

__device__ unsigned long long nanoseconds() {
  unsigned long long now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

// Reads its input only after a pause, in which a missing order or an early free can do its harm.
__global__ void copy_late(const int* from, int* to, int milliseconds) {
  const unsigned long long start = nanoseconds();
  while (nanoseconds() - start < milliseconds * 1'000'000ULL) __nanosleep(1000);
  *to = *static_cast<const volatile int*>(from);
}

__global__ void widen(const __nv_bfloat16* brain, const __half2* pair, __half alone, float4* out) {
  *out = {__bfloat162float(*brain), __low2float(*pair), __high2float(*pair), __half2float(alone)};
}

__global__ void hand_over(ib::workspace_ref ws, ib::cells<int> cells, const int* from, int* to) {
  auto block = ib::enter(ws);
  if (block.rank() == 0) {
    cells.put(block, 0, *from);
  } else {
    *to = cells.get(block, 0);
  }
}

__global__ void add_up(ib::dataflow_ref<int> flow, int* total) {
  auto block = ib::enter(flow.workspace());
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    if (block.thread_rank() == 0) task.output() = atomicAdd(total, 1);
    task.finish(block);
  }
}
