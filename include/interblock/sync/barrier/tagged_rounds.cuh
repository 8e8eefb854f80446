// Tagged rounds: a small value travels as the arrival, so that reading the values takes no further trip.
//
// Each member writes its value as tagged words, whose tag is [the number of the arrival 48 | signature 16]. A round is
// over for a member when it has seen the words of all members with that tag. Each thread of the group's whole warps
// polls the words of two members. The values are then combined in pairs within each warp, and warp after warp, which is
// the same order in every member. To keep the pollers of a word few, a member writes a copy for every 16 readers.
//
// The rounds use two sets of words in turn. A member writes only after it has read all values of the round before, and
// their writers had by then read the round before that. So no word is overwritten too soon. That needs no fence, since
// each word has one writer, and a reader checks the tag of every word.
//
// A member that leaves writes the *leave tag* into the set that comes next. All others see that tag in the same round.
// They repeat the round as a posted round, and never try a tagged round again. They do the same if the signatures of
// their calls differ, and the posted round then reports that.
#pragma once

#include <interblock/sync/barrier/membership.cuh>
#include <interblock/transport/tagged_words.cuh>

namespace interblock::detail {

/// One thread's state for the tagged rounds.
///
/// Each copy of the words holds both sets. A set holds the first words of the even members, then those of the odd
/// members, and then the second words in the same order. So neighbouring threads poll neighbouring words.
template <class Group>
class tagged_rounds {
  using member = membership<Group>;

 public:
  INTERBLOCK_DEVICE explicit tagged_rounds(const member& me)
      : usable_(!within_warp<Group> && me.team_size <= most_tagged_members &&
                pairs(me) <= (me.width() & ~(warp_threads - 1))),
        own_(copy_at(me, me.thread()) + me.number % 2 * pairs(me) + me.number / 2) {}

  /// The same for all members.
  [[nodiscard]] INTERBLOCK_DEVICE bool is_usable() const { return usable_; }

  /// Writes the leave tag. Relaxed: the counted round that takes the next round's place orders what the leaver wrote.
  INTERBLOCK_DEVICE void leave(const member& me) const {
    if (usable_ && me.thread() < tagged_copies_for(me.team_size)) tagged::store(words(me) + own_, 0, leave_tag);
  }

  /// A whole round. The result is false if the wait gave up, or if the caller must make a posted round instead.
  template <bool Publishes, class T, class Combine>
  INTERBLOCK_DEVICE outcome<T> all_reduce(member& me, const T& value, Combine& combine, u32 signature) {
    constexpr u32 most_warps = most_tagged_members / 2 / warp_threads;
    const u64 tag = me.arrival << signature_bits | signature >> (32 - signature_bits);
    u64* results = shared_buffer<Group, most_warps * words_of<T>>();
    const u32 warps = divide_up(pairs(me), warp_threads);
    const u32 warp = me.thread() / warp_threads;

    me.group.sync();
    if (warp == 0) post<Publishes>(me, from_first_lane(value).value, tag);
    bool came = true;
    bool whole = true;
    if (warp < warps) {
      storage<T> mine;
      whole = read_and_fold<Publishes>(me, mine, came, combine, tag);
      INTERBLOCK_UNROLL
      for (u32 w = 0; w < words_of<T>; ++w) {
        if (me.thread() % warp_threads == 0) results[warp * words_of<T> + w] = pieces_of<T>::read(&mine, w);
      }
    }
    const bool broken = any_failed(me.group, !whole);
    u64 parts[most_warps * words_of<T>];  // are read while the votes are being counted
    INTERBLOCK_UNROLL
    for (u32 w = 0; w < most_warps * words_of<T>; ++w) parts[w] = platform::load_here(results + w);
    if (INTERBLOCK_UNLIKELY(broken)) {
      usable_ = false;
      me.end_round(!me.group.any(!came));
      return {value, false};
    }

    set_ = most_tagged_words * me.team_size - set_;
    storage<T> total = read_buffer<T>(parts);
    INTERBLOCK_UNROLL
    for (u32 later = 1; later < most_warps; ++later) {
      if (later < warps) total.set(combine(total.value, read_buffer<T>(parts + later * words_of<T>).value));
    }
    return {total.value, true};
  }

