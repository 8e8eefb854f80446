// Counted rounds: the plain barrier, which can also add up a 32-bit integer.
//
// To arrive, a member makes a release fence and adds to a counter. It then polls until the counter shows that all have
// arrived, and makes an acquire fence. A counter is one word, [sum 32 | leavers 16 | arrivals 16].
//
// Resetting a counter would take a barrier of its own. So a counter is never reset, and may wrap: a member subtracts
// the value that the word had when the round began. That value must be the same for all, although a quick member may
// already arrive at the next round while a slow member still polls. So the rounds use two words in turn. Nobody adds to
// a word again until all have arrived at the round between. Every member therefore reads the same final value, and
// learns the same sum and the same number of leavers from it.
//
// L2 serves one access to a line at a time, so one counter would be slow for a large team. Its members are dealt out to
// *shards*, and each shard's counter has several copies. A member adds to all copies of its own shard, and polls one
// copy of every shard. Unlike a tree of counters, that takes a single fence. Each of the group's first threads adds to
// one copy and polls one shard. The rest of their warp repeats those polls, so that the lanes need not rejoin.
//
// Members that make different calls must not take each other's arrivals for a round. So in every round but an integer
// sum, each member adds the *signature* of its call to the sum, and checks that all others have added the same. That
// takes no further access.
#pragma once

#include <interblock/sync/barrier/membership.cuh>

namespace interblock::detail {

/// What a counted round has gathered.
struct tally {
  u32 sum;
  u32 members;  // that have not left
};

/// One thread's state for the counted rounds. It has a meaning only in the group's first warp, but for `parity()`.
template <class Group>
class counted_rounds {
  using member = membership<Group>;

 public:
  INTERBLOCK_DEVICE explicit counted_rounds(const member& me) : shards_(count_shards(me)) {
    const u32 polled_shard = me.thread() & (shards_ - 1);
    const int polled_at = place_of(polled_shard, me.number / shards_ % copies_);
    const int added_at = place_of(me.number & (shards_ - 1), me.thread() & (copies_ - 1));
    const u32 members = (me.team_size + shards_ - 1 - polled_shard) / shards_;
    polled_ = me.template zeroed_at<u64>(0) + polled_at;
    shard_ = (added_at - polled_at) * 0x10000 + static_cast<int>(members);
  }

  /// The first half of a round. The group has just passed a barrier, so the fence publishes the writes of all threads.
  INTERBLOCK_DEVICE void arrive(const member& me, u32 addend, bool leaves = false) const {
    if (me.thread() >= copies_) return;
    chaos_delay(me.arrival, me.number + me.thread());
    platform::fence_release();  // edge "arrived": publishes to poll(), through the additions of the shard's others
    platform::add_relaxed(polled_ + (shard_ >> 16), u64{addend} << 32 | (leaves ? 0x10001 : 1));
    if (me.thread() == 0 && !leaves) me.mark();
  }

  /// The second half. Tells all threads of the group whether the round is over.
  template <form Form>
  INTERBLOCK_DEVICE bool wait(member& me, u32 signature) {
    const bool polls = me.thread() < warp_threads;
    u64 seen = 0;
    const bool came = !polls || poll<Form>(me, seen);
    if (Form == form::trying && any_failed(me.group, !came)) return false;
    const bool over = !any_failed(me.group, polls && !(came && is_signed(seen, signature)));
    if (over) advance(seen);
    return me.end_round(over);
  }

  /// A whole round.
  INTERBLOCK_DEVICE bool sync(member& me, u32 signature) {
    me.group.sync();
    if (me.thread() < warp_threads) arrive_and_idle(me, signature);
    u64 seen = 0;
    if (!fast_paths || INTERBLOCK_UNLIKELY(!ends_as_expected(me, signature, seen)))
      return wait<form::waiting>(me, signature);
    swap_words(seen);
    return true;
  }

  /// A whole round that gives all threads its tally. The first thread's `addend` is the member's share of the sum if
  /// the round is `Summed`, and otherwise the signature of the call.
  template <bool Summed = false>
  INTERBLOCK_DEVICE outcome<tally> gather(member& me, u32 addend) {
    const auto work = [&](storage<tally>& total) {
      u64 seen = 0;
      bool ok = true;
      if (me.thread() < warp_threads) {
        if (INTERBLOCK_UNLIKELY(copies_ != 1)) addend = from_first_lane(addend).value;
        arrive_and_idle(me, addend);
        ok = poll<form::waiting>(me, seen);
        if constexpr (!Summed) ok &= is_signed(seen, addend);
      }
      const u32 sum = static_cast<u32>((seen - before_) >> 32);
      advance(seen);
      total.value = over_shards(me, sum);
      return ok;
    };
    const outcome<tally> result = agree<tally, form::trying>(me.group, work, me.buffer);
    me.end_round(result.ok);
    return result;
  }

  /// Adds up the threads' `sum`s and counts the members, over all shards. Only the first thread gets the totals.
  [[nodiscard]] INTERBLOCK_DEVICE tally over_shards(const member& me, u32 sum = 0) const {
    tally mine{sum, staying()};
    INTERBLOCK_NO_UNROLL
    for (u32 step = 1; step < shards_ && me.thread() < shards_; step *= 2) {
      mine.sum += __shfl_xor_sync(first_lanes(shards_), mine.sum, static_cast<int>(step));
      mine.members += __shfl_xor_sync(first_lanes(shards_), mine.members, static_cast<int>(step));
    }
    return mine;
  }

