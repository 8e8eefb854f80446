// A channel between two groups of one block, in its shared memory.
#pragma once

#include <interblock/channel/detail/chip_wire.cuh>

namespace interblock {
namespace detail {

/// Messages in place behind two counts, as large ones are in global memory, with the block's fences.
template <class T, int Capacity>
class block_wire : public chip_wire<Capacity, channel_fault::in_block> {
 public:
  static constexpr bool pushes = false;

  INTERBLOCK_DEVICE block_wire(chip_ends& ends, chip_slot<T>* slots)
      : chip_wire<Capacity, channel_fault::in_block>(ends), slots_(slots) {}

  template <class Group>
  INTERBLOCK_DEVICE bool open(const Group& group, side which, storage<cursor>& /*at*/) const {
    return this->take_end(group, which, this->is_own(group), channel_fault::not_the_holder);
  }

  [[nodiscard]] INTERBLOCK_DEVICE u32 slots() const { return Capacity; }

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE T* place(const Group& /*group*/, u32 slot) const {
    return reinterpret_cast<T*>(slots_ + slot);
  }

  static INTERBLOCK_DEVICE void publish() { platform::fence_release<scope::block>(); }  // edge "handed": to take_in()
  static INTERBLOCK_DEVICE void take_in() { platform::fence_acquire<scope::block>(); }  // edge "handed": from publish()
  static INTERBLOCK_DEVICE void vacate() { platform::fence_release<scope::block>(); }   // edge "freed": to move_in()
  static INTERBLOCK_DEVICE void move_in() { platform::fence_acquire<scope::block>(); }  // edge "freed": from vacate()

 private:
  chip_slot<T>* slots_;
};

}  // namespace detail

/// A member of a struct in `roles` or `cluster_shared`. Its ends have the calls of those of `channels`, and its places
/// lie in shared memory, where bulk copies need a proxy fence of the caller's. It is always ordered, and needs no
/// residency: a block's threads run together.
template <class T, int Capacity>
class block_channel {
  using wire = detail::block_wire<T, Capacity>;

 public:
  block_channel() = default;
  block_channel(const block_channel&) = delete;
  block_channel& operator=(const block_channel&) = delete;

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE detail::sender<T, ordered, Group, wire> sender(const Group& group) {
    return {group, wire{ends_, slots_}};
  }

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE detail::receiver<T, ordered, Group, wire> receiver(const Group& group) {
    return {group, wire{ends_, slots_}};
  }

 private:
  detail::chip_ends ends_;
  detail::chip_slot<T> slots_[Capacity];
};

}  // namespace interblock
