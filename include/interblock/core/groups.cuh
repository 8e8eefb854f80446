// Who makes an operation: the block, some of its warps, one warp, or one thread.
//
// Every group has `thread_rank()`, `size()`, `sync()`, and `any(vote)`, which is a `sync()` that also returns whether
// some thread voted true. All threads of a group make each of its operations together.
#pragma once

#include <interblock/core/detail/activity.cuh>

namespace interblock {
namespace detail {

/// How a block has entered, which the compiler knows, so that none of it costs a kernel that does not use it.
struct entry_kind {
  void (*exit_hook)() = nullptr;  // what each thread does before it exits, if other blocks can reach this one
  u32 shared_taken = 0;           // the bytes at the end of dynamic shared memory that are in use until the block exits
  bool reaches_cluster = false;   // whether the kernel may use the shared memory of the other blocks of its cluster
  // Only in a launch that spans several PEs.
  void (*show_work)() = nullptr;      // tells the others that this PE is at work
  void (*look_at_peers)() = nullptr;  // for a thread that has long been waiting; may fail the launch
  void (*tell_peers)() = nullptr;     // passes on the log's first entry, which the thread has written
};

/// What `enter` learned. Every group carries a copy.
struct launch_view : entry_kind {
  workspace_view workspace;
  u64 epoch;
  u32 rank;
  u32 scratch_copy;  // 0 or 1
  u32 thread;        // in the block

  template <class T>
  [[nodiscard]] INTERBLOCK_DEVICE T* persistent(usize offset) const {
    return reinterpret_cast<T*>(workspace.base + offset);
  }

  template <class T>
  [[nodiscard]] INTERBLOCK_DEVICE T* zeroed(usize offset) const {
    return persistent<T>(workspace.scratch_at + (scratch_copy != 0 ? workspace.scratch_bytes : 0) + offset);
  }
};

INTERBLOCK_DEVICE u32 first_lanes(int count) { return ~0U >> (warp_threads - count); }

/// Ends the block if it has fewer `threads`. core/detail/fault.cuh defines it.
template <class Group>
INTERBLOCK_DEVICE void require_threads(const Group& block, u32 threads);

/// The base of a result of `enter` whose destructor must not run before the end of the kernel.
struct lives_to_the_end {};

/// The group that `enter` returns has a hold on the block (core/detail/activity.cuh), so its thread counts as exited
/// when the group is destroyed. A copy has no hold, which makes copies free, and a move takes the hold along.
class group_base {
 public:
  INTERBLOCK_DEVICE explicit group_base(const launch_view& view, bool holds_block = false)
      : view_(view), holds_block_(holds_block) {}

  INTERBLOCK_DEVICE group_base(const group_base& other) : group_base(other.view_) {}
  INTERBLOCK_DEVICE group_base(group_base&& other) noexcept : group_base(other.view_, other.take_hold()) {}
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): that is harmless
  INTERBLOCK_DEVICE group_base& operator=(const group_base& other) { return view_ = other.view_, *this; }
  INTERBLOCK_DEVICE ~group_base() { drop_hold(); }

  /// The block's place in the order in which the launch's blocks started. It is not `blockIdx`.
  [[nodiscard]] INTERBLOCK_DEVICE int rank() const { return static_cast<int>(view_.rank); }

 protected:
  friend struct access;
  friend INTERBLOCK_DEVICE bool has_hold(const group_base& group) { return group.holds_block_; }
  friend INTERBLOCK_DEVICE void give_up_hold(group_base& group) { group.drop_hold(); }

  INTERBLOCK_DEVICE bool take_hold() {
    const bool held = holds_block_;
    holds_block_ = false;
    return held;
  }

  INTERBLOCK_DEVICE void drop_hold() {
    if (take_hold()) let_block_go(view_.workspace);
  }

  launch_view view_;
  bool holds_block_;
};

}  // namespace detail

/// The calling thread by itself.
class thread_group : public detail::group_base {
 public:
  using group_base::group_base;
  /// The calling thread's place in the group, from 0.
  [[nodiscard]] INTERBLOCK_DEVICE int thread_rank() const { return 0; }
  /// The number of threads.
  [[nodiscard]] INTERBLOCK_DEVICE int size() const { return 1; }
  /// A barrier of the group's threads.
  INTERBLOCK_DEVICE void sync() const {}
  /// A `sync()` that also returns whether some thread voted true.
  [[nodiscard]] INTERBLOCK_DEVICE bool any(bool vote) const { return vote; }
};

