// Added rounds: L2 adds up floating-point values, in the same words that count the arrivals.
//
// Atomic additions of floating-point numbers would give bits that depend on the order of arrival. So a member cuts its
// value into fixed-point digits (fixed_point.cuh), which add up without rounding. Each digit has a counter,
//
//     [sum of digits 40 | approvals 8 | objections 8 | arrivals 8]
//
// and one of the group's first threads adds to it and polls it. The counters share a line, so one access of the warp
// reaches them all, and the sum is there as soon as the last member has arrived.
//
// As in the counted rounds, the counters are never reset, and the rounds use two sets of them in turn. A thread adds to
// a counter again only when it has seen all members arrive at the same digit of the other set, and they did so after
// they had read this counter. So every member reads the same final value, without a fence.
//
// Fixed point cannot hold every sum. A sum is *void* if some counter has an objection and no approval:
//
//     digit 0    A value that is not zero objects, and a large enough value approves. So the sum is void if all values
//                are so small that the bits below the lowest digit could matter.
//     digit 1    Both fields count how many members made which kind of call. The sum is void unless all made the same.
//     the rest   A value that is too large or not finite objects.
//
// A member that leaves objects in every digit. All members see a void sum in the same round. They repeat that round as
// a posted round, and never try an added round again.
//
// The bits of such a sum differ from those of a posted round. So this is no fast path, and `fast_paths` leaves it on.
#pragma once

#include <interblock/sync/barrier/fixed_point.cuh>
#include <interblock/sync/barrier/membership.cuh>

namespace interblock::detail {

/// One thread's state for the added rounds.
template <class Group>
class added_rounds {
  using member = membership<Group>;

 public:
  INTERBLOCK_DEVICE explicit added_rounds(const member& me)
      : usable_(me.team_size <= most_adding_members && me.width() >= warp_threads) {}

  /// The same for all members.
  [[nodiscard]] INTERBLOCK_DEVICE bool is_usable() const { return usable_; }

  /// Makes the next sum void. Relaxed: the counted round that takes its place orders what the leaver wrote.
  INTERBLOCK_DEVICE void leave(const member& me) const {
    if (usable_ && me.thread() < digit_place::count) platform::add_relaxed(counter(me), objection + 1);
  }

  /// A whole round, for a `value` that was a `T`. The result is false if the wait gave up, or if the caller must make a
  /// posted round instead.
  template <bool Publishes, class T>
  INTERBLOCK_DEVICE outcome<double> sum(member& me, double value) {
    constexpr u32 call = (Publishes ? approval : 0) | (sizeof(T) == sizeof(double) ? objection : 0);
    bool came = true;
    const auto work = [&](storage<double>& total) {
      if (me.thread() >= warp_threads) return true;
      value = from_first_lane(value).value;
      const u32 digit = me.thread() % digit_place::count;
      const digit_place place{digit};
      const u64 addend = static_cast<u64>(place.digit_of(value)) << sum_shift | votes_of(value, digit, call) | 1;
      u64 gained = 0;
      came = add_and_poll<Publishes>(me, addend, gained);
      const bool stands = is_valid(static_cast<u16>(gained / objection), digit, call / u32{objection} * me.team_size);
      total.value = place.worth_of(static_cast<standard::int64_t>(gained) >> sum_shift);
      INTERBLOCK_UNROLL
      for (u32 step = 1; step < digit_place::count; step *= 2)
        total.value += __shfl_down_sync(all_lanes, total.value, step);
      return came && stands;
    };
    const outcome<double> result = agree<double, form::trying>(me.group, work, me.buffer);
    if (INTERBLOCK_UNLIKELY(!result.ok)) {
      usable_ = false;
      me.end_round(!me.group.any(!came));
    }
    return result;
  }

 private:
  static constexpr u64 objection = 1 << 8;
  static constexpr u64 approval = 1 << 16;
  static constexpr int sum_shift = 24;

  /// The calling thread's counter in the coming round.
  [[nodiscard]] INTERBLOCK_DEVICE u64* counter(const member& me) const {
    return me.template zeroed_at<u64>(me.space.digits_at) + (set_ + me.thread() % digit_place::count);
  }

  /// What a member adds to the objections and approvals of `digit`, by the table at the top of this file.
  static INTERBLOCK_DEVICE u32 votes_of(double value, u32 digit, u32 call) {
    const u32 of_size = (digit_place::is_zero(value) ? 0 : objection) | (digit_place::is_large(value) ? approval : 0);
    const u32 of_fit = digit_place::fits(value) ? 0 : objection;
    return digit == 0 ? of_size : digit == 1 ? call : of_fit;
  }

  /// Whether the `votes` of a `digit`, [approvals 8 | objections 8], let the sum stand. Those of digit 1 must equal
  /// `same_calls`. Those of any other digit must be 256 or more, or else 0. Both tests are made as one test of a range
  /// that may wrap, because they follow the last poll, where each instruction lengthens the round.
  static INTERBLOCK_DEVICE bool is_valid(u32 votes, u32 digit, u32 same_calls) {
    return static_cast<u16>(votes - (digit == 1 ? same_calls : 0x100)) <= (digit == 1 ? 0 : 0xFF00);
  }

  /// The group's first warp arrives, and waits for the others. Each lane learns what its counter has `gained`.
  template <bool Publishes>
  INTERBLOCK_DEVICE bool add_and_poll(const member& me, u64 addend, u64& gained) {
    u64* word = counter(me);
    chaos_delay(me.arrival, me.number + me.thread());
    if constexpr (Publishes) platform::fence_release();  // edge "added": publishes through the others' additions
    if (me.thread() < digit_place::count) platform::add_relaxed(word, addend);
    if (me.thread() == 0) me.mark();
    platform::idle_for(Publishes ? 190 : 240);  // counted_rounds::arrive_and_idle() says why
    chaos_delay(me.arrival, ~me.number);
    const u64 before = before_;
    const auto ready = [&] { return static_cast<u8>(gained = platform::load_relaxed(word) - before) == me.team_size; };
    const bool came = me.wait_for_others(ready);
    if constexpr (Publishes) platform::fence_acquire();  // edge "added": receives from every member's addition
    before_ = other_;
    other_ = before + gained;
    set_ ^= digit_place::count;
    return came;
  }

  bool usable_;
  u64 before_ = 0;  // what this thread's counter holds at the start of the coming round
  u64 other_ = 0;   // and the same for the round after that
  u32 set_ = 0;     // where the coming round's set of counters starts
};

}  // namespace interblock::detail
