// A value that each block hands to the block of the next rank, through shared memory wherever the GPU can.
//
// `launch` puts neighbouring ranks into implicit clusters, within which a link is a remote store. The links between
// clusters, and all links of a launch without clusters, are cells.
#pragma once

#include <interblock/core/standalone_ref.cuh>
#include <interblock/handoff/cells.cuh>
#include <interblock/transport/implicit_cluster.cuh>
#include <interblock/transport/remote_store.cuh>

namespace interblock {

template <class T, class Ordering>
class chain_link;

/// Has an element for each block of the grid, which takes as much workspace as a cell. A kernel takes it as an argument
/// of its own, and `launch` then puts up to 16 neighbours into a cluster, as many as divide the grid's x. The other
/// links, and all under `<<<>>>`, go through device memory.
template <class T, class Ordering = ordered>
class chain : cells<T, Ordering> {
  static_assert(sizeof(detail::storage<T>) == sizeof(T));  // brings its checks

 public:
  using cells<T, Ordering>::size;

  /// The block's place in the chain, for a block that has entered in another way than by `enter(workspace, chain)`, as
  /// that of a dataflow has. Its links go through device memory.
  [[nodiscard]] INTERBLOCK_DEVICE chain_link<T, Ordering> link(const block_group& block) const {
    return {block_group{block}, *this, /*in_cluster=*/false};
  }

 private:
  friend class layout;
  friend class chain_link<T, Ordering>;
  friend struct detail::access;
  using cells<T, Ordering>::footprint;

  /// In a cluster a block has a slot, its mbarrier with the count before it, and the entry slot.
  static constexpr detail::u32 slot_bytes = detail::wide_pieces<T>::count * sizeof(detail::u128);
  static constexpr detail::u32 cluster_bytes = slot_bytes + sizeof(detail::u128) + sizeof(detail::entry_slot);

  INTERBLOCK_HOST_DEVICE constexpr explicit chain(detail::placement where) : cells<T, Ordering>(where) {}

  INTERBLOCK_HOST_DEVICE constexpr detail::launch_needs needs() {
    detail::launch_needs asked = cells<T, Ordering>::needs();
    asked.has_implicit_clusters = &has_clusters_;
    asked.implicit_cluster_bytes = cluster_bytes;
    return asked;
  }

