// Hop through global memory.
#include "flag_peers.cuh"
#include "one_object.hpp"
#include "pair_cases.cuh"

namespace bench::channel_cases {
namespace {

template <class Ordering>
__global__ void hop_by_channels(ib::workspace_ref ws, ib::channels<five, Ordering> channels, rally job) {
  const auto player = ib::enter(ws).thread();
  const int side = job.side();
  if (side < 0) return;
  play(job, side, channels.sender(player, side), channels.receiver(player, 1 - side));
}

template <class Ordering>
std::vector<setting> with_channels(hop_workload& data) {
  using channels = ib::channels<five, Ordering>;
  return on_one_object<channels>(typename channels::shape{2, channel_capacity}, data.stream, hop_by_channels<Ordering>,
                                 hop_workload::grid(), data.job());
}

template <bool PollRelaxed>
__global__ void hop_by_flags(flagged* boxes, rally job) {
  const int side = job.side();
  if (side >= 0) play_by_flags<PollRelaxed, cuda::thread_scope_device>(job, side, boxes);
}

std::vector<setting> with_flags(hop_workload& data) {
  const auto boxes = std::make_shared<ib::buffer<flagged>>(2, data.stream);
  const auto with = [&](const char* label, auto kernel) {
    return setting{label, [boxes, kernel, &data] {
                     example::must(cudaMemsetAsync(boxes->data(), 0, 2 * sizeof(flagged), data.stream));
                     ib::launch(kernel, hop_workload::grid(), data.stream, boxes->data(), data.job());
                   }};
  };
  return {with("acquiring polls", hop_by_flags<false>), with("relaxed polls", hop_by_flags<true>)};
}

}  // namespace

void register_all() {
  bench_case<hop_workload>{"hop"}
      .variant("interblock", with_channels<ib::message_only>)
      .variant("interblock_ordered", with_channels<ib::ordered>)
      .variant("release_acquire", with_flags);
}

}  // namespace bench::channel_cases
