// The memory of a channel that is a member of a struct in shared memory. channel/detail/ends.cuh says what a transport
// is.
//
// Such a channel is in no layout, and so has no name. A report identifies it by its offset in the struct.
#pragma once

#include <interblock/channel/detail/ring.cuh>
#include <interblock/transport/mbarrier_list.cuh>

namespace interblock::detail {

/// The first member of such a channel. Both arrays have a word for the sender, and then one for each receiver.
template <int Receivers = 1>
struct shared_counts {
  u32 counts[1 + Receivers] = {};
  u32 openers[1 + Receivers] = {};  // 1 more than the rank of the block that has opened the end, or 0
};

/// Storage for a message, which is never constructed. A large message moves faster if it starts at a cache line.
template <class T, usize Least = (sizeof(T) >= 1024 ? cache_line : sizeof(u128))>
struct alignas(alignof(T) > Least ? alignof(T) : Least) shared_slot {
  static_assert(standard::is_trivially_copyable_v<T>, "a message is trivially copyable");
  u8 bytes[sizeof(T)];
};

/// `Reach` is the block for a `block_channel`, and the cluster for a `cluster_channel`.
template <class T, int Capacity, scope Reach, int Receivers = 1>
class shared_transport {
  static_assert(Capacity >= 1, "a channel has room for at least one message");
  static_assert(Receivers >= 1 && Receivers <= 32, "a channel has from 1 to 32 receivers");
  using counts = shared_counts<Receivers>;

 public:
  static constexpr scope reach = Reach;

  /// `receiver` says which of them a receiving end is.
  INTERBLOCK_DEVICE shared_transport(counts& shared, shared_slot<T>* slots, u32 receiver = 0)
      : counts_(&shared), slots_(slots), receiver_(receiver) {}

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
    if (receiver_ >= Receivers) return refuse(group, channel_fault::no_such_receiver, receiver_, Receivers);
    const u32 first =
        platform::compare_exchange_relaxed(platform::shared_word{counts_->openers + own(which)}, 0, group.rank() + 1U);
    if (first != 0 && Receivers > 1 && which == side::receiver)
      return refuse(group, channel_fault::receiver_taken, receiver_);
    return first == 0 || refuse(group, opened_twice(which), first - 1);
  }

  [[nodiscard]] INTERBLOCK_DEVICE u32 capacity() const { return Capacity; }
  INTERBLOCK_DEVICE void advance(cursor& at) const { at.advance(Capacity); }

  [[nodiscard]] INTERBLOCK_DEVICE T* place(const group_base& /*group*/, u32 slot) const {
    return reinterpret_cast<T*>(slots_ + slot);
  }

  /// The receivers' count is that of the one that is furthest behind. Counts wrap, but lie close to each other.
  [[nodiscard]] INTERBLOCK_DEVICE u32 read_count(side of) const {
    u32 least = read(counts_->counts, static_cast<u32>(of));
    INTERBLOCK_UNROLL
    for (u32 end = 2; end <= last_on(of); ++end) {
      const u32 count = read(counts_->counts, end);
      least = static_cast<int>(count - least) < 0 ? count : least;
    }
    return least;
  }
  INTERBLOCK_DEVICE void write_count(side of, u32 count) const {
    platform::store_relaxed(platform::shared_word{counts_->counts + own(of)}, count);
  }

  template <form Form, class Group, class Ready>
  INTERBLOCK_DEVICE bool wait_for(const Group& group, side other, u32 wanted, Ready ready) const {
    return wait_in_thread<Form, Reach>(group, ready, [&] {
      for (u32 end = 1; Receivers > 1 && end <= last_on(other); ++end) {
        if (read(counts_->openers, end) == 0)
          return fault_site{
              fault_kind::stalled, code(channel_fault::absent_receiver), no_object, offset(group), 0, end - 1};
      }
      const u32 opener = read(counts_->openers, static_cast<u32>(other));
      return fault_site{fault_kind::stalled, code(waiting_for(other)), no_object, offset(group), wanted, opener,
                        opener - 1};
    });
  }

  /// One thread's wait for the bulk copies that its own group has started. They end also in a launch that has failed,
  /// where an ordinary wait gives up at once. So that comes only after a time that is enough even for page faults.
  template <class Group, class Ready>
  INTERBLOCK_DEVICE void wait_for_copies(const Group& group, Ready ready) const {
    constexpr u32 nanoseconds = 500'000'000;
    platform::stopwatch watch;
    INTERBLOCK_NO_UNROLL
    for (u32 waited = 0; waited < nanoseconds; waited += watch.rest(nanoseconds - waited, 0)) {
      if (poll_briefly(ready)) return;
    }
    wait_in_thread(group, ready, [&] {
      return fault_site{fault_kind::stalled, code(channel_fault::missing_rows), no_object, offset(group)};
    });
  }

  template <class Group>
  INTERBLOCK_DEVICE bool refuse(const Group& group, channel_fault reason, u64 seen = 0, u64 wanted = 0) const {
    return raise(group, {fault_kind::bad_channel, code(reason), no_object, offset(group), wanted, seen}), false;
  }

 private:
  static INTERBLOCK_DEVICE channel_fault code(channel_fault reason) {
    constexpr channel_fault kind = Reach == scope::block ? channel_fault::in_block : channel_fault::in_cluster;
    return channel_fault{static_cast<u32>(reason) | static_cast<u32>(kind)};
  }

  /// The index of this end's words, if it is on that side.
  [[nodiscard]] INTERBLOCK_DEVICE u32 own(side which) const { return which == side::sender ? 0 : 1 + receiver_; }

  static INTERBLOCK_DEVICE u32 last_on(side which) { return which == side::sender ? 0 : Receivers; }
  static INTERBLOCK_DEVICE u32 read(u32* words, u32 end) {
    return platform::load_relaxed(platform::shared_word{words + end});
  }

  /// Where the channel starts in the dynamic shared memory of the block that holds it.
  [[nodiscard]] INTERBLOCK_DEVICE usize offset_in_shared(const group_base& group) const {
    const bool in_cluster = access::view(group).reaches_cluster;
    counts* local = in_cluster ? platform::map_to_block(counts_, platform::block_in_cluster()) : counts_;
    return reinterpret_cast<usize>(local) - reinterpret_cast<usize>(platform::dynamic_shared());
  }

  /// Where the channel starts in its struct.
  [[nodiscard]] INTERBLOCK_DEVICE u32 offset(const group_base& group) const {
    const u32 start = access::view(group).reaches_cluster
                          ? *platform::map_to_block(&this_entry_slot().struct_offset, platform::block_holding(counts_))
                          : this_struct().offset;
    return static_cast<u32>(offset_in_shared(group)) - start;
  }

  counts* counts_;
  shared_slot<T>* slots_;
  u32 receiver_;
};

}  // namespace interblock::detail
