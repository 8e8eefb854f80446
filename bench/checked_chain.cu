// interblock-checker-bench: a chain of blocks of 128 threads under the race checker.
#include <benchmark/benchmark.h>

#include <interblock/interblock.cuh>

#include "peak_memory.hpp"

namespace ib = interblock;

namespace {

constexpr int threads = 128;

/// Every thread reads a word that the block before wrote, so each block's clock has to cover all earlier blocks.
__global__ void chain(ib::workspace_ref ws, ib::cells<int> cells, int* data) {
  auto block = ib::enter(ws);
  const int me = block.rank() * threads + block.thread_rank();
  data[me] = block.rank() == 0 ? 1 : cells.get(block, block.rank() - 1) + data[me - threads];
  cells.put(block, block.rank(), 1);
}

void checked_chain(benchmark::State& state) {
  const auto blocks = static_cast<int>(state.range(0));
  const bench::peak_memory memory;
  while (state.KeepRunning()) {
    ib::layout layout;
    const auto cells = layout.add<ib::cells<int>>(blocks);
    const ib::workspace ws{layout, nullptr};
    const ib::buffer<int> data(std::size_t{threads} * blocks, nullptr);
    ib::launch(chain, {blocks, threads}, nullptr, ws.ref(), cells, data.data());
    ws.check(nullptr);
    if (data.read(nullptr).back() != blocks) state.SkipWithError("wrong result");
  }
  state.counters["megabytes"] = memory.bytes() / 1e6;
}

}  // namespace

BENCHMARK(checked_chain)->Arg(1000)->Arg(10'000)->Arg(30'000)->Iterations(1)->Unit(benchmark::kSecond);
BENCHMARK_MAIN();
