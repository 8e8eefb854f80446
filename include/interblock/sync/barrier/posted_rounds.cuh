// A team's rounds in which values of any size go through ordinary memory, behind the counters.
#pragma once

#include <interblock/sync/barrier/tagged_rounds.cuh>

namespace interblock::detail {

/// Each of a round's two words has a slot for every member. Slots are written before the round, and read between it and
/// the next, so they need no tags and no clearing.
///
/// A reduction climbs a tree of radix 32, with a round for each level. The first member under a node fills its slot,
/// and every member reads the top level. So no member reads more than 32 slots in a round.
template <class Group>
class posted_rounds : public tagged_rounds<Group> {
  using base = tagged_rounds<Group>;
  static constexpr u32 radix = 32;

 public:
  using base::base;

 protected:
  using base::group_;
  using base::member_;
  using base::size_;
  using base::thread;

  /// Up to 32 neighbouring slots of a round that is over.
  struct run {
    const u8* first;
    u32 spacing;
    u32 filled;  // a bit for each

    template <class T, class Combine>
    INTERBLOCK_DEVICE storage<T> fold(usize element, Combine& combine) const {
      const int start = __ffs(static_cast<int>(filled)) - 1;
      const int end = static_cast<int>(radix) - __clz(static_cast<int>(filled));
      storage<T> total = load<T>(first + usize{spacing} * start, element);
      INTERBLOCK_UNROLL_BY_4
      for (int slot = start + 1; slot < end; ++slot) {
        const storage<T> next = load<T>(first + usize{spacing} * slot, element);
        if ((filled >> slot & 1) != 0) total.set(combine(total.value, next.value));
      }
      return total;
    }
  };

  template <class T>
  INTERBLOCK_DEVICE bool has_room_for(usize count) {
    const u32 most = this->space_.most_bytes;
    return count <= most / sizeof(T) || this->refuse(team_fault::too_many_bytes, count * sizeof(T), most);
  }

  /// Posts `source(0)` to `source(count - 1)`, and climbs to the top level. The caller has counted the arrival.
  template <class T, class Source, class Combine>
  INTERBLOCK_DEVICE outcome<run> climb(usize count, Source source, Combine& combine, u32 signature) {
    fill<T>(member_, count, source);
    INTERBLOCK_NO_UNROLL
    for (u32 span = 1;; span *= radix, ++this->arrivals_) {
      const outcome<tally> round = this->gather(signature);
      if (!round) return {{}, false};
      const bool all_stay = round.value.members == size_;
      const u32 start = member_ & ~(span * radix - 1);
      if (span * radix >= size_) return {run_from(0, span, all_stay), true};
      if (first_that_stays(start, member_, all_stay) != member_) continue;
      const run below = run_from(start, span, all_stay);
      fill<T>(start / (span * radix), count, [&](usize e) { return below.template fold<T>(e, combine).value; });
    }
  }

  template <class T>
  INTERBLOCK_DEVICE outcome<T> spread(const T& value, u32 from, u32 signature) {
    if (member_ == from) fill<T>(0, 1, [&](usize /*element*/) { return value; });
    const outcome<tally> round = this->gather(signature);
    const bool left = round && round.value.members != size_ && this->has_left(from);
    if (!round || (left && !this->refuse(team_fault::no_sender, size_, from))) return {value, false};
    return {load<T>(slot(this->parity() ^ 1, 0), 0).value, true};
  }

 private:
  template <class T>
  static constexpr usize alignment_of = alignof(T) < sizeof(u128) ? alignof(T) : sizeof(u128);

  template <class T>
  static INTERBLOCK_DEVICE storage<T> load(const u8* from, usize element) {
    storage<T> value;
    INTERBLOCK_MEMCPY(static_cast<void*>(&value), __builtin_assume_aligned(from + element * sizeof(T), alignment_of<T>),
                      sizeof(T));
    return value;
  }

  [[nodiscard]] INTERBLOCK_DEVICE u8* slot(u32 parity, u32 index) const {
    const team_space& space = this->space_;
    return this->template persistent<u8>(group_) + this->i_ * space.persistent_bytes +
           (usize{parity} * space.most_members + index) * space.value_spacing;
  }

  /// Writes a slot of the coming round.
  template <class T, class Source>
  INTERBLOCK_DEVICE void fill(u32 index, usize count, Source source) const {
    for (usize e = thread(); e < count; e += group_.size()) {
      const T value = source(e);
      INTERBLOCK_MEMCPY(__builtin_assume_aligned(slot(this->parity(), index) + e * sizeof(T), alignment_of<T>), &value,
                        sizeof(T));
    }
  }

  /// Returns `end` if there is none.
  [[nodiscard]] INTERBLOCK_DEVICE u32 first_that_stays(u32 member, u32 end, bool all_stay) const {
    INTERBLOCK_NO_UNROLL
    while (!all_stay && member < end && this->has_left(member)) ++member;
    return member;
  }

  /// The slots of the last round for the members from `start` on, each of which stands for `span` of them.
  [[nodiscard]] INTERBLOCK_DEVICE run run_from(u32 start, u32 span, bool all_stay) const {
    const u32 slots = divide_up(size_ - start, span) < radix ? divide_up(size_ - start, span) : radix;
    u32 filled = first_lanes(static_cast<int>(slots));
    INTERBLOCK_NO_UNROLL
    for (u32 i = 0; !all_stay && i < slots; ++i) {
      const u32 begin = start + i * span;
      const u32 end = begin + span < size_ ? begin + span : size_;
      if (first_that_stays(begin, end, false) == end) filled &= ~(1U << i);
    }
    return {slot(this->parity() ^ 1, start / span), this->space_.value_spacing, filled};
  }
};

}  // namespace interblock::detail
