// The one wait loop, and what a group does when it gives up.
#pragma once

#include <interblock/core/fault.cuh>

namespace interblock {

/// A value, or false. From a `try_` form, false means "not yet". From the wait of a group smaller than the block it means
/// that the wait gave up: the fault is logged, and the caller should lead its block to the end of the kernel.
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

/// A bounded number of polls at full speed: the start of every wait.
template <class Ready, class Nap = no_nap>
INTERBLOCK_DEVICE bool poll_eagerly(Ready ready, int polls = platform::eager_polls, Nap nap = {}) {
  bool done = false;
  INTERBLOCK_NO_UNROLL
  for (; !done && polls != 0; --polls) {
    done = ready();
    if (nap() != 0) break;
  }
  return done;
}

/// Polls `ready` until it holds. Gives up, logs `describe()` and returns false when `*pulse` has stood still for the
/// limit, or when another block has raised the alarm. One thread's wait: `settle` makes it the group's.
template <class Group, class Ready, class Describe, class Nap = no_nap>
INTERBLOCK_DEVICE bool wait_until(const Group& group, const u32* pulse, Ready ready, Describe describe, Nap nap = {}) {
  if (INTERBLOCK_LIKELY(poll_eagerly(ready, platform::eager_polls, nap))) return true;

  // Every waiter looks at the same two words, so it looks seldom: soon at first, then `looks_per_limit` times a limit.
  // Relaxed: the pulse carries no data.
  const workspace_view& workspace = access::view(group).workspace;
  constexpr u32 longest_interval = 1U << 30;
  platform::stopwatch watch;
  u32 interval = 1U << 14;
  u32 beats = platform::load_relaxed(pulse);
  u64 quiet = 0;
  while (quiet < workspace.limit && !alarm_is_raised(workspace)) {
    for (u32 rested = 0; rested < interval; rested += watch.rest(interval - rested, nap())) {
      if (poll_eagerly(ready, platform::polls_between_rests, nap)) return true;
    }
    const u32 latest = platform::load_relaxed(pulse);
    quiet = latest == beats ? quiet + interval : 0;
    beats = latest;
    if (interval < longest_interval && 2 * looks_per_limit * interval <= workspace.limit) interval *= 2;
  }
  if (ready()) return true;
  raise(group, describe(), quiet >= workspace.limit ? log_record::timed_out : 0);
  return false;
}

/// Synchronises the group after its threads' waits, and returns whether all succeeded. A whole block does not return
/// from a failure: it ends, so that no code runs on a value that never came.
template <class Group>
INTERBLOCK_DEVICE bool settle(const Group& group, bool ok) {
  const bool failed = group.any(!ok);
  if (Group::whole_block && failed) platform::exit_thread();
  return !failed;
}

/// All blocks share an object's pulse, so each beats only when its clock has passed a multiple of 2^19 cycles, about
/// 0.3 ms, since it last looked.
inline constexpr int beat_bits = 19;

/// Shows an object's waiters that it makes progress, from a loop that has a register to spare.
class heartbeat {
 public:
  INTERBLOCK_DEVICE explicit heartbeat(u32 since) : last_(since) {}

  INTERBLOCK_DEVICE void beat(u32* pulse) {
    constexpr u32 period = 1U << beat_bits;
    const u32 now = platform::cycles();
    if (((now ^ last_) & (0 - period)) != 0) platform::store_relaxed(pulse, now);  // relaxed: only its change matters
    last_ = now;
  }

 private:
  u32 last_;
};

}  // namespace detail

/// Tells every thread of `group` whether a fault was logged in this launch. A loop on a `try_` form has no wait limit, so
/// it should ask this, and leave: what it tries for may then never come.
template <class Group>
[[nodiscard]] INTERBLOCK_DEVICE bool launch_failed(const Group& group) {
  return group.any(group.thread_rank() == 0 && detail::alarm_is_raised(detail::access::view(group).workspace));
}

}  // namespace interblock
