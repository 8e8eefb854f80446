// Typed access to the shared memory of a cluster's blocks, for as long as any of them runs.
#pragma once

#include <interblock/core/ordering.cuh>
#include <interblock/placement/detail/cluster_rounds.cuh>
#include <interblock/placement/detail/role_table.cuh>

namespace interblock {
namespace detail {

/// Returns `index`. If that is past the end, it fails the launch and returns 0.
INTERBLOCK_DEVICE u32 checked_index(const block_group& block, int index, u32 count) {
  if (INTERBLOCK_LIKELY(static_cast<u32>(index) < count)) return index;
  raise(block.thread(), {fault_kind::out_of_range, cluster_fault::plain, no_object, static_cast<u64>(index), count});
  return 0;
}

}  // namespace detail

template <class... Ts>
class cluster_scope;

/// The make-up of each cluster of a launch: `cluster_shared<A, B>{1, 3}` is a block that holds an `A` in its shared
/// memory, and three that hold a `B`. At most 16 in all. A kernel takes it as an argument of its own, and `launch`
/// then forms the clusters and provides the memory.
template <class... Ts>
class cluster_shared : public detail::role_table<sizeof(detail::cluster_header), Ts...> {
  using table = detail::role_table<sizeof(detail::cluster_header), Ts...>;
  friend class cluster_scope<Ts...>;

 public:
  using table::table;
};

/// The arrays of several blocks as one, in the order of the blocks.
template <class Element, detail::usize PerBlock>
class spread_array {
 public:
  /// The number of elements in all those blocks.
  [[nodiscard]] INTERBLOCK_DEVICE int size() const { return static_cast<int>(blocks_ * PerBlock); }

  /// An element, in whichever block holds it. An index past the end fails the launch.
  INTERBLOCK_DEVICE Element& operator[](int index) const {
    const detail::u32 i = detail::checked_index(block_, index, size());
    return *detail::platform::map_to_block(own_ + i % PerBlock, first_ + i / PerBlock);
  }

 private:
  template <class...>
  friend class cluster_scope;

  INTERBLOCK_DEVICE spread_array(const block_group& block, Element* own, detail::u32 first, detail::u32 blocks)
      : block_(block), own_(own), first_(first), blocks_(blocks) {}

  block_group block_;
  Element* own_;
  detail::u32 first_, blocks_;
};

/// What `enter` returns in a kernel of clusters. A block's shared memory would be gone once the block has exited. So
/// while any thread of the cluster has this object, all blocks of the cluster stay: also those that have returned, or
/// have given up a wait.
template <class... Ts>
class cluster_scope : detail::cluster_rounds {
  using shape = cluster_shared<Ts...>;
  /// Stands for the type of a cluster that has only one.
  using only = detail::standard::conditional_t<sizeof...(Ts) == 1, detail::standard::common_type<Ts...>,
                                               detail::standard::enable_if<true>>;

 public:
  cluster_scope(const cluster_scope&) = delete;
  cluster_scope& operator=(const cluster_scope&) = delete;
  INTERBLOCK_DEVICE ~cluster_scope() {
    give_up_hold(block_);  // a block that waits for its cluster is not busy
    detail::leave_cluster();
  }

  /// The group for all other calls. The blocks of a cluster have consecutive ranks.
  [[nodiscard]] INTERBLOCK_DEVICE block_group block() const& { return block_; }
  /// The cluster's place in the order in which the launch's clusters started.
  [[nodiscard]] INTERBLOCK_DEVICE int rank() const { return static_cast<int>(block_.rank() / blocks_); }
  /// The block's place in the cluster.
  [[nodiscard]] INTERBLOCK_DEVICE int block_rank() const { return static_cast<int>(place_); }
  /// The number of blocks in the cluster.
  [[nodiscard]] INTERBLOCK_DEVICE int size() const { return static_cast<int>(blocks_); }

  /// The block's own memory, where all blocks hold the same type. It is faster than through `of`.
  INTERBLOCK_NODISCARD INTERBLOCK_DEVICE auto& mine() const& {
    static_assert(sizeof...(Ts) == 1, "with several types, play gives a block its own memory");
    return *shape::template memory<typename only::type>();
  }

  /// Calls the body for the block's type as `body(memory, index)`, where `index` counts the cluster's blocks of that
  /// type from 0.
  template <class... Bodies>
  INTERBLOCK_DEVICE void play(Bodies... bodies) const {
    shape_.dispatch(taken, 0, place_, bodies...);
  }

  /// The memory of block `index` among those that hold a `T`. Accesses to it are ordinary ones: order them by `sync`,
  /// or by an ordered channel.
  template <class T = typename only::type>
  [[nodiscard]] INTERBLOCK_DEVICE T& of(int index) const& {
    const auto part = shape_.template part_of<T>();
    const detail::u32 block = part.first + detail::checked_index(block_, index, part.count);
    return *detail::platform::map_to_block(shape::template memory<T>(), block);
  }

