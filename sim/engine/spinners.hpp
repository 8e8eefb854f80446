// Tells a hand-written loop that waits in vain from one that ends by itself.
//
// Both kinds are parked after a few reads that show nothing new. When nothing else can run, they are woken in rounds.
// If all threads and all memory then come back to a state that they had before, the loops would go on for ever. If the
// state keeps changing, a loop may count towards its end or merely count its spins. Only running it can tell, so it
// runs up to a bound.
#pragma once

#include "state.hpp"

namespace interblock::sim::detail {

class spinner_test {
 public:
  static constexpr u64 default_bound = 60'000'000;

  enum class verdict : std::uint8_t { open, repeats, out_of_steps };

  /// What the scheduler's timers hold.
  enum class pending : std::uint8_t { nothing, library_waits, sleepers };

  explicit spinner_test(u64 bound = default_bound) : bound_(bound) {}

  /// Whether a thread that is due to be parked, and has polled `extra` times since, may poll again.
  [[nodiscard]] bool lets_run(u64 extra) const { return extra < round_polls_ && round_steps_ != 0; }
  /// `self` has read a value that it knew.
  void count_poll(thread& self);
  /// An atomic word has changed.
  void disturb() { undisturbed_ = false; }
  /// Whether none has since the round began.
  [[nodiscard]] bool is_undisturbed() const { return undisturbed_; }

  /// For when no thread can run. Wakes spinners, unless there is nothing more to learn from them for now.
  bool start_round(const block_list& blocks, pending timers);
  /// For now and then while others run, since they may be busy only until a parked loop has ended.
  void give_short_run(const block_list& blocks);

  void start_afresh() { *this = spinner_test{bound_}; }

  [[nodiscard]] verdict outcome() const { return outcome_; }
  [[nodiscard]] u64 bound() const { return bound_; }

 private:
  /// The rounds go through these again and again, and grow longer each time.
  enum class stage : std::uint8_t { run_all, compare, run_each_loop };

  static constexpr u64 unlimited = ~u64{0};
  static constexpr u64 first_polls = 16;

  bool conclude(const block_list& blocks, verdict reached);
  void notice_progress(const std::vector<thread*>& spinners);
  bool skip_time(const block_list& blocks, pending timers);
  bool wake_partners(const block_list& blocks) const;
  void run(const std::vector<thread*>& chosen, u64 polls, u64 steps);
  void run_all(const std::vector<thread*>& spinners, u64 steps_left);
  bool compare(const block_list& blocks, const std::vector<thread*>& spinners);
  bool run_next_loop(const std::vector<thread*>& spinners);

  u64 bound_;
  verdict outcome_ = verdict::open;
  stage next_ = stage::run_all;

  // Since a loop last began or ended.
  u64 steps_ = 0;
  std::size_t fewest_spinners_ = 0;
  u64 polls_each_ = first_polls;          // in the next `run_all`
  u64 next_skip_ = 0;                     // nanoseconds
  std::optional<u64> first_clock_reads_;  // of all threads

  // The round under way.
  u64 round_polls_ = 0;  // for each thread
  u64 round_steps_ = 0;  // left for all together
  bool round_counts_ = false;
  bool undisturbed_ = false;
  bool round_has_polled_ = false;  // since the last `give_short_run`

  // Of `compare`.
  u32 longest_period_ = 0;  // in rounds
  u32 rounds_compared_ = 0;
  u64 first_threads_ = 0;
  std::optional<u64> first_memory_;

  // Of `run_each_loop`.
  u64 steps_before_all_ = 0;
  u64 steps_per_loop_ = 0;
  std::vector<const void*> loops_left_;
  std::optional<std::pair<u32, u32>> chosen_;  // its block's slot, and its number there
};

}  // namespace interblock::sim::detail
