// The shape and the options of a launch.
#pragma once

#include <cuda_runtime_api.h>

#include <interblock/platform/base.cuh>

namespace interblock {

/// A `dim3` that any integer converts to, so that `{blocks, 128}` needs no cast.
struct extent {
  long long x;  ///< as in a `dim3`
  long long y;  ///< likewise
  long long z;  ///< likewise

  /// A shape of one dimension.
  template <class Integer, std::enable_if_t<std::is_integral_v<Integer>, int> = 0>
  extent(Integer count) : x(static_cast<long long>(count)), y(1), z(1) {}
  /// A shape of up to three dimensions.
  extent(dim3 shape) : x(shape.x), y(shape.y), z(shape.z) {}
};

/// How many blocks of a launch share an SM.
enum class packing : detail::u8 {
  dense,             ///< as many blocks on an SM as fit
  one_block_per_sm,  ///< of this launch. Each takes over half of the SM's shared memory, which leaves less for L1.
};

/// Whether the library may form *implicit clusters*, which the kernel knows nothing of, to speed up its hand-offs.
enum class clustering : detail::u8 {
  automatic,  ///< from sm_90 on, a chain or a dataflow runs in clusters of up to 16 blocks, each of which starts whole
  none,       ///< they run without, more slowly, and finish even where other kernels leave room for only one block
};

/// Whether a launch may start before the previous kernel has ended, by programmatic dependent launch.
enum class overlap : detail::u8 {
  none,             ///< the kernel starts once the stream's previous kernel has ended
  previous_kernel,  ///< from sm_90 on it may start sooner, and `enter` waits. It must touch no memory before `enter`.
};

/// What stands between `<<<` and `>>>`, and the library's options.
struct launch_config {
  extent grid;                       ///< in blocks
  extent block;                      ///< in threads
  std::size_t shared_bytes = 0;      ///< the kernel's own dynamic shared memory; more than 48 KB needs nothing further
  packing sms = packing::dense;      ///< how many blocks share an SM
  overlap overlaps = overlap::none;  ///< a cooperative launch never does
  clustering clusters = clustering::automatic;  ///< whether the library may form clusters
};

}  // namespace interblock
