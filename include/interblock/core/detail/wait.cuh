// The one wait loop, and what a group does when it gives up.
#pragma once

#include <interblock/core/detail/timeout.cuh>

namespace interblock {

/// A value, or false. From a `try_` form, false means "not yet". From the wait of a group smaller than the block it
/// means that the wait gave up: the fault is logged, and the caller should lead its block to the end of the kernel.
template <class T>
struct [[nodiscard]] outcome {
  T value;
  bool ok;

  INTERBLOCK_DEVICE explicit operator bool() const { return ok; }
};

template <>
struct [[nodiscard]] outcome<void> {
  bool ok;

  INTERBLOCK_DEVICE explicit operator bool() const { return ok; }
};

namespace detail {

/// How many nanoseconds a waiter may sleep after its last poll. As a rule it cannot know, and does not sleep.
struct no_nap {
  INTERBLOCK_DEVICE u32 operator()() const { return 0; }
};

/// For a waiter that is number `place` in a line. Many pollers of one word slow down the one whose turn it is, and no
/// ordered hand-off takes less than half a microsecond.
INTERBLOCK_DEVICE u32 nap_in_line(u32 place) { return place <= 1 ? 0 : place < 1024 ? (place - 1) * 256 : ~0U; }

/// A bounded number of polls at full speed.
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

/// Passes on whether one thread's single look succeeded.
INTERBLOCK_DEVICE bool tried(bool succeeded) {
  if (!succeeded) platform::missed();
  return succeeded;
}

/// In place of a wait's `describe`, if the host is never to hear of it. Such a wait ends only after another has given
/// up.
struct unlisted {};

/// The part of `wait_or` that few waits reach. It has a copy of its own of `ready`, so that a short wait ends with no
/// test of what it has to undo.
template <bool ForHost, class Group, class Ready, class Describe, class GiveUp, class Nap>
INTERBLOCK_DEVICE bool wait_long(const Group& group, bool began_after_alarm, Ready& ready, Describe& describe,
                                 GiveUp& give_up, Nap& nap) {
  const launch_view& launch = access::view(group);
  u32 notice = 0;
  constexpr bool is_listed = !standard::is_same_v<Describe, unlisted>;
  if constexpr (is_listed) {
    notice = log_notice(launch, describe(), launch.thread - group.thread_rank(), flags_for<Group>);
  }
  long_wait<ForHost> waited{began_after_alarm, notice};
  bool done = false;
  INTERBLOCK_NO_UNROLL
  while (!(done = ready()) && !(waited.gives_up() && (is_listed || is_aborted(launch.workspace)))) {
    waited.rest_or_look(launch, nap());
  }
  waited.end(launch);
  return done || give_up(waited.flags());
}

/// Polls `ready` until it holds, and returns true. When core/detail/timeout.cuh says so, it returns `give_up(flags)`
/// with the flags for the log. `describe()` returns the `fault_site` that says what it waits for.
template <bool ForHost = false, class Group, class Ready, class Describe, class GiveUp, class Nap = no_nap>
INTERBLOCK_DEVICE bool wait_or(const Group& group, Ready ready, Describe describe, GiveUp give_up, Nap nap = {}) {
  short_wait waited;
  const workspace_view& workspace = access::view(group).workspace;
  // If a look ends this loop at once, ptxas puts a yield before each atomic access in the loops around it, but does not
  // rejoin the warp behind it. That suits a block, which goes on to a barrier. Smaller groups poll once more first.
  bool is_long = false;
  INTERBLOCK_NO_UNROLL
  while (INTERBLOCK_UNLIKELY(!poll_briefly(ready, nap))) {
    if constexpr (is_block<Group>) is_long = !waited.rest_or_look(workspace, nap());
    if (INTERBLOCK_UNLIKELY(is_long)) {
      return wait_long<ForHost>(group, waited.began_after_alarm(), ready, describe, give_up, nap);
    }
    if constexpr (!is_block<Group>) is_long = !waited.rest_or_look(workspace, nap());
  }
  return true;
}

/// To give up, it logs `describe()` and returns false. One thread's wait: `settle` makes it the group's.
template <class Group, class Ready, class Describe, class Nap = no_nap>
INTERBLOCK_DEVICE bool wait_until(const Group& group, Ready ready, Describe describe, Nap nap = {}) {
  return wait_or(group, ready, describe, [&](u64 flags) { return raise(group, describe(), flags), false; }, nap);
}

/// To give up, it logs `describe()` and ends the thread, so the logging takes no registers from the code around it.
/// `require_whole` ends the others.
template <class Ready, class Describe>
INTERBLOCK_DEVICE void wait_or_end(const block_group& block, Ready ready, Describe describe) {
  wait_or(block, ready, describe, [&](u64 flags) { return abandon(block, describe(), flags), false; });
}

/// A whole block does not return from a failure: it ends, so that no code runs on a value that never came.
template <class Group>
INTERBLOCK_DEVICE void end_block_if(const Group& group, bool failed) {
  if (is_block<Group> && failed) end_thread(access::view(group).farewell);
}

/// Synchronises the group after its threads' waits, and returns whether all succeeded.
template <class Group>
INTERBLOCK_DEVICE bool settle(const Group& group, bool ok) {
  const bool failed = any_failed(group, !ok);
  end_block_if(group, failed);
  return !failed;
}

}  // namespace detail

/// Tells every thread of `group` whether a fault was logged in this launch. A loop on a `try_` form is the kernel's own
/// code, and has no wait limit. So it should ask this, and leave: what it tries for may then never come.
template <class Group>
[[nodiscard]] INTERBLOCK_DEVICE bool launch_failed(const Group& group) {
  detail::note_call(group, "launch_failed");
  return group.any(group.thread_rank() == 0 && detail::is_aborted(detail::access::view(group).workspace));
}

}  // namespace interblock
