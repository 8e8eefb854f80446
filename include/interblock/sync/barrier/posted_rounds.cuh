// Posted rounds: values of any size go through ordinary memory, ordered by counted rounds. This is the general way,
// which works for every team and after any member has left.
//
// Each member writes its value into its *slot*, goes through a counted round, and then reads the slots of the others.
// There are two sets of slots, one for each of the counted rounds' two words. A set is written before its round, and
// read between that round and the next. So the slots need no tags and no zeroing.
//
// In a large team, reading every slot would take too long. So a reduction goes up a tree of radix 32, with a counted
// round for each level. The first member under a node combines the node's children and writes the node's slot, and
// every member combines the top level. No member thus reads more than 32 slots for a level. Members that have left are
// passed over, and their marks say which those are.
#pragma once

#include <interblock/sync/barrier/counted_rounds.cuh>

namespace interblock::detail {

/// Up to 32 neighbouring slots of a round that is over.
struct slot_run {
  const u8* first;
  u32 spacing;  // in bytes
  u32 filled;   // a bit for each slot that holds a value

  /// Where element `e` of a slot lies. A slot is aligned to 16 bytes, even if `T` asks for more.
  template <class T>
  static INTERBLOCK_DEVICE void* element(const u8* slot, usize e) {
    return assume_aligned<(alignof(T) < sizeof(u128) ? alignof(T) : sizeof(u128))>(slot + e * sizeof(T));
  }

  template <class T>
  [[nodiscard]] INTERBLOCK_DEVICE storage<T> load(int slot, usize e) const {
    storage<T> value;
    INTERBLOCK_MEMCPY(static_cast<void*>(&value), element<T>(first + usize{spacing} * slot, e), sizeof(T));
    return value;
  }

  /// Combines element `e` of the filled slots, from first to last.
  template <class T, class Combine>
  INTERBLOCK_DEVICE storage<T> fold(usize e, Combine& combine) const {
    const int start = __ffs(static_cast<int>(filled)) - 1;
    const int end = 32 - __clz(static_cast<int>(filled));
    storage<T> total = load<T>(start, e);
    INTERBLOCK_UNROLL_BY_4
    for (int slot = start + 1; slot < end; ++slot) {
      const storage<T> next = load<T>(slot, e);
      if ((filled >> slot & 1) != 0) total.set(combine(total.value, next.value));
    }
    return total;
  }
};

/// One thread's state for the posted rounds. Which set of slots comes next is part of the state of the `counted`
/// rounds.
template <class Group>
class posted_rounds {
  using member = membership<Group>;
  static constexpr u32 radix = 32;

 public:
  INTERBLOCK_DEVICE explicit posted_rounds(const member& me) : slots_(me.slots()) {}

  /// Posts the elements `source(0)` to `source(count - 1)`, and goes up the tree. Returns the slots of the top level,
  /// which the caller folds.
  template <class T, class Source, class Combine>
  INTERBLOCK_DEVICE outcome<slot_run> reduce(member& me, counted_rounds<Group>& counted, usize count, Source source,
                                             Combine& combine, u32 signature) const {
    fill<T>(me, slot(me, counted.parity(), me.number), count, source);
    INTERBLOCK_NO_UNROLL
    for (u32 span = 1;; span *= radix, ++me.arrival) {  // each slot of this level stands for `span` members
      const outcome<tally> round = counted.gather(me, signature);
      if (!round) return {{}, false};
      const bool all_stay = round.value.members == me.team_size;
      const u32 start = me.number & ~(span * radix - 1);  // the first member under this member's node
      if (span * radix >= me.team_size) {
        me.arrival -= me.arrival % most_levels;  // the next round counts on from this round's first arrival
        return {children(me, counted.parity() ^ 1, 0, span, all_stay), true};
      }
      if (first_that_stays(me, start, me.number, all_stay) != me.number) continue;
      const slot_run below = children(me, counted.parity() ^ 1, start, span, all_stay);
      const auto node = [&](usize e) { return below.template fold<T>(e, combine).value; };
      fill<T>(me, slot(me, counted.parity(), start / (span * radix)), count, node);
    }
  }

  /// Member `from` writes the first slot, and all members read it.
  template <class T>
  INTERBLOCK_DEVICE outcome<T> broadcast(member& me, counted_rounds<Group>& counted, const T& value, u32 from,
                                         u32 signature) const {
    if (me.number == from) fill<T>(me, slot(me, counted.parity(), 0), 1, [&](usize /*e*/) { return value; });
    const outcome<tally> round = counted.gather(me, signature);
    if (!round) return {value, false};
    if (round.value.members != me.team_size && me.has_left(from))
      return {value, me.refuse(team_fault::no_sender, me.team_size, from)};
    return {slot_run{slot(me, counted.parity() ^ 1, 0), 0, 1}.template load<T>(0, 0).value, true};
  }

 private:
  [[nodiscard]] INTERBLOCK_DEVICE u8* slot(const member& me, u32 set, u32 index) const {
    return slots_ + (usize{set} * me.space.most_members + index) * me.space.value_spacing;
  }

  /// All threads of the group write a slot together.
  template <class T, class Source>
  static INTERBLOCK_DEVICE void fill(const member& me, u8* target, usize count, Source source) {
    for (usize e = me.thread(); e < count; e += me.group.size()) {
      const T value = source(e);
      INTERBLOCK_MEMCPY(slot_run::element<T>(target, e), &value, sizeof(T));
    }
  }

  /// The first member from `begin` on that has not left, or `end` if there is none before that.
  static INTERBLOCK_DEVICE u32 first_that_stays(const member& me, u32 begin, u32 end, bool all_stay) {
    INTERBLOCK_NO_UNROLL
    while (!all_stay && begin < end && me.has_left(begin)) ++begin;
    return begin;
  }

  /// The children of the node whose first member is `start`. Each child stands for `span` members, and its slot is
  /// filled unless all of those have left.
  [[nodiscard]] INTERBLOCK_DEVICE slot_run children(const member& me, u32 set, u32 start, u32 span,
                                                    bool all_stay) const {
    const u32 count = divide_up(me.team_size - start, span) < radix ? divide_up(me.team_size - start, span) : radix;
    u32 filled = first_lanes(static_cast<int>(count));
    INTERBLOCK_NO_UNROLL
    for (u32 i = 0; !all_stay && i < count; ++i) {
      const u32 begin = start + i * span;
      const u32 end = begin + span < me.team_size ? begin + span : me.team_size;
      if (first_that_stays(me, begin, end, false) == end) filled &= ~(1U << i);
    }
    return {slot(me, set, start / span), me.space.value_spacing, filled};
  }

  u8* slots_;
};

}  // namespace interblock::detail
