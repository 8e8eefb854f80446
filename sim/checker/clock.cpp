// Nodes count their references. Unless its comment says otherwise, a function on nodes leaves the references of its
// arguments with the caller, and returns a new reference. The recursion is at most eight levels deep.
#include "clock.hpp"

#include <algorithm>

namespace interblock::sim::detail {

vector_clock::node* vector_clock::retain(node* tree) {
  if (tree != nullptr) ++tree->references;
  return tree;
}

void vector_clock::release(node* tree) {
  if (tree == nullptr || --tree->references != 0) return;
  if (tree->height != 0) std::for_each(tree->children.begin(), tree->children.end(), release);
  delete tree;
}

vector_clock::node* vector_clock::copy_of(const node* tree, int height) {
  auto* made = tree != nullptr ? new node{*tree} : new node{0, height, {}};
  made->references = 1;
  if (height != 0 && tree == nullptr) made->children = {};
  if (height != 0) std::for_each(made->children.begin(), made->children.end(), retain);
  return made;
}

/// Takes over the reference to `tree`, and adds roots above the tree until it has `height`.
vector_clock::node* vector_clock::lifted(node* tree, int height) {
  while (tree != nullptr && tree->height < height) {
    node* above = copy_of(nullptr, tree->height + 1);
    above->children[0] = std::exchange(tree, above);
  }
  return tree;
}

/// Takes over the reference to `tree`. Changes the tree in place if there is no other reference, and otherwise a copy.
vector_clock::node* vector_clock::raised(node* tree, int height, std::uint32_t component, std::uint64_t time) {
  if (tree == nullptr || tree->references != 1) release(std::exchange(tree, copy_of(tree, height)));
  const std::uint32_t digit = component >> (digit_bits * height) & (fan_out - 1);
  if (height == 0) {
    tree->times[digit] = time;
  } else {
    tree->children[digit] = raised(tree->children[digit], height - 1, component, time);
  }
  return tree;
}

/// If `a` or `b` already equals the join, returns that node instead of a new node. Clocks then keep sharing their
/// nodes, which keeps later joins short.
vector_clock::node* vector_clock::joined(node* a, node* b) {
  if (a == b || b == nullptr) return retain(a);
  if (a == nullptr) return retain(b);
  node* made = copy_of(nullptr, a->height);
  for (std::uint32_t i = 0; i < fan_out; ++i) {
    if (a->height == 0) {
      made->times[i] = std::max(a->times[i], b->times[i]);
    } else {
      made->children[i] = joined(a->children[i], b->children[i]);
    }
  }
  for (node* given : {b, a}) {
    if (a->height == 0 ? made->times != given->times : made->children != given->children) continue;
    release(made);
    return retain(given);
  }
  return made;
}

std::uint64_t vector_clock::time_in(const node* tree, std::uint32_t component) {
  const node* at = tree;
  if (at == nullptr || component >> (digit_bits * at->height) >= fan_out) return 0;
  while (at != nullptr && at->height != 0) at = at->children[component >> (digit_bits * at->height) & (fan_out - 1)];
  return at != nullptr ? at->times[component & (fan_out - 1)] : 0;
}

void vector_clock::raise(std::uint32_t component, std::uint64_t time) {
  if ((*this)[component] >= time) return;
  node*& root = roots_[0];
  int height = root != nullptr ? root->height : 0;
  while (component >> (digit_bits * height) >= fan_out) ++height;
  root = raised(lifted(root, height), height, component, time);
}

/// Replaces the reference `mine`.
void vector_clock::join(node*& mine, node* theirs) {
  const int height = std::max(theirs->height, mine == nullptr ? 0 : mine->height);
  node* a = lifted(mine, height);
  node* b = lifted(retain(theirs), height);
  mine = joined(a, b);
  release(a);
  release(b);
}

}  // namespace interblock::sim::detail
