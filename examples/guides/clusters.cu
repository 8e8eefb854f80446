// A histogram of 4,000 bins that lies in the shared memory of four blocks. It needs sm_90 or later.
#include <cstdio>

#include <interblock/interblock.cuh>

namespace ib = interblock;

struct bins {
  int counts[1000] = {};
};

__global__ void histogram(ib::workspace_ref ws, ib::cluster_shared<bins> shared, int* fullest) {
  auto cluster = ib::enter(ws, shared);
  auto block = cluster.block();
  const auto counts = cluster.spread(&bins::counts);  // the arrays of all four blocks, as one
  const int key = block.thread_rank() % 8 * 500;
  atomicAdd(&counts[key], 1);
  cluster.sync();

  int most = 0;
  for (const int count : cluster.mine().counts) most = max(most, count);
  most = cluster.all_reduce(most, [](int a, int b) { return max(a, b); });
  if (cluster.block_rank() == 0 && block.thread_rank() == 0) *fullest = most;
}

int main() {
  cudaStream_t stream = nullptr;
  const ib::workspace ws{ib::layout{}, stream};
  const ib::buffer<int> fullest(1, stream);
  ib::launch(histogram, {4, 32}, stream, ws.ref(), ib::cluster_shared<bins>{/*blocks*/ 4}, fullest.data());
  ws.check(stream);
  std::printf("%d\n", fullest.read(stream)[0]);  // 16
}
