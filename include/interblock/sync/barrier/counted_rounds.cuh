// A team's rounds on counters.
#pragma once

#include <interblock/sync/barrier/membership.cuh>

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
/// Members that make different calls must not take each other's arrivals. So in every round but an integer sum, each
/// adds the *signature* of its call to the sum, and checks that all others have added the same. That takes no further
/// access.
///
/// The group's first threads each look after one shard, and the rest of their warp repeats what they see.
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
  INTERBLOCK_DEVICE void signal(u32 addend, bool leaves = false) const {
    if (thread() >= copies_) return;
    chaos_delay(this->arrivals_, member_ + thread());
    platform::fence_release();  // edge "arrived": publishes to poll(), through the additions of the shard's others
    platform::add_relaxed(polled_ + (shard_ >> 16), u64{addend} << 32 | (leaves ? 0x10001 : 1));
    if (thread() == 0 && !leaves) this->mark(false);
  }

  /// Whether the round is over, for the whole group.
  template <form Form>
  INTERBLOCK_DEVICE bool complete(u32 signature) {
    u64 seen = 0;
    const bool ok = thread() >= warp_threads || poll<Form>(seen);
    if (Form == form::trying && any_failed(group_, !ok)) return false;
    return close(thread() >= warp_threads || (ok & is_signed(seen, signature)), seen);
  }

  /// A whole round.
  INTERBLOCK_DEVICE bool meet(u32 signature) {
    u64 seen = 0;
    bool ok = true;
    group_.sync();
    if (thread() < warp_threads) {
      ok = signal_and_poll(signature, seen);
      ok &= is_signed(seen, signature);
    }
    return close(ok, seen);
  }

  /// A whole round, to which the first thread brings `addend`. That is the call's signature unless it is `Summed`.
  template <bool Summed = false>
  INTERBLOCK_DEVICE outcome<tally> gather(u32 addend) {
    const auto result = this->template agree_in_buffer<tally, form::trying>([&](storage<tally>& total) {
      u64 seen = 0;
      bool ok = true;
      if (thread() < warp_threads) {
        if (INTERBLOCK_UNLIKELY(copies_ != 1)) addend = __shfl_sync(all_lanes, addend, 0);
        ok = signal_and_poll(addend, seen);
        if constexpr (!Summed) ok &= is_signed(seen, addend);
      }
      const u32 sum = static_cast<u32>((seen - before_) >> 32);
      advance(seen);
      total.value = over_shards({sum, staying()});
      return ok;
    });
    this->keep_on(result.ok);
    return result;
  }

  [[nodiscard]] INTERBLOCK_DEVICE u32 count_members() const {
    const auto count = [&](storage<u32>& total) { return total.value = over_shards({0, staying()}).members, true; };
    return agree<u32, form::trying>(group_, count).value;
  }

  /// Which of the two words the coming round uses.
  [[nodiscard]] INTERBLOCK_DEVICE u32 parity() const { return reinterpret_cast<u64>(polled_) / sizeof(u64) % 2; }

  u64 before_ = 0;  // what that word held at its start
  u64 other_ = 0;   // and the same for the round after it

 private:
  /// Every shard needs a thread.
  [[nodiscard]] INTERBLOCK_DEVICE u32 count_shards() const {
    const u32 most = 1U << (31 - __clz(static_cast<int>(this->width())));
    return shards_for(size_) < most ? shards_for(size_) : most;
  }

  /// In words, from the first counter.
  [[nodiscard]] INTERBLOCK_DEVICE int place_of(u32 shard, u32 copy) const {
    return static_cast<int>((shard * copies_ + copy) * (counter_spacing / sizeof(u64)));
  }

  [[nodiscard]] INTERBLOCK_DEVICE int polled_place() const {
    return place_of(thread() & (shards_ - 1), member_ / shards_ % copies_);
  }

  [[nodiscard]] INTERBLOCK_DEVICE u32 staying() const { return static_cast<u16>(shard_); }

  /// Whether all of the polled shard have added `signature`, but for those that leave.
  [[nodiscard]] INTERBLOCK_DEVICE bool is_signed(u64 seen, u32 signature) const {
    const u64 gained = seen - before_;
    return static_cast<u32>(gained >> 32) == signature * (staying() - (static_cast<u32>(gained) >> 16));
  }

  /// For the group's first warp.
  template <form Form>
  INTERBLOCK_DEVICE bool poll(u64& seen) {
    const auto is_over = [&](u64 before) {
      return static_cast<u16>((seen = platform::load_relaxed(polled_)) - before) == staying();
    };
    const bool ok = this->template await_in_step<Form>(
        [&] { return is_over(before_); },
        [&] {
          // The rest of the wait needs these registers. If the compiler spilled them, it would do so in every round.
          const volatile u64 set_aside[] = {before_, other_};
          const bool came = this->template await_members<Form>([&] { return is_over(set_aside[0]); });
          before_ = set_aside[0];
          other_ = set_aside[1];
          return came;
        });
    platform::fence_acquire();  // edge "arrived": receives from signal()
    return ok;
  }

  INTERBLOCK_DEVICE bool signal_and_poll(u32 addend, u64& seen) {
    signal(addend);
    platform::idle_for(hold_back_for(shards_));
    return poll<form::waiting>(seen);
  }

  INTERBLOCK_DEVICE bool close(bool ok, u64 seen) {
    const bool over = !any_failed(group_, !ok);
    if (over) advance(seen);
    return this->keep_on(over);
  }

  INTERBLOCK_DEVICE void advance(u64 seen) {
    shard_ -= static_cast<int>(static_cast<u32>(seen - before_) >> 16);
    before_ = other_;
    other_ = seen;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): one instruction, and no register for the parity
    polled_ = reinterpret_cast<u64*>(reinterpret_cast<u64>(polled_) ^ sizeof(u64));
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
  u32 copies_ = copies_for(shards_);
  u64* polled_ = this->template zeroed_at<u64>(0) + polled_place();  // by this thread, in the coming round

  // [from there to the word that it adds to 16 | the members of the polled shard that stay 16]. In two registers they
  // would make a kernel that fills the SMs spill, and reloading after an acquire takes a trip to L2.
  int shard_ = (place_of(member_ & (shards_ - 1), thread() & (copies_ - 1)) - polled_place()) * 0x10000 +
               static_cast<int>((size_ + shards_ - 1 - (thread() & (shards_ - 1))) / shards_);
};

}  // namespace interblock::detail
