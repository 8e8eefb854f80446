// What the two ends of a channel share: the format of their words, and the memory that those lie in.
//
// The ends are written against a *wire*. This is the one through global memory; others lead to the host, or lie in
// shared memory. Its messages are tagged words, or lie `in_place`. There the sender writes them, or the wire `pushes`
// them.
#pragma once

#include <interblock/core/detail/object.cuh>
#include <interblock/transport/tagged_words.cuh>

namespace interblock::detail {

enum class channel_fault : u32 {
  no_message = first_code("channels"),
  no_room,
  second_sender,
  second_receiver,
  sent_after_close,
  slot_is_held,
  no_slot_is_held,
  not_the_holder,
  sends_to_itself,
  needs_cluster,
  outside_role,
  // Added to the above by a channel in shared memory.
  in_block = 0x40,
  in_cluster = 0x80,
};

inline constexpr usize most_channel_capacity = usize{1} << 24;

/// Larger messages are written and read in place, behind a count.
template <class T>
inline constexpr bool travels_in_place = sizeof(T) > most_bytes_by_value;

/// A position counts messages in steps of 4, and wraps. Its low bits make it a tag, which is thus never 0. Every lap
/// overwrites every word of the ring, so a tag need only differ from that of the lap before.
namespace position {

inline constexpr u32 step = 4;
inline constexpr u32 filled = 1;
inline constexpr u32 closed = 2;

INTERBLOCK_HOST_DEVICE constexpr u32 of(u64 word) { return static_cast<u32>(word) & (0 - step); }

}  // namespace position

/// Where an end stands.
struct cursor {
  u32 position = 0;
  u32 slot = 0;

  INTERBLOCK_HOST_DEVICE void advance(u32 slots) {
    position += position::step;
    slot = slot + 1 == slots ? 0 : slot + 1;
  }
};

/// A ring of tagged words has a slot to spare, so that `close` never waits.
template <class T>
INTERBLOCK_HOST_DEVICE constexpr usize ring_slots(usize capacity) {
  return travels_in_place<T> ? capacity : capacity + 1;
}

enum class side : u32 { sender, receiver };

INTERBLOCK_DEVICE channel_fault second(side which) {
  return which == side::sender ? channel_fault::second_sender : channel_fault::second_receiver;
}

template <class T>
class channel_wire : public object {
  static_assert(standard::is_trivially_copyable_v<T>, "a message is trivially copyable");
  static_assert(sizeof(T) <= usize{1} << 24, "a message has at most 16 MB");
  static_assert(alignof(T) <= cache_line, "a message is aligned to 128 bytes at most");

  static constexpr u32 words = tagged_words<short_tag>::count<T>;

  /// Written by one side only.
  struct alignas(cache_line) line {
    u64 count;
    u64 opener;  // 1 more than its rank
  };

  // The cleared bytes of a channel are two lines and the tagged words, and the kept ones are its places.
  static constexpr usize place_bytes = round_up(sizeof(T), travels_in_place<T> ? cache_line : 2 * sizeof(u128));

  static INTERBLOCK_HOST_DEVICE constexpr usize zeroed_bytes(usize capacity) {
    const usize ring_words = travels_in_place<T> ? 0 : ring_slots<T>(capacity) * words;
    return 2 * sizeof(line) + round_up(ring_words * sizeof(u128), cache_line);
  }

  static INTERBLOCK_HOST_DEVICE constexpr usize persistent_bytes(usize capacity) {
    return (travels_in_place<T> ? capacity : 2) * place_bytes;
  }

 public:
  using format = tagged_words<short_tag>;
  static constexpr bool reaches_host = false;
  static constexpr bool in_place = travels_in_place<T>;
  static constexpr bool pushes = false;

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(usize count, usize capacity) {
    constexpr usize most_bytes = usize{1} << 48;
    const usize each = persistent_bytes(capacity) + 2 * zeroed_bytes(capacity);
    return detail::footprint{"channels", hash_step(sizeof(T), capacity), count * persistent_bytes(capacity),
                             count * zeroed_bytes(capacity)}
        .resident()
        .within({"messages as a channel's capacity", capacity, 1, most_channel_capacity})
        .within({"channels of this size", count, 0, most_bytes / (each | 1)});
  }