  /// Which of the two words the coming round uses.
  [[nodiscard]] INTERBLOCK_DEVICE u32 parity() const { return reinterpret_cast<u64>(polled_) / sizeof(u64) % 2; }

 protected:
  u64 before_ = 0;  // what the polled word holds at the start of the coming round
  u64 other_ = 0;   // and the same for the round after that

 private:
  /// Every shard needs a thread that polls it, so a small group has fewer shards.
  static INTERBLOCK_DEVICE u32 count_shards(const member& me) {
    const u32 most = 1U << (31 - __clz(static_cast<int>(me.width())));
    return shards_for(me.team_size) < most ? shards_for(me.team_size) : most;
  }

  /// Where a counter lies, in words from the first counter.
  [[nodiscard]] INTERBLOCK_DEVICE int place_of(u32 shard, u32 copy) const {
    return static_cast<int>((shard * copies_ + copy) * (counter_spacing / sizeof(u64)));
  }

  /// How many members of the polled shard have not left.
  [[nodiscard]] INTERBLOCK_DEVICE u32 staying() const { return static_cast<u16>(shard_); }

  /// Whether all members of the polled shard have added `signature`, but for those that leave in this round.
  [[nodiscard]] INTERBLOCK_DEVICE bool is_signed(u64 seen, u32 signature) const {
    const u64 gained = seen - before_;
    return static_cast<u32>(gained >> 32) == signature * (staying() - (static_cast<u32>(gained) >> 16));
  }

  /// A poll that overtakes the arrivals delays them in L2, and must be repeated, which costs a further trip. So a
  /// member idles for about as many cycles as the arrivals take to travel, before it polls.
  INTERBLOCK_DEVICE void arrive_and_idle(const member& me, u32 addend) const {
    arrive(me, addend);
    platform::idle_for(shards_ <= 4 ? 140 : 60 * shards_);
  }

  /// Fast path: as a rule a round ends soon, nobody leaves, and all have made the same call. The final value of the
  /// counter is then known before the first poll, so that one comparison takes the place of all checks. Instructions
  /// after the last poll are dear, since all blocks of an SM issue them at the same moment.
  ///
  /// Returns whether that was so, with the final value in `seen`. In any other case `wait` starts afresh. That is sound
  /// because the counter keeps its final value until this member has arrived at the next round.
  INTERBLOCK_DEVICE bool ends_as_expected(const member& me, u32 signature, u64& seen) const {
    u64 expected = seen;  // so the other warps vote yes
    if (me.thread() < warp_threads) {
      expected = before_ + staying() * (u64{signature} << 32 | 1);
      chaos_delay(me.arrival, ~me.number);
      const auto ready = [&] { return static_cast<u16>((seen = platform::load_relaxed(polled_)) ^ expected) == 0; };
      wait_in_warp<form::waiting>(me.group, ready, /*wait_alone=*/[] { return false; });
      platform::fence_acquire();  // edge "arrived": receives from arrive()
    }
    return count_votes(me.group, seen == expected) == me.group.size();
  }

  /// The group's first warp waits until all members have arrived. Each lane leaves its shard's final value in `seen`.
  template <form Form>
  INTERBLOCK_DEVICE bool poll(const member& me, u64& seen) {
    const auto is_over = [&](u64 before) {
      return static_cast<u16>((seen = platform::load_relaxed(polled_)) - before) == staying();
    };
    const auto wait_alone = [&] {
      // A long wait needs the registers of these two words. If the compiler had to spill them, it would do so in every
      // round. So they go to local memory here, where only a slow round pays for it.
      const volatile u64 set_aside[] = {before_, other_};
      const bool came = me.template wait_for_others<Form>([&] { return is_over(set_aside[0]); });
      before_ = set_aside[0];
      other_ = set_aside[1];
      return came;
    };
    chaos_delay(me.arrival, ~me.number);
    const bool ok = wait_in_warp<Form>(me.group, [&] { return is_over(before_); }, wait_alone);
    platform::fence_acquire();  // edge "arrived": receives from arrive()
    return ok;
  }

  /// Takes the leavers of a round that ended with the value `seen` off the shard, and moves on to the next round.
  INTERBLOCK_DEVICE void advance(u64 seen) {
    shard_ -= static_cast<int>(static_cast<u32>(seen - before_) >> 16);
    swap_words(seen);
  }

  INTERBLOCK_DEVICE void swap_words(u64 seen) {
    before_ = other_;
    other_ = seen;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): one instruction, and no register for the parity
    polled_ = reinterpret_cast<u64*>(reinterpret_cast<u64>(polled_) ^ sizeof(u64));
  }

  u32 shards_;
  u32 copies_ = copies_for(shards_);
  u64* polled_;  // the word that this thread polls in the coming round

  // [the distance from `polled_` to the word that this thread adds to 16 | staying() 16]. In two registers these would
  // make a kernel that fills the SMs spill, and reloading a spilled value after an acquire fence takes a trip to L2.
  int shard_;
};

}  // namespace interblock::detail
