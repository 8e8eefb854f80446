// Fills a task's slots, and waits for the tasks that it comes after. graph/run/data_links.cuh has the protocol.
#pragma once

#include <interblock/graph/run/data_links.cuh>

namespace interblock::detail {

/// A smaller group than the block only ever calls `gather`.
template <class Clock, class Group>
class data_receiver {
 public:
  INTERBLOCK_DEVICE explicit data_receiver(const data_links<Clock, Group>& links) : links_(links) {}

  /// Fills the slots from homes and mailboxes, and waits for the counters. Ends with a barrier.
  INTERBLOCK_DEVICE bool gather() const {
    load();
    const bool ok = await_counters() && receive();
    return is_block<Group> ? (require_whole(links_.group), true) : conclude(links_.group, ok);
  }

  // The next members are fast paths of `gather`. They poll only briefly, and return false if that was not enough for
  // the thread. They have no barrier.

  /// Whether the instruction waits for nothing but a move for each warp, or fewer, and at most one remote store.
  [[nodiscard]] INTERBLOCK_DEVICE bool is_quick(const quick_share& mine) const {
    return (links_.control.bits & (data_flag::gathers | data_flag::more_remote_inputs)) <= mine.warps;
  }

  /// If it is, the thread starts the load of its word at once. That trip overlaps the kernel's code before the wait.
  [[nodiscard]] INTERBLOCK_DEVICE word_poll<true> start_quickly(const quick_share& mine) const {
    const bool has_move = is_quick(mine) & (mine.warp < (links_.control.bits & data_flag::receives));
    word_poll<true> made{has_move ? receive_move(mine.warp) : move{}, mine.lane, links_.clock, links_.epoch()};
    made.look(links_.flow.mailboxes);
    return made;
  }

  [[nodiscard]] INTERBLOCK_DEVICE bool finish_quickly(word_poll<true> begun) const {
    chaos_delay(links_.epoch(), links_.at->id);
    const bool ok =
        begun.is_ready() || poll_briefly([&] { return begun.look(links_.flow.mailboxes), begun.is_ready(); });
    return begun.deliver(links_.slots), ok;
  }

  /// For any instruction with only receives. Each warp polls `Batch` moves at a time.
  template <u32 Batch, bool AreWide>
  [[nodiscard]] INTERBLOCK_DEVICE bool receive_in_batches(const quick_share& mine, u32 total) const {
    chaos_delay(links_.epoch(), links_.at->id);
    bool ok = mine.warps != 0;
    INTERBLOCK_NO_UNROLL
    for (u32 start = mine.warp; ok && start < total; start += Batch * mine.warps) {
      word_poll<AreWide> polls[Batch];
      INTERBLOCK_UNROLL
      for (u32 b = 0, index = start; b < Batch; ++b, index += mine.warps)
        polls[b] = {index < total ? receive_move(index) : move{}, mine.lane, links_.clock, links_.epoch()};
      ok = poll_briefly([&] {
        bool are_ready = true;
        INTERBLOCK_UNROLL
        for (auto& poll : polls) poll.look(links_.flow.mailboxes);
        INTERBLOCK_UNROLL
        for (const auto& poll : polls) are_ready &= poll.is_ready();
        return are_ready;
      });
      INTERBLOCK_UNROLL
      for (const auto& poll : polls) poll.deliver(links_.slots);
    }
    return ok;
  }

  /// For an instruction with only awaits. Whole warps call it, and the result holds for the warp.
  [[nodiscard]] INTERBLOCK_DEVICE bool look_at_counters() const {
    chaos_delay(links_.epoch(), links_.at->id);
    bool ok = links_.counts().awaits <= links_.stride();
    // With whole warps in the loop, none has to switch between its polling lanes and the others.
    if (links_.first() < round_up<u32>(links_.counts().awaits, warp_threads)) {
      const link wanted =
          links_.clock.awaited(links_.awaits()[links_.first() < links_.counts().awaits ? links_.first() : 0]);
      const auto is_reached = [&] { return platform::load_relaxed(links_.counter(wanted.from)) == wanted.to; };
      ok &= poll_briefly([&] { return __all_sync(all_lanes, static_cast<int>(is_reached())) != 0; });
      acquire_counter();
    }
    return ok;
  }

 private:
  static constexpr u32 lanes = move::most_words;

  [[nodiscard]] INTERBLOCK_DEVICE move receive_move(u32 index) const {
    return links_.last_move(links_.sends() + index);
  }

  /// Initial values wait for nothing: no task writes their home before their readers have finished.
  INTERBLOCK_DEVICE void load() const {
    INTERBLOCK_NO_UNROLL
    for (u32 i = links_.first(); i < links_.counts().loads * lanes; i += links_.stride()) {
      const move one = links_.loads()[i / lanes];
      const u8* home = links_.at_home(one, one.bytes_before(i % lanes));
      if (i % lanes < one.words()) copy_word(links_.in_slot(one, i % lanes), home, home, one);
    }
  }

  INTERBLOCK_DEVICE bool receive() const {
    INTERBLOCK_NO_UNROLL
    for (u32 word = links_.first(); word < links_.counts().receives * lanes; word += links_.stride()) {
      word_poll<false> mine{receive_move(word / lanes), word % lanes, links_.clock, links_.epoch()};
      const auto missing = [&] {
        return stall(flow_fault::empty_mailbox, mine.from, mine.tag, tagged::tag(mine.seen));
      };
      if (!wait_in_group(links_.group, [&] { return mine.look(links_.flow.mailboxes), mine.is_ready(); }, missing))
        return false;
      mine.deliver(links_.slots);
    }
    return true;
  }

  [[nodiscard]] INTERBLOCK_DEVICE bool await_counters() const {
    INTERBLOCK_NO_UNROLL
    for (u32 i = links_.first(); i < links_.counts().awaits; i += links_.stride()) {
      const link wanted = links_.clock.awaited(links_.awaits()[i]);
      u32 count = 0;
      const auto ready = [&] { return (count = platform::load_relaxed(links_.counter(wanted.from))) == wanted.to; };
      if (!wait_in_group(links_.group, ready,
                         [&] { return stall(flow_fault::open_join, wanted.from, wanted.to, count); }))
        return false;
      acquire_counter();
    }
    return true;
  }

  INTERBLOCK_DEVICE void acquire_counter() const {
    platform::fence_acquire();  // edge "counted": the additions form one chain, so this receives from every sender
  }

  /// The fault's element is [the step 32 | `word` 32].
  [[nodiscard]] INTERBLOCK_DEVICE fault_site stall(flow_fault code, u32 word, u64 wanted, u64 seen) const {
    return {
        fault_kind::stalled,      code,         links_.flow.object, u64{links_.clock.step()} << 32 | word, wanted, seen,
        links_.clock.placement(), links_.at->id};
  }

  data_links<Clock, Group> links_;
};

}  // namespace interblock::detail
