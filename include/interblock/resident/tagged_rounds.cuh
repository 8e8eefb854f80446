// A team's rounds in which small values travel with the arrivals, so that reading them takes no further trip.
#pragma once

#include <interblock/resident/counted_rounds.cuh>

namespace interblock::detail {

/// Each member posts its value under the number of the round, and a round is over for whoever has seen all of them.
/// These rounds take two sets of words in turn. A member that leaves says so in the set that comes next. All others
/// then see that in the same round, make it a counted one, and do not try again.
template <class Group>
class tagged_rounds : public counted_rounds<Group> {
  using base = counted_rounds<Group>;

 public:
  using base::base;

 protected:
  using base::group_;
  using base::member_;
  using base::size_;
  using base::thread;

  /// Each thread of the group's whole warps reads two members.
  [[nodiscard]] INTERBLOCK_DEVICE bool can_tag() const {
    return !within_warp<Group> && !someone_left_ && size_ <= most_tagged_members &&
           size_ <= 2 * (this->width() & ~(warp_threads - 1));
  }

  INTERBLOCK_DEVICE void say_farewell() const {
    if (can_tag() && thread() < tagged_copies_for(size_)) {
      platform::store_relaxed(words(thread()) + member_, tagged(0, farewell));  // relaxed: the counters order the round
    }
  }

  /// False if the wait gave up, or if someone has left: the round then has not begun.
  template <class T, class Combine>
  INTERBLOCK_DEVICE outcome<T> exchange(const T& value, Combine& combine) {
    constexpr u32 members_per_warp = 2 * warp_threads;
    constexpr u32 most_warps = most_tagged_members / members_per_warp;
    constexpr u32 spacing = words_of<T> + 1;  // a warp's result, and whether it saw a farewell
    u64* results = stage<Group, most_warps * spacing>();
    const u32 warps = divide_up(size_, members_per_warp);

    group_.sync();
    post(value);
    bool ok = true;
    if (const u32 warp = thread() / warp_threads; warp < warps) {
      room<T> mine;
      const bool whole = read_and_fold(mine, ok, combine);
      if (thread() % warp_threads == 0) {
        INTERBLOCK_UNROLL
        for (u32 w = 0; w < words_of<T>; ++w) results[warp * spacing + w] = pieces_of<T>::read(&mine, w);
        results[warp * spacing + words_of<T>] = whole ? 0 : 1;
      }
    }
    ok = this->keep_on(!group_.any(!ok));
    set_ ^= 1;

    INTERBLOCK_UNROLL
    for (u32 warp = 0; warp < most_warps; ++warp) {
      someone_left_ |= warp < warps && results[warp * spacing + words_of<T>] != 0;
    }
    room<T> total = staged<T>(results);
    INTERBLOCK_UNROLL
    for (u32 warp = 1; warp < most_warps; ++warp) {
      if (warp < warps && !someone_left_) total.set(combine(total.value, staged<T>(results + warp * spacing).value));
    }
    return {total.value, ok && !someone_left_};
  }

 private:
  static constexpr u64 farewell = ~u64{0};

  /// The first word of every member, and then the second.
  [[nodiscard]] INTERBLOCK_DEVICE u128* words(u32 copy) const {
    return this->template cleared_at<u128>(this->space_.tagged_at) + (2 * copy + set_) * most_tagged_words * size_;
  }

  template <class T>
  INTERBLOCK_DEVICE void post(const T& value) const {
    if (thread() >= warp_threads) return;
    room<T> mine;
    mine.set(value);
    mine = shuffled(mine, [](u32 bits) { return __shfl_sync(~0U, bits, 0); });
    if (thread() >= tagged_copies_for(size_)) return;
    chaos_delay(this->arrivals_, member_ + thread());
    platform::fence_release();  // edge "posted": publishes to read_and_fold()
    INTERBLOCK_UNROLL
    for (u32 w = 0; w < words_of<T>; ++w) {
      platform::store_relaxed(words(thread()) + w * size_ + member_,
                              tagged(pieces_of<T>::read(&mine, w), this->arrivals_));
    }
    if (thread() == 0) this->mark(false);
  }

  /// A warp's part. Returns whether it has all values, and then leaves their combination in `first` of lane 0.
  template <class T, class Combine>
  INTERBLOCK_DEVICE bool read_and_fold(room<T>& first, bool& ok, Combine& combine) const {
    const u32 one = 2 * thread();
    const bool has_two = one + 1 < size_;
    const u128* source = words(member_ / 16) + one;
    room<T> second;
    bool left = false;
    const auto look = [&](const u128* word, room<T>& into) {
      bool there = true;
      bool gone = false;
      INTERBLOCK_UNROLL
      for (u32 w = 0; w < words_of<T>; ++w) {
        const u128 seen = platform::load_relaxed(word + w * size_);
        pieces_of<T>::write(&into, w, piece_of(seen));
        there &= tag_of(seen) == this->arrivals_;
        gone |= tag_of(seen) == farewell;
      }
      left |= gone;
      return there | gone;
    };
    const auto ready = [&] {
      const bool has_first = look(source, first);
      return look(source + (has_two ? 1 : 0), second) && has_first;
    };
    if (one < size_) ok = this->template await_members<form::waiting>(ready);
    platform::fence_acquire();  // edge "posted": receives from post()
    if (__any_sync(~0U, static_cast<int>(left || !ok)) != 0) return false;
    if (has_two) first.set(combine(first.value, second.value));
    fold_lanes(first, thread() % warp_threads, divide_up<u32>(size_, 2) - (thread() & ~(warp_threads - 1)), combine);
    return true;
  }

  u32 set_ = 0;
  bool someone_left_ = false;
};

}  // namespace interblock::detail
