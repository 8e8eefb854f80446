// The stack and the suspended state of one simulated thread.
#pragma once

#include <boost/context/fiber.hpp>

#include <cstddef>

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
  void suspend() { resume(); }

  [[nodiscard]] bool owns(const void* address) const {
    return static_cast<std::size_t>(static_cast<const char*>(address) - stack_) < stack_bytes;
  }

 private:
  char* stack_;
  union {                              // keeps Boost's destructor, which unwinds, from running
    boost::context::fiber other_side;  // the fiber while the scheduler runs, and the scheduler while the fiber runs
  };
};

}  // namespace interblock::sim::detail
