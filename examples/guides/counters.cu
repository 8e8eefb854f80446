// Blocks share out rows by ticket, and the block that finishes the last row adds up all of them.
#include <cstdio>

#include <interblock/interblock.cuh>

namespace ib = interblock;

constexpr int rows = 100;

__global__ void sum_squares(ib::workspace_ref ws, ib::tickets tickets, ib::counters done, int* squares, int* total) {
  auto block = ib::enter(ws);
  for (const auto row : tickets.below(block, rows)) {  // each row goes to exactly one block
    if (block.thread_rank() == 0) squares[row] = static_cast<int>(row * row);
    const bool last = done.arrive(block, 0, rows);  // true for the 100th arrival, which sees all rows
    if (last && block.thread_rank() == 0) {
      for (int i = 0; i < rows; ++i) *total += squares[i];
    }
  }
}

int main() {
  cudaStream_t stream = nullptr;
  ib::layout layout;
  const auto tickets = layout.add<ib::tickets>(1, "rows");
  const auto done = layout.add<ib::counters>(1, "rows done");
  const ib::workspace ws{layout, stream};
  const ib::buffer<int> squares(rows, stream);
  const ib::buffer<int> total(1, stream);
  ib::launch(sum_squares, {8, 32}, stream, ws.ref(), tickets, done, squares.data(), total.data());
  ws.check(stream);
  std::printf("%d\n", total.read(stream)[0]);  // 328350
}