  template <class Group>
  INTERBLOCK_DEVICE channel_wire(const object& channels, const Group& group, usize i, u32 capacity)
      : object(channels),
        i_(i),
        lines_(platform::pointer_in_register(reinterpret_cast<line*>(zeroed<u8>(group) + i * zeroed_bytes(capacity)),
                                             this_block().zero)),
        capacity_(platform::in_register(capacity, this_block().zero)) {}

  /// One thread takes an end, which then stands at `at`.
  template <class Group>
  INTERBLOCK_DEVICE bool open(const Group& group, side which, storage<cursor>& /*at*/) const {
    if (!is_resident(group) || !has(group, i_)) return false;
    // Relaxed: it carries no data.
    const u64 first = platform::compare_exchange_relaxed(&line_of(which).opener, 0, u64{1} + group.rank());
    if (first != 0) complain(group, second(which), first - 1);
    return first == 0;
  }

  INTERBLOCK_DEVICE void put_down(cursor /*at*/, bool /*closed*/) const {}

  [[nodiscard]] INTERBLOCK_DEVICE u32 capacity() const { return capacity_; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 slots() const { return static_cast<u32>(ring_slots<T>(capacity_)); }
  [[nodiscard]] INTERBLOCK_DEVICE u128* word(u32 slot, u32 w) const {
    return reinterpret_cast<u128*>(lines_ + 2) + (slot * words + w);
  }

  /// A slot for a large message. For small ones there is a place for each side to put one together in.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE T* place(const Group& group, u32 slot) const {
    return reinterpret_cast<T*>(persistent<u8>(group) + i_ * persistent_bytes(capacity_) + slot * place_bytes);
  }

  [[nodiscard]] INTERBLOCK_DEVICE u32 read_count(side of) const {
    return static_cast<u32>(platform::load_relaxed(&line_of(of).count));
  }
  INTERBLOCK_DEVICE void write_count(side of, u32 count) const {
    platform::store_relaxed(&line_of(of).count, u64{count});
  }
  static INTERBLOCK_DEVICE void publish() { platform::fence_release(); }  // edge "carried": publishes to take_in()
  static INTERBLOCK_DEVICE void take_in() { platform::fence_acquire(); }  // edge "carried": receives from publish()
  static INTERBLOCK_DEVICE void vacate() { platform::fence_release(); }   // edge "vacated": publishes to move_in()
  static INTERBLOCK_DEVICE void move_in() { platform::fence_acquire(); }  // edge "vacated": receives from vacate()
  static INTERBLOCK_DEVICE void ready_for_bulk_copies() {
    platform::fence_acquire_for_bulk_copies();  // edge "proxy": receives the place's ordinary reads and writes
  }

  /// One thread waits for the `other` side, or looks once.
  template <form Form, class Group, class Ready>
  INTERBLOCK_DEVICE bool await_side(const Group& group, side other, u32 wanted, Ready ready) const {
    return wait_in_thread<Form>(group, ready, [&] {
      const u64 opener = platform::load_relaxed(&line_of(other).opener);
      return stall(other == side::sender ? channel_fault::no_message : channel_fault::no_room, i_, wanted, opener,
                   static_cast<u32>(opener - 1));
    });
  }

  template <class Group>
  INTERBLOCK_DEVICE void complain(const Group& group, channel_fault reason, u64 seen = 0) const {
    raise(group, fault(fault_kind::bad_channel, reason, i_, 0, seen));
  }

 private:
  [[nodiscard]] INTERBLOCK_DEVICE line& line_of(side which) const { return lines_[static_cast<u32>(which)]; }

  usize i_;
  line* lines_;
  u32 capacity_;
};

}  // namespace interblock::detail
