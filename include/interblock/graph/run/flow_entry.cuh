// How a block enters a dataflow.
//
// A launch of small tasks spends much of its time on starting: the ranks, the cluster's barrier and the first page of
// instructions each take a trip. So a dataflow that asks to overlap does all that while the previous kernel still runs.
// No kernel writes the instructions. The header must be as the previous launch has left it, and the trigger that starts
// this launch orders no memory, which is why the admission has fences around it.
#pragma once

#include <interblock/graph/run/exchange.cuh>

namespace interblock {
namespace detail {

/// A dataflow's launch arguments: its workspace, with what `enter` needs of the flow.
struct flow_arguments : workspace_ref {
  flow_view flow;
};

/// The same, in a type that picks the dataflow's `enter`.
template <class Cluster, usize Alignment>
struct flow_workspace : flow_arguments {};

/// The static shared memory of a dataflow's kernel.
inline constexpr usize flow_static_bytes =
    sizeof(block_state) + round_up(sizeof(implicit_cluster_state) + sizeof(u32), sizeof(u128));

/// What `enter` has worked out for the loop of tasks.
struct flow_start {
  const u8* any_slots;  // the slots, in a pointer that could as well lead to overflow inputs in device memory
  u8* slots;
  instruction first;
};

/// The result of `enter`. Its one duty is to run the loop of tasks.
template <class Cluster>
class flow_member : public cluster_member<Cluster> {
 public:
  INTERBLOCK_DEVICE flow_member(block_group&& block, const flow_start& start, u32 object)
      : cluster_member<Cluster>(static_cast<block_group&&>(block), 1), start_(start), object_(object) {}
  flow_member(const flow_member&) = default;
  flow_member& operator=(const flow_member&) = delete;

  /// A thread that leaves from within the loop has named its task by now, and its block logs nothing more.
  INTERBLOCK_DEVICE ~flow_member() {
    if (INTERBLOCK_UNLIKELY(has_tasks())) raise(*this, unfinished(object_, nobody));
  }

  [[nodiscard]] INTERBLOCK_DEVICE const flow_start& start() const { return start_; }
  [[nodiscard]] INTERBLOCK_DEVICE bool has_tasks() const { return this->duties_ != 0; }
  INTERBLOCK_DEVICE void end_tasks() const { this->duties_ = 0; }

