// What the wires of channels in shared memory have in common. channel/detail/channel_wire.cuh says what a wire is.
#pragma once

#include <interblock/channel/receiver.cuh>
#include <interblock/channel/sender.cuh>
#include <interblock/transport/mbarrier_list.cuh>

namespace interblock::detail {

template <class Group>
INTERBLOCK_DEVICE bool is_in_cluster(const Group& group) {
  return access::view(group).reaches_cluster;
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

template <int Capacity, channel_fault Place>
class chip_wire {
  static_assert(Capacity >= 1, "a channel has room for at least one message");

 public:
  using format = tagged_words<short_tag>;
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
    return wait_in_thread<Form, scope::cluster>(group, ready, [&] {
      const u32 rank = platform::load_relaxed(opener(other));
      const channel_fault code = other == side::sender ? channel_fault::no_message : channel_fault::no_room;
      return fault_site{fault_kind::stalled, placed(code), no_object, offset(group), wanted, rank, rank - 1};
    });
  }

  template <class Group>
  INTERBLOCK_DEVICE void complain(const Group& group, channel_fault reason, u64 seen = 0) const {
    raise(group, {fault_kind::bad_channel, placed(reason), no_object, offset(group), 0, seen});
  }

 protected:
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool is_own(const Group& group) const {
    return !is_in_cluster(group) || platform::block_holding(ends_) == platform::block_in_cluster();
  }

  /// One thread takes an end, if it is `allowed` to. Relaxed: the word carries no data.
  template <class Group>
  INTERBLOCK_DEVICE bool take_end(const Group& group, side which, bool allowed, channel_fault otherwise) const {
    if (offset_in_shared(group) >= platform::dynamic_shared_bytes())
      return complain(group, channel_fault::outside_role), false;
    if (!allowed) return complain(group, otherwise), false;
    const u32 first = platform::compare_exchange_relaxed(opener(which), 0, group.rank() + 1U);
    if (first != 0) complain(group, second(which), first - 1);
    return first == 0;
  }

 private:
  static INTERBLOCK_DEVICE channel_fault placed(channel_fault code) {
    return channel_fault{static_cast<u32>(code) | static_cast<u32>(Place)};
  }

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
                          ? *platform::map_to_block(&this_entry_slot().struct_offset, platform::block_holding(ends_))
                          : this_struct().offset;
    return static_cast<u32>(offset_in_shared(group)) - start;
  }

  chip_ends* ends_;
};

}  // namespace interblock::detail
