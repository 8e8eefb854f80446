// Can I choose the SM? No, but a block can choose its work by the SM that it finds itself on. Each SM has a list of
// items here. A block takes those of its own first, and then any that are left, so no SM needs to get a block.
#pragma once

#include <interblock/interblock.cuh>

#include "inputs.hpp"

namespace example::sm {

namespace ib = interblock;

constexpr int items = 16;  // in each list

__global__ void own_list_first(ib::workspace_ref ws, ib::tickets tickets, int lists, unsigned* values, int* at_home) {
  auto block = ib::enter(ws);
  __shared__ int home;
  if (block.thread_rank() == 0) home = ib::this_sm() % lists;  // a hint, read once so that all threads agree
  block.sync();
  for (int step = 0; step < lists; ++step) {
    const int list = (home + step) % lists;
    for (const auto item : tickets.below(block, list, items)) {
      unsigned& value = values[(list * items + item) * block.size() + block.thread_rank()];
      value = mix(value, list);
      if (step == 0 && block.thread_rank() == 0) atomicAdd(at_home, 1);
    }
  }
}

/// Returns how many items a block took from its own SM's list.
inline int items_at_home(int lists, int blocks, cudaStream_t stream) {
  constexpr int threads = 32;
  std::vector<unsigned> numbers = scrambled(lists * items * threads);
  ib::layout layout;
  const auto tickets = layout.add<ib::tickets>(lists, "lists");
  const ib::workspace ws{layout, stream};
  const ib::buffer<unsigned> values(numbers, stream);
  const ib::buffer<int> at_home(1, stream);
  ib::launch(own_list_first, {blocks, threads, 0, ib::packing::one_block_per_sm}, stream, ws.ref(), tickets, lists,
             values.data(), at_home.data());
  ws.check(stream);

  for (int i = 0; i < lists * items * threads; ++i) numbers[i] = mix(numbers[i], i / (items * threads));
  compare(values.read(stream), numbers, "the items");
  return at_home.read(stream).front();
}

inline std::string answer(cudaStream_t stream) {
  const int sms = sm_count();
  const int spread = items_at_home(sms, sms, stream);
  const int alone = items_at_home(sms, 1, stream);
  return std::to_string(sms * items) + " items have the CPU's results; " + std::to_string(spread) +
         " ran on their own SM with as many blocks as SMs, and " + std::to_string(alone) + " with one block";
}

}  // namespace example::sm
