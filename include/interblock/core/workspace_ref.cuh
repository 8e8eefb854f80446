// What a kernel knows of a workspace, and the format of the log that it reports faults in.
#pragma once

#include <interblock/core/layout.cuh>

namespace interblock {

/// What a kernel does once it has logged a fault.
enum class on_fault : detail::u8 {
  drain,  ///< its blocks leave and the CUDA context lives, so only `check`, `poll` and the next `launch` tell
  trap,   ///< the default: it traps as a failed `assert` does, and every later CUDA call fails
};

/// Why a launch failed.
enum class fault_kind : detail::u8 {
  stalled = 1,        ///< a wait gave up
  unfinished_task,    ///< a block skipped `wait`, `finish` or its loop of tasks, or left that loop early
  out_of_range,       ///< an index was past the end of its object
  written_twice,      ///< a cell was filled twice in one launch, or in one round
  too_many_arrivals,  ///< more groups arrived at a counter than were expected
  out_of_turn,        ///< a group passed on or skipped a turn that it did not have
  missing_warps,      ///< a group of warps reaches past the last whole warp of its block, or warp roles do not fill it
  bad_shape,          ///< the launch's grid or clusters are not those of its `roles` or `cluster_shared`
  not_resident,       ///< an object needs all blocks at once, but the launch does not promise that
  bad_team,           ///< a group joined a team, or made a call on it, against the rules
  bad_job,            ///< a group left a loop of phases early, or gave other numbers than the rest
  bad_channel,        ///< a group opened an end of a channel, or made a call on it, against the rules
  bad_queue,          ///< a group left a work queue's loop early, or produced for it against the rules
  overflow,           ///< a work queue was full
  too_little_shared,  ///< the launch has less dynamic shared memory than its dataflow or its roles need
  overlap,            ///< two launches used the workspace at once
  foreign_workspace,  ///< the bytes were overwritten, or used with another layout
  too_many_blocks,    ///< the grid has more blocks than a rank can count
  not_reset,          ///< an earlier launch failed, and `reset` was not called
  partial_group,      ///< a call was made for a group of which some threads had returned
  second_loop,        ///< a group ran a second loop over a dispenser of tickets, or over a job of phases
};

namespace detail {

/// A waiter looks at the launch at least this many times within the limit. Its wait is a long one after two such looks.
inline constexpr u64 looks_per_limit = 32;
inline constexpr u32 looks_in_short_wait = 2;

/// What a wait is for, which gives `wanted` and `seen` their meaning.
enum class awaiting : u8 {
  epoch,
  round,
  count,
  turn,
  lock,
  tile,
  record,
  member,
  phase,
  permits,
  message,
  room,
  item,
  slot,
  step,
  reader,
  peers,
};

/// What is wrong in a `bad_team`, a `bad_channel` or a `bad_queue`. report/detail/sentences.hpp gives `wanted` and
/// `seen` their meaning.
enum class misuse : u8 {
  misplaced,
  past_the_grid,
  joined_twice,
  other_size,
  other_group,
  other_call,
  did_not_wait,
  did_not_arrive,
  has_left,
  too_many_bytes,
  no_sender,
  second_sender,
  second_receiver,
  sent_after_close,
  slot_is_held,
  no_slot_is_held,
  not_the_holder,
  sends_to_itself,
  needs_cluster,
  outside_role,
  roles_in_cluster,
  left_queue,
  extra_producer,
  pushed_after_close,
  too_many_items,
};

/// In one thread's push to a work queue, so that the sum over a group fits into 32 bits.
inline constexpr u32 most_items_at_once = 1U << 20;

/// Stand for the object in a fault of something that has no place in a layout.
inline constexpr u32 host_channel_object = 0xFF;
inline constexpr u32 block_channel_object = 0xFE;
inline constexpr u32 cluster_channel_object = 0xFD;
inline constexpr u32 cluster_object = 0xFC;
inline constexpr u32 roles_object = 0xFB;
inline constexpr u32 inputs_object = 0xFA;  // of a task

/// A report names at most this many of the members that a barrier waits for.
inline constexpr u32 most_named_absent = 64;

/// One fault as the device writes it. Every member is a word of its own, written once.
struct log_record {
  static constexpr u64 timed_out = u64{1} << 40;      // the wait reached the limit, and did not just hear the alarm
  static constexpr u64 part_of_block = u64{1} << 41;  // the group was not the whole block
  static constexpr u64 further = u64{1} << 42;        // a wait with a record of its own has one more to blame
  static constexpr u64 late = u64{1} << 43;           // the wait began after the alarm, so it is no cause
  static constexpr u64 past_deadline = u64{1} << 44;  // it timed out although some block may be busy

