// The memory of a channel that is a member of a struct in shared memory. channel/detail/ends.cuh says what a transport
// is.
//
// Such a channel is in no layout, and so has no name. A report identifies it by its offset in the struct.
#pragma once

#include <interblock/channel/detail/ring.cuh>
#include <interblock/transport/mbarrier_list.cuh>

namespace interblock::detail {

/// The first member of such a channel. Both arrays are indexed by `side`.
struct shared_counts {
  u32 counts[2] = {};
  u32 openers[2] = {};  // 1 more than the rank of the block that has opened the end, or 0
};

/// Storage for a message, which is never constructed. A large message moves faster if it starts at a cache line.
template <class T, usize Least = (sizeof(T) >= 1024 ? cache_line : sizeof(u128))>
struct alignas(alignof(T) > Least ? alignof(T) : Least) shared_slot {
  static_assert(standard::is_trivially_copyable_v<T>, "a message is trivially copyable");
  u8 bytes[sizeof(T)];
};

/// `Reach` is the block for a `block_channel`, and the cluster for a `cluster_channel`.
template <class T, int Capacity, scope Reach>
class shared_transport {
  static_assert(Capacity >= 1, "a channel has room for at least one message");

 public:
  static constexpr scope reach = Reach;

  INTERBLOCK_DEVICE shared_transport(shared_counts& counts, shared_slot<T>* slots) : counts_(&counts), slots_(slots) {}

  /// The sender of a cluster channel must be in another block, since PTX has no remote store to the block's own memory.
  /// Every other end must be in the block that holds the channel. Relaxed: the opener's rank carries no data.
  template <class Group>
  INTERBLOCK_DEVICE bool open(const Group& group, side which) const {
    const bool in_cluster = access::view(group).reaches_cluster;
    if (offset_in_shared(group) >= platform::dynamic_shared_bytes()) return refuse(group, channel_fault::outside_role);
    if (Reach == scope::cluster && !in_cluster) return refuse(group, channel_fault::needs_cluster);
    const bool is_remote = in_cluster && platform::block_holding(counts_) != platform::block_in_cluster();
    const bool must_be_remote = Reach == scope::cluster && which == side::sender;
    if (is_remote != must_be_remote)
      return refuse(group, must_be_remote ? channel_fault::sends_to_itself : channel_fault::not_the_holder);
    const u32 first = platform::compare_exchange_relaxed(word(counts_->openers, which), 0, group.rank() + 1U);
    return first == 0 || refuse(group, opened_twice(which), first - 1);
  }

  [[nodiscard]] INTERBLOCK_DEVICE u32 capacity() const { return Capacity; }
  INTERBLOCK_DEVICE void advance(cursor& at) const { at.advance(Capacity); }

  [[nodiscard]] INTERBLOCK_DEVICE T* place(const group_base& /*group*/, u32 slot) const {
    return reinterpret_cast<T*>(slots_ + slot);
  }

  [[nodiscard]] INTERBLOCK_DEVICE u32 read_count(side of) const {
    return platform::load_relaxed(word(counts_->counts, of));
  }
  INTERBLOCK_DEVICE void write_count(side of, u32 count) const {
    platform::store_relaxed(word(counts_->counts, of), count);
  }

  template <form Form, class Group, class Ready>
  INTERBLOCK_DEVICE bool wait_for(const Group& group, side other, u32 wanted, Ready ready) const {
    return wait_in_thread<Form, Reach>(group, ready, [&] {
      const u32 opener = platform::load_relaxed(word(counts_->openers, other));
      return fault_site{fault_kind::stalled, code(waiting_for(other)), no_object, offset(group), wanted, opener,
                        opener - 1};
    });
  }

  template <class Group>
  INTERBLOCK_DEVICE bool refuse(const Group& group, channel_fault reason, u64 seen = 0) const {
    return raise(group, {fault_kind::bad_channel, code(reason), no_object, offset(group), 0, seen}), false;
  }

 private:
  static INTERBLOCK_DEVICE channel_fault code(channel_fault reason) {
    constexpr channel_fault kind = Reach == scope::block ? channel_fault::in_block : channel_fault::in_cluster;
    return channel_fault{static_cast<u32>(reason) | static_cast<u32>(kind)};
  }

  static INTERBLOCK_DEVICE platform::shared_word word(u32* pair, side of) { return {pair + static_cast<u32>(of)}; }

  /// Where the channel starts in the dynamic shared memory of the block that holds it.
  [[nodiscard]] INTERBLOCK_DEVICE usize offset_in_shared(const group_base& group) const {
    const bool in_cluster = access::view(group).reaches_cluster;
    shared_counts* own = in_cluster ? platform::map_to_block(counts_, platform::block_in_cluster()) : counts_;
    return reinterpret_cast<usize>(own) - reinterpret_cast<usize>(platform::dynamic_shared());
  }

  /// Where the channel starts in its struct.
  [[nodiscard]] INTERBLOCK_DEVICE u32 offset(const group_base& group) const {
    const u32 start = access::view(group).reaches_cluster
                          ? *platform::map_to_block(&this_entry_slot().struct_offset, platform::block_holding(counts_))
                          : this_struct().offset;
    return static_cast<u32>(offset_in_shared(group)) - start;
  }

  shared_counts* counts_;
  shared_slot<T>* slots_;
};

}  // namespace interblock::detail
