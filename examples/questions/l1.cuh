// Is L1 coherent? No, but an ordered hand-off gives the reader the new value all the same. Each block is one thread.
#pragma once

#include <numeric>

#include <interblock/interblock.cuh>

#include "inputs.hpp"

namespace example::l1 {

namespace ib = interblock;

template <class Ordering>
__global__ void running_sums(ib::workspace_ref ws, ib::cells<int, Ordering> written, unsigned* words) {
  auto block = ib::enter(ws);
  const int me = block.rank();
  unsigned sum = words[me];  // may bring the neighbour's word into L1 too, with its old value
  if (me > 0) {
    const int index = written.get(block, me - 1);
    sum += words[index];  // an ordinary load: right if Ordering is ib::ordered
  }
  words[me] = sum;
  written.put(block, me, me);
}

template <class Ordering>
std::string answer(cudaStream_t stream) {
  std::vector<unsigned> numbers = scrambled(many_blocks);
  ib::layout layout;
  const auto written = layout.add<ib::cells<int, Ordering>>(many_blocks, "written");
  const ib::workspace ws{layout, stream};
  const ib::buffer<unsigned> words(numbers, stream);
  ib::launch(running_sums<Ordering>, {many_blocks, 1}, stream, ws.ref(), written, words.data());
  ws.check(stream);

  std::partial_sum(numbers.begin(), numbers.end(), numbers.begin());
  compare(words.read(stream), numbers, "the running sums");
  return std::to_string(many_blocks) + " blocks read their neighbours' new words, and have the CPU's sums";
}

}  // namespace example::l1
