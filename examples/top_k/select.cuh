// The k largest keys of each row, by radix selection with several blocks a row. Each row has a barrier of its own, so
// only one row's blocks need run at once. GPUs do start blocks that fit, though CUDA does not promise it.
#pragma once

#include <interblock/interblock.cuh>

namespace top_k {

namespace ib = interblock;

inline constexpr int bins = 256;
#if defined(INTERBLOCK_SIMULATOR)
inline constexpr int threads = 32;
#else
inline constexpr int threads = 256;
#endif

struct selection {
  const unsigned* keys;  // `columns` for each row, of which the first `lengths[row]` count
  const int* lengths;
  int* chosen;  // k columns for each row, in no order, and then -1 if the row is too short
  int columns;
  int k;
  int blocks_per_row;  // at most `bins` / 2
};

/// Leaves the sum of all members' `counts` in each.
__device__ inline void add_up(ib::team<ib::block_group>& team, int* counts, int size) {
  team.all_reduce_into(counts, counts, size, [](int a, int b) { return a + b; });
}

static __global__ void __launch_bounds__(threads)
    select_rows(ib::workspace_ref ws, ib::barriers barriers, selection job) {
  __shared__ int counts[bins];
  __shared__ int places[2];
  auto block = ib::enter(ws);
  const int me = block.thread_rank();
  const int row = block.rank() / job.blocks_per_row;
  const int member = block.rank() % job.blocks_per_row;
  auto team = barriers.join(block, row, member, job.blocks_per_row);

  const int length = min(job.lengths[row], job.columns);
  int* chosen = job.chosen + std::size_t{1} * row * job.k;
  const int first = member * threads + me;
  const int stride = job.blocks_per_row * threads;
  if (length <= job.k) {  // all members see that, so none will wait
    for (int i = first; i < job.k; i += stride) chosen[i] = i < length ? i : -1;
    return;
  }

  const unsigned* keys = job.keys + std::size_t{1} * row * job.columns;
  const auto count_by = [&](auto bin_of) {
    block.sync();
    for (int bin = me; bin < bins; bin += threads) counts[bin] = 0;
    block.sync();
    for (int i = first; i < length; i += stride) {
      if (const int bin = bin_of(keys[i]); bin >= 0) atomicAdd(&counts[bin], 1);
    }
  };

  // Finds the k-th largest key, a byte at a time. `above` counts the keys that are known to be larger.
  unsigned least = 0;
  int above = 0;
  for (int shift = 24; shift >= 0; shift -= 8) {
    count_by(
        [&](unsigned key) { return (key ^ least) >> shift < bins ? static_cast<int>(key >> shift & (bins - 1)) : -1; });
    add_up(team, counts, bins);
    unsigned bin = bins - 1;
    for (; above + counts[bin] < job.k; --bin) above += counts[bin];
    least |= bin << shift;
  }

  // Larger keys come first, then equal ones while there is room. Each member learns how many of both the others have.
  count_by([&](unsigned key) { return key < least ? -1 : 2 * member + (key == least ? 1 : 0); });
  add_up(team, counts, 2 * job.blocks_per_row);
  if (me < 2) {
    places[me] = me * above;
    for (int other = 0; other < member; ++other) places[me] += counts[2 * other + me];
  }
  block.sync();
  for (int i = first; i < length; i += stride) {
    if (keys[i] < least) continue;
    if (const int place = atomicAdd(&places[keys[i] == least ? 1 : 0], 1); place < job.k) chosen[place] = i;
  }
}

}  // namespace top_k
