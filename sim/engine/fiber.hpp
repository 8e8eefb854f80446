// The stack and the suspended state of one simulated thread.
#pragma once

#include <boost/context/fiber.hpp>

#include <cstddef>
#include <cstdint>

namespace interblock::sim::detail {

/// A CUDA thread that exits or traps runs no destructors, so a fiber is never unwound: its stack is simply used again.
class fiber {
 public:
  static constexpr std::size_t stack_bytes = std::size_t{256} * 1024;

  /// `body` starts at the first `resume` and must not return.
  explicit fiber(void (*body)());
  ~fiber();
  fiber(const fiber&) = delete;
  fiber& operator=(const fiber&) = delete;

  void resume() { other_side = std::move(other_side).resume(); }
  void suspend() {
    resume();
    if (asked_for_state_) tell_state();
  }

  /// The kernel has called the simulator, and `local` lies in the frame of the function that it called.
  void note_call(const void* local) { call_ = local; }
  /// The kernel's next frames will lie where the simulator's were, and keep their leftovers wherever it stores nothing.
  /// So the calls that follow a `state` wipe the stack behind them.
  void note_return() {
    if (wipes_left_ != 0) wipe();
  }
  /// Of a suspended fiber: a digest of the kernel's registers and stack at that call. Where they cannot be read, it is
  /// different each time.
  std::uint64_t state();

  [[nodiscard]] bool owns(const void* address) const {
    return static_cast<std::size_t>(static_cast<const char*>(address) - stack_) < stack_bytes;
  }

 private:
  void tell_state();
  [[gnu::noinline]] void wipe();

  char* stack_;
  char* top_;
  const void* call_ = nullptr;
  bool asked_for_state_ = false;
  std::uint32_t wipes_left_ = 0;
  std::uint64_t state_ = 0;
  union {                              // keeps Boost's destructor, which unwinds, from running
    boost::context::fiber other_side;  // the fiber while the scheduler runs, and the scheduler while the fiber runs
  };
};

}  // namespace interblock::sim::detail
