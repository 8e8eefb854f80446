// A vector clock that is cheap to copy and to join.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

namespace interblock::sim::detail {

/// A chain of n blocks has n clocks of up to n components, which would cost n squared as plain vectors. So a clock is a
/// radix tree whose copies share their nodes, and a shared node is never changed. A join visits only the nodes in which
/// two clocks differ, and the chain costs n log n. Missing components are 0.
class vector_clock {
 public:
  vector_clock() = default;
  vector_clock(const vector_clock& other) : root_(retain(other.root_)) {}
  vector_clock(vector_clock&& other) noexcept : root_(std::exchange(other.root_, nullptr)) {}
  vector_clock& operator=(vector_clock other) noexcept {
    std::swap(root_, other.root_);
    return *this;
  }
  ~vector_clock() { release(root_); }

  [[nodiscard]] bool empty() const { return root_ == nullptr; }
  [[nodiscard]] std::uint64_t operator[](std::uint32_t component) const;

  /// Raises one component to at least `time`.
  void raise(std::uint32_t component, std::uint64_t time);
  /// Raises every component to at least its value in `other`.
  void join(const vector_clock& other);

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

  node* root_ = nullptr;
};

}  // namespace interblock::sim::detail
