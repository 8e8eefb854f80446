// One kernel whose blocks, or whose warps, do different jobs.
#pragma once

#include <interblock/core/detail/group_scope.cuh>
#include <interblock/core/enter.cuh>
#include <interblock/placement/detail/role_table.cuh>
#include <interblock/transport/block_mbarriers.cuh>

namespace interblock {
namespace detail {

enum class role_fault : u32 { no_shared_memory = first_code("roles"), other_grid, in_cluster };

}  // namespace detail

/// Gives each block of a grid a role, and each role a struct in shared memory. `roles<A, B>{1, 3}` makes the first of
/// every four blocks an `A` and the others a `B`, by rank. A kernel takes it as an argument of its own, and `launch`
/// then provides the memory.
template <class... Ts>
class roles : public detail::role_table<0, Ts...> {
  using table = detail::role_table<0, Ts...>;

 public:
  using table::table;

  /// Calls the body of the block's role as `body(memory, index)`, where `index` counts the role's blocks from 0, in
  /// the order in which they started. Each call default-initialises the memory. All threads call it.
  template <class... Bodies>
  INTERBLOCK_DEVICE void play(const block_group& block, Bodies... bodies) const {
    detail::note_call(block, "roles::play");
    const detail::launch_view& launch = detail::access::view(block);
    if (launch.reaches_cluster) detail::abandon(block, {fault_kind::bad_shape, detail::role_fault::in_cluster});
    const detail::u64 run = this->blocks();
    if (run == 0 || detail::blocks_in_grid() % run != 0) {
      detail::abandon(block, {fault_kind::bad_shape, detail::role_fault::other_grid, detail::no_object, 0, run,
                              detail::blocks_in_grid()});
    }
    detail::require_shared(block, launch.shared_taken + table::shared_bytes, detail::role_fault::no_shared_memory);
    const detail::u32 place = launch.rank % static_cast<detail::u32>(run);
    detail::require_whole(block);  // an earlier play is over
    if (block.thread_rank() == 0) {
      detail::invalidate_block_mbarriers();
      this->construct(launch.shared_taken, place);
    }
    block.sync();
    this->dispatch(launch.shared_taken, launch.rank / static_cast<detail::u32>(run), place, bodies...);
  }
};

/// Splits a block into runs of so many `Threads`. The run number n is a group on the named barrier n + 1.
template <int... Threads>
struct warp_roles {
  /// The size that the block must have.
  static constexpr int threads = (Threads + ... + 0);

  static_assert(((Threads > 0 && Threads % 32 == 0) && ...),
                "a role is split inside a warp: each must have a multiple of 32 threads");
  static_assert(threads <= 1024, "the roles have more threads than a block can, which is 1,024");
  static_assert(sizeof...(Threads) >= 1 && sizeof...(Threads) <= 15, "there are named barriers for 1 to 15 roles");

  /// Calls the body of the thread's role as `body(group)`. No barrier stands before or after. All threads call it.
  template <class... Bodies>
  static INTERBLOCK_DEVICE void play(const block_group& block, Bodies... bodies) {
    static_assert(sizeof...(Bodies) == sizeof...(Threads), "give a body for each role");
    detail::note_call(block, "warp_roles::play");
    if (block.size() != threads) {
      detail::abandon(
          block,
          {fault_kind::missing_warps, {}, detail::no_object, 0, threads, static_cast<detail::u64>(block.size())});
    }
    choose<0, 1, Threads...>(block, bodies...);
  }

 private:
  template <int First, int Barrier, int Mine, int... Later, class Body, class... Bodies>
  static INTERBLOCK_DEVICE void choose(const block_group& block, Body& body, Bodies&... later) {
    if constexpr (sizeof...(Later) != 0) {
      if (block.thread_rank() >= First + Mine) return choose<First + Mine, Barrier + 1, Later...>(block, later...);
    }
    const auto warps = block.warps<First / 32, Mine / 32, Barrier>();
    const detail::independent_work role{warps};
    body(warps);
  }
};

}  // namespace interblock
