// When a wait gives up.
//
// Nearly all waits are short, so for the first sixteenth of the limit a waiter only listens for the alarm. After that
// the wait is a long one: its block is counted as waiting, and it looks at the other blocks (core/detail/activity.cuh).
// It gives up when all have exited or waited for the limit, or at the deadline if there is one.
#pragma once

#include <interblock/core/detail/fault.cuh>

namespace interblock::detail {

/// Each call either rests or looks, and never both, since what a poll saw before a look may be out of date.
class short_wait {
 public:
  /// Returns false once the wait has become a long one, or the alarm is raised. Every waiter looks at the same word, so
  /// it looks seldom: at once, and then each time that it has waited twice as long.
  INTERBLOCK_DEVICE bool rest_or_look(const workspace_view& workspace, u32 nap) {
    constexpr u32 first_rest = 1U << 14;
    if (waited_ < next_look_) return waited_ += watch_.rest(next_look_ - waited_, nap), true;
    const u32 length = looks_in_short_wait * workspace.look_interval;
    if (waited_ >= length || is_aborted(workspace)) return false;
    next_look_ = waited_ + (waited_ + first_rest < length - waited_ ? waited_ + first_rest : length - waited_);
    return true;
  }

  /// After a false result: whether the alarm was raised before the wait began.
  [[nodiscard]] INTERBLOCK_DEVICE bool began_after_alarm() const { return next_look_ == 0; }

 private:
  platform::stopwatch watch_;
  u32 waited_ = 0;  // nanoseconds
  u32 next_look_ = 0;
};

/// The host may rightly be silent for ever, so a group that waits for it counts as busy. That ends when the host is
/// itself held up in a call that waits for the kernel: `fault_log::host_call` then keeps one value other than 0.
INTERBLOCK_DEVICE bool host_is_free(fault_log& log) {
  const u64 call = platform::load_relaxed<scope::system>(&log.host_call);
  const u64 before = platform::load_relaxed<scope::system>(&log.host_call_seen);
  platform::store_relaxed<scope::system>(&log.host_call_seen, call);
  return call == 0 || call != before;
}

/// Its state lies in the registers of the user's kernel, beside all that the kernel needs after the wait.
template <bool ForHost>
class long_wait {
 public:
  /// `notice` is what `log_notice` returned.
  INTERBLOCK_DEVICE long_wait(bool began_after_alarm, u32 notice)
      : flags_(notice | (began_after_alarm ? is_over | packed(log_record::late) : 0)) {}

  [[nodiscard]] INTERBLOCK_DEVICE bool gives_up() const { return (flags_ & is_over) != 0; }

  /// Why it gives up, for the log.
  [[nodiscard]] INTERBLOCK_DEVICE u64 flags() const { return u64{flags_ & ~(is_over | notice_mask)} << 16; }

  /// As that of `short_wait`.
  INTERBLOCK_DEVICE void rest_or_look(const launch_view& launch, u32 nap) {
    const workspace_view& workspace = launch.workspace;
    if (rested_ < workspace.look_interval) {
      const bool for_busy_block = !ForHost && quiet_looks_ == 0 && workspace.deadline_looks == 0;
      rested_ += watch_.rest(workspace.look_interval - rested_, nap, for_busy_block);
      return;
    }
    rested_ = 0;
    ++looks_;
    start_waiting(workspace, launch.thread);
    const bool block_works = rest_of_block_is_busy();
    if (block_works || (ForHost && host_is_free(*workspace.log))) {
      platform::add_relaxed(&workspace.head().waiting, one_change);
    }
    const launch_activity now = look_at_launch(workspace);
    const bool alarmed = is_aborted(workspace);
    // After the alarm the counts change because other waits give up.
    if (!alarmed) quiet_looks_ = now.all_wait && now.changes == changes_ ? quiet_looks_ + 1 : 0;
    changes_ = now.changes;
    if constexpr (ForHost) {
      idle_looks_ = now.all_wait && !block_works ? idle_looks_ + 1 : 0;
      show_idleness(workspace, flags_ & notice_mask, idle_looks_ >= workspace.limit_looks);
    }
    if (looks_ >= workspace.limit_looks && quiet_looks_ == 0) show_notice(workspace, flags_ & notice_mask);
    // Waiters look at different moments. Those that hear the alarm first have as good as timed out themselves.
    const u32 slack = alarmed ? looks_in_short_wait : 0;
    if (quiet_looks_ + slack >= workspace.limit_looks) {
      flags_ |= is_over | packed(log_record::timed_out);
    } else if (workspace.deadline_looks != 0 && looks_ + slack > workspace.deadline_looks) {
      flags_ |= is_over | packed(log_record::timed_out | log_record::past_deadline);
    } else if (alarmed) {
      flags_ |= is_over;
    }
  }

  /// The wait's last call, whether it has succeeded or gives up.
  INTERBLOCK_DEVICE void end(const launch_view& launch) const {
    withdraw_notice(launch.workspace, flags_ & notice_mask);
    stop_waiting(launch.workspace, launch.thread);
  }

 private:
  static constexpr u32 notice_mask = 0xFFFF;
  static constexpr u32 is_over = 1U << 16;
  static INTERBLOCK_DEVICE constexpr u32 packed(u64 log_flags) { return static_cast<u32>(log_flags >> 16); }

  platform::stopwatch watch_;
  u32 flags_;
  u32 rested_ = ~0U;  // nanoseconds since the last look
  u32 looks_ = looks_in_short_wait;
  u32 quiet_looks_ = 0;  // in a row, at which all blocks waited and nothing had changed
  u32 changes_ = 0;
  u32 idle_looks_ = looks_in_short_wait;  // in a row, at which all blocks waited, this one for the host
};

}  // namespace interblock::detail
