// The message of the chain, and what each block does to it.
#pragma once

#include <interblock/interblock.cuh>

namespace example {

struct five {
  unsigned v[5];
};

/// It is not associative, so no scan could replace the chain.
__host__ __device__ inline five stirred(const five& in, unsigned block) {
  five out;
  for (int i = 0; i < 5; ++i) out.v[i] = (in.v[i] ^ in.v[(i + 1) % 5] >> 7) * 0x9E3779B1U + block + i;
  return out;
}

}  // namespace example
