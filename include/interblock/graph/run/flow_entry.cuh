// How a block enters a dataflow. If the dataflow asks to overlap, the block takes its rank and fetches its steps while
// the previous kernel may still run.
#pragma once

#include <interblock/graph/run/exchange.cuh>
#include <interblock/transport/cluster_entry.cuh>

namespace interblock {
namespace detail {

/// A dataflow's workspace, with what `enter` needs of the flow.
struct flow_entrance : workspace_ref {
  flow_view flow;
};

template <class Band, usize Alignment>
struct flow_door : flow_entrance {};

/// What `enter` has worked out for the loop of tasks.
struct flow_start {
  const u8* any_slots;  // in a pointer that could as well be to spilled inputs
  u8* slots;
  step first;
};

template <class Band>
class flow_member : public band_member<Band> {
 public:
  INTERBLOCK_DEVICE flow_member(block_group&& block, const flow_start& start)
      : band_member<Band>(static_cast<block_group&&>(block), 1), start_(start) {}
  flow_member(const flow_member&) = default;
  flow_member& operator=(const flow_member&) = delete;

  /// A thread that leaves from within the loop has named its task by now, and its block logs nothing more.
  INTERBLOCK_DEVICE ~flow_member() {
    if (INTERBLOCK_UNLIKELY(has_tasks())) raise(*this, unfinished(nobody));
  }

  [[nodiscard]] INTERBLOCK_DEVICE const flow_start& start() const { return start_; }
  [[nodiscard]] INTERBLOCK_DEVICE bool has_tasks() const { return this->duties_ != 0; }
  INTERBLOCK_DEVICE void end_tasks() const { this->duties_ = 0; }

 private:
  flow_start start_;
};

/// Ranks are handed out in order too, so then they serve as tickets. With fewer blocks even the first strand needs a
/// ticket: a block that went on from its rank to a later strand could wait for one whose block has not started.
INTERBLOCK_DEVICE bool has_block_per_strand(const flow_view& flow) { return blocks_in_grid() >= flow.strands; }

INTERBLOCK_DEVICE band_memory band_memory_at(const u8* slots, const flow_view& flow) {
  const platform::shared_address start = platform::block_address_of(slots);
  return {start, start + flow.gates_at};
}

/// One `thread`'s part in copying `words` of the program, from word `start` on.
INTERBLOCK_DEVICE void fetch_page(const flow_view& flow, u32 start, u32 words, step* page, u32 thread) {
  const auto* source = reinterpret_cast<const step*>(flow.program) + start;
  const u32 threads = threads_in_block();
  INTERBLOCK_NO_UNROLL
  for (u32 i = thread; i < words; i += 2 * threads) {
    const u32 other = i + threads < words ? i + threads : i;  // two loads in flight
    const step pair[] = {source[i], source[other]};
    page[i] = pair[0];
    page[other] = pair[1];
  }
}

}  // namespace detail

/// The `enter` of a dataflow's kernel. No kernel writes the program, so it can be read before the previous one ends.
template <class Band, detail::usize Alignment>
[[nodiscard]] INTERBLOCK_DEVICE detail::flow_member<Band> enter(const detail::flow_door<Band, Alignment>& door) {
  using detail::u32;
  const detail::flow_view& flow = door.flow;
  const bool has_room = detail::platform::dynamic_shared_bytes() >= flow.shared_bytes;  // `tasks` reports if not
  detail::u8* slots = detail::aligned_up<Alignment>(detail::last_shared_bytes(has_room ? flow.shared_bytes : 0));
  const auto ledger_of = [&](u32 rank) {
    return reinterpret_cast<const detail::ledger*>(flow.ledgers + rank * flow.ledger_bytes);
  };
  detail::flow_start start{};
  const auto fetch_first_page = [&](const detail::launch_view& launch) {
    if (!has_room) return;
    const u32 rank = launch.rank;
    auto* page = reinterpret_cast<detail::step*>(slots + flow.slot_bytes);
    if (detail::has_block_per_strand(flow) && rank < flow.strands) {
      detail::fetch_page(flow, rank * flow.first_page_words, flow.first_page_words, page, launch.thread);
    } else if (launch.thread == 0) {
      *page = detail::turn_to(0, 0);
    }
    __syncthreads();
    start = {detail::platform::pointer_in_register(slots, detail::this_block().zero),
             detail::platform::shared_in_register(slots, detail::this_block().zero), *page};
  };
  const workspace_ref& workspace = door;
  block_group block =
      detail::enter_early<Band>(detail::access::view(workspace), flow.overlaps,
                                {detail::band_memory_at(slots, flow), flow.gates}, ledger_of, fetch_first_page);
  return {static_cast<block_group&&>(block), start};
}

}  // namespace interblock
