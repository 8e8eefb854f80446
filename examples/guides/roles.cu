// The first warp of a block feeds the other three, through a channel in shared memory.
#include <cstdio>

#include <interblock/interblock.cuh>

namespace ib = interblock;

struct pipeline {
  ib::block_channel<int, 4> squares;
};

using split = ib::warp_roles<32, 96>;

__global__ void load_and_add(ib::workspace_ref ws, ib::roles<pipeline> roles, int* total) {
  auto block = ib::enter(ws);
  roles.play(block, [&](pipeline& mine, int /*index*/) {  // puts a `pipeline` into shared memory
    const auto load = [&](auto& loaders) {
      auto out = mine.squares.sender(loaders);
      for (int n = 1; n <= 100; ++n) {
        if (!out.send(n * n)) return;  // a group smaller than the block is told if its wait gave up
      }
      out.close();
    };
    const auto add = [&](auto& adders) {
      auto in = mine.squares.receiver(adders);
      while (const auto square = in.receive()) {
        if (adders.thread_rank() == 0) *total += square.value;
      }
    };
    split::play(block, load, add);
  });
}

int main() {
  cudaStream_t stream = nullptr;
  const ib::workspace ws{ib::layout{}, stream};
  const ib::buffer<int> total(1, stream);
  ib::launch(load_and_add, {1, split::threads}, stream, ws.ref(), ib::roles<pipeline>{}, total.data());
  ws.check(stream);
  std::printf("%d\n", total.read(stream)[0]);  // 338350
}
