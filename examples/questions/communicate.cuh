// Can blocks communicate? Yes, on any grid, if each waits only for blocks that have started.
#pragma once

#include <interblock/interblock.cuh>

#include "inputs.hpp"

namespace example::communicate {

namespace ib = interblock;

__global__ void pass_down(ib::workspace_ref ws, ib::cells<unsigned> cells, unsigned* values) {
  auto block = ib::enter(ws);
  const int me = block.rank();
  const unsigned inherited = me == 0 ? 1 : cells.get(block, me / 2);  // from a lower rank, which has started
  const unsigned mine = mix(inherited, me);
  cells.put(block, me, mine);
  if (block.thread_rank() == 0) values[me] = mine;
}

inline std::string answer(cudaStream_t stream) {
  ib::layout layout;
  const auto cells = layout.add<ib::cells<unsigned>>(many_blocks, "values");
  const ib::workspace ws{layout, stream};
  const ib::buffer<unsigned> values(many_blocks, stream);
  ib::launch(pass_down, {many_blocks, 32}, stream, ws.ref(), cells, values.data());
  ws.check(stream);

  std::vector<unsigned> expected(many_blocks);
  for (int me = 0; me < many_blocks; ++me) expected[me] = mix(me == 0 ? 1 : expected[me / 2], me);
  compare(values.read(stream), expected, "the blocks' values");
  return std::to_string(many_blocks) + " blocks passed values down a tree, and have the CPU's results";
}

}  // namespace example::communicate
