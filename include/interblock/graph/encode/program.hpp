// An encoded plan, and the room that it takes in a block.
#pragma once

#include <cstring>

#include <interblock/graph/encode/joins.hpp>
#include <interblock/transport/route.cuh>

namespace interblock::detail {

struct program {
  std::vector<u128> words;
  u32 first_page_words = 0;
  u32 page_words = 0;
  u32 slots = 0;
  u32 spilled_messages = 0;
  u32 results = 0;           // the first mailboxes belong to the kept tasks, in the order of their ids
  std::vector<u32> senders;  // by mailbox
  join_table<> joins;
  node_lists gates;                        // by strand: the sender of each
  std::vector<std::vector<route>> routes;  // by strand
};

/// Where a block's shared memory has what: the slots, the page, and in a band the gates and the porch.
struct shared_plan {
  u32 gates;
  usize page_at, gates_at, bytes;

  shared_plan(const program& encoded, usize message_bytes, usize alignment)
      : gates(encoded.gates.longest()),
        page_at(round_up(encoded.slots * message_bytes, sizeof(u128))),
        gates_at(page_at + encoded.page_words * sizeof(u128) + (gates == 0 ? 0 : sent_count_bytes)),
        bytes(alignment_slack(alignment) + round_up(gates_at + gates * sizeof(u64), sizeof(u128)) +
              (gates == 0 ? 0 : sizeof(entry_slot))) {}
};

inline u32 ledger_bytes_of(const program& encoded) {
  usize most = 0;
  for (const std::vector<route>& own : encoded.routes) most = std::max(most, own.size());
  return static_cast<u32>(sizeof(pending_sends) + most * sizeof(route));
}

/// By block.
template <class = on_use>
std::vector<u8> ledgers_of(const program& encoded, usize blocks) {
  const usize bytes = ledger_bytes_of(encoded);
  std::vector<u8> all(blocks * bytes);
  for (u32 strand = 0; strand < encoded.routes.size(); ++strand) {
    const std::vector<route>& own = encoded.routes[strand];
    const pending_sends head{static_cast<u8>(encoded.gates[strand].size()), static_cast<u8>(own.size())};
    std::memcpy(&all[strand * bytes], &head, sizeof head);
    if (!own.empty()) std::memcpy(&all[strand * bytes + sizeof head], own.data(), own.size() * sizeof(route));
  }
  return all;
}

}  // namespace interblock::detail
