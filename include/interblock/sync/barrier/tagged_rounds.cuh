// A team's rounds in which small values travel with the arrivals, so that reading them takes no further trip.
#pragma once

#include <interblock/sync/barrier/added_rounds.cuh>

namespace interblock::detail {

/// Each member posts its value under the number of the round, and a round is over for whoever has seen all of them.
/// These rounds take two sets of words in turn. A member posts only after it has read the round before, so no word is
/// overwritten too soon; and since each has one writer and is validated, that needs no fence.
///
/// A member that leaves says so in the set that comes next. All others then see that in the same round, make it a
/// counted one, and do not try again. They do the same if the signatures of their calls differ, which are part of the
/// tags, and the counted round then reports it.
template <class Group>
class tagged_rounds : public added_rounds<Group> {
  using base = added_rounds<Group>;

 public:
  using base::base;

 protected:
  using base::group_;
  using base::member_;
  using base::size_;
  using base::thread;

  [[nodiscard]] INTERBLOCK_DEVICE bool can_tag() const { return !within_warp<Group> && tagging_; }

  INTERBLOCK_DEVICE void say_farewell() const {
    if (can_tag() && thread() < tagged_copies_for(size_)) {
      tagged::store(words() + own_, 0, farewell);  // relaxed: the counters order the round
    }
  }

  /// False if the wait gave up, or if someone has left: the round then has not begun.
  template <bool Publishes, class T, class Combine>
  INTERBLOCK_DEVICE outcome<T> exchange(const T& value, Combine& combine, u32 signature) {
    const u64 tag = this->arrivals_ << signature_bits | signature >> (32 - signature_bits);
    constexpr u32 most_warps = most_tagged_members / 2 / warp_threads;
    u64* results = shared_buffer<Group, most_warps * words_of<T>>();
    const u32 warps = divide_up(pairs(), warp_threads);
    const u32 warp = thread() / warp_threads;

    group_.sync();
    post<Publishes>(value, tag);
    bool ok = true;
    bool whole = true;
    if (warp < warps) {
      storage<T> mine;
      whole = read_and_fold<Publishes>(mine, ok, combine, tag);
      INTERBLOCK_UNROLL
      for (u32 w = 0; w < words_of<T>; ++w) {
        if (thread() % warp_threads == 0) results[warp * words_of<T> + w] = pieces_of<T>::read(&mine, w);
      }
    }
    const bool broken = any_failed(group_, !whole);
    u64 parts[most_warps * words_of<T>];
    INTERBLOCK_UNROLL
    for (u32 w = 0; w < most_warps * words_of<T>; ++w) parts[w] = platform::load_here(results + w);
    if (INTERBLOCK_UNLIKELY(broken)) {
      tagging_ = false;
      this->keep_on(!group_.any(!ok));
      return {value, false};
    }

    set_ = most_tagged_words * size_ - set_;
    storage<T> total = read_buffer<T>(parts);
    INTERBLOCK_UNROLL
    for (u32 later = 1; later < most_warps; ++later) {
      if (later < warps) total.set(combine(total.value, read_buffer<T>(parts + later * words_of<T>).value));
    }
    return {total.value, true};
  }

 private:
  static constexpr u64 farewell = ~u64{0};
  static constexpr int signature_bits = 16;

  /// Each thread of the group's whole warps reads a pair of members.
  [[nodiscard]] INTERBLOCK_DEVICE u32 pairs() const { return divide_up<u32>(size_, 2); }

  /// A copy has both sets. A set has the first words of the even members, those of the odd ones, and then the second
  /// words.
  [[nodiscard]] INTERBLOCK_DEVICE u32 copy_at(u32 copy) const { return copy * 2 * most_tagged_words * size_; }
  [[nodiscard]] INTERBLOCK_DEVICE u128* words() const {
    return this->template zeroed_at<u128>(this->space_.tagged_at) + set_;
  }

  /// The group's first threads each write one copy.
  template <bool Publishes, class T>
  INTERBLOCK_DEVICE void post(const T& value, u64 tag) const {
    if (thread() >= warp_threads) return;
    storage<T> mine;
    mine.set(value);
    mine = shuffled(mine, [](u32 bits) { return __shfl_sync(~0U, bits, 0); });
    if (thread() >= tagged_copies_for(size_)) return;
    chaos_delay(this->arrivals_, member_ + thread());
    if constexpr (Publishes) platform::fence_release();  // edge "posted": publishes to read_and_fold()
    INTERBLOCK_UNROLL
    for (u32 w = 0; w < words_of<T>; ++w) {
      tagged::store(words() + own_ + w * size_, pieces_of<T>::read(&mine, w), tag);
    }
    if (thread() == 0) this->mark(false);
  }

  /// A warp's part. Returns whether it has all values, and then leaves their combination in `first` of lane 0.
  template <bool Publishes, class T, class Combine>
  INTERBLOCK_DEVICE bool read_and_fold(storage<T>& first, bool& ok, Combine& combine, u64 own_tag) const {
    const bool has_two = 2 * thread() + 1 < size_;
    const u128* even = words() + copy_at(member_ / readers_of_a_copy) + thread();
    const u128* odd = even + (has_two ? pairs() : 0);
    storage<T> second;
    u64 tags[2] = {};
    // A farewell, or the value of another call, counts as there. The first word tells.
    const auto look = [&](const u128* word, storage<T>& into, u64& tag) {
      bool rest_there = true;
      INTERBLOCK_UNROLL
      for (u32 w = 0; w < words_of<T>; ++w) {
        const u128 seen = platform::load_relaxed(word + w * size_);
        pieces_of<T>::write(&into, w, long_tag::piece(seen));
        if (w == 0) tag = long_tag::tag(seen);
        rest_there = rest_there && (w == 0 || long_tag::tag(seen) == own_tag || tag != own_tag);
      }
      return rest_there && ((tag ^ own_tag) >> signature_bits == 0 || tag == farewell);
    };
    const auto ready = [&] {
      const bool has_first = look(even, first, tags[0]);
      return look(odd, second, tags[1]) && has_first;
    };
    bool whole = true;
    if (thread() < pairs()) {
      if (size_ > readers_of_a_copy) platform::idle_for(Publishes ? 200 : 400);  // as in hold_back_for()
      ok = this->template await_members<form::waiting>(ready);
      whole = ok && tags[0] == own_tag && tags[1] == own_tag;
    }
    if constexpr (Publishes) platform::fence_acquire();  // edge "posted": receives from post()
    if (__all_sync(~0U, static_cast<int>(whole)) == 0) return false;
    if (has_two) first.set(combine(first.value, second.value));
    fold_lanes(first, thread() % warp_threads, pairs() - (thread() & ~(warp_threads - 1)), combine);
    return true;
  }

  bool tagging_ = size_ <= most_tagged_members && pairs() <= (this->width() & ~(warp_threads - 1));
  u32 own_ = copy_at(thread()) + member_ % 2 * pairs() + member_ / 2;  // the word that this thread posts
  u32 set_ = 0;                                                        // where the coming round's starts
};

}  // namespace interblock::detail
