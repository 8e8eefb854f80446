// A team's rounds on counters.
#pragma once

#include <interblock/resident/membership.cuh>

namespace interblock::detail {

/// What a round has gathered.
struct tally {
  u32 sum;
  u32 members;  // that stay
};

/// A counter is [sum 32 | leavers 16 | arrivals 16]. It is never reset: a member subtracts what it saw two rounds ago,
/// and so it may wrap. Rounds take two words in turn. Nobody adds to a word again until all have arrived at the round
/// between, so every member reads the same final value, and learns the same sum and number of leavers from it.
///
/// The group's first threads each look after one shard.
template <class Group>
class counted_rounds : public membership<Group> {
  using base = membership<Group>;

 public:
  using base::base;

 protected:
  using base::group_;
  using base::member_;
  using base::size_;
  using base::thread;

  /// Arrives, after a barrier of the group.
  INTERBLOCK_DEVICE void signal(bool leaves = false, u32 addend = 0) const {
    if (thread() >= shards_) return;
    chaos_delay(this->arrivals_, member_ + thread());
    platform::fence_release();  // edge "arrived": publishes to poll(), through the additions of the shard's others
    platform::add_relaxed(counter(member_ & (shards_ - 1), thread()), u64{addend} << 32 | (leaves ? 0x10001 : 1));
    if (thread() == 0 && !leaves) this->mark(false);
  }

  /// Between an arrival and a wait that follows at once. Polls that come too soon slow down the arrivals on their way.
  INTERBLOCK_DEVICE void hold_back() const {
    if (thread() < (V ? warp_threads : shards_)) platform::idle_for(TUNE(0));
  }

  /// Whether the round is over, for the whole group.
  template <form Form>
  INTERBLOCK_DEVICE bool complete() {
    u64 seen = 0;
    const bool over = !group_.any(!poll<Form>(seen));
    if (over) advance(seen);
    return Form == form::waiting ? this->keep_on(over) : over;
  }

  /// A whole round, to which the first thread brings `addend`.
  INTERBLOCK_DEVICE outcome<tally> gather(u32 addend) {
    const auto result = this->template share<tally>([&](room<tally>& total) {
      u64 seen = 0;
      bool ok = true;
      if (thread() < (V ? warp_threads : shards_)) {
        if (INTERBLOCK_UNLIKELY(shards_ != 1)) addend = __shfl_sync(V ? all_lanes : first_lanes(shards_), addend, 0);
        signal(false, addend);
        hold_back();
        ok = poll<form::waiting>(seen);
      }
      const u32 sum = static_cast<u32>((seen - before_) >> 32);
      advance(seen);
      total.value = over_shards({sum, staying_});
      return ok;
    });
    this->keep_on(result.ok);
    return result;
  }

  [[nodiscard]] INTERBLOCK_DEVICE u32 count_members() const {
    const auto count = [&](room<u32>& total) { return total.value = over_shards({0, staying_}).members, true; };
    return agree<u32, form::trying>(group_, count).value;
  }

  u32 parity_ = 0;  // which of the two words the coming round uses
  u64 before_ = 0;  // what that word held at its start
  u64 other_ = 0;   // and the same for the round after it

 private:
  /// Every shard needs a thread.
  [[nodiscard]] INTERBLOCK_DEVICE u32 count_shards() const {
    const u32 most = 1U << (31 - __clz(static_cast<int>(this->width())));
    return shards_for(size_) < most ? shards_for(size_) : most;
  }

  [[nodiscard]] INTERBLOCK_DEVICE u64* counter(u32 shard, u32 copy) const {
    return this->template cleared_at<u64>((shard * shards_ + copy) * counter_spacing) + parity_;
  }

  template <form Form>
  INTERBLOCK_DEVICE bool poll(u64& seen) const {
    if (thread() >= (V ? warp_threads : shards_)) return true;
    const u64* word = counter(thread() & (shards_ - 1), copy_);
    const auto ready = [&] { return static_cast<u16>((seen = platform::load_relaxed(word)) - before_) == staying_; };
    const bool ok = V ? this->template await_members<Form>(shards_, ready) : this->template await_members<Form>(ready);
    platform::fence_acquire();  // edge "arrived": receives from signal()
    return ok;
  }

  INTERBLOCK_DEVICE void advance(u64 seen) {
    staying_ -= static_cast<u32>(seen - before_) >> 16;
    before_ = other_;
    other_ = seen;
    parity_ ^= 1;
  }

  /// Only the first thread gets the total.
  [[nodiscard]] INTERBLOCK_DEVICE tally over_shards(tally mine) const {
    INTERBLOCK_NO_UNROLL
    for (u32 step = 1; step < shards_ && thread() < shards_; step *= 2) {
      mine.sum += __shfl_xor_sync(first_lanes(shards_), mine.sum, static_cast<int>(step));
      mine.members += __shfl_xor_sync(first_lanes(shards_), mine.members, static_cast<int>(step));
    }
    return mine;
  }

  u32 shards_ = count_shards();
  u32 copy_ = member_ / shards_ % shards_;
  u32 staying_ = (size_ + shards_ - 1 - (thread() & (shards_ - 1))) / shards_;  // in this thread's shard
};

}  // namespace interblock::detail