  /// The array `member` of all blocks that hold a `T`, as one.
  template <class T, class Element, detail::usize PerBlock>
  [[nodiscard]] INTERBLOCK_DEVICE spread_array<Element, PerBlock> spread(Element (T::*member)[PerBlock]) const& {
    const auto part = shape_.template part_of<T>();
    return {block_, shape::template memory<T>()->*member, part.first, part.count};
  }

  /// The result of `enter` must be kept: the block leaves the cluster when it is destroyed.
  void block() const&& = delete;
  void mine() const&& = delete;
  template <class T = void>
  void of(int index) const&& = delete;
  template <class Member>
  void spread(Member member) const&& = delete;

  /// A barrier of all threads of the cluster, with the wait limit. Publishes and sees all that they did before.
  /// All blocks make the same calls of this and of `all_reduce`, in the same order.
  INTERBLOCK_DEVICE void sync() { reduce<true>(detail::no_value{}, nullptr); }

  /// A `sync` that combines the value of each block's first thread, of at most 32 bytes, from left to right. All
  /// threads call `combine(earlier, later)`, and get the same bits. With `message_only{}` it carries the values alone.
  template <class T, class Combine, class Ordering = ordered>
  [[nodiscard]] INTERBLOCK_DEVICE T all_reduce(const T& value, Combine combine, Ordering /*ordering*/ = {}) {
    static_assert(sizeof(detail::storage<T>) <= detail::most_bytes_in_cluster_round,
                  "a cluster reduces values of at most 32 bytes; put larger ones into its memory, and call sync");
    return reduce<detail::is_ordered<Ordering>::value>(value, combine);
  }

  /// `all_reduce` with `+`.
  template <class T, class Ordering = ordered>
  [[nodiscard]] INTERBLOCK_DEVICE T sum(const T& value, Ordering ordering = {}) {
    return all_reduce(
        value, [](const T& earlier, const T& later) { return static_cast<T>(earlier + later); }, ordering);
  }

 private:
  template <class... Us>
  friend INTERBLOCK_DEVICE cluster_scope<Us...> enter(const workspace_ref&, const cluster_shared<Us...>&);

  INTERBLOCK_DEVICE cluster_scope(const workspace_ref& workspace, const shape& wanted)
      : cluster_rounds(admitted(workspace, wanted)), shape_(wanted) {}

  static INTERBLOCK_DEVICE block_group admitted(const workspace_ref& workspace, const shape& wanted) {
    const detail::u32 blocks = detail::platform::blocks_in_cluster();
    const bool formed = blocks == wanted.blocks() && blocks - 1 < detail::most_blocks_in_cluster;
    // All blocks of the launch find the same, so none has touched another's memory.
    if (INTERBLOCK_UNLIKELY(!formed || !detail::has_shared(shape::shared_bytes))) {
      const block_group alone = enter(workspace);
      if (formed) detail::require_shared(alone, shape::shared_bytes, detail::cluster_fault::plain);
      detail::abandon(alone, {fault_kind::bad_shape, detail::cluster_fault::other_shape, detail::no_object, 0,
                              wanted.blocks(), blocks});
    }
    if (detail::admits(true)) detail::admit(detail::access::view(workspace), blocks);
    detail::enter_cluster</*PublishesAll=*/true>([&](detail::u32 /*present*/) {
      if (detail::thread_in_block() != 0) return;
      detail::platform::wait_for_previous_grid();  // the struct's constructor is the user's code
      wanted.construct(taken, detail::platform::block_in_cluster());
      detail::cluster_header& header = detail::this_cluster();
      header.entry.struct_offset = detail::this_struct().offset;
      header.leavers = 0;
      INTERBLOCK_MEMSET(header.arrival_counts, 0, sizeof header.arrival_counts);
      header.list.enlist(header.mbarriers, 2, blocks);
    });
    return detail::finish_entering(detail::access::view(workspace),
                                   {detail::leave_cluster, taken, /*reaches_cluster=*/true});
  }

  static constexpr detail::u32 taken = sizeof(detail::cluster_header);

  shape shape_;
};

/// Takes the place of `enter(workspace)` in a kernel of clusters. It returns once all blocks of the cluster have
/// started, and their memory is default-initialised. Keep the result to the end of the kernel.
template <class... Ts>
[[nodiscard]] INTERBLOCK_DEVICE cluster_scope<Ts...> enter(const workspace_ref& workspace,
                                                           const cluster_shared<Ts...>& shared) {
  return {workspace, shared};
}

}  // namespace interblock
