// An encoded plan, and the room that it takes in a block.
#pragma once

#include <interblock/cluster/band_entry.cuh>
#include <interblock/graph/joins.hpp>

namespace interblock::detail {

struct program {
  std::vector<u128> words;
  u32 first_page_words = 0;
  u32 page_words = 0;
  u32 slots = 0;
  u32 spilled_messages = 0;
  u32 results = 0;           // the first mailboxes belong to the kept tasks, in the order of their ids
  std::vector<u32> senders;  // by mailbox
  join_table joins;
  node_lists gates;   // by strand: the sender of each
  node_lists routes;  // by strand
};

/// Where a block's shared memory has what: the slots, the page, and in a band the gates and the porch.
struct shared_plan {
  u32 gates;
  usize page_at, gates_at, bytes;

  shared_plan(const program& encoded, usize message_bytes, usize alignment)
      : gates(encoded.gates.longest()),
        page_at(round_up(encoded.slots * message_bytes, sizeof(u128))),
        gates_at(page_at + encoded.page_words * sizeof(u128)),
        bytes(alignment_slack(alignment) + gates_at +
              (gates == 0 ? 0 : round_up(gates * sizeof(u64), sizeof(u128)) + sizeof(band_porch))) {}
};

inline u32 ledger_words_of(const program& encoded) { return ledger_head_words + encoded.routes.longest(); }

/// By block. cluster/band.cuh has the format.
inline std::vector<u32> ledgers_of(const program& encoded, usize blocks) {
  const usize words = ledger_words_of(encoded);
  std::vector<u32> ledgers(blocks * words);
  for (u32 strand = 0; strand < encoded.routes.size(); ++strand) {
    u32* ledger = &ledgers[strand * words];
    ledger[0] = encoded.gates[strand].size();
    ledger[1] = encoded.routes[strand].size();
    std::copy(encoded.routes[strand].begin(), encoded.routes[strand].end(), ledger + ledger_head_words);
  }
  return ledgers;
}

}  // namespace interblock::detail
