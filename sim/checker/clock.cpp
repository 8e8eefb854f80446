// The functions on nodes borrow their arguments and return a node that the caller holds, unless they say otherwise.
// They recurse eight levels at most.
#include "clock.hpp"

#include <algorithm>

namespace interblock::sim::detail {

vector_clock::node* vector_clock::hold(node* tree) {
  if (tree != nullptr) ++tree->holders;
  return tree;
}

void vector_clock::drop(node* tree) {
  if (tree == nullptr || --tree->holders != 0) return;
  if (tree->height != 0) std::for_each(tree->children.begin(), tree->children.end(), drop);
  delete tree;
}

vector_clock::node* vector_clock::copy_of(const node* tree, int height) {
  auto* made = tree != nullptr ? new node{*tree} : new node{0, height, {}};
  made->holders = 1;
  if (height != 0 && tree == nullptr) made->children = {};
  if (height != 0) std::for_each(made->children.begin(), made->children.end(), hold);
  return made;
}

/// Takes over `tree`, and puts it under new roots up to `height`.
vector_clock::node* vector_clock::lifted(node* tree, int height) {
  while (tree != nullptr && tree->height < height) {
    node* above = copy_of(nullptr, tree->height + 1);
    above->children[0] = std::exchange(tree, above);
  }
  return tree;
}

/// Takes over `tree`, and changes it in place if nobody else holds it.
vector_clock::node* vector_clock::raised(node* tree, int height, std::uint32_t component, std::uint64_t time) {
  if (tree == nullptr || tree->holders != 1) drop(std::exchange(tree, copy_of(tree, height)));
  const std::uint32_t digit = component >> (bits * height) & (fan - 1);
  if (height == 0) {
    tree->times[digit] = time;
  } else {
    tree->children[digit] = raised(tree->children[digit], height - 1, component, time);
  }
  return tree;
}

/// Returns one of its arguments if that already is the join, which keeps later joins short.
vector_clock::node* vector_clock::joined(node* a, node* b) {
  if (a == b || b == nullptr) return hold(a);
  if (a == nullptr) return hold(b);
  node* made = copy_of(nullptr, a->height);
  for (std::uint32_t i = 0; i < fan; ++i) {
    if (a->height == 0) {
      made->times[i] = std::max(a->times[i], b->times[i]);
    } else {
      made->children[i] = joined(a->children[i], b->children[i]);
    }
  }
  for (node* given : {b, a}) {
    if (a->height == 0 ? made->times != given->times : made->children != given->children) continue;
    drop(made);
    return hold(given);
  }
  return made;
}

std::uint64_t vector_clock::operator[](std::uint32_t component) const {
  const node* at = root_;
  if (at == nullptr || component >> (bits * at->height) >= fan) return 0;
  while (at != nullptr && at->height != 0) at = at->children[component >> (bits * at->height) & (fan - 1)];
  return at != nullptr ? at->times[component & (fan - 1)] : 0;
}

void vector_clock::raise(std::uint32_t component, std::uint64_t time) {
  if ((*this)[component] >= time) return;
  int height = root_ != nullptr ? root_->height : 0;
  while (component >> (bits * height) >= fan) ++height;
  root_ = raised(lifted(root_, height), height, component, time);
}

void vector_clock::join(const vector_clock& other) {
  if (other.root_ == root_ || other.empty()) return;
  const int height = std::max(other.root_->height, empty() ? 0 : root_->height);
  node* mine = lifted(root_, height);
  node* theirs = lifted(hold(other.root_), height);
  root_ = joined(mine, theirs);
  drop(mine);
  drop(theirs);
}

}  // namespace interblock::sim::detail
