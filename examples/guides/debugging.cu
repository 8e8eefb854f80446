// A kernel with a bug: two blocks wait for each other. The program prints the report.
#include <cstdio>

#include <interblock/interblock.cuh>

namespace ib = interblock;

__global__ void swap_ranks(ib::workspace_ref ws, ib::cells<int> baton) {
  auto block = ib::enter(ws);
  const int other = 1 - block.rank();
  const int theirs = baton.get(block, other, ib::from_rank{other});  // both blocks wait before either has put
  baton.put(block, block.rank(), theirs);
}

int main() {
  cudaStream_t stream = nullptr;
  ib::layout layout;
  const auto baton = layout.add<ib::cells<int>>(2, "baton");
  ib::workspace_options options;
  options.wait_limit = std::chrono::milliseconds{100};  // in place of 10 seconds
  options.action = ib::on_fault::drain;                 // the blocks leave, and the CUDA context lives
  ib::workspace ws{layout, stream, options};

  ib::launch(swap_ranks, {2, 32}, stream, ws.ref(), baton);
  try {
    ws.check(stream);
  } catch (const ib::error& error) {
    if (error.report() == nullptr) throw;
    std::puts(error.what());
    ws.reset(stream);  // the workspace can now be used again
  }
}
