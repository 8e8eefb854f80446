// The one wait loop, and what a group does when it gives up.
#pragma once

#include <interblock/core/fault.cuh>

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
INTERBLOCK_DEVICE bool poll_eagerly(Ready ready, Nap nap = {}, int most = platform::eager_polls) {
  bool done = false;
  INTERBLOCK_NO_UNROLL
  for (int polls = most < platform::eager_polls ? most : platform::eager_polls; !done && polls != 0; --polls) {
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

/// A waiter's account of how long its object has stood still.
class patience {
 public:
  [[nodiscard]] INTERBLOCK_DEVICE bool is_spent() const { return interval_ == 0; }

  /// Why it is spent, for the log.
  [[nodiscard]] INTERBLOCK_DEVICE u64 flags(const workspace_view& workspace) const {
    return quiet_ >= workspace.limit ? log_record::timed_out : rested_ == never ? log_record::late : 0;
  }

  /// Rests, or looks at the pulse and the alarm: never both, since what a poll saw before a look may be out of date.
  /// Every waiter looks at the same words, so it looks seldom: soon at first, then `looks_per_limit` times a limit.
  template <class Pulse>
  INTERBLOCK_DEVICE void rest(const workspace_view& workspace, Pulse pulse, u32 nap) {
    constexpr u32 longest_interval = 1U << 30;
    if (rested_ >= interval_) {
      // Relaxed: a pulse carries no data.
      const u32 latest = platform::load_relaxed(pulse) + platform::load_relaxed(&workspace.head().idling);
      quiet_ = latest == beats_ && rested_ != never ? quiet_ + rested_ : 0;
      beats_ = latest;
      if (interval_ < longest_interval && 2 * looks_per_limit * interval_ <= workspace.limit) interval_ *= 2;
      if (quiet_ >= workspace.limit || alarm_is_raised(workspace)) interval_ = 0;
      if (!is_spent()) rested_ = 0;
    } else {
      rested_ += watch_.rest(interval_ - rested_, nap);
    }
  }

 private:
  static constexpr u32 never = ~0U;

  platform::stopwatch watch_;
  u32 interval_ = 1U << 14;
  u32 rested_ = never;  // since the last look
  u32 beats_ = 0;
  u64 quiet_ = 0;
};

/// Polls `ready` until it holds, and returns true. When the word `pulse` has stood still for the limit, or another
/// block has raised the alarm, it returns `give_up(flags)` with the flags for the log.
template <class Group, class Pulse, class Ready, class GiveUp, class Nap = no_nap>
INTERBLOCK_DEVICE bool wait_or(const Group& group, Pulse pulse, Ready ready, GiveUp give_up, Nap nap = {}) {
  const workspace_view& workspace = access::view(group).workspace;
  patience waited;
  INTERBLOCK_NO_UNROLL
  while (INTERBLOCK_UNLIKELY(!poll_eagerly(ready, nap))) {
    if (INTERBLOCK_UNLIKELY(waited.is_spent())) return give_up(waited.flags(workspace));
    waited.rest(workspace, pulse, nap());
  }
  return true;
}

/// To give up, it logs `describe()` and returns false. One thread's wait: `settle` makes it the group's.
template <class Group, class Pulse, class Ready, class Describe, class Nap = no_nap>
INTERBLOCK_DEVICE bool wait_until(const Group& group, Pulse pulse, Ready ready, Describe describe, Nap nap = {}) {
  return wait_or(group, pulse, ready, [&](u64 flags) { return raise(group, describe(), flags), false; }, nap);
}

/// To give up, it logs `describe()` and ends the thread, so the logging takes no registers from the code around it.
/// `end_block_if_short` ends the others.
template <class Pulse, class Ready, class Describe>
INTERBLOCK_DEVICE void wait_or_end(const block_group& block, Pulse pulse, Ready ready, Describe describe) {
  wait_or(block, pulse, ready, [&](u64 flags) { return abandon(block, describe(), flags), false; });
}

/// A whole block does not return from a failure: it ends, so that no code runs on a value that never came.
template <class Group>
INTERBLOCK_DEVICE void end_block_if(const Group& group, bool failed) {
  if (is_block<Group> && failed) end_thread(access::view(group).farewell);
}

/// A barrier, at which the block ends if one of its threads has.
INTERBLOCK_DEVICE void end_block_if_short(const block_group& block) {
  end_block_if(block, count_votes(block, true) != block.size());
}

/// Synchronises the group after its threads' waits, and returns whether all succeeded.
template <class Group>
INTERBLOCK_DEVICE bool settle(const Group& group, bool ok) {
  const bool failed = group.any(!ok);
  end_block_if(group, failed);
  return !failed;
}

/// All blocks share an object's pulse, so each beats only when its clock has passed a multiple of 2^19 cycles, about
/// 0.3 ms, since it last looked.
inline constexpr int beat_bits = 19;

/// Shows an object's waiters that it makes progress, from a loop that has a register to spare.
class heartbeat {
 public:
  INTERBLOCK_DEVICE explicit heartbeat(u32 since) : last_(since) {}

  /// Not 0 if a beat is due.
  [[nodiscard]] INTERBLOCK_DEVICE u32 due(u32 now) const { return (now ^ last_) & (0 - (1U << beat_bits)); }

  template <class Pulse>
  INTERBLOCK_DEVICE void beat(Pulse pulse, u32 now = platform::cycles()) {
    if (due(now) != 0) platform::store_relaxed(pulse, now);  // relaxed: only its change matters
    last_ = now;
  }

  [[nodiscard]] INTERBLOCK_DEVICE u32 last_look() const { return last_; }

 private:
  u32 last_;
};

}  // namespace detail

/// Tells every thread of `group` whether a fault was logged in this launch. A loop on a `try_` form has no wait limit,
/// so it should ask this, and leave: what it tries for may then never come.
template <class Group>
[[nodiscard]] INTERBLOCK_DEVICE bool launch_failed(const Group& group) {
  return group.any(group.thread_rank() == 0 && detail::alarm_is_raised(detail::access::view(group).workspace));
}

}  // namespace interblock
