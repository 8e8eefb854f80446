// A vector clock that is cheap to copy and to join.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

namespace interblock::sim::detail {

/// A chain of n blocks has n clocks of up to n components, which would cost n squared as plain vectors. So a clock is a
/// radix tree whose copies share their nodes, and a shared node is never changed. A join visits only the nodes in which
/// two clocks differ, and the chain costs n log n. Missing components are 0.
///
/// Two more trees, which are mostly empty, have the parts of the clock that have passed through a proxy fence for
/// global memory, and through one for shared memory.
class vector_clock {
 public:
  vector_clock() = default;
  vector_clock(const vector_clock& other)
      : roots_{retain(other.roots_[0]), retain(other.roots_[1]), retain(other.roots_[2])} {}
  vector_clock(vector_clock&& other) noexcept : roots_(std::exchange(other.roots_, {})) {}
  vector_clock& operator=(vector_clock other) noexcept {
    std::swap(roots_, other.roots_);
    return *this;
  }
  ~vector_clock() { release(roots_[0]), release(roots_[1]), release(roots_[2]); }

  [[nodiscard]] bool empty() const { return roots_[0] == nullptr; }
  [[nodiscard]] std::uint64_t operator[](std::uint32_t component) const { return time_in(roots_[0], component); }
  [[nodiscard]] std::uint64_t proxied(std::uint32_t component, bool for_shared) const {
    return time_in(roots_[for_shared ? 2 : 1], component);
  }

  /// Raises one component to at least `time`.
  void raise(std::uint32_t component, std::uint64_t time);
  /// Raises every component to at least its value in `other`.
  void join(const vector_clock& other) {
    for (std::size_t i = 0; i < roots_.size(); ++i) {
      if (other.roots_[i] != roots_[i] && other.roots_[i] != nullptr) join(roots_[i], other.roots_[i]);
    }
  }
  void pass_proxy_fence(bool for_shared) { release(std::exchange(roots_[for_shared ? 2 : 1], retain(roots_[0]))); }

 private:
  static constexpr int digit_bits = 4;
  static constexpr std::uint32_t fan_out = 1U << digit_bits;

  struct node {
    std::uint32_t references;
    int height;  // 0 for a leaf; the node covers the components below fan_out^(height + 1)
    union {
      std::array<std::uint64_t, fan_out> times;
      std::array<node*, fan_out> children;
    };
  };

  static node* retain(node* tree);
  static void release(node* tree);
  static node* copy_of(const node* tree, int height);
  static node* lifted(node* tree, int height);
  static node* raised(node* tree, int height, std::uint32_t component, std::uint64_t time);
  static node* joined(node* a, node* b);
  static std::uint64_t time_in(const node* tree, std::uint32_t component);
  static void join(node*& mine, node* theirs);

  std::array<node*, 3> roots_{};
};

/// What happens before the threads of a launch. The last two are for a launch that may overlap the one before it.
struct launch_order {
  vector_clock at_start;
  vector_clock at_wait;   // once a thread has waited for that launch
  vector_clock at_fence;  // after an acquire fence: what that launch had released before its trigger
};

}  // namespace interblock::sim::detail