/// The caller's warp. The last warp of a block may have fewer than 32 threads.
class warp_group : public detail::group_base {
 public:
  using group_base::group_base;
  /// The calling thread's place in the group, from 0.
  [[nodiscard]] INTERBLOCK_DEVICE int thread_rank() const {
    return static_cast<int>(view_.thread % detail::warp_threads);
  }
  /// The number of threads.
  [[nodiscard]] INTERBLOCK_DEVICE int size() const {
    const detail::u32 rest = detail::threads_in_block() - (view_.thread & ~(detail::warp_threads - 1));
    return static_cast<int>(rest < detail::warp_threads ? rest : detail::warp_threads);
  }
  /// A barrier of the group's threads.
  INTERBLOCK_DEVICE void sync() const { __syncwarp(detail::all_lanes); }
  /// A `sync()` that also returns whether some thread voted true.
  [[nodiscard]] INTERBLOCK_DEVICE bool any(bool vote) const {
    sync();  // a vote alone orders no memory
    return __any_sync(detail::all_lanes, static_cast<int>(vote)) != 0;
  }
};

/// The whole warps `First` to `First + Count - 1`, on the named barrier `Barrier`, which nothing else may be using.
/// The barrier is a constant since one chosen at run time reserves all sixteen, and that limits the blocks on an SM.
template <int First, int Count, int Barrier>
class warps_group : public detail::group_base {
  static_assert(First >= 0 && Count >= 1 && First + Count <= 32, "a block has the warps 0 to 31 at most");
  static_assert(Barrier >= 1 && Barrier <= 15, "named barriers are 1 to 15; __syncthreads uses 0");
  static constexpr int threads = Count * static_cast<int>(detail::warp_threads);

 public:
  using group_base::group_base;
  /// Whether the calling thread belongs to the group. Only those that do may use it.
  [[nodiscard]] INTERBLOCK_DEVICE bool is_member() const { return thread_rank() >= 0 && thread_rank() < threads; }
  /// The calling thread's place in the group, from 0.
  [[nodiscard]] INTERBLOCK_DEVICE int thread_rank() const {
    return static_cast<int>(view_.thread - First * detail::warp_threads);
  }
  /// The number of threads.
  [[nodiscard]] INTERBLOCK_DEVICE int size() const { return threads; }
  /// A barrier of the group's threads.
  INTERBLOCK_DEVICE void sync() const { detail::platform::sync_named<Barrier, threads>(); }
  /// A `sync()` that also returns whether some thread voted true.
  [[nodiscard]] INTERBLOCK_DEVICE bool any(bool vote) const {
    return detail::platform::sync_named_count<Barrier, threads>(vote) != 0;
  }
};

/// All threads of the block, whatever its shape. `enter` returns it, and the block counts as running for as long as one
/// of its threads keeps that result.
class block_group : public detail::group_base {
 public:
  using group_base::group_base;
  /// Some forms of `enter` return more than a group, and that must live to the end of the kernel: keep it in an `auto`
  /// variable.
  template <class Entered,
            detail::standard::enable_if_t<detail::standard::is_base_of_v<detail::lives_to_the_end, Entered>, int> = 0>
  block_group(Entered&& lives_to_the_end) = delete;

  /// The calling thread's place in the group, from 0.
  [[nodiscard]] INTERBLOCK_DEVICE int thread_rank() const { return static_cast<int>(view_.thread); }
  /// The number of threads.
  [[nodiscard]] INTERBLOCK_DEVICE int size() const { return static_cast<int>(detail::threads_in_block()); }
  /// A barrier of the group's threads.
  INTERBLOCK_DEVICE void sync() const { __syncthreads(); }
  /// A `sync()` that also returns whether some thread voted true.
  [[nodiscard]] INTERBLOCK_DEVICE bool any(bool vote) const { return __syncthreads_or(static_cast<int>(vote)) != 0; }

