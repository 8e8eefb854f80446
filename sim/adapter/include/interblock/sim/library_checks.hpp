// The checks that the simulator makes only for the library. Not public: platform.hpp is built on them.
#pragma once

#include <cstdint>

#include <interblock/platform/checked_operand.cuh>

namespace interblock::sim::detail {

/// The calling thread starts the library's call `name` on element `index`, for the group of `threads` threads from
/// `first` on. Unless all threads of the group make the same calls, the simulator reports a finding.
void note_group_call(unsigned first, unsigned threads, const char* name, std::uint64_t index);
/// Likewise all must give that call arguments with the same `hash`.
void note_group_arguments(unsigned first, unsigned threads, std::uint64_t hash);
/// Ends that check for the caller's block. Once the library has ended a thread, that thread is bound to miss calls.
void stop_checking_group_calls();

/// How a thread tells the checker of its task. sim/adapter/task_checks.cpp has the checks.
struct task_checker {
  /// From now on, findings about the thread name this task; or none.
  void name_task(std::uint32_t id, std::uint32_t kind) const;
  void forget_task() const;

  /// The block's threads may access the region only through the operands of their tasks.
  void guard(const interblock::detail::checked_region& region) const;
  /// The thread starts the task that it has named. If this returns true, it goes on to `allow` each operand, and then
  /// calls `end_description`.
  [[nodiscard]] bool begin_task(std::uint32_t step) const;
  void allow(const interblock::detail::checked_operand& operand) const;
  void end_description() const;
  void task_is_ready() const;
  void cancel_task() const;
  void end_task() const;

  /// Ends the launch unless the index into an operand is below its size. This check needs no checker.
  void require_index(long long index, long long size) const;

  /// Between these two calls, the thread's accesses are the library's own.
  void pause() const;
  void resume() const;
};

/// The option of that name. Asking tells `explore` that the option matters.
bool separates_tasks();

/// Whether the mutation run has removed the fence at this line of the library.
bool is_fence_removed(const char* file, int line);

}  // namespace interblock::sim::detail
