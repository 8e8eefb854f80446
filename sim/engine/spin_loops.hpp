// Tells a spin loop that waits for ever from a loop that ends by itself, such as a loop with a limited number of tries.
//
// The engine parks both kinds of loop after a few reads that show nothing new, so parked threads alone do not prove a
// deadlock. When nothing else can run, the detector wakes the parked threads in rounds. If all threads and all memory
// then come back to an earlier state, the loops would go on for ever. If the state keeps changing, a loop may be
// counting towards its end, or merely counting its spins. Only running the loop can tell, so the detector runs it up to
// a bound on the number of steps. A step is a poll, or a thread's return from a barrier, a vote or a sleep.
#pragma once

#include "state.hpp"

namespace interblock::sim::detail {

class spin_loop_detector {
 public:
  static constexpr u64 default_bound = 60'000'000;

  enum class status : std::uint8_t { open, repeats, out_of_steps };

  /// Which threads have a timer set: none, only threads in timed waits, or also threads that sleep.
  enum class pending : std::uint8_t { nothing, timed_waits, sleepers };

  explicit spin_loop_detector(u64 bound = default_bound) : bound_(bound) {}

  /// Whether a thread that is due to be parked, and has polled `extra` times since, may poll again.
  [[nodiscard]] bool lets_run(u64 extra) const { return extra < round_polls_ && round_steps_ != 0; }
  /// Counts a read by `self` that returned the same value as before.
  void count_poll(thread& self);
  /// Notes that an atomic word has changed.
  void disturb() { undisturbed_ = false; }
  /// Whether no atomic word has changed since the round began.
  [[nodiscard]] bool is_undisturbed() const { return undisturbed_; }

  /// Called when no thread can run. Wakes spinning threads and returns true, unless there is nothing more to learn from
  /// them for now.
  bool start_round(const block_list& blocks, pending timers);
  /// Called now and then while other threads run. Those threads may be busy only until a parked loop has ended, so this
  /// lets the parked loops run a little.
  void give_short_run(const block_list& blocks);

  void start_afresh() { *this = spin_loop_detector{bound_}; }

  [[nodiscard]] status outcome() const { return outcome_; }
  [[nodiscard]] u64 bound() const { return bound_; }

 private:
  /// The rounds cycle through these kinds, and grow longer with each cycle.
  enum class round_kind : std::uint8_t { run_all, compare, run_each_loop };

  static constexpr u64 unlimited = ~u64{0};
  static constexpr u64 first_polls = 16;

  bool conclude(const block_list& blocks, status reached);
  void notice_progress(const std::vector<thread*>& spinners);
  bool skip_time(const block_list& blocks, pending timers);
  bool wake_partners(const block_list& blocks) const;
  void run(const std::vector<thread*>& chosen, u64 polls, u64 steps);
  void run_all(const std::vector<thread*>& spinners, u64 steps_left);
  bool compare(const block_list& blocks, const std::vector<thread*>& spinners);
  bool run_next_loop(const std::vector<thread*>& spinners);

  u64 bound_;
  status outcome_ = status::open;
  round_kind next_ = round_kind::run_all;

  // These start afresh whenever a loop begins or ends.
  u64 steps_ = 0;
  std::size_t fewest_spinners_ = 0;
  u64 polls_each_ = first_polls;          // in the next `run_all`
  u64 next_skip_ = 0;                     // nanoseconds
  std::optional<u64> first_clock_reads_;  // summed over all threads

  // The round under way.
  u64 round_polls_ = 0;        // for each thread
  u64 round_steps_ = 0;        // left for all threads together
  bool round_counts_ = false;  // whether the round's steps count towards the bound
  bool undisturbed_ = false;
  bool round_has_polled_ = false;  // since the last `give_short_run`

  // The state of the rounds of kind `compare`.
  u32 longest_period_ = 0;  // in rounds
  u32 rounds_compared_ = 0;
  u64 first_threads_ = 0;
  std::optional<u64> first_memory_;

  // The state of the rounds of kind `run_each_loop`.
  u64 steps_before_all_ = 0;
  u64 steps_per_loop_ = 0;
  std::vector<const void*> loops_left_;
  std::optional<std::pair<u32, u32>> chosen_;  // the thread that runs for its loop: the block's slot, and its number
};

}  // namespace interblock::sim::detail
