// A team's rounds in which L2 adds up floating-point values, as fixed-point digits in the words that count arrivals.
#pragma once

#include <interblock/sync/barrier/counted_rounds.cuh>
#include <interblock/sync/barrier/fixed_point.cuh>

namespace interblock::detail {

/// Each digit has a counter, [sum of digits 40 | vouchers 8 | doubts 8 | arrivals 8], and one of the group's first
/// threads to look after it. One access reaches all. As in counted rounds, the counters are never reset, and rounds
/// take two sets in turn. A thread adds to a counter again only when it has seen all arrive at the same digit of the
/// other set, which they did after they had read this one. So every member reads the same, without a fence.
///
/// A sum is void if some counter has doubts and no voucher. In the lowest digit, a value that is not zero doubts, and
/// an ample one vouches. The next digit counts with both fields how many members made which kind of call, and is void
/// unless all made the same. In the others a value that does not fit doubts, and so does a member that leaves. All
/// members then see that in the same round, make it in another way, and do not try again.
template <class Group>
class added_rounds : public counted_rounds<Group> {
  using base = counted_rounds<Group>;

 public:
  using base::base;

 protected:
  using base::group_;
  using base::member_;
  using base::size_;
  using base::thread;

  [[nodiscard]] INTERBLOCK_DEVICE bool can_add() const { return adding_; }

  /// For a member that leaves. Relaxed: the counted rounds order what it wrote.
  INTERBLOCK_DEVICE void void_next_sum() const {
    if (can_add() && thread() < digit_place::count) platform::add_relaxed(counter(), doubt + 1);
  }

  /// False if the wait gave up, or if the sum is void: the round then has not begun.
  template <bool Publishes, class T>
  INTERBLOCK_DEVICE outcome<double> add_up(double value) {
    constexpr u32 call = (Publishes ? voucher : 0) | (sizeof(T) == sizeof(double) ? doubt : 0);
    bool ok = true;
    const outcome<double> sum = this->template agree_in_buffer<double, form::trying>([&](storage<double>& total) {
      if (thread() >= warp_threads) return true;
      value = __shfl_sync(all_lanes, value, 0);
      const digit_place place{thread() % digit_place::count};
      u64 gained = 0;
      ok = trade<Publishes>(static_cast<u64>(place.digit_of(value)) << digits_at | opinion_of(value, call) | 1, gained);
      total.value = place.worth_of(static_cast<standard::int64_t>(gained) >> digits_at);
      INTERBLOCK_UNROLL
      for (u32 step = 1; step < digit_place::count; step *= 2) {
        total.value += __shfl_down_sync(all_lanes, total.value, step);
      }
      const bool is_valid = static_cast<u8>(gained / doubt) == 0 || static_cast<u8>(gained / voucher) != 0;
      const bool is_same_call = static_cast<u16>(gained / doubt) == call / doubt * size_;
      return ok && (thread() % digit_place::count == 1 ? is_same_call : is_valid);
    });
    if (INTERBLOCK_UNLIKELY(!sum.ok)) {
      adding_ = false;
      this->keep_on(!group_.any(!ok));
    }
    return sum;
  }

 private:
  static constexpr u64 doubt = 1 << 8;
  static constexpr u64 voucher = 1 << 16;
  static constexpr int digits_at = 24;

  [[nodiscard]] INTERBLOCK_DEVICE u64* counter() const {
    return this->template zeroed_at<u64>(this->space_.digits_at) + (turn_ + thread() % digit_place::count);
  }

  [[nodiscard]] INTERBLOCK_DEVICE u32 opinion_of(double value, u32 call) const {
    const u32 of_size = (digit_place::is_zero(value) ? 0 : doubt) | (digit_place::is_ample(value) ? voucher : 0);
    const u32 of_fit = digit_place::fits(value) ? 0 : doubt;
    return thread() % digit_place::count == 0 ? of_size : thread() % digit_place::count == 1 ? call : of_fit;
  }

  /// Adds `mine` to this thread's counter, and waits for what all have added.
  template <bool Publishes>
  INTERBLOCK_DEVICE bool trade(u64 mine, u64& gained) {
    u64* word = counter();
    chaos_delay(this->arrivals_, member_ + thread());
    if constexpr (Publishes) platform::fence_release();  // edge "added": publishes through the others' additions
    if (thread() < digit_place::count) platform::add_relaxed(word, mine);
    if (thread() == 0) this->mark(false);
    platform::idle_for(Publishes ? 120 : 240);  // as in hold_back_for()
    const u64 before = held_[0];
    const auto ready = [&] { return static_cast<u8>(gained = platform::load_relaxed(word) - before) == size_; };
    const bool ok = this->template await_in_step<form::waiting>(
        ready, [&] { return this->template await_members<form::waiting>(ready); });
    if constexpr (Publishes) platform::fence_acquire();  // edge "added": receives from every member's addition
    held_[0] = held_[1];
    held_[1] = before + gained;
    turn_ ^= digit_place::count;
    return ok;
  }

  bool adding_ = size_ <= most_adding_members && this->width() >= warp_threads;
  u64 held_[2] = {};  // by this thread's counter of the coming round, at its start, and by that of the round after it
  u32 turn_ = 0;      // where the coming round's set starts
};

}  // namespace interblock::detail
