// Decides which blocks start and which thread runs, keeps the virtual clock, and knows when nothing can go on.
#pragma once

#include <random>
#include <string>
#include <unordered_map>

#include <interblock/sim/finding.hpp>

#include "spinners.hpp"

namespace interblock::sim::detail {

class race_checker;

/// The running thread's `threadIdx`, `blockIdx`, `blockDim` and `gridDim`.
struct coordinates {
  uint3 thread;
  uint3 block;
  dim3 block_shape;
  dim3 grid_shape;
};
extern coordinates position;

/// The thread whose kernel code is executing. Null in host code, and while the simulator works for a thread.
extern thread* running;

/// Marks the simulator's own work for the running thread, which the checker must not take for the kernel's.
class service {
 public:
  service();
  ~service() {
    caller.context.note_return();
    running = &caller;
  }
  service(const service&) = delete;
  service& operator=(const service&) = delete;

  thread& caller;
};

class scheduler {
 public:
  static scheduler& instance();

  void configure(const options& chosen);
  [[nodiscard]] const options& settings() const { return options_; }
  [[nodiscard]] u64 now() const { return now_; }
  [[nodiscard]] bool busy() const { return !launches_.empty(); }
  [[nodiscard]] const std::vector<std::shared_ptr<launch>>& launches() const { return launches_; }

  /// A number below `bound`. The standard fixes the engine's output, so a seed replays with every compiler.
  u64 random(u64 bound) { return engine_() % bound; }

  std::shared_ptr<launch> start(kernel_call call, span static_shared, span variables);
  /// Starts a block, or gives one a turn, or lets time pass, or finds a deadlock.
  void step();

  // For the running thread.
  void maybe_preempt(thread& caller);
  void suspend(thread& caller, thread::status why);
  void sleep(thread& caller, thread::status why, u64 nanoseconds);
  /// Suspends until one of its readings changes. Returns at once if one has.
  void park(thread& caller, thread::status why, std::optional<u64> at_most);
  [[noreturn]] void exit(thread& caller);
  [[noreturn]] void trap(thread& caller, const std::string& reason, finding::type kind = finding::type::trap);

  void post(const parcel& sent) { parcels_.push_back(sent); }
  void wake(thread& sleeper);
  void changed(const void* address);
  /// Lets time pass while no timer is set.
  void skip(u64 nanoseconds) { now_ += nanoseconds; }
  /// Puts each block's static shared memory into the block, and forgets which thread ran last.
  void leave_blocks();

  void add_finding(finding found);
  [[nodiscard]] const std::vector<finding>& findings() const { return findings_; }
  /// The text of the findings that no wait has returned yet.
  std::string take_unreported();

  race_checker* checker = nullptr;
  spinner_test spinners;

 private:
  scheduler();

  /// How many more blocks fit now that each take `width` slots.
  [[nodiscard]] u64 room_for(u32 width) const;
  [[nodiscard]] bool can_start_cluster(const launch& grid) const;
  void start_cluster(const std::shared_ptr<launch>& grid);
  block& start_block(const std::shared_ptr<launch>& grid, uint3 index);
  void deliver_some();
  void give_turn(block& chosen);
  void switch_to(block* next);
  void remove_block(block& gone);
  void abandon_launches();
  void unwatch(thread& sleeper);
  bool wake_on_outside_changes();
  [[nodiscard]] spinner_test::pending pending_timers() const;
  void wake_a_sleeper();
  bool waits_are_for_stuck_blocks();
  void resolve_standstill();
  void report_deadlock();

  options options_;
  std::mt19937_64 engine_;
  u64 now_ = 0;
  u64 launch_count_ = 0;
  u64 steps_ = 0;
  u64 idle_steps_ = 0;      // left, in which only the host can prevent a deadlock
  u64 busy_steps_ = 0;      // since the last standstill
  u32 start_weight_ = 1;    // how eagerly blocks start
  u32 parcel_weight_ = 1;   // how soon asynchronous stores arrive
  u32 preempt_one_in_ = 1;  // atomic operations
  bool turn_over_ = false;
  bool trapped_ = false;
  bool host_had_its_chance_ = false;

  std::vector<std::shared_ptr<launch>> launches_;
  block_list blocks_;
  std::vector<u32> free_slots_;
  std::vector<parcel> parcels_;
  block* resident_ = nullptr;  // whose static shared memory is in the thread-local storage
  std::vector<char> host_storage_;

  timer_queue timers_;
  const thread* looker_ = nullptr;  // of `waits_are_for_stuck_blocks`, as is the next
  u32 looks_ = 0;
  std::unordered_map<const void*, std::vector<thread*>> watchers_;

  std::vector<finding> findings_;
  std::size_t reported_ = 0;

  friend class host_storage_guard;
};

/// Gives the host its thread-local storage back when it stops driving the scheduler.
class host_storage_guard {
 public:
  host_storage_guard() = default;
  ~host_storage_guard() { scheduler::instance().switch_to(nullptr); }
  host_storage_guard(const host_storage_guard&) = delete;
  host_storage_guard& operator=(const host_storage_guard&) = delete;
};

inline uint3 unflatten(u64 number, dim3 shape) {
  return {static_cast<unsigned>(number % shape.x), static_cast<unsigned>(number / shape.x % shape.y),
          static_cast<unsigned>(number / shape.x / shape.y)};
}

/// What every fiber runs.
void run_kernel();

/// How many of an SM's slots a block with so much shared memory takes.
u32 width_of(std::size_t shared_bytes);

inline constexpr std::size_t shared_bytes_of_an_sm = 228 * 1024;

/// The options that the environment asks for.
std::optional<u64> environment_number(const char* name);

}  // namespace interblock::sim::detail
