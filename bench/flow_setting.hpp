// The library's variant of a case that is a task graph.
#pragma once

#include "harness.hpp"

namespace bench {

template <class Flow, class Enqueue>
std::vector<setting> flow_setting(const std::shared_ptr<Flow>& flow, cudaStream_t stream, Enqueue enqueue) {
  return {{std::to_string(flow->plan().strands()) + " strands, " + std::to_string(flow->plan().blocks()) + " blocks",
           enqueue, [flow, stream] { flow->check(stream); }}};
}

}  // namespace bench
