// A channel between two blocks of a cluster, in the receiver's shared memory.
//
// The sender pushes a message with asynchronous stores, which need no fence, and each completes a phase of its slot's
// gate. The receiver's count is the credit. The sender writes its own count only to close the channel.
#pragma once

#include <interblock/channel/detail/chip_wire.cuh>

namespace interblock {
namespace detail {

template <class T, int Capacity>
struct cluster_ring {
  // A slot to spare lets the receiver give credit for it at once, and fence its reads while it waits for the next.
  static constexpr bool has_spare = sizeof(T) <= 64;
  static constexpr u32 slot_count = Capacity + (has_spare ? 1 : 0);

  INTERBLOCK_DEVICE cluster_ring() { list.enlist(gates, slot_count, 1); }

  chip_ends ends;
  mbarrier_list list;
  counted_mbarrier gates[slot_count];
  chip_slot<T> slots[slot_count];
};

template <class T, int Capacity, class Ordering, side Side>
class cluster_wire : public chip_wire<Capacity, channel_fault::in_cluster> {
  using ring = cluster_ring<T, Capacity>;
  using address = platform::shared_address;

 public:
  static constexpr bool pushes = true;

  INTERBLOCK_DEVICE explicit cluster_wire(ring& shared)
      : chip_wire<Capacity, channel_fault::in_cluster>(shared.ends),
        ring_(&shared),
        gates_(platform::in_register(platform::cluster_address_of(shared.gates), this_block().zero)),
        slots_(platform::in_register(platform::cluster_address_of(shared.slots), this_block().zero)),
        gate_(gates_),
        slot_(slots_) {}

  /// PTX has no asynchronous store to the block's own memory.
  template <class Group>
  INTERBLOCK_DEVICE bool open(const Group& group, side which, storage<cursor>& /*at*/) const {
    if (!is_in_cluster(group)) return this->take_end(group, which, false, channel_fault::needs_cluster);
    return Side == side::receiver ? this->take_end(group, which, this->is_own(group), channel_fault::not_the_holder)
                                  : this->take_end(group, which, !this->is_own(group), channel_fault::sends_to_itself);
  }

  [[nodiscard]] INTERBLOCK_DEVICE u32 slots() const { return ring::slot_count; }

  /// Addresses are kept ready, so that nothing is computed between a message and the reply.
  INTERBLOCK_DEVICE void advance() {
    constexpr u32 gate_bytes = sizeof(counted_mbarrier);
    const bool lap = gate_ == gates_ + (ring::slot_count - 1) * gate_bytes;
    gate_ = lap ? gates_ : gate_ + gate_bytes;
    slot_ = lap ? slots_ : slot_ + u32{sizeof(chip_slot<T>)};
    parity_ ^= lap ? 1 : 0;
  }

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE T* place(const Group& /*group*/, u32 slot) const {
    return Side == side::receiver ? platform::pointer_to<T>(slot_) : reinterpret_cast<T*>(ring_->slots + slot);
  }

  /// Both return the bytes that they have sent.
  [[nodiscard]] INTERBLOCK_DEVICE u32 push(const T& value) const {
    return store_remote(slot_, value, gate_), remote_bytes<T>;
  }

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE u32 push_from(const Group& group, const T* source, u32 zero) const {
    constexpr u32 count = wide_pieces<T>::count;
    const auto store = [&](u32 i, u128 piece) { platform::store_async(slot_ + i * u32{sizeof(u128)}, piece, gate_); };
    if (has_wide_units(source)) {
      move_units<count>(group, zero, [&](u32 i) { return unit_at<u128>(source, i); }, store);
    } else {
      move_units<count>(group, zero, [&](u32 i) { return wide_pieces<T>::read(source, i); }, store);
    }
    return count * sizeof(u128);
  }

  /// One thread announces a message of which so many bytes were `pushed`, or 0 if it was written in place.
  INTERBLOCK_DEVICE void announce(u32 pushed) const {
    platform::arrive_at(gate_, pushed);
    platform::store_to_block(gate_ + u32{sizeof(counted_mbarrier::mbarrier)}, parity_ ^ 1);  // its arrivals
  }

