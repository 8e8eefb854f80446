// Can data stay on the chip? Within a cluster, blocks read each other's shared memory. That is no security guarantee.
#pragma once

#include <interblock/interblock.cuh>

#include "inputs.hpp"

namespace example::on_chip {

namespace ib = interblock;

constexpr int threads = 32;

struct row {
  unsigned values[threads];
};

__global__ void stir_ring(ib::workspace_ref ws, ib::cluster_shared<row> shared, int rounds, unsigned* table) {
  auto cluster = ib::enter(ws, shared);
  unsigned& mine = cluster.mine().values[threadIdx.x];
  const row& next = cluster.of((cluster.block_rank() + 1) % cluster.size());
  const int place = cluster.block().rank() * threads + threadIdx.x;
  mine = table[place];
  for (int round = 0; round < rounds; ++round) {
    cluster.sync();  // all have written
    const unsigned theirs = next.values[threadIdx.x];
    cluster.sync();  // all have read
    mine = mix(mine, theirs);
  }
  table[place] = mine;
}

inline std::string answer(cudaStream_t stream) {
  constexpr int blocks = 4;
  constexpr int rounds = 20;
  std::vector<unsigned> numbers = scrambled(blocks * threads);
  const ib::workspace ws{ib::layout{}, stream};
  const ib::buffer<unsigned> table(numbers, stream);
  try {
    ib::launch(stir_ring, {blocks, threads}, stream, ws.ref(), ib::cluster_shared<row>{blocks}, rounds, table.data());
  } catch (const ib::error& error) {
    if (error.code() != ib::errc::unsupported) throw;
    return std::string{"not run, since "} + error.what();
  }
  ws.check(stream);

  for (int round = 0; round < rounds; ++round) {
    const std::vector<unsigned> old = numbers;
    for (std::size_t i = 0; i < old.size(); ++i) numbers[i] = mix(old[i], old[(i + threads) % old.size()]);
  }
  compare(table.read(stream), numbers, "the rows");
  return std::to_string(blocks) + " blocks exchanged rows in shared memory " + std::to_string(rounds) +
         " times, and have the CPU's results";
}

}  // namespace example::on_chip