  // kind | object << 8 | thread << 16 | awaiting << 32 | the above | misuse << 48
  u64 what;  // written last: if not zero, all is there
  u64 who;   // rank | block index << 32
  u64 element;
  u64 wanted;
  u64 seen;
  u64 parties;     // the waiter's task | whom it expected << 32; `nobody` where that is not known
  u64 ticket;      // as in `block_state`
  u32 is_claimed;  // of a notice; the host does not read it
};

/// Lives in mapped host memory, so that the host can read it without a CUDA call, and after a trap.
struct fault_log {
  static constexpr u32 capacity = 12288;  // more than the warps that any supported GPU holds at once
  static constexpr u32 kinds = static_cast<u32>(fault_kind::not_reset) + 1;
  static constexpr u32 block_notices = 4096;
  static constexpr u32 host_notices = 64;

  // By kind. `enter` refuses with a flag, since it cannot trust the header to hand out a record.
  u64 refusals[kinds];
  log_record records[capacity];
  // The long waits, with `timed_out` if they go on past the limit, since some block is busy or they are for the host. A
  // waiter claims the place that its rank or its host channel picks, unless that is taken, and gives it back when the
  // wait ends.
  log_record notices[block_notices + host_notices];
  u64 is_idle[host_notices];  // beside a notice of a wait for the host: no block has been busy for the limit
  u64 is_trapping;
  u64 awaits_reset;  // set by the host, and zeroed by the stream after all the above, which is void until then

  u64 host_call;  // core/detail/timeout.cuh explains both
  u64 host_call_seen;
  char names[layout::max_objects + 1][64];  // for the line that a trap prints; the last stands for any other object
};

struct workspace_view {
  u8* base;
  fault_log* log;
  void* host_state;  // for `launch`
  u64 fingerprint;
  usize banks;       // where the two banks of cleared bytes start
  usize bank_bytes;  // the size of each
  object_ids objects;
  u32 look_interval;   // nanoseconds
  u32 limit_looks;     // the wait limit, in such intervals
  u32 deadline_looks;  // likewise; 0 if there is none
  on_fault action;
  bool needs_residency;
  bool lacks_residency;  // the layout needs it, and neither `launch` nor the caller has vouched for it

  [[nodiscard]] INTERBLOCK_HOST_DEVICE header& head() const { return *reinterpret_cast<header*>(base); }
};

}  // namespace detail

/// The handle of a workspace that a kernel takes by value and passes to `enter`.
class workspace_ref {
 private:
  friend struct detail::access;
  detail::workspace_view view_;
};

namespace detail {

/// The bases by which `launch` knows `roles` and `cluster_shared`, a chain, and the handles of dataflows.
struct casting_tag {};
struct chain_tag {};
struct flow_tag {};

struct access {
  template <class Handle>
  static INTERBLOCK_HOST_DEVICE auto& view(Handle& handle) {
    return handle.view_;
  }

  template <class Group>
  static INTERBLOCK_HOST_DEVICE bool holds_block(const Group& group) {
    return group.holds_block_;
  }

  template <class Group>
  static INTERBLOCK_DEVICE void drop_hold(Group& group) {
    group.drop_hold();
  }

  template <class Casting>
  static constexpr bool is_clustered = Casting::clustered;

  static INTERBLOCK_HOST_DEVICE constexpr u64 fingerprint_of(const layout& objects) { return objects.fingerprint_; }

  template <class Layout>
  static INTERBLOCK_HOST_DEVICE auto& broken_in(Layout& objects) {
    return objects.broken_;
  }

  template <class Chain>
  static constexpr usize band_bytes_of = Chain::band_bytes;

  template <class Chain>
  static INTERBLOCK_HOST_DEVICE void mark_banded(Chain& handle) {
    handle.banded_ = true;
  }

#if !defined(__CUDACC_RTC__)
  template <class Made, class From>
  static Made make(From from) {
    return Made{static_cast<From&&>(from)};
  }

  template <class Object>
  static constexpr auto place_of(const Object& handle) -> decltype((handle.where_)) {
    return handle.where_;
  }
  template <class Queue>
  static constexpr auto place_of(const Queue& queue) -> decltype((queue.ring_.where_)) {
    return queue.ring_.where_;
  }

  /// Of a kernel's argument that is a workspace's handle, or has one in it.
  static workspace_ref& workspace_of(workspace_ref& handle) { return handle; }
  template <class Flow>
  static auto workspace_of(Flow& flow) -> decltype(workspace_of(flow.door_)) {
    return flow.door_;
  }

  template <class Flow>
  static const auto& trace(const Flow& flow) {
    return flow.trace_;
  }

  template <class Casting>
  static const auto& counts_of(const Casting& handle) {
    return handle.counts_;
  }

  static constexpr int objects_in(const layout& objects) { return objects.objects_; }

  static const char*& latest_name_in(layout& objects) { return objects.names_[objects.objects_ - 1]; }

  static constexpr placement place(layout& objects, footprint need, usize count, const char* name) {
    return objects.place(need, count, name);
  }
#endif
};

/// The device cannot tell by itself: the registers that show a cooperative launch keep their value through later
/// ordinary launches of the same kernel.
INTERBLOCK_HOST_DEVICE workspace_ref as_resident(workspace_ref workspace) {
  access::view(workspace).lacks_residency = false;
  return workspace;
}

}  // namespace detail
}  // namespace interblock
