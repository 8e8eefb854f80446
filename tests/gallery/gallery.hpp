// The gallery: short kernels with a fault that people really make, each beside its mended twin. A kernel is a template
// on `Mended`, and the lines that depend on it are the fault and its cure.
#pragma once

#include <interblock/sim.hpp>

#include "../support/testing.cuh"

namespace gallery {

using kind = ib::sim::finding::type;

/// Launches and waits. `args` follow a pointer to 256 zeroed ints, which are returned.
template <class Kernel, class... Args>
std::vector<int> run(Kernel kernel, int blocks, int threads, Args... args) {
  const ib::buffer<int> memory(256, test::stream());
  ib::launch(kernel, {blocks, threads}, test::stream(), memory.data(), args...);
  return memory.read(test::stream());
}

inline void require(bool holds, const char* otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

/// The broken form must be caught, as `expected`, within 20 seeds. The mended one must pass 200.
inline ib::sim::finding exhibit(const std::function<void()>& broken, const std::function<void()>& mended, kind expected,
                                int resident_blocks = 4) {
  for (const auto& found : ib::sim::explore(mended, {200, {resident_blocks}}))
    ADD_FAILURE() << "the twin: " << found.text;
  const auto found = ib::sim::explore(broken, {20, {resident_blocks}});
  if (found.empty()) throw std::runtime_error("the fault was not caught");
  EXPECT_EQ(found.front().kind, expected) << found.front().text;
  return found.front();
}

inline __device__ int peek(int* word) { return atomicAdd(word, 0); }

inline __device__ void lock(int* word) {
  while (atomicCAS(word, 0, 1) != 0) {
  }
  __threadfence();
}

inline __device__ void unlock(int* word) {
  __threadfence();
  atomicExch(word, 0);
}

}  // namespace gallery
