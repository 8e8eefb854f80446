// A vector clock that is cheap to copy and to join.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

namespace interblock::sim::detail {

/// An immutable radix tree whose copies share their nodes. A join visits only the nodes in which two clocks differ, so
/// a chain of n blocks costs n log n, where plain vectors would cost n squared. Missing components are 0.
class vector_clock {
 public:
  vector_clock() = default;
  vector_clock(const vector_clock& other) : root_(hold(other.root_)) {}
  vector_clock(vector_clock&& other) noexcept : root_(std::exchange(other.root_, nullptr)) {}
  vector_clock& operator=(vector_clock other) noexcept {
    std::swap(root_, other.root_);
    return *this;
  }
  ~vector_clock() { drop(root_); }

  [[nodiscard]] bool empty() const { return root_ == nullptr; }
  [[nodiscard]] std::uint64_t operator[](std::uint32_t component) const;

  /// Raises one component to at least `time`.
  void raise(std::uint32_t component, std::uint64_t time);
  /// Raises every component to at least that of `other`.
  void join(const vector_clock& other);

 private:
  static constexpr int bits = 4;
  static constexpr std::uint32_t fan = 1U << bits;

  struct node {
    std::uint32_t holders;
    int height;  // 0 for a leaf; the node covers the components below fan^(height + 1)
    union {
      std::array<std::uint64_t, fan> times;
      std::array<node*, fan> children;
    };
  };

  static node* hold(node* tree);
  static void drop(node* tree);
  static node* copy_of(const node* tree, int height);
  static node* lifted(node* tree, int height);
  static node* raised(node* tree, int height, std::uint32_t component, std::uint64_t time);
  static node* joined(node* a, node* b);

  node* root_ = nullptr;
};

}  // namespace interblock::sim::detail
