// Plain CUDA for interblock-check to judge. `cases NAME` runs a case with its fault, and `cases NAME mended` without.
// Each line that the finding must name ends with the case's name in brackets.
#pragma once

#include <cooperative_groups.h>

#include <cstdio>
#include <cstdlib>
#include <cuda/atomic>
#include <map>
#include <string>

namespace cg = cooperative_groups;

/// Each returns whether its results were right.
inline std::map<std::string, bool (*)(bool mended)>& cases() {
  static std::map<std::string, bool (*)(bool)> all;
  return all;
}

#define CASE(name)                                                   \
  bool run_##name(bool mended);                                      \
  const bool has_##name = cases().emplace(#name, run_##name).second; \
  bool run_##name([[maybe_unused]] bool mended)

template <class T = int>
T* zeros(int count) {
  T* made = nullptr;
  cudaMallocManaged(&made, count * sizeof(T));
  std::fill_n(made, count, T{});
  return made;
}

inline void launch_to_overlap(void (*kernel)(int*), int* argument) {
  cudaLaunchAttribute overlap{};
  overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{1, 1, 0, nullptr, &overlap, 1};
  cudaLaunchKernelEx(&config, kernel, argument);
}

inline bool wait_for_device() { return cudaDeviceSynchronize() == cudaSuccess; }

inline __device__ unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

using device_flag = cuda::atomic_ref<int, cuda::thread_scope_device>;

inline __device__ void raise_flag(int& flag) { device_flag{flag}.store(1, cuda::memory_order_release); }
inline __device__ void await_flag(int& flag) {
  while (device_flag{flag}.load(cuda::memory_order_acquire) == 0) {
  }
}

inline __device__ void init_mbarrier(void* word, int count) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(word)), "r"(count) : "memory");
}

inline __device__ void await_phase(void* word, int parity) {
  asm volatile(
      "{ .reg .pred done; again: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 done, [%0], %1;"
      "  @!done bra again; }" ::"r"(shared_address(word)),
      "r"(parity)
      : "memory");
}
