// One block sends a hundred squares to another, which adds them up.
#include <cstdio>

#include <interblock/interblock.cuh>

namespace ib = interblock;

__global__ void square_and_sum(ib::standalone_ref<ib::channels<int>> pipe, int* total) {
  auto block = ib::enter(pipe);
  if (block.rank() == 0) {
    auto out = pipe.sender(block, 0);
    for (int n = 1; n <= 100; ++n) out.send(n * n);  // waits while the channel is full
    out.close();
  } else {
    auto in = pipe.receiver(block, 0);
    while (const auto square = in.receive()) {  // false once the channel is closed and empty
      if (block.thread_rank() == 0) *total += square.value;
    }
  }
}

int main() {
  cudaStream_t stream = nullptr;
  const ib::standalone<ib::channels<int>> pipe{{/*channels*/ 1, /*capacity*/ 16}, stream};
  const ib::buffer<int> total(1, stream);
  pipe.launch(square_and_sum, {2, 32}, stream, total.data());
  pipe.check(stream);
  std::printf("%d\n", total.read(stream)[0]);  // 338350
}
