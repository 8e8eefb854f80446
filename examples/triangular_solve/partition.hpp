// The second step of the thorough analysis: shares the equations out among parts that each fit into a block.
#pragma once

#include "equations.hpp"

namespace example {

/// A part starts once it has all values that it needs from others. Those lie in earlier *stages*.
struct partition {
  std::vector<int> part_of;   // each equation; the parts are numbered in the order of their first equations
  std::vector<int> stage_of;  // each part
  int stages = 0;             // never more than the levels
};

/// Finds parts of at most `capacity` sums of `width` terms, with few stages and few levels in each.
partition cut(const equations& system, std::size_t capacity, std::size_t width);

}  // namespace example
