// Counts the leaves of a binary tree, which the workers unfold as they go. An item is the height of a subtree.
#include <cstdio>

#include <interblock/interblock.cuh>

namespace ib = interblock;

__global__ void count_leaves(ib::standalone_ref<ib::work_queue<int>> queue, int* leaves) {
  auto block = ib::enter(queue);
  if (block.rank() == 0) queue.producer(block).push(6, /*wanted*/ block.thread_rank() == 0);
  for (auto batch : queue.batches(block)) {  // ends when no item is left or in work anywhere
    const int height = batch.has_item() ? batch.item() : -1;
    if (height == 0) atomicAdd(leaves, 1);
    const int halves[] = {height - 1, height - 1};
    batch.push_many(halves, height > 0 ? 2 : 0);  // all threads call it, also those with nothing to push
  }
}

int main() {
  cudaStream_t stream = nullptr;
  const ib::standalone<ib::work_queue<int>> queue{/*capacity*/ 1024, stream};
  const ib::buffer<int> leaves(1, stream);
  queue.launch(count_leaves, {20, 32}, stream, leaves.data());
  queue.check(stream);
  std::printf("%d\n", leaves.read(stream)[0]);  // 64
}
