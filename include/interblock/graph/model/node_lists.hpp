// Many short lists in one array, and the counting sorts that build them.
#pragma once

#include <algorithm>

#include <interblock/graph/model/large_vector.hpp>
#include <interblock/report/detail/text.hpp>

namespace interblock::detail {

/// A view of one list of a `node_lists`.
struct node_range {
  const u32* first;
  const u32* last;  // one past the end

  [[nodiscard]] const u32* begin() const { return first; }
  [[nodiscard]] const u32* end() const { return last; }
  [[nodiscard]] u32 size() const { return static_cast<u32>(last - first); }
};

/// Lists of nodes, or of other indices, end to end in one array.
struct node_lists {
  large_vector<u32> starts{0};  // where each list starts in `nodes`, and where the last one ends
  large_vector<u32> nodes;

  [[nodiscard]] u32 size() const { return static_cast<u32>(starts.size() - 1); }
  [[nodiscard]] node_range operator[](u32 list) const {
    return {nodes.data() + starts[list], nodes.data() + starts[list + 1]};
  }

  /// The length of the longest list.
  [[nodiscard]] u32 longest() const {
    u32 most = 0;
    for (u32 list = 0; list < size(); ++list) most = std::max(most, (*this)[list].size());
    return most;
  }
};

/// Puts `node_of(i)` into the list `list_of(i)` for each i below `items`, keeping their order. A counting sort.
template <class ListOf, class NodeOf>
node_lists sort_into_lists(usize lists, usize items, ListOf list_of, NodeOf node_of) {
  node_lists sorted;
  sorted.starts.assign(lists + 2, 0);
  sorted.nodes.resize(items);
  for (usize i = 0; i < items; ++i) ++sorted.starts[list_of(i) + 2];
  for (usize list = 1; list < sorted.starts.size(); ++list) sorted.starts[list] += sorted.starts[list - 1];
  for (usize i = 0; i < items; ++i) sorted.nodes[sorted.starts[list_of(i) + 1]++] = node_of(i);
  sorted.starts.pop_back();
  return sorted;
}

/// Puts each i below `items` into the list `list_of(i)`.
template <class ListOf>
node_lists sort_indices(usize lists, usize items, ListOf list_of) {
  return sort_into_lists(lists, items, list_of, [](usize i) { return static_cast<u32>(i); });
}

/// Puts each of the `nodes` into the list `list_of[node]`, keeping their order.
template <class = on_use>
node_lists sort_nodes(usize lists, const large_vector<u32>& nodes, const large_vector<u32>& list_of) {
  const auto node_at = [&](usize i) { return nodes[i]; };
  return sort_into_lists(lists, nodes.size(), [&](usize i) { return list_of[nodes[i]]; }, node_at);
}

}  // namespace interblock::detail