 private:
  flow_start start_;
  u32 object_;
};

/// Ends the block unless it has entered this flow, has its shared memory, and has not run its loop of tasks. The three
/// checks share one branch on the way to the first task.
template <class Cluster>
INTERBLOCK_DEVICE void require_start(const flow_member<Cluster>& block, const flow_arguments& given) {
  const bool entered = is_entered(block, given);
  const bool has_room = has_shared(given.flow.shared_bytes);
  const bool has_tasks = block.has_tasks();
  if (INTERBLOCK_LIKELY(entered & has_room & has_tasks)) return;
  require_flow(block, given, given.flow.object, given.flow.shared_bytes);
  abandon(block, unfinished(given.flow.object, nobody));
}

/// Blocks must take strands in order. With a block for each strand, a block's rank is its strand. With fewer blocks
/// every strand comes from a ticket, even the first: a block that went on from its rank to a later strand could wait
/// for a strand whose block has not started.
INTERBLOCK_DEVICE bool has_block_per_strand(const flow_view& flow) { return blocks_in_grid() >= flow.strands; }

INTERBLOCK_DEVICE inbox inbox_at(const u8* slots, const flow_view& flow) {
  const platform::shared_address start = platform::block_address_of(slots);
  return {start, start + flow.mbarriers_at};
}

/// One `thread`'s part in copying `words` of the program, from word `start` on.
template <class Pages>
INTERBLOCK_DEVICE void fetch_page(const Pages& flow, u32 start, u32 words, instruction* page, u32 thread) {
  const auto* source = reinterpret_cast<const instruction*>(flow.program) + start;
  const u32 threads = threads_in_block();
  INTERBLOCK_NO_UNROLL
  for (u32 i = thread; i < words; i += 2 * threads) {
    const u32 other = i + threads < words ? i + threads : i;  // two loads in flight
    const instruction pair[] = {source[i], source[other]};
    page[i] = pair[0];
    page[other] = pair[1];
  }
}

/// For a block that has entered early, and has then found that the previous launch has failed or is still running.
INTERBLOCK_COLD void turn_away_late(header* head, fault_log* log, bool traps) {
  if (platform::load_relaxed(&head->faults) == 0) refuse(head, log, traps, fault_kind::overlap);
}

/// Waits for the previous grid, and finishes what an early admission has left open: the previous launch may be running
/// in another stream, or have failed since. Relaxed: neither word carries data.
///
/// Loads of one line by all blocks take turns, and would delay the first tasks. Where a failure traps, it ends all
/// blocks and no later launch comes this far. So there one block looks for its cluster, and only at the count of exits.
INTERBLOCK_DEVICE void finish_entering_flow(const launch_view& launch, bool overlaps, bool in_cluster) {
  header& head = launch.workspace.head();
  const bool checks = overlaps && admits(in_cluster && launch.workspace.traps);
  const u64 expected = this_block().spare * exit_word::whole_launch;
  platform::wait_for_previous_grid();
  const u32 faults = checks && !launch.workspace.traps ? platform::load_relaxed(&head.faults) : 0;
  const u64 exits = checks ? platform::load_relaxed(&head.exits) : expected;
  offer_overlap();
  zero_other_copy(launch);
  // With a vote in place of this word, ptxas would use no uniform registers in the rest of the kernel.
  __shared__ u32 trouble;
  // With `checks` as the condition, ptxas would wait for the loads before it zeroes.
  if (launch.thread == 0) trouble = faults | static_cast<u32>(exit_word::launch_count(exits ^ expected));
  __syncthreads();
  // As in `finish_entering`, a branch that may end the thread keeps the kernel's loads behind the wait.
  if (trouble == 0) return;
  if (launch.thread == 0) turn_away_late(&head, launch.workspace.log, launch.workspace.traps);
  end_thread(launch);
}

}  // namespace detail

/// The `enter` of a dataflow's kernel, for `flow.workspace()`. Keep the result to the end of the kernel.
template <class Cluster, detail::usize Alignment>
[[nodiscard]] INTERBLOCK_DEVICE detail::flow_member<Cluster> enter(
    const detail::flow_workspace<Cluster, Alignment>& given) {
  namespace platform = detail::platform;
  const detail::flow_view& flow = given.flow;
  const detail::workspace_view& workspace = detail::access::view(static_cast<const workspace_ref&>(given));
  const bool in_cluster = Cluster::exists && flow.mbarriers != 0;
  const bool has_room = detail::has_shared(flow.shared_bytes);  // `tasks` reports if not
  detail::u8* slots = detail::aligned_up<Alignment>(detail::allocate_shared(0, has_room ? flow.shared_bytes : 0));

  if (detail::admits(in_cluster)) detail::admit(workspace, detail::ranks_to_take(in_cluster), flow.overlaps);
  Cluster::enter(detail::inbox_at(slots, flow), flow.mbarriers, [&](detail::u32 rank) {
    return reinterpret_cast<const detail::pending_sends*>(flow.pending + rank * flow.pending_bytes);
  });
  const detail::launch_view launch =
      detail::meet_after_admission(workspace, {Cluster::exists ? Cluster::leave_early : nullptr, flow.shared_bytes});
  if (in_cluster) platform::let_next_grid_start();  // which then has time to form its clusters

  detail::flow_start start{};
  if (has_room) {
    auto* page = reinterpret_cast<detail::instruction*>(slots + flow.slot_bytes);
    if (detail::has_block_per_strand(flow) && launch.rank < flow.strands) {
      detail::fetch_page(flow, launch.rank * flow.first_page_words, flow.first_page_words, page, launch.thread);
    } else if (launch.thread == 0) {
      *page = detail::jump_to(0, 0);
    }
    __syncthreads();
    const detail::u32 zero = detail::this_block().zero;
    start = {platform::pointer_in_register(slots, zero), platform::shared_in_register(slots, zero), *page};
  }
  detail::finish_entering_flow(launch, flow.overlaps, in_cluster);
  return {block_group{launch, /*holds_block=*/true}, start, flow.object};
}

}  // namespace interblock
