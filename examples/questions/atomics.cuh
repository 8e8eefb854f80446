// Do atomics synchronise blocks? Only with a release and an acquire. Here each block squares a row, and the last to
// finish sums the columns: first by hand, then with the library.
#pragma once

#include <cuda/atomic>

#include <interblock/interblock.cuh>

#include "inputs.hpp"

namespace example::atomics {

namespace ib = interblock;

constexpr int columns = 64;

__device__ inline void square_row(unsigned* table) {
  unsigned& value = table[blockIdx.x * columns + threadIdx.x];
  value *= value;
}

__device__ inline void sum_columns(const unsigned* table, unsigned* sums) {
  unsigned sum = 0;
  for (unsigned row = 0; row < gridDim.x; ++row) sum += table[row * columns + threadIdx.x];
  sums[threadIdx.x] = sum;
}

template <cuda::memory_order Order>
__global__ void by_hand(unsigned* arrivals, unsigned* table, unsigned* sums) {
  __shared__ bool last;
  square_row(table);
  __syncthreads();  // so that one thread's release covers the whole block's writes
  if (threadIdx.x == 0) {
    const cuda::atomic_ref<unsigned, cuda::thread_scope_device> count{*arrivals};
    last = count.fetch_add(1, Order) + 1 == gridDim.x;  // right if Order is memory_order_acq_rel
  }
  __syncthreads();  // and its acquire the whole block's reads
  if (last) sum_columns(table, sums);
}

__global__ void by_counter(ib::workspace_ref ws, ib::counters arrivals, unsigned* table, unsigned* sums) {
  auto block = ib::enter(ws);
  square_row(table);
  if (arrivals.arrive(block, 0, gridDim.x)) sum_columns(table, sums);
}

/// `launch(table, sums)` starts one of the two kernels.
template <class Launch>
void check_sums(cudaStream_t stream, const std::string& what, const Launch& launch) {
  const std::vector<unsigned> numbers = scrambled(many_blocks * columns);
  const ib::buffer<unsigned> table(numbers, stream);
  const ib::buffer<unsigned> sums(columns, stream);
  launch(table.data(), sums.data());

  std::vector<unsigned> expected(columns);
  for (std::size_t i = 0; i < numbers.size(); ++i) expected[i % columns] += numbers[i] * numbers[i];
  compare(sums.read(stream), expected, what);
}

template <cuda::memory_order Order>
std::string answer(cudaStream_t stream) {
  const ib::buffer<unsigned> count(1, stream);
  check_sums(stream, "the sums by hand", [&](unsigned* table, unsigned* sums) {
    ib::launch(by_hand<Order>, {many_blocks, columns}, stream, count.data(), table, sums);
  });

  ib::layout layout;
  const auto arrivals = layout.add<ib::counters>(1, "arrivals");
  const ib::workspace ws{layout, stream};
  check_sums(stream, "the sums by a counter", [&](unsigned* table, unsigned* sums) {
    ib::launch(by_counter, {many_blocks, columns}, stream, ws.ref(), arrivals, table, sums);
    ws.check(stream);
  });
  return "the last of " + std::to_string(many_blocks) + " blocks has the CPU's sums, by hand and by a counter";
}

}  // namespace example::atomics
