// How the peers launch: plainly, with programmatic dependent launch (PDL), or cooperatively.
#pragma once

#include <cstdint>

#include <interblock/interblock.cuh>

#include "common/runtime.hpp"

namespace bench {

namespace ib = interblock;

enum class chaining : std::uint8_t {
  plain,
  pdl_late,   // the next kernel may start when this one's blocks end
  pdl_early,  // ... or as soon as they have all started
  cooperative,
};

inline const char* label(chaining how) {
  return how == chaining::pdl_early ? ", early trigger" : how == chaining::pdl_late ? ", late trigger" : "";
}

/// Stands before a kernel's first access to what the previous one wrote.
__device__ inline void follow_previous_kernel([[maybe_unused]] chaining how) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  if (how == chaining::pdl_early) cudaTriggerProgrammaticLaunchCompletion();
  if (how != chaining::plain) cudaGridDependencySynchronize();
#endif
}

template <class... Params, class... Args>
void launch_peer(void (*kernel)(Params...), int blocks, ib::block_config block, chaining how, cudaStream_t stream,
                 Args... args) {
  cudaLaunchAttribute attribute{};
  if (how == chaining::cooperative) {
    attribute.id = cudaLaunchAttributeCooperative;
    attribute.val.cooperative = 1;
  } else {
    attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attribute.val.programmaticStreamSerializationAllowed = 1;
  }
  const cudaLaunchConfig_t config{dim3(blocks), dim3(block.threads.x, block.threads.y), block.shared_bytes, stream,
                                  &attribute,   how == chaining::plain ? 0U : 1U};
  example::must(cudaLaunchKernelEx(&config, kernel, args...));
}

using example::sm_count;

}  // namespace bench
