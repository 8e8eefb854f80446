// What the answers have in common.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "common/runtime.hpp"

namespace example {

/// More than fit at once, on the simulator and on a GPU.
constexpr int many_blocks = on_simulator ? 50 : 20'000;

/// The order of its steps shows in the result.
__host__ __device__ inline unsigned mix(unsigned state, unsigned with) {
  return (state ^ state >> 11) * 0x9E3779B1U + with;
}

inline std::vector<unsigned> scrambled(int count) {
  std::vector<unsigned> numbers(count);
  for (int i = 0; i < count; ++i) numbers[i] = mix(mix(i, 1), 2);
  return numbers;
}

template <class T>
void compare(const std::vector<T>& got, const std::vector<T>& expected, const std::string& what) {
  if (got != expected) throw std::runtime_error(what + " differ from the CPU's");
}

}  // namespace example
