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

  /// Whether the instruction gathers nothing but a move for each warp, or fewer.
  [[nodiscard]] INTERBLOCK_DEVICE bool is_quick(const quick_share& mine) const { return gathered() <= mine.warps; }

  /// Whether it does, and the warp has a move.
  [[nodiscard]] INTERBLOCK_DEVICE bool receives_quickly(const quick_share& mine) const {
    const bool has_one = mine.warp < gathered();
    return is_quick(mine) & has_one;
  }

  /// If the task has few inputs, such a warp starts its loads at once, so that the trip overlaps the kernel's code
  /// before the wait. Many come from a whole stage, whose last task is seldom done so soon, and early polls would slow
  /// it.
  [[nodiscard]] INTERBLOCK_DEVICE word_poll<true> start_quickly(const quick_share& mine) const {
    constexpr u32 few = 2;
    word_poll<true> poll = quick_poll(receive_move(mine.warp), mine);
    if (gathered() <= few) poll.look();
    return poll;
  }

  [[nodiscard]] INTERBLOCK_DEVICE bool finish_quickly(word_poll<true> poll) const {
    chaos_delay(links_.epoch(), links_.at->id);
    const bool ok =
        in_all_lanes(poll.is_ready()) || poll_briefly([&] { return poll.look(), in_all_lanes(poll.is_ready()); });
    return poll.deliver(links_.slots), ok;
  }

  /// For an instruction that is not quick.
  [[nodiscard]] INTERBLOCK_DEVICE bool gather_briefly(const quick_share& mine) const {
    chaos_delay(links_.epoch(), links_.at->id);
    if (gathered() <= (mine.warps < 32 ? 2 * mine.warps : data_flag::receives - 1)) return receive_pair(mine);
    if (gathered() == data_flag::awaits) return look_at_counters();
    return gathered() <= data_flag::receives && receive_in_batches();
  }

  /// The block's first warp looks once. Returns whether the instruction gathers nothing but awaits, and all are over.
  [[nodiscard]] INTERBLOCK_DEVICE bool finds_counters_reached() const {
    if (gathered() != data_flag::awaits) return false;
    const bool are_few = links_.counts().awaits <= warp_threads;
    const link wanted = own_await();
    const bool ok = platform::load_relaxed(links_.counter(wanted.from)) == wanted.to;
    acquire_counter();
    return in_all_lanes(ok & are_few);
  }

 private:
  /// A thread that has none takes the first.
  [[nodiscard]] INTERBLOCK_DEVICE link own_await() const {
    return links_.clock.awaited(links_.awaits()[links_.first() < links_.counts().awaits ? links_.first() : 0]);
  }

  /// For an instruction with only receives, which are wide, and one or two for each warp.
  [[nodiscard]] INTERBLOCK_DEVICE bool receive_pair(const quick_share& mine) const {
    const u32 second = mine.warp + mine.warps;
    word_poll<true> one = quick_poll(receive_move(mine.warp), mine);
    word_poll<true> other = quick_poll(receive_move(second < gathered() ? second : mine.warp), mine);
    const bool ok = poll_briefly([&] {
      one.look(), other.look();
      const bool has_one = one.is_ready();
      return in_all_lanes(has_one & other.is_ready());
    });
    return one.deliver(links_.slots), other.deliver(links_.slots), ok;
  }

  /// For any instruction with only receives. A load under a condition would wait for the loads before it. So in place
  /// of a word that is not there, the thread polls the first word of a move.
  [[nodiscard]] INTERBLOCK_DEVICE bool receive_in_batches() const {
    constexpr u32 batch = 4;
    const u32 total = links_.counts().receives * lanes;
    const u128* const mailboxes = links_.flow.mailboxes;
    bool ok = true;
    INTERBLOCK_NO_UNROLL
    for (u32 start = links_.first(); ok && start < total; start += batch * links_.stride()) {
      u32 from[batch];
      u32 to[batch];  // in bytes of the slots, plus 1 for a word of 4 bytes, 2 for one of 8, and 0 for none
      u128 seen[batch];
      INTERBLOCK_UNROLL
      for (u32 b = 0, word = start; b < batch; ++b, word += links_.stride()) {
        const move one = receive_move((word < total ? word : start) / lanes);
        const bool exists = (word < total) & (word % lanes < one.words());
        from[b] = one.far + (exists ? word % lanes : 0);
        to[b] = one.slot() + one.bytes_before(word % lanes) + (exists ? one.bytes_before(1) / 4 : 0);
      }
      ok = poll_briefly([&] {
        INTERBLOCK_UNROLL
        for (u32 b = 0; b < batch; ++b) seen[b] = tagged::load(mailboxes + links_.clock.source(from[b]));
        const auto difference = [&](u32 b) {
          return tagged::tag(seen[b]) ^ links_.clock.source_tag(from[b], links_.epoch());
        };
        // ptxas might wait for the first loads before it starts the last, unless every test depends on that one.
        u64 differences = difference(batch - 1);
        INTERBLOCK_UNROLL
        for (u32 b = 0; b + 1 < batch; ++b) differences |= difference(b) ^ difference(batch - 1);
        return differences == 0;
      });
      INTERBLOCK_UNROLL
      for (u32 b = 0; b < batch; ++b) {
        if ((to[b] & 1) != 0) write_payload(links_.slots + (to[b] - 1), tagged::piece(seen[b]), false);
        if ((to[b] & 2) != 0) write_payload(links_.slots + (to[b] - 2), tagged::piece(seen[b]), true);
      }
    }
    return ok;
  }

  /// For an instruction with only awaits. Whole warps call it, and the result holds for the warp.
  [[nodiscard]] INTERBLOCK_DEVICE bool look_at_counters() const {
    bool ok = links_.counts().awaits <= links_.stride();
    // With whole warps in the loop, none has to switch between its polling lanes and the others.
    if (links_.first() < round_up<u32>(links_.counts().awaits, warp_threads)) {
      const link wanted = own_await();
      const auto is_reached = [&] { return platform::load_relaxed(links_.counter(wanted.from)) == wanted.to; };
      ok &= poll_briefly([&] { return in_all_lanes(is_reached()); });
      acquire_counter();
    }
    return ok;
  }

  static constexpr u32 lanes = move::most_words;

  [[nodiscard]] INTERBLOCK_DEVICE move receive_move(u32 index) const {
    return links_.last_move(links_.sends() + index);
  }

  /// The number of receives, if the instruction has only those, and they are wide and fewer than `data_flag::receives`.
  /// Otherwise at least that.
  [[nodiscard]] INTERBLOCK_DEVICE u32 gathered() const { return links_.control.bits & data_flag::gathers; }
  [[nodiscard]] INTERBLOCK_DEVICE word_poll<true> quick_poll(move one, const quick_share& mine) const {
    return {links_.flow.mailboxes, one, mine.lane, links_.clock, links_.epoch()};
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
      const move one = receive_move(word / lanes);
      if (word % lanes >= one.words()) continue;
      word_poll<false> mine{links_.flow.mailboxes, one, word % lanes, links_.clock, links_.epoch()};
      const auto missing = [&] {
        return links_.stall(flow_fault::empty_mailbox, links_.clock.step(), mine.from, mine.tag,
                            tagged::tag(mine.seen));
      };
      if (!wait_in_group(links_.group, [&] { return mine.look(), mine.is_ready(); }, missing)) return false;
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
      if (!wait_in_group(links_.group, ready, [&] {
            return links_.stall(flow_fault::open_join, links_.clock.step(), wanted.from, wanted.to, count);
          }))
        return false;
      acquire_counter();
    }
    return true;
  }

  INTERBLOCK_DEVICE void acquire_counter() const {
    platform::fence_acquire();  // edge "counted": the additions form one chain, so this receives from every sender
  }

  data_links<Clock, Group> links_;
};

}  // namespace interblock::detail
