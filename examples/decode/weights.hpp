// A checkpoint's weights, in the form that the tasks read.
#pragma once

#include "checkpoint.hpp"
#include "layout.hpp"

namespace decode {

/// All in bfloat16.
struct weights {
  std::vector<uint4> packed;         // the matrices as the `layout` says, each times the gains of the norm before it
  std::vector<bfloat16> embeddings;  // a row for each token
};

weights read_weights(const checkpoint& tensors, const config& model, const layout& cuts);

}  // namespace decode
