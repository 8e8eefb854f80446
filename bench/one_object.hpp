// The library's variant of a case whose kernel needs a single object.
#pragma once

#include <interblock/interblock.cuh>

#include "harness.hpp"

namespace bench {

namespace ib = interblock;

/// Of every channel in the benchmark.
inline constexpr int channel_capacity = 16;

/// Launches `kernel(workspace, object, args...)`.
template <class Object, class Shape, class Kernel, class... Args>
std::vector<setting> on_one_object(const Shape& shape, cudaStream_t stream, Kernel kernel,
                                   const ib::launch_config& config, Args... args) {
  ib::layout layout;
  const Object object = layout.add<Object>(shape);
  const auto ws = std::make_shared<ib::workspace>(layout, stream);
  return {{"", [=] { ib::launch(kernel, config, stream, ws->ref(), object, args...); }, [=] { ws->check(stream); }}};
}

}  // namespace bench
