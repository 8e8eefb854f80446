// The waits that all primitives are built from.
//
// A primitive gives a function `ready()`, which polls once, and a function `describe()`, which returns the `fault_site`
// that says what it waits for. It then chooses one of four waits:
//
//     poll_briefly     a bounded number of polls, which may end without success
//     wait_in_thread   one thread waits, and learns whether it gave up; `conclude` then tells its group
//     wait_in_warp     the lanes of a warp wait in step
//     wait_in_block    some threads of a block wait, and end if they give up
//
// The last three stand on `wait_loop`, and core/detail/timeout.cuh decides when that gives up.
#pragma once

#include <interblock/core/detail/timeout.cuh>
#include <interblock/core/outcome.cuh>

namespace interblock::detail {

/// An operation is written once for both its forms: the `try_` form looks once, and the other waits.
enum class form : bool { trying, waiting };

/// A wait's `nap()` says how many nanoseconds the waiter may sleep after its last poll. As a rule the waiter cannot
/// know, and does not sleep.
struct no_nap {
  INTERBLOCK_DEVICE u32 operator()() const { return 0; }
};

/// The nap of a waiter that is number `place` in a line. Many pollers of one word slow down the one whose turn it is,
/// and no ordered hand-off takes less than half a microsecond.
INTERBLOCK_DEVICE u32 nap_in_line(u32 place) { return place <= 1 ? 0 : place < 1024 ? (place - 1) * 256 : ~0U; }

/// Polls at full speed, at `most` so many times, and only until the waiter may nap. Returns whether `ready` held.
template <class Ready, class Nap = no_nap>
INTERBLOCK_DEVICE bool poll_briefly(Ready ready, Nap nap = {}, int most = platform::brief_polls) {
  bool done = false;
  INTERBLOCK_NO_UNROLL
  for (int polls = most < platform::brief_polls ? most : platform::brief_polls; !done && polls != 0; --polls) {
    done = ready();
    if (nap() != 0) break;
  }
  return done;
}

/// The lanes of a warp call it together. A loop that ends on it keeps them together.
INTERBLOCK_DEVICE bool in_all_lanes(bool holds) { return __all_sync(all_lanes, static_cast<int>(holds)) != 0; }

/// Returns whether a single look has `succeeded`. If not, the simulator lets other threads run.
INTERBLOCK_DEVICE bool tried(bool succeeded) {
  if (!succeeded) platform::missed();
  return succeeded;
}

/// Takes the place of `describe` in a wait that the host is never to hear of. Such a wait gives up only after another
/// has.
struct unlisted {};

/// The part of `wait_loop` that few waits reach. It has its own copy of `ready`, so that a short wait can end with no
/// test of whether it has a notice to take back.
template <bool ForHost, class Group, class Ready, class Describe, class GiveUp, class Nap>
INTERBLOCK_DEVICE bool wait_long(const Group& group, bool began_after_abort, Ready& ready, Describe& describe,
                                 GiveUp& give_up, Nap& nap) {
  const launch_view& launch = access::view(group);
  u32 notice = 0;
  constexpr bool is_listed = !standard::is_same_v<Describe, unlisted>;
  if constexpr (is_listed)
    notice = log_notice(launch, describe(), launch.thread - group.thread_rank(), flags_for<Group>);
  long_wait<ForHost> waited{began_after_abort, notice};
  bool done = false;
  INTERBLOCK_NO_UNROLL
  while (!(done = ready()) && !(waited.gives_up() && (is_listed || is_aborted(launch.workspace))))
    waited.rest_or_look(launch, nap());
  waited.end(launch);
  return done || give_up(waited.flags());
}

/// One thread polls `ready` until it holds, and returns true. If the wait gives up, it returns `give_up(flags)`, with
/// the flags for the log.
template <bool ForHost = false, class Group, class Ready, class Describe, class GiveUp, class Nap = no_nap>
INTERBLOCK_DEVICE bool wait_loop(const Group& group, Ready ready, Describe describe, GiveUp give_up, Nap nap = {}) {
  short_wait waited;
  const workspace_view& workspace = access::view(group).workspace;
  // If a look ends this loop at once, ptxas puts a yield before each atomic access in the loops around it, but does not
  // rejoin the warp behind it. That suits a block, which goes on to a barrier. Smaller groups poll once more first.
  bool is_long = false;
  INTERBLOCK_NO_UNROLL
  while (INTERBLOCK_UNLIKELY(!poll_briefly(ready, nap))) {
    if constexpr (is_block<Group>) is_long = !waited.rest_or_look(workspace, nap());
    if (INTERBLOCK_UNLIKELY(is_long))
      return wait_long<ForHost>(group, waited.began_after_abort(), ready, describe, give_up, nap);
    if constexpr (!is_block<Group>) is_long = !waited.rest_or_look(workspace, nap());
  }
  return true;
}

/// One thread's wait, or its single look. To give up, it fails the launch with `describe()` and returns false.
/// `log_more` is passed on to `raise`.
///
/// `Scope` says how far away the polled word is. Polls of shared memory are so quick that the waiter makes more of them
/// before it looks at the abort flag, which is in global memory.
template <form Form = form::waiting, scope Scope = scope::device, class Group, class Ready, class Describe,
          class Nap = no_nap, class LogMore = nothing_more>
INTERBLOCK_DEVICE bool wait_in_thread(const Group& group, Ready ready, Describe describe, Nap nap = {},
                                      LogMore log_more = {}) {
  if constexpr (Form == form::trying) {
    return tried(ready());
  } else {
    INTERBLOCK_NO_UNROLL
    for (int rounds = Scope < scope::device ? 16 : 0; rounds != 0; --rounds) {
      if (INTERBLOCK_LIKELY(poll_briefly(ready))) return true;
    }
    const auto give_up = [&](u64 flags) { return raise(group, describe(), flags, log_more), false; };
    return wait_loop(group, ready, describe, give_up, nap);
  }
}

/// All lanes of a warp wait, each for words of its own. Lanes that leave a polling loop one by one run on apart, and
/// take turns at every later instruction. So they poll until all are ready. Only if that takes long does each lane
/// call `wait_alone()`, which goes on with a wait in that thread. A group of one thread has no warp to wait for.
template <form Form, class Group, class Ready, class WaitAlone>
INTERBLOCK_DEVICE bool wait_in_warp(const Group& /*group*/, Ready ready, WaitAlone wait_alone) {
  const auto all_ready = [&] { return standard::is_same_v<Group, thread_group> ? ready() : in_all_lanes(ready()); };
  return (fast_paths && Form == form::waiting && INTERBLOCK_LIKELY(poll_briefly(all_ready))) || wait_alone();
}

/// To give up, the thread fails the launch and ends, so that the logging takes no registers from the code around the
/// wait. The block must go on to `require_whole`, which ends its other threads.
template <class Ready, class Describe>
INTERBLOCK_DEVICE void wait_in_block(const block_group& block, Ready ready, Describe describe) {
  wait_loop(block, ready, describe, [&](u64 flags) { return abandon(block, describe(), flags), false; });
}

/// `wait_in_block` for a thread of a block, and otherwise `wait_in_thread`. A thread of a smaller group must not end by
/// itself, since the group's barrier would wait for it.
template <class Group, class Ready, class Describe>
INTERBLOCK_DEVICE bool wait_in_group(const Group& group, Ready ready, Describe describe) {
  if constexpr (is_block<Group>) {
    return wait_in_block(group, ready, describe), true;
  } else {
    return wait_in_thread(group, ready, describe);
  }
}

/// A whole block does not return from a failure: it ends, so that no code runs on a value that never came.
template <class Group>
INTERBLOCK_DEVICE void end_block_if(const Group& group, bool failed) {
  if (is_block<Group> && failed) end_thread(access::view(group));
}

/// A `sync()` that ends the threads of a block that has lost one.
INTERBLOCK_DEVICE void sync_or_end(const block_group& block) { end_block_if(block, !is_whole(block)); }

/// A barrier of the group after its threads' waits or looks. Returns whether all were `ok`.
template <form Form = form::waiting, class Group>
INTERBLOCK_DEVICE bool conclude(const Group& group, bool ok) {
  const bool failed = any_failed(group, !ok);
  if constexpr (Form == form::waiting) end_block_if(group, failed);
  return !failed;
}

/// What a public wait returns. A whole block does not come back from a failure, so it gets the plain value.
template <class Group, class T>
INTERBLOCK_DEVICE auto delivered(const outcome<T>& result) {
  if constexpr (!is_block<Group>) {
    return result;
  } else if constexpr (!standard::is_void_v<T>) {
    return result.value;
  }
}

}  // namespace interblock::detail
