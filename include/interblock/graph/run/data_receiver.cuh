// Fills a task's slots, and waits for the tasks that it comes after. graph/run/data_links.cuh has the protocol.
#pragma once

#include <interblock/graph/run/data_links.cuh>

namespace interblock::detail {

/// The move of the first word that a thread receives on the fast path, which may be empty, and that word if the thread
/// has looked at it.
struct first_receive {
  move one;
  u128 seen;
};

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

  /// Whether the instruction has only receives, and so few that a thread has at most two of their words.
  [[nodiscard]] INTERBLOCK_DEVICE bool has_quick_receives(const quick_share& mine) const {
    return quick_receives() - 1 < 2 * mine.whole_moves;
  }

  /// A thread that `may_look` starts its load at once, if the task has few inputs. Many come from a whole stage, whose
  /// last task is seldom done so soon.
  [[nodiscard]] INTERBLOCK_DEVICE first_receive start_receives(const quick_share& mine, bool may_look) const {
    constexpr u32 few = 2;
    first_receive made{};
    if (!receives_quickly(mine)) return made;
    made.one = links_.last_move(links_.sends() + mine.first_move);
    if (may_look && quick_receives() <= few)
      made.seen = tagged::load(links_.flow.mailboxes + links_.clock.source(made.one.far) +
                               (mine.word < made.one.words() ? mine.word : 0));
    return made;
  }

  /// Ends what `start_receives` has begun.
  [[nodiscard]] INTERBLOCK_DEVICE bool finish_receives(const quick_share& mine, const first_receive& begun,
                                                       bool may_have_looked) const {
    if (!receives_quickly(mine)) return true;
    chaos_delay(links_.epoch(), links_.at->id);
    word_poll one{begun.one, mine.word, links_.clock, links_.epoch()};
    const u32 second_move = mine.first_move + mine.whole_moves;
    if (second_move >= quick_receives()) {
      if (!one.exists()) return true;
      one.seen = begun.seen;
      const bool ok = (may_have_looked && one.is_ready()) ||
                      poll_briefly([&] { return one.look(links_.flow.mailboxes), one.is_ready(); });
      return one.deliver(links_.slots), ok;
    }
    word_poll other{links_.last_move(links_.sends() + second_move), mine.word, links_.clock, links_.epoch()};
    const bool ok = poll_briefly([&] {
      one.look(links_.flow.mailboxes), other.look(links_.flow.mailboxes);
      const bool has_one = one.is_ready();
      return has_one & other.is_ready();
    });
    return one.deliver(links_.slots), other.deliver(links_.slots), ok;
  }

  /// For any instruction with only receives. A load under a condition would wait for the loads before it. So in place
  /// of a word that is not there, the thread polls the first word of a move.
  [[nodiscard]] INTERBLOCK_DEVICE bool receive_in_batches() const {
    constexpr u32 batch = 4;
    chaos_delay(links_.epoch(), links_.at->id);
    const u32 total = links_.counts().receives * lanes;
    bool ok = true;
    INTERBLOCK_NO_UNROLL
    for (u32 start = links_.first(); ok && start < total; start += batch * links_.stride()) {
      u32 from[batch];
      u32 to[batch];  // in bytes of the slots, plus 1 for a word of 4 bytes, 2 for one of 8, and 0 for none
      u128 seen[batch];
      INTERBLOCK_UNROLL
      for (u32 b = 0, word = start; b < batch; ++b, word += links_.stride()) {
        const move one = links_.last_move(links_.sends() + (word < total ? word : start) / lanes);
        const bool exists = (word < total) & (word % lanes < one.words());
        from[b] = one.far + (exists ? word % lanes : 0);
        to[b] = one.slot() + one.bytes_before(word % lanes) + (exists ? one.bytes_before(1) / 4 : 0);
      }
      ok = poll_briefly([&] {
        u64 differences = 0;
        INTERBLOCK_UNROLL
        for (u32 b = 0; b < batch; ++b) seen[b] = tagged::load(links_.flow.mailboxes + links_.clock.source(from[b]));
        INTERBLOCK_UNROLL
        for (u32 b = 0; b < batch; ++b)
          differences |= tagged::tag(seen[b]) ^ links_.clock.source_tag(from[b], links_.epoch());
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

  [[nodiscard]] INTERBLOCK_DEVICE u32 quick_receives() const { return links_.places >> quick_receives_shift; }
  /// Whether the thread has a word to receive on the fast path.
  [[nodiscard]] INTERBLOCK_DEVICE bool receives_quickly(const quick_share& mine) const {
    const bool is_quick = has_quick_receives(mine);
    return is_quick & (mine.first_move < quick_receives()) & (mine.first_move < mine.whole_moves);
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
      word_poll mine{links_.last_move(links_.sends() + word / lanes), word % lanes, links_.clock, links_.epoch()};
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