 private:
  static constexpr u64 leave_tag = ~u64{0};
  static constexpr int signature_bits = 16;

  /// The number of threads that poll.
  static INTERBLOCK_DEVICE u32 pairs(const member& me) { return divide_up<u32>(me.team_size, 2); }

  static INTERBLOCK_DEVICE u32 copy_at(const member& me, u32 i) { return i * 2 * most_tagged_words * me.team_size; }

  /// The first copy of the coming round's set.
  [[nodiscard]] INTERBLOCK_DEVICE u128* words(const member& me) const {
    return me.template zeroed_at<u128>(me.space.tagged_at) + set_;
  }

  /// Each of the group's first threads writes one copy of the member's value.
  template <bool Publishes, class T>
  INTERBLOCK_DEVICE void post(const member& me, const T& value, u64 tag) const {
    if (me.thread() >= tagged_copies_for(me.team_size)) return;
    chaos_delay(me.arrival, me.number + me.thread());
    if constexpr (Publishes) platform::fence_release();  // edge "posted": publishes to read_and_fold()
    tagged::write(words(me) + own_, value, tag, /*spacing=*/me.team_size);
    if (me.thread() == 0) me.mark();
  }

  /// A warp waits for the values of its 64 members. Returns whether it has them all, and then leaves their combination
  /// in `first` of lane 0. `came` becomes false if the wait gave up.
  template <bool Publishes, class T, class Combine>
  INTERBLOCK_DEVICE bool read_and_fold(const member& me, storage<T>& first, bool& came, Combine& combine,
                                       u64 own_tag) const {
    const bool has_two = 2 * me.thread() + 1 < me.team_size;
    const u128* even = words(me) + copy_at(me, me.number / readers_of_a_copy) + me.thread();
    const u128* odd = even + (has_two ? pairs(me) : 0);
    storage<T> second;
    u64 tags[2] = {};
    // The wait also ends at a leave tag, or at the value of another call. Such a member may write fewer words than this
    // call expects, so only the tag of its first word counts.
    const auto has_arrived = [&](const u128* word, storage<T>& into, u64& tag) {
      bool has_rest = true;
      INTERBLOCK_UNROLL
      for (u32 w = 0; w < words_of<T>; ++w) {
        const u128 seen = tagged::load(word + w * me.team_size);
        pieces_of<T>::write(&into, w, tagged::piece(seen));
        if (w == 0) tag = tagged::tag(seen);
        has_rest = has_rest && (w == 0 || tagged::tag(seen) == own_tag || tag != own_tag);
      }
      return has_rest && ((tag ^ own_tag) >> signature_bits == 0 || tag == leave_tag);
    };
    const auto ready = [&] {
      const bool has_first = has_arrived(even, first, tags[0]);  // both are polled in one trip
      return has_arrived(odd, second, tags[1]) && has_first;
    };
    bool whole = true;
    if (me.thread() < pairs(me)) {
      // counted_rounds::arrive_and_idle() says why a member does not poll at once.
      if (me.team_size > readers_of_a_copy) platform::idle_for(Publishes ? 200 : 400);
      chaos_delay(me.arrival, ~me.number);
      came = me.wait_for_others(ready);
      whole = came && tags[0] == own_tag && tags[1] == own_tag;
    }
    if constexpr (Publishes) platform::fence_acquire();  // edge "posted": receives from post()
    if (__all_sync(all_lanes, static_cast<int>(whole)) == 0) return false;
    if (has_two) first.set(combine(first.value, second.value));
    fold_lanes(first, me.thread() % warp_threads, pairs(me) - (me.thread() & ~(warp_threads - 1)), combine);
    return true;
  }

  bool usable_;
  u32 own_;      // the word that this thread writes, counted from words()
  u32 set_ = 0;  // where the coming round's set starts within a copy
};

}  // namespace interblock::detail
