// Arrays of any 64-bit size that are made and checked on the device, so that the host needs no copy of them.
#pragma once

#include <cstdint>

#include <interblock/interblock.cuh>

#include "runtime.hpp"

namespace example {

/// Element `i` of the random array `seed`.
struct random_numbers {
  std::uint64_t seed = 1;

  __host__ __device__ std::uint32_t operator()(std::uint64_t i) const {
    std::uint64_t bits = (i + (seed << 40)) * 0x9E3779B97F4A7C15ULL;
    bits = (bits ^ bits >> 32) * 0xD6E8FEB86659FD93ULL;
    return static_cast<std::uint32_t>(bits >> 32);
  }
};

/// A checksum is the sum of these over an array. It changes with any one element, and with the order.
__host__ __device__ inline std::uint64_t weighted(std::uint64_t value, std::uint64_t i) {
  return (value + 1) * ((i * 0x9E3779B97F4A7C15ULL ^ i >> 3) | 1);
}

template <class T, class Numbers>
__global__ void fill_each(T* values, std::size_t size, Numbers numbers) {
  const std::size_t stride = std::size_t{gridDim.x} * blockDim.x;
  for (std::size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < size; i += stride) values[i] = numbers(i);
}

template <class Term>
__global__ void add_each(std::size_t size, Term term, unsigned long long* total) {
  const std::size_t stride = std::size_t{gridDim.x} * blockDim.x;
  std::uint64_t sum = 0;
  for (std::size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < size; i += stride) sum += term(i);
  if (sum != 0) atomicAdd(total, sum);
}

inline interblock::launch_config sweep() { return {on_simulator ? 2 : 1024, on_simulator ? 4 : 256}; }

template <class T, class Numbers>
void fill(const interblock::buffer<T>& values, Numbers numbers, cudaStream_t in) {
  interblock::launch(fill_each<T, Numbers>, sweep(), in, values.data(), values.size(), numbers);
}

/// The sum of `term(i)` for all `i` below `size`. Waits for the stream.
template <class Term>
std::uint64_t sum_on_device(std::size_t size, Term term, cudaStream_t in) {
  const interblock::buffer<unsigned long long> total(1, in);
  interblock::launch(add_each<Term>, sweep(), in, size, term, total.data());
  return total.read(in).front();
}

struct weighted_element {
  const std::uint32_t* values;

  __device__ std::uint64_t operator()(std::size_t i) const { return weighted(values[i], i); }
};

inline std::uint64_t checksum(const std::uint32_t* values, std::size_t size, cudaStream_t in) {
  return sum_on_device(size, weighted_element{values}, in);
}

/// What the CPU makes of the running sums of an array.
inline std::uint64_t checksum_of_sums(random_numbers numbers, std::size_t size) {
  std::uint64_t total = 0;
  std::uint32_t sum = 0;
  for (std::size_t i = 0; i < size; ++i) total += weighted(sum += numbers(i), i);
  return total;
}

struct selection {
  std::uint64_t size = 0;
  std::uint64_t checksum = 0;
};

/// What the CPU makes of the elements of an array that `keep` accepts.
template <class Keep>
selection selection_of(random_numbers numbers, std::size_t size, Keep keep) {
  selection kept;
  for (std::size_t i = 0; i < size; ++i) {
    const std::uint32_t value = numbers(i);
    const std::uint64_t count = keep(value) ? 1 : 0;
    kept.checksum += count * weighted(value, kept.size);
    kept.size += count;
  }
  return kept;
}

}  // namespace example
