// The stack and the suspended state of one simulated thread.
#pragma once

#include <boost/context/fiber.hpp>

#include <cstddef>
#include <cstdint>

namespace interblock::sim::detail {

/// A CUDA thread that exits or traps runs no destructors. So a fiber is never unwound, and its stack is simply used
/// again.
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
    if (asked_for_state_) report_state();
  }

  /// Notes that the kernel has called the engine. `local` is an address in the frame of the function that was called.
  void note_call(const void* local) { call_ = local; }
  /// The kernel's next frames will lie where the engine's frames were, and will keep the engine's old values wherever
  /// the kernel stores nothing. Those values would make equal states of the kernel look different. So after a call of
  /// `state`, the engine zeroes that part of the stack whenever it returns to the kernel, for a number of calls.
  void note_return() {
    if (wipes_left_ != 0) wipe();
  }
  /// For a suspended fiber, a hash of the kernel's registers and stack at its last call of the engine. On a processor
  /// whose registers cannot be read, each call returns a different value.
  std::uint64_t state();

  [[nodiscard]] bool owns(const void* address) const {
    return static_cast<std::size_t>(static_cast<const char*>(address) - stack_) < stack_bytes;
  }

 private:
  void report_state();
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
