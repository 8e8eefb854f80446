// The memory of a channel in a workspace. channel/detail/ends.cuh says what a transport is.
//
// A channel's zeroed bytes hold a cache line for each end, and then the ring of tagged words if its messages are small.
// Its persistent bytes hold *places* for plain messages. Large messages have a place for each slot. Small ones have a
// place for each end, which only `claim` and `peek` use.
#pragma once

#include <interblock/channel/detail/ring.cuh>
#include <interblock/transport/tagged_words.cuh>

namespace interblock::detail {

template <class T>
class device_transport : public object {
  static_assert(standard::is_trivially_copyable_v<T>, "a message is trivially copyable");
  static_assert(sizeof(T) <= usize{1} << 24, "a message has at most 16 MB");
  static_assert(alignof(T) <= cache_line, "a message is aligned to 128 bytes at most");

 public:
  using format = tagged_words<short_tag>;
  static constexpr scope reach = scope::device;
  static constexpr bool is_large = sizeof(T) > most_bytes_by_value;

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(usize count, usize capacity) {
    constexpr usize most_bytes = usize{1} << 48;
    const usize each = persistent_bytes(capacity) + 2 * zeroed_bytes(capacity);
    return detail::footprint{"channels", hash_step(sizeof(T), capacity), count * persistent_bytes(capacity),
                             count * zeroed_bytes(capacity)}
        .resident()
        .within("messages as a channel's capacity", capacity, 1, most_channel_capacity)
        .within("channels of this size", count, 0, most_bytes / (each | 1));
  }

  /// For element `i` of `channels`.
  INTERBLOCK_DEVICE device_transport(const object& channels, const group_base& group, usize i, u32 capacity)
      : object(channels),
        i_(i),
        lines_(platform::pointer_in_register(reinterpret_cast<line*>(zeroed<u8>(group) + i * zeroed_bytes(capacity)),
                                             this_block().zero)),
        capacity_(platform::in_register(capacity, this_block().zero)) {}

  /// Relaxed: the opener's rank carries no data.
  template <class Group>
  INTERBLOCK_DEVICE bool open(const Group& group, side which) const {
    if (!is_resident(group) || !has(group, i_)) return false;
    const u64 first = platform::compare_exchange_relaxed(&line_of(which).opener, 0, u64{1} + group.rank());
    return first == 0 || refuse(group, opened_twice(which), first - 1);
  }

  [[nodiscard]] INTERBLOCK_DEVICE u32 capacity() const { return capacity_; }
  INTERBLOCK_DEVICE void advance(cursor& at) const { at.advance(is_large ? capacity_ : capacity_ + 1); }

  [[nodiscard]] INTERBLOCK_DEVICE u128* words(u32 slot, u32 first = 0) const {
    return reinterpret_cast<u128*>(lines_ + 2) + (slot * format::count<T> + first);
  }

  [[nodiscard]] INTERBLOCK_DEVICE T* place(const group_base& group, u32 slot) const {
    return reinterpret_cast<T*>(persistent<u8>(group) + i_ * persistent_bytes(capacity_) + slot * place_bytes);
  }

  [[nodiscard]] INTERBLOCK_DEVICE u32 read_count(side of) const {
    return static_cast<u32>(platform::load_relaxed(&line_of(of).count));
  }
  INTERBLOCK_DEVICE void write_count(side of, u64 count) const { platform::store_relaxed(&line_of(of).count, count); }

  /// Tells a report that the sender has more messages than its `count`, which stays as it is.
  INTERBLOCK_DEVICE void mark_held_back(u32 count) const { write_count(side::sender, holds_back | count); }

  template <form Form, class Group, class Ready>
  INTERBLOCK_DEVICE bool wait_for(const Group& group, side other, u32 wanted, Ready ready) const {
    return wait_in_thread<Form>(group, ready, [&] {
      const u64 opener = platform::load_relaxed(&line_of(other).opener);
      // Such a wait is a cause by itself, whatever the sender waits for.
      if (is_large && platform::load_relaxed(&line_of(other).count) >= holds_back)
        return stall(channel_fault::held_back, i_, wanted, opener, nobody);
      return stall(waiting_for(other), i_, wanted, opener, static_cast<u32>(opener - 1));
    });
  }

  template <class Group>
  INTERBLOCK_DEVICE bool refuse(const Group& group, channel_fault reason, u64 seen = 0) const {
    return raise(group, fault(fault_kind::bad_channel, reason, i_, 0, seen)), false;
  }

 private:
  /// Only one end writes to a line.
  struct alignas(cache_line) line {
    u64 count;
    u64 opener;  // 1 more than the rank of the block that has opened this end, or 0
  };

  static constexpr u64 holds_back = u64{1} << 32;  // in the sender's count
  static constexpr usize place_bytes = round_up(sizeof(T), is_large ? cache_line : 2 * sizeof(u128));

  /// A ring of tagged words has a slot to spare.
  static INTERBLOCK_HOST_DEVICE constexpr usize zeroed_bytes(usize capacity) {
    return 2 * sizeof(line) + (is_large ? 0 : round_up((capacity + 1) * format::count<T> * sizeof(u128), cache_line));
  }

  static INTERBLOCK_HOST_DEVICE constexpr usize persistent_bytes(usize capacity) {
    return (is_large ? capacity : 2) * place_bytes;
  }

  [[nodiscard]] INTERBLOCK_DEVICE line& line_of(side which) const { return lines_[static_cast<u32>(which)]; }

  usize i_;
  line* lines_;
  u32 capacity_;
};

}  // namespace interblock::detail
