// Can I order blocks? Not their starts, but their work: hand it out by rank, and take turns where the order matters.
#pragma once

#include <interblock/interblock.cuh>

#include "inputs.hpp"

namespace example::order {

namespace ib = interblock;

constexpr int columns = 32;

__global__ void fold_rows(ib::workspace_ref ws, ib::turns turns, const unsigned* table, unsigned* hashes, int* moved) {
  auto block = ib::enter(ws);
  const int row = block.rank();  // in place of blockIdx.x
  const unsigned value = table[row * columns + threadIdx.x];
  turns.wait(block, 0, row);
  hashes[threadIdx.x] = mix(hashes[threadIdx.x], value);
  turns.pass(block, 0, row);
  if (threadIdx.x == 0 && row != static_cast<int>(blockIdx.x)) atomicAdd(moved, 1);
}

inline std::string answer(cudaStream_t stream) {
  const std::vector<unsigned> numbers = scrambled(many_blocks * columns);
  ib::layout layout;
  const auto turns = layout.add<ib::turns>(1, "rows");
  const ib::workspace ws{layout, stream};
  const ib::buffer<unsigned> table(numbers, stream);
  const ib::buffer<unsigned> hashes(columns, stream);
  const ib::buffer<int> moved(1, stream);
  ib::launch(fold_rows, {many_blocks, columns}, stream, ws.ref(), turns, table.data(), hashes.data(), moved.data());
  ws.check(stream);

  std::vector<unsigned> expected(columns);
  for (std::size_t i = 0; i < numbers.size(); ++i) expected[i % columns] = mix(expected[i % columns], numbers[i]);
  compare(hashes.read(stream), expected, "the hashes");
  return std::to_string(many_blocks) + " blocks took turns in the CPU's order; the rank was not blockIdx in " +
         std::to_string(moved.read(stream).front());
}

}  // namespace example::order
