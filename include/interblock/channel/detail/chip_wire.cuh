// What the wires of channels in shared memory have in common. channel/detail/channel_wire.cuh says what a wire is.
#pragma once

#include <interblock/channel/receiver.cuh>
#include <interblock/channel/sender.cuh>
#include <interblock/placement/detail/cluster_lifetime.cuh>

namespace interblock::detail {

/// As `wait_until`, for a word on the chip. Its polls are so quick that it makes more of them before it looks at the
/// alarm, which is in global memory.
template <class Group, class Ready, class Describe>
INTERBLOCK_DEVICE bool wait_on_chip(const Group& group, Ready ready, Describe describe) {
  constexpr int rounds = 16;
  INTERBLOCK_NO_UNROLL
  for (int round = 0; round < rounds; ++round) {
    if (INTERBLOCK_LIKELY(poll_briefly(ready))) return true;
  }
  return wait_until(group, ready, describe);
}

template <class Group>
INTERBLOCK_DEVICE bool is_in_cluster(const Group& group) {
  return access::view(group).farewell != nullptr;
}

/// By side.
struct chip_ends {
  u32 counts[2] = {};
  u32 openers[2] = {};  // 1 more than the rank
};

/// Room for a message, which is never constructed. A large one moves faster in whole lines.
template <class T, usize Least = (sizeof(T) >= 1024 ? cache_line : sizeof(u128))>
struct alignas(alignof(T) > Least ? alignof(T) : Least) chip_slot {
  static_assert(standard::is_trivially_copyable_v<T>, "a message is trivially copyable");
  u8 bytes[sizeof(T)];
};

template <int Capacity, u32 Object>
class chip_wire {
  static_assert(Capacity >= 1, "a channel has room for at least one message");

 public:
  static constexpr bool reaches_host = false;
  static constexpr bool in_place = true;

  /// `ends` is the channel's first member.
  INTERBLOCK_DEVICE explicit chip_wire(chip_ends& ends) : ends_(&ends) {}

  INTERBLOCK_DEVICE void put_down(cursor /*at*/, bool /*closed*/) const {}
  [[nodiscard]] INTERBLOCK_DEVICE u32 capacity() const { return Capacity; }
  static INTERBLOCK_DEVICE void ready_for_bulk_copies() {}  // in shared memory that is the caller's task

  [[nodiscard]] INTERBLOCK_DEVICE u32 read_count(side of) const { return platform::load_relaxed(count(of)); }
  INTERBLOCK_DEVICE void write_count(side of, u32 value) const { platform::store_relaxed(count(of), value); }

  template <form Form, class Group, class Ready>
  INTERBLOCK_DEVICE bool await_side(const Group& group, side other, u32 wanted, Ready ready) const {
    if constexpr (Form == form::trying) {
      return tried(ready());
    } else {
      return wait_on_chip(group, ready, [&] {
        const u32 rank = platform::load_relaxed(opener(other));
        const awaiting awaits = other == side::sender ? awaiting::message : awaiting::room;
        return fault_site{fault_kind::stalled, Object, offset(group), wanted, rank, nobody, rank - 1, awaits};
      });
    }
  }

  template <class Group>
  INTERBLOCK_DEVICE void complain(const Group& group, misuse reason, u64 seen = 0) const {
    raise(group, {fault_kind::bad_channel, Object, offset(group), 0, seen, nobody, nobody, {}, reason});
  }

 protected:
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool is_own(const Group& group) const {
    return !is_in_cluster(group) || platform::block_holding(ends_) == platform::block_in_cluster();
  }

  /// One thread takes an end, if it is `allowed` to. Relaxed: the word carries no data.
  template <class Group>
  INTERBLOCK_DEVICE bool take_end(const Group& group, side which, bool allowed, misuse otherwise) const {
    if (offset_in_shared(group) >= platform::dynamic_shared_bytes())
      return complain(group, misuse::outside_role), false;
    if (!allowed) return complain(group, otherwise), false;
    const u32 first = platform::compare_exchange_relaxed(opener(which), 0, group.rank() + 1U);
    if (first != 0) complain(group, second(which), first - 1);
    return first == 0;
  }

 private:
  [[nodiscard]] INTERBLOCK_DEVICE platform::shared_word count(side of) const {
    return {&ends_->counts[static_cast<u32>(of)]};
  }
  [[nodiscard]] INTERBLOCK_DEVICE platform::shared_word opener(side of) const {
    return {&ends_->openers[static_cast<u32>(of)]};
  }

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE usize offset_in_shared(const Group& group) const {
    chip_ends* own = is_in_cluster(group) ? platform::map_to_block(ends_, platform::block_in_cluster()) : ends_;
    return reinterpret_cast<usize>(own) - reinterpret_cast<usize>(platform::dynamic_shared());
  }

  /// In the struct that holds the channel.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE u32 offset(const Group& group) const {
    const u32 start = is_in_cluster(group)
                          ? *platform::map_to_block(&this_cluster().memory, platform::block_holding(ends_))
                          : this_role().memory;
    return static_cast<u32>(offset_in_shared(group)) - start;
  }

  chip_ends* ends_;
};

}  // namespace interblock::detail