  /// A thread's first look, if that is `wanted`, with no branch in it. Returns whether the message is there.
  [[nodiscard]] INTERBLOCK_DEVICE bool glance(bool wanted, bool leads) const {
    if (ring::has_spare && leads) release_reads();
    const bool came = platform::try_wait_phase(gate_, parity_, wanted);
    if (came) take_in();
    return came;
  }

  INTERBLOCK_DEVICE void read_if(bool came, storage<T>& into) const {
    u32 pieces[wide_pieces<T>::count][4] = {};
    INTERBLOCK_UNROLL
    for (u32 i = 0; i < wide_pieces<T>::count; ++i)
      platform::load_own_if(came, slot_ + i * u32{sizeof(u128)}, pieces[i]);
    INTERBLOCK_MEMCPY(static_cast<void*>(&into), pieces, sizeof(T));
  }

  /// One thread's wait for the message at position `at`, or its single look.
  template <form Form, class Group>
  INTERBLOCK_DEVICE call_status await_message(const Group& group, u32 at) const {
    constexpr int most_lingers = 32;
    if constexpr (ring::has_spare) release_reads();
    bool over = false;
    const auto is_over = [&] { return over = this->read_count(side::sender) == at + position::closed; };
    const auto lingered = [&] { return platform::try_wait_phase(gate_, parity_) || is_over(); };
    const auto ready = [&] { return platform::test_phase(gate_, parity_) || is_over(); };
    const bool ok = (Form == form::waiting && INTERBLOCK_LIKELY(poll_briefly(lingered, no_nap{}, most_lingers))) ||
                    this->template await_side<Form>(group, side::sender, at / position::step, ready);
    take_in();
    return !ok ? call_status::failed : over ? call_status::over : call_status::done;
  }

  static INTERBLOCK_DEVICE void publish() { platform::fence_release<scope::cluster>(); }  // edge "crossed"
  static INTERBLOCK_DEVICE void vacate() {
    if constexpr (!ring::has_spare) release_reads();
  }
  static INTERBLOCK_DEVICE void move_in() { platform::fence_acquire_shared(); }  // edge "read": from release_reads()

 private:
  static INTERBLOCK_DEVICE void release_reads() { platform::fence_release_own_shared(); }  // edge "read": to move_in()

  static INTERBLOCK_DEVICE void take_in() {
    if constexpr (is_ordered<Ordering>::value) {
      platform::fence_acquire<scope::cluster>();  // edge "crossed": receives from publish(), and the stores
    } else {
      platform::fence_acquire_shared();  // edge "pushed": receives the stores
    }
  }

  ring* ring_;
  address gates_, slots_;
  address gate_, slot_;  // of the next message
  u32 parity_ = 0;
};

}  // namespace detail

/// A member of a struct in `cluster_shared`. The block that holds it receives, and another block of the cluster sends.
/// Its ends have the calls of those of `channels`, and its places lie in the receiver's shared memory, where
/// bulk copies need a proxy fence of the caller's.
template <class T, int Capacity, class Ordering = ordered>
class cluster_channel {
  template <detail::side Side>
  using wire = detail::cluster_wire<T, Capacity, Ordering, Side>;

 public:
  cluster_channel() = default;
  cluster_channel(const cluster_channel&) = delete;
  cluster_channel& operator=(const cluster_channel&) = delete;

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE detail::sender<T, Ordering, Group, wire<detail::side::sender>> sender(
      const Group& group) {
    return {group, wire<detail::side::sender>{ring_}};
  }

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE detail::receiver<T, Ordering, Group, wire<detail::side::receiver>> receiver(
      const Group& group) {
    return {group, wire<detail::side::receiver>{ring_}};
  }

 private:
  detail::cluster_ring<T, Capacity> ring_;
};

}  // namespace interblock
