// A value that each block hands to the block of the next rank, through shared memory wherever the GPU can.
#pragma once

#include <interblock/handoff/cells.cuh>
#include <interblock/transport/cluster_entry.cuh>

namespace interblock {

template <class T, class Ordering>
class chain_link;

/// Has an element for each block of the grid, which takes as much workspace as a cell. A kernel takes it as an argument
/// of its own, and `launch` then puts up to 16 neighbours into a cluster, as many as divide the grid's x. The other
/// links, and all under `<<<>>>`, go through device memory.
template <class T, class Ordering = ordered>
class chain : cells<T, Ordering>, detail::chain_tag {
  static_assert(sizeof(detail::room<T>) == sizeof(T));  // brings its checks

 public:
  using cells<T, Ordering>::size;

 private:
  friend class layout;
  friend class chain_link<T, Ordering>;
  friend struct detail::access;
  using cells<T, Ordering>::footprint;

  INTERBLOCK_HOST_DEVICE constexpr explicit chain(detail::placement where) : cells<T, Ordering>(where) {}

  /// The slot, its gate, and the porch.
  static constexpr detail::u32 slot_bytes = detail::wide_pieces<T> * sizeof(detail::u128);
  static constexpr detail::u32 band_bytes = slot_bytes + sizeof(detail::u128) + sizeof(detail::band_porch);
  bool banded_ = false;
};

/// The block as a group, and its place in a chain. The whole block makes each call, at most once.
template <class T, class Ordering = ordered>
class chain_link
    : public detail::band_member<detail::band<detail::pushed_bytes<T>, detail::is_ordered<Ordering>::value>> {
  static constexpr bool publishes = detail::is_ordered<Ordering>::value;
  using band = detail::band<detail::pushed_bytes<T>, publishes>;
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
    if (INTERBLOCK_UNLIKELY(sender < 0))
      detail::abandon(block, chain_.fault(fault_kind::out_of_range, ~0ULL, chain_.size(), 0));
    if (!is_pushed_to_) return chain_.get(block, sender, from_rank{sender});
    detail::require_whole(block);  // a barrier, as on the other path
    band::wait_at(block, memory_.gates,
                  [&] { return chain_.stall(detail::awaiting::epoch, sender, chain_.epoch(block), 0, sender); });
    band::pass();
    this->duties_ &= ~receiving;
    detail::room<T> value;
    INTERBLOCK_MEMCPY(static_cast<void*>(&value),
                      detail::assume_aligned(detail::platform::pointer_to<T>(memory_.slots)), sizeof(T));
    return value.value;
  }

  /// Hands the `value` of the block's first thread to the next rank, if there is one. Waits for no other block.
  INTERBLOCK_DEVICE void send(const T& value) {
    const block_group& block = *this;
    detail::note_call(block, "chain_link::send");
    if (!next_.exists()) return chain_.put(block, block.rank(), value);
    if ((this->duties_ & sending) == 0)
      detail::abandon(block, chain_.fault(fault_kind::written_twice, block.rank(), 0, 0));
    if constexpr (publishes) block.sync();
    if (block.thread_rank() == 0) {
      detail::chaos_delay(chain_.epoch(block), block.rank());
      detail::push_value(next_slot_, value, next_gate_);
      band::publish(next_gate_);
      *memory_.pushed() = 1;
    }
    this->duties_ &= ~sending;
  }

 private:
  template <class U, class O>
  friend INTERBLOCK_DEVICE chain_link<U, O> enter(const workspace_ref&, const chain<U, O>&);

  enum : u32 { receiving = 1, sending = 2 };

  INTERBLOCK_DEVICE chain_link(const workspace_ref& workspace, const handle& links)
      : detail::band_member<band>(admitted(workspace, links), 0), chain_(links) {
    if (!links.banded_) return;
    // Worked out here, so that nothing stands between a value's arrival and the next push.
    const u32 zero = detail::this_block().zero;
    memory_ = {detail::platform::in_register(memory().slots, zero),
               detail::platform::in_register(memory().gates, zero)};
    is_pushed_to_ = detail::platform::block_in_cluster() != 0;
    next_ = route_on();
    this->duties_ = (is_pushed_to_ ? receiving : 0U) | (next_.exists() ? sending : 0U);
    // A rank without an element is sent to the cells, which report it, as they do in a launch without clusters.
    if (static_cast<detail::usize>(this->rank()) >= links.size()) next_ = {};
    next_slot_ = detail::platform::in_register(band::slot_at(memory_, next_), zero);
    next_gate_ = detail::platform::in_register(band::gate_at(memory_, next_), zero);
  }

  static INTERBLOCK_DEVICE detail::band_memory memory() {
    const auto slot = detail::platform::block_address_of(detail::last_shared_bytes(handle::band_bytes));
    return {slot, slot + handle::slot_bytes + detail::band_memory::lead_bytes};
  }

  static INTERBLOCK_DEVICE detail::route route_on() {
    const u32 next = detail::platform::block_in_cluster() + 1;
    return next < detail::platform::blocks_in_cluster() ? detail::route::to(next, 0, 0) : detail::route{};
  }

  static INTERBLOCK_DEVICE block_group admitted(const workspace_ref& workspace, const handle& links) {
    __shared__ struct {
      detail::ledger head;
      detail::route on;
    } own;
    const auto ledger_of = [](u32 /*rank*/) {
      own = {{detail::platform::block_in_cluster() != 0, route_on().exists()}, route_on()};
      return &own.head;
    };
    const detail::band_shape shape = links.banded_ ? detail::band_shape{memory(), 1} : detail::band_shape{};
    return detail::enter_early<band>(detail::access::view(workspace), /*overlaps=*/false, shape, ledger_of,
                                     [](const detail::launch_view& /*launch*/) {});
  }

  handle chain_;
  detail::band_memory memory_{};
  bool is_pushed_to_ = false;
  detail::route next_{};
  detail::platform::shared_address next_slot_{}, next_gate_{};
};

/// Takes the place of `enter(workspace)` in a kernel with a chain. Keep the result to the end of the kernel.
template <class T, class Ordering>
[[nodiscard]] INTERBLOCK_DEVICE chain_link<T, Ordering> enter(const workspace_ref& workspace,
                                                              const chain<T, Ordering>& links) {
  return {workspace, links};
}

}  // namespace interblock
