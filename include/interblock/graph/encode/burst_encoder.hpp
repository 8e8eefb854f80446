// Makes the program with which a graph with arrays goes in bursts, if it can. graph/format/step_format.cuh has the
// terms.
#pragma once

#include <interblock/graph/encode/step_encoder.hpp>
#include <interblock/graph/plan/burst_cut.hpp>

namespace interblock::detail {

struct burst_limits {
  u32 sms;
  usize sm_bytes;  // of shared memory
  usize ring_bytes;
};

struct burst_program {
  schedule cut;
  step_program made;
};

/// The host cannot tell which program a kernel will run. So this one is meant for the grid of the other, and its slots
/// must leave room for that. If that fails, fewer strands have fewer versions between them, and a shorter burst needs
/// less of everything. The rings take over half of their limit only if a period of one burst needs that.
template <class = on_use>
std::optional<burst_program> encode_bursts(const planned& chosen, const burst_limits& limits) {
  constexpr u32 most_on_sm = 16;          // blocks; the registers of such a kernel leave room for no more
  constexpr usize block_overhead = 1280;  // of shared memory: what CUDA reserves, and the library's static bytes
  constexpr usize most_ring_bytes = usize{1} << 32;
  if (platform::separates_tasks() || !shares_only_versions(chosen)) return std::nullopt;
  const graph versions = graph_of_versions(*chosen.data);
  const usize ring_bytes = std::min(limits.ring_bytes, most_ring_bytes);
  const usize block_bytes = limits.sm_bytes / std::min(divide_up(chosen.blocks, limits.sms), most_on_sm);
  for (const auto& [strands_on_sm, burst] : {std::pair{most_on_sm, longest_data_burst},
                                             {most_on_sm / 2, longest_data_burst},
                                             {most_on_sm, shortest_data_burst}}) {
    std::optional<schedule> cut = cut_for_bursts(chosen, versions, strands_on_sm * limits.sms, burst);
    if (!cut) break;
    step_program made = encode_steps(chosen, *cut, ring_bytes / 2);
    const usize rings = made.needs.mailboxes * sizeof(u128) + made.needs.zeroed_bytes;
    if (rings <= ring_bytes && made.needs.shared_bytes + block_overhead <= block_bytes)
      return burst_program{std::move(*cut), std::move(made)};
  }
  return std::nullopt;
}

}  // namespace interblock::detail