  bool has_clusters_ = false;
};

/// The block as a group, and its place in a chain. The whole block makes each call, at most once.
template <class T, class Ordering = ordered>
class chain_link : public detail::cluster_member<
                       detail::implicit_cluster<detail::remote_bytes<T>, detail::is_ordered<Ordering>::value>> {
  static constexpr bool publishes = detail::is_ordered<Ordering>::value;
  using cluster = detail::implicit_cluster<detail::remote_bytes<T>, publishes>;
  using handle = chain<T, Ordering>;
  using u32 = detail::u32;

 public:
  chain_link(const chain_link&) = delete;

  /// Waits for the value of the rank before, and returns it to every thread. Rank 0 has none to receive.
  /// Progress: any grid. Sees, unless `message_only`: what that block wrote or had seen before `send`.
  [[nodiscard]] INTERBLOCK_DEVICE T receive() {
    const block_group& block = *this;
    detail::note_call(block, "chain_link::receive");
    const int sender = block.rank() - 1;
    if (INTERBLOCK_UNLIKELY(sender < 0)) {
      detail::abandon(
          block, chain_.fault(fault_kind::out_of_range, detail::cell_fault::before_first_rank, ~0ULL, chain_.size()));
    }
    if (!has_remote_input_) return chain_.get(block, sender, from_rank{sender});
    detail::require_whole(block);  // a barrier, as on the other path
    cluster::wait(block, own_.mbarriers,
                  [&] { return chain_.stall(detail::cell_fault::empty, sender, chain_.epoch(block), 0, sender); });
    cluster::acquire();
    this->duties_ &= ~receiving;
    detail::storage<T> value;
    INTERBLOCK_MEMCPY(static_cast<void*>(&value), detail::assume_aligned(detail::platform::pointer_to<T>(own_.slots)),
                      sizeof(T));
    return value.value;
  }

  /// Hands the `value` of the block's first thread to the next rank, if there is one. Waits for no other block.
  INTERBLOCK_DEVICE void send(const T& value) {
    const block_group& block = *this;
    detail::note_call(block, "chain_link::send");
    if (!next_.exists()) return chain_.put(block, block.rank(), value);
    if ((this->duties_ & sending) == 0)
      detail::abandon(block, chain_.fault(fault_kind::written_twice, {}, block.rank()));
    if constexpr (publishes) block.sync();
    if (block.thread_rank() == 0) {
      detail::chaos_delay(chain_.epoch(block), block.rank());
      detail::store_remote(next_slot_, value, next_mbarrier_);
      cluster::publish(next_mbarrier_);
      *own_.latest_sent() = 1;
    }
    this->duties_ &= ~sending;
  }

 private:
  friend handle;
  template <class U, class O>
  friend INTERBLOCK_DEVICE chain_link<U, O> enter(const workspace_ref&, const chain<U, O>&);

  enum : u32 { receiving = 1, sending = 2 };

  INTERBLOCK_DEVICE chain_link(const workspace_ref& workspace, const handle& links)
      : chain_link(admitted(detail::access::view(workspace), links.has_clusters_), links, links.has_clusters_) {}

  INTERBLOCK_DEVICE chain_link(block_group&& block, const handle& links, bool in_cluster)
      : detail::cluster_member<cluster>(static_cast<block_group&&>(block), 0), chain_(links) {
    if (!in_cluster) return;
    // All addresses are worked out here, so that nothing stands between a value's arrival and the next store.
    const u32 zero = detail::this_block().zero;
    own_ = {detail::platform::in_register(inbox().slots, zero), detail::platform::in_register(inbox().mbarriers, zero)};
    has_remote_input_ = detail::platform::block_in_cluster() != 0;
    next_ = route_on();
    this->duties_ = (has_remote_input_ ? receiving : 0U) | (next_.exists() ? sending : 0U);
    // A rank without an element is sent to the cells, which report it, as they do in a launch without clusters.
    if (static_cast<detail::usize>(this->rank()) >= links.size()) next_ = {};
    next_slot_ = detail::platform::in_register(cluster::slot_at(own_, next_), zero);
    next_mbarrier_ = detail::platform::in_register(cluster::mbarrier_at(own_, next_), zero);
  }

  static INTERBLOCK_DEVICE detail::inbox inbox() {
    const auto slot = detail::platform::block_address_of(detail::allocate_shared(0, handle::cluster_bytes));
    return {slot, slot + handle::slot_bytes + detail::sent_count_bytes};
  }

  static INTERBLOCK_DEVICE detail::route route_on() {
    const u32 next = detail::platform::block_in_cluster() + 1;
    return next < detail::platform::blocks_in_cluster() ? detail::route::to(next, 0, 0) : detail::route{};
  }

  static INTERBLOCK_DEVICE block_group admitted(const detail::workspace_view& workspace, bool in_cluster) {
    __shared__ struct {
      detail::pending_sends counts;
      detail::route on;
    } pending;
    if (detail::admits(in_cluster)) detail::admit(workspace, detail::ranks_to_take(in_cluster));
    cluster::enter(in_cluster ? inbox() : detail::inbox{}, in_cluster ? 1 : 0, [](u32 /*rank*/) {
      pending = {{detail::platform::block_in_cluster() != 0, route_on().exists()}, route_on()};
      return &pending.counts;
    });
    return detail::finish_entering(workspace, {cluster::leave_early, in_cluster ? handle::cluster_bytes : 0});
  }

  handle chain_;
  detail::inbox own_{};
  bool has_remote_input_ = false;
  detail::route next_{};
  detail::platform::shared_address next_slot_{}, next_mbarrier_{};
};

/// Takes the place of `enter(workspace)` in a kernel with a chain. Keep the result to the end of the kernel.
template <class T, class Ordering>
[[nodiscard]] INTERBLOCK_DEVICE chain_link<T, Ordering> enter(const workspace_ref& workspace,
                                                              const chain<T, Ordering>& links) {
  return {workspace, links};
}

/// The same for a `standalone` chain.
template <class T, class Ordering>
[[nodiscard]] INTERBLOCK_DEVICE chain_link<T, Ordering> enter(const standalone_ref<chain<T, Ordering>>& links) {
  return enter<T, Ordering>(links.workspace(), links);
}

}  // namespace interblock
