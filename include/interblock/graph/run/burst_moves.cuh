// Carries out the moves of one instruction for several passes of a burst. graph/format/step_format.cuh defines the
// terms, and graph/run/data_links.cuh has the protocol.
#pragma once

#include <interblock/graph/run/data_links.cuh>
#include <interblock/graph/run/step_walk.cuh>

namespace interblock::detail {

/// Passes of a burst, counted from its start.
struct pass_range {
  u32 first;
  u32 end;

  /// An access under a condition would wait for the ones before it. So past the end, this repeats the last pass.
  [[nodiscard]] INTERBLOCK_DEVICE u32 operator[](u32 i) const { return first + i < end - 1 ? first + i : end - 1; }
};

/// All threads of the block make each call. None has a barrier.
class burst_moves {
 public:
  /// The `links` are those of the burst's first pass.
  INTERBLOCK_DEVICE explicit burst_moves(const data_links<step_clock, block_group>& links) : links_(links) {}

  /// Fills the slots from homes and mailboxes. A thread whose wait gives up ends.
  INTERBLOCK_DEVICE void gather(pass_range passes) const {
    const auto load_move = [&](u32 i) { return links_.loads()[i]; };
    share(links_.counts().loads, load_move, passes,
          [&](move one, u32 word, pass_range some) { load(one, word, some); });
    const auto receive_move = [&](u32 i) { return links_.last_move(links_.sends() + i); };
    share(links_.counts().receives, receive_move, passes,
          [&](move one, u32 word, pass_range some) { receive(one, word, some); });
  }

  /// In `passes` before the task's first step, its final versions have the values in their homes. No other task
  /// accesses those.
  INTERBLOCK_DEVICE void load_initial_values(pass_range passes) const {
    share_sends(passes, [&](move one, u32 word, pass_range some) {
      if (one.to() == move::home) load(one, word, some);
    });
  }

  /// Sends the results on, and those of the last of the `passes` to their homes if that is the task's `last_step`.
  INTERBLOCK_DEVICE void send(pass_range passes, bool last_step) const {
    share_sends(passes, [&](move one, u32 word, pass_range some) {
      if (one.to() != move::home) return send_on(one, word, some);
      if (!last_step | (some.end != passes.end)) return;
      u8* home = links_.at_home(one, one.bytes_before(word));
      copy_word(home, in_slot(one, word, some.end - 1), home, one);
    });
  }

 private:
  static constexpr u32 lanes = move::most_words;
  static constexpr u32 chunk = 4;  // a thread has its accesses of so many passes in flight together

  /// Calls `visit(move, word, passes)` for the thread's share of the words of so many `moves`, a chunk at a time.
  template <class MoveAt, class Visit>
  INTERBLOCK_DEVICE void share(u32 moves, MoveAt move_at, pass_range passes, Visit visit) const {
    constexpr u32 chunks = longest_data_burst / chunk;
    INTERBLOCK_NO_UNROLL
    for (u32 i = links_.first(); i < moves * chunks * lanes; i += links_.stride()) {
      const move one = move_at(i / (chunks * lanes));
      const u32 first = passes.first + i / lanes % chunks * chunk;
      if ((i % lanes < one.words()) & (first < passes.end))
        visit(one, i % lanes, pass_range{first, first + chunk < passes.end ? first + chunk : passes.end});
    }
  }

  template <class Visit>
  INTERBLOCK_DEVICE void share_sends(pass_range passes, Visit visit) const {
    share(links_.sends(), [&](u32 i) { return links_.last_move(i); }, passes, visit);
  }

  [[nodiscard]] INTERBLOCK_DEVICE u8* in_slot(move one, u32 word, u32 pass) const {
    return links_.in_slot(one, word) + pass * links_.clock.view.pass_bytes;
  }

  /// The same move from or to a mailbox, as the clock of the burst's first pass takes it for a later `pass`.
  [[nodiscard]] INTERBLOCK_DEVICE move shifted(move one, u32 pass) const {
    return {one.far + pass * links_.clock.view.mailbox_words, one.near};
  }

  INTERBLOCK_DEVICE void load(move one, u32 word, pass_range some) const {
    const u8* home = links_.at_home(one, one.bytes_before(word));
    INTERBLOCK_NO_UNROLL
    for (u32 pass = some.first; pass != some.end; ++pass) copy_word(in_slot(one, word, pass), home, home, one);
  }

  /// As a rule the words were sent a burst ago, and one look finds them all.
  INTERBLOCK_DEVICE void receive(move one, u32 word, pass_range some) const {
    INTERBLOCK_NO_UNROLL
    for (u32 late = 0; INTERBLOCK_UNLIKELY((late = try_to_receive(one, word, some)) != nobody);) {
      word_poll<false> mine{links_.flow.mailboxes, shifted(one, late), word, links_.clock, links_.epoch()};
      const auto missing = [&] {
        const u32 step = links_.clock.step() + late - links_.counts().lag;
        return links_.stall(flow_fault::empty_mailbox, step, mine.from, mine.tag, tagged::tag(mine.seen));
      };
      wait_in_block(links_.group, [&] { return mine.look(), mine.is_ready(); }, missing);
    }
  }

  /// Returns the first pass whose word has not come, or `nobody`. It is harmless to deliver such a word, since no
  /// thread reads the slots then.
  [[nodiscard]] INTERBLOCK_DEVICE u32 try_to_receive(move one, u32 word, pass_range some) const {
    u128 seen[chunk];
    INTERBLOCK_UNROLL
    for (u32 i = 0; i < chunk; ++i)
      seen[i] = tagged::load(links_.flow.mailboxes + (links_.clock.source(shifted(one, some[i]).far) + word));
    u32 late = nobody;
    INTERBLOCK_UNROLL
    for (u32 i = chunk; i-- != 0;) {
      if (tagged::tag(seen[i]) != links_.clock.source_tag(shifted(one, some[i]).far, links_.epoch())) late = some[i];
      write_payload(in_slot(one, word, some[i]), tagged::piece(seen[i]), one.is_wide());
    }
    return late;
  }

  INTERBLOCK_DEVICE void send_on(move one, u32 word, pass_range some) const {
    u64 bits[chunk];
    INTERBLOCK_UNROLL
    for (u32 i = 0; i < chunk; ++i) bits[i] = read_payload(in_slot(one, word, some[i]), one.is_wide());
    if (one.to() == move::mailbox) {
      INTERBLOCK_UNROLL
      for (u32 i = 0; i < chunk; ++i) {
        tagged::store(links_.flow.mailboxes + (links_.clock.target(shifted(one, some[i]).far) + word), bits[i],
                      links_.clock.target_tag(links_.epoch()));
      }
    } else {
      INTERBLOCK_UNROLL
      for (u32 i = 0; i < chunk; ++i)
        write_payload(in_slot(one, word, some[i]) - one.slot() + one.far, bits[i], one.is_wide());
    }
  }

  data_links<step_clock, block_group> links_;
};

}  // namespace interblock::detail
