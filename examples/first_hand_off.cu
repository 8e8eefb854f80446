#include <cstdio>

#include <interblock/interblock.cuh>

namespace ib = interblock;

__global__ void count_up(ib::standalone_ref<ib::cells<int>> cells) {
  auto block = ib::enter(cells);  // gives the block a rank, in the order in which blocks start
  const int rank = block.rank();
  const int sum = rank + (rank > 0 ? cells.get(block, rank - 1) : 0);  // waits for the block before
  cells.put(block, rank, sum);
  if (rank == 99 && block.thread_rank() == 0) printf("%d\n", sum);  // 4950
}

int main() {
  const ib::standalone<ib::cells<int>> cells{100, nullptr};  // nullptr is the default stream
  cells.launch(count_up, {100, 32}, nullptr);                // 100 blocks of 32 threads
  cells.check(nullptr);                                      // waits, and throws if a block waited in vain
}