  /// The calling thread as a group.
  [[nodiscard]] INTERBLOCK_DEVICE thread_group thread() const& { return thread_group{view_}; }
  /// The calling thread's warp as a group.
  [[nodiscard]] INTERBLOCK_DEVICE warp_group warp() const& { return warp_group{view_}; }
  /// The warps `First` to `First + Count - 1` as a group. A block that is too small for them is reported.
  template <int First, int Count, int Barrier>
  [[nodiscard]] INTERBLOCK_DEVICE warps_group<First, Count, Barrier> warps() const& {
    detail::require_threads(*this, (First + Count) * detail::warp_threads);
    return warps_group<First, Count, Barrier>{view_};
  }

  /// In `enter(ws).warp()` and the like, the smaller group takes the place of the result of `enter`.
  [[nodiscard]] INTERBLOCK_DEVICE thread_group thread() && { return thread_group{view_, take_hold()}; }
  /// Likewise.
  [[nodiscard]] INTERBLOCK_DEVICE warp_group warp() && { return warp_group{view_, take_hold()}; }
  /// Likewise.
  template <int First, int Count, int Barrier>
  [[nodiscard]] INTERBLOCK_DEVICE warps_group<First, Count, Barrier> warps() && {
    detail::require_threads(*this, (First + Count) * detail::warp_threads);
    return warps_group<First, Count, Barrier>{view_, take_hold()};
  }
};

namespace detail {

template <class Group>
inline constexpr bool is_block = standard::is_base_of_v<block_group, Group>;

/// Whether the calling thread has a group of warps of which it is no member. An object that lasts through a loop of the
/// whole block, such as a team or the end of a channel, is declared by all threads, and so must allow for that.
template <class Group>
INTERBLOCK_DEVICE bool is_outside(const Group& /*group*/) {
  return false;
}

template <int First, int Count, int Barrier>
INTERBLOCK_DEVICE bool is_outside(const warps_group<First, Count, Barrier>& group) {
  return !group.is_member();
}

/// Starts each of the library's calls for a group, so that the simulator can name a thread that does not make it.
/// Other PEs take it as a sign of work.
template <class Group>
INTERBLOCK_DEVICE void note_call(const Group& group, const char* name, u64 index = 0) {
  if constexpr (!standard::is_same_v<Group, thread_group>) {
    platform::note_group_call(access::view(group).thread - group.thread_rank(), group.size(), name, index);
  }
  if (access::view(group).show_work != nullptr && group.thread_rank() == 0) access::view(group).show_work();
}

/// Tells the waiting threads of the caller's block that another part of the block works. When the whole block makes a
/// call, none of its threads waits elsewhere.
template <class Group>
INTERBLOCK_DEVICE void show_progress(const Group& /*group*/) {
  if constexpr (!is_block<Group>) platform::store_shared(&this_block().has_acted, 1);
}

/// A `sync()` that counts the threads that voted true. Threads that have returned are not counted.
INTERBLOCK_DEVICE int count_votes(const thread_group& /*group*/, bool vote) { return vote ? 1 : 0; }
INTERBLOCK_DEVICE int count_votes(const block_group& /*group*/, bool vote) {
  return __syncthreads_count(static_cast<int>(vote));
}

INTERBLOCK_DEVICE int count_votes(const warp_group& group, bool vote) {
  group.sync();
  return __popc(__ballot_sync(all_lanes, static_cast<int>(vote)));
}

template <int First, int Count, int Barrier>
INTERBLOCK_DEVICE int count_votes(const warps_group<First, Count, Barrier>& /*group*/, bool vote) {
  return static_cast<int>(platform::sync_named_count<Barrier, Count * warp_threads>(vote));
}

/// A `sync()` that returns whether the block still has all its threads.
[[nodiscard]] INTERBLOCK_DEVICE bool is_whole(const block_group& block) {
  return count_votes(block, true) == block.size();
}

}  // namespace detail

/// The block's dynamic shared memory, as `extern __shared__` gives it, in a form that also runs on the simulator.
template <class T>
INTERBLOCK_DEVICE T* dynamic_shared() {
  return reinterpret_cast<T*>(detail::platform::dynamic_shared());
}

}  // namespace interblock
