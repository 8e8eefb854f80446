// Each block moves its value half way to its neighbour's, round after round, until none moves.
#include <cstdio>

#include <interblock/interblock.cuh>

namespace ib = interblock;

__global__ void smooth(ib::standalone_ref<ib::barriers> barriers, float* values) {
  auto block = ib::enter(barriers);
  auto team = barriers.join(block);  // of all blocks
  const int me = block.rank();
  const int next = (me + 1) % static_cast<int>(gridDim.x);
  while (true) {
    const float step = (values[next] - values[me]) / 2;
    const float unrest = team.sum(step * step);  // also a barrier, so all blocks have read
    if (unrest < 1e-6F) return;                  // the same bits in every block, so all return together
    if (block.thread_rank() == 0) values[me] += step;
    team.sync();  // all blocks have written
  }
}

int main() {
  cudaStream_t stream = nullptr;
  const ib::standalone<ib::barriers> barriers{{/*teams*/ 1, /*most members*/ 3}, stream};
  const ib::buffer<float> values{std::vector<float>{0, 4, 8}, stream};
  barriers.launch(smooth, {3, 32}, stream, values.data());  // a cooperative launch, since barriers need one
  barriers.check(stream);
  std::printf("%.1f\n", values.read(stream)[0]);  // 4.0
}
