// The cases of one pair of blocks: hop and bandwidth.
#include "common/five.cuh"
#include "flag_peers.cuh"
#include "one_object.hpp"
#include "peer_launch.cuh"

namespace bench {
namespace {

using example::five;
using example::stirred;

constexpr int round_trips = 500;

struct rally {
  const int2* pair;  // of blocks, each on an SM of its own
  const five* start;
  five* result;

  /// 0 for the block that serves, 1 for its partner, and -1 for the rest.
  [[nodiscard]] __device__ int side() const {
    const int me = static_cast<int>(blockIdx.x);
    return me == pair->x ? 0 : me == pair->y ? 1 : -1;
  }
};

struct hop_workload : workload {
  hop_workload() {
    steps = 2 * round_trips;
    trials = 12;
    before_batch();
  }

  void before_batch() final {
    trial_ = (trial_ + 1) % trials;
    const int first = trial_ * sm_count() / trials;
    pair.write({{first, (first + 1 + trial_ * 29 % (sm_count() - 1)) % sm_count()}}, stream);
  }

  void load_inputs(bool second_set) override { start.write({five{{second_set ? 7U : 1U}}}, stream); }

  bool is_right() override {
    five value{{7}};
    for (int hop = 0; hop < steps; ++hop) value = stirred(value, hop % 2);
    return std::equal(value.v, value.v + 5, result.read(stream).front().v);
  }

  [[nodiscard]] rally job() const { return {pair.data(), start.data(), result.data()}; }

  /// More than half of an SM's shared memory keeps the blocks apart.
  [[nodiscard]] static ib::launch_config grid() { return {sm_count(), 1, example::most_shared_bytes() * 3 / 5}; }

  ib::buffer<int2> pair{1, stream};
  ib::buffer<five> start{1, stream};
  ib::buffer<five> result{1, stream};

 private:
  int trial_ = 0;
};

template <class Ordering>
__global__ void hop_by_channels(ib::workspace_ref ws, ib::channels<five, Ordering> channels, rally job) {
  const auto player = ib::enter(ws).thread();
  const int side = job.side();
  if (side < 0) return;
  auto out = channels.sender(player, side);
  auto in = channels.receiver(player, 1 - side);
  if (side == 0 && !out.send(stirred(*job.start, 0))) return;
#pragma unroll 1
  for (int left = round_trips - 1 + side; left != 0; --left) {
    const auto message = in.receive();
    if (!message || !out.send(stirred(message.value, side))) return;
  }
  if (side == 0) *job.result = in.receive().value;
}

template <class Ordering>
std::vector<setting> with_channels(hop_workload& data) {
  using channels = ib::channels<five, Ordering>;
  return on_one_object<channels>(typename channels::shape{2, channel_capacity}, data.stream, hop_by_channels<Ordering>,
                                 hop_workload::grid(), data.job());
}

struct alignas(256) flagged {
  five value;
  unsigned flag;
};

template <bool PollRelaxed>
__global__ void hop_by_flags(flagged* boxes, rally job) {
  const int side = job.side();
  if (side < 0) return;
  flagged& out = boxes[side];
  flagged& in = boxes[1 - side];
  unsigned sent = 0;
  unsigned received = 0;
  const auto send = [&](const five& value) {
    out.value = stirred(value, side);
    flag_ref{out.flag}.store(++sent, cuda::memory_order_release);
  };
  const auto receive = [&] {
    ++received;
    acquire_flag<PollRelaxed>(in.flag, [&](unsigned flag) { return flag == received; });
    return in.value;
  };
  if (side == 0) send(*job.start);
#pragma unroll 1
  for (int left = round_trips - 1 + side; left != 0; --left) send(receive());
  if (side == 0) *job.result = receive();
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

constexpr int messages = 500;
constexpr int copy_threads = 256;

template <int Bytes>
struct alignas(16) payload {
  unsigned words[Bytes / 4];
};

struct bandwidth_workload : workload {
  bandwidth_workload() { steps = messages; }

  void load_inputs(bool second_set) override { seed.write({second_set ? 7U : 1U}, stream); }
  bool is_right() override { return sum.read(stream).front() == 7 * messages + messages * (messages - 1) / 2; }

  ib::buffer<unsigned> seed{1, stream};
  ib::buffer<unsigned> sum{1, stream};
};

/// From one block's shared memory to another's. Each message differs in its last word.
template <class T>
__global__ void __launch_bounds__(copy_threads)
    copy_through(ib::workspace_ref ws, ib::channels<T, ib::message_only> channels, const unsigned* seed,
                 unsigned* sum) {
  auto block = ib::enter(ws);
  T* message = ib::dynamic_shared<T>();
  unsigned& mark = message->words[sizeof(T) / 4 - 1];
  if (block.rank() == 0) {
    auto out = channels.sender(block, 0);
    for (unsigned n = *seed, end = n + messages; n != end; ++n) {
      if (threadIdx.x == 0) mark = n;
      out.send_from(message);
    }
    return out.close();
  }
  auto in = channels.receiver(block, 0);
  unsigned total = 0;
  while (in.receive_into(message)) total += mark;
  if (threadIdx.x == 0) *sum = total;
}

template <int Bytes>
void register_bandwidth() {
  using channels = ib::channels<payload<Bytes>, ib::message_only>;
  bench_case<bandwidth_workload>{"bandwidth/" + std::to_string(Bytes)}.variant(
      "interblock", [](bandwidth_workload& data) {
        return on_one_object<channels>(
            typename channels::shape{1, channel_capacity}, data.stream, copy_through<payload<Bytes>>,
            {2, copy_threads, example::most_shared_bytes() * 3 / 5}, data.seed.data(), data.sum.data());
      });
  if constexpr (Bytes < 65536) register_bandwidth<4 * Bytes>();
}

}  // namespace

void register_channels() {
  bench_case<hop_workload>{"hop"}
      .variant("interblock", with_channels<ib::message_only>)
      .variant("interblock_ordered", with_channels<ib::ordered>)
      .variant("release_acquire", with_flags);
  register_bandwidth<64>();
}

}  // namespace bench
