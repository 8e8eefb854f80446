// The case hop, for channels of any kind.
#pragma once

#include "common/five.cuh"
#include "flag_peers.cuh"
#include "one_object.hpp"
#include "peer_launch.cuh"

namespace bench {

using example::five;
using example::stirred;

inline constexpr int round_trips = 2000;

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

/// One player's part of the rally, on the ends of two channels.
template <class Sender, class Receiver>
__device__ void play(const rally& job, int side, Sender&& out, Receiver&& in) {
  if (side == 0 && !out.send(stirred(*job.start, 0))) return;
#pragma unroll 1
  for (int left = round_trips - 1 + side; left != 0; --left) {
    const auto message = in.receive();
    if (!message || !out.send(stirred(message.value, side))) return;
  }
  if (side == 0) *job.result = in.receive().value;
}

struct alignas(256) flagged {
  five value;
  unsigned flag;
};

/// The same by plain values, and flags that release and acquire them.
template <bool PollRelaxed, cuda::thread_scope Scope>
__device__ void play_by_flags(const rally& job, int side, flagged* boxes) {
  flagged& out = boxes[side];
  flagged& in = boxes[1 - side];
  unsigned sent = 0;
  unsigned received = 0;
  const auto send = [&](const five& value) {
    out.value = stirred(value, side);
    cuda::atomic_ref<unsigned, Scope>{out.flag}.store(++sent, cuda::memory_order_release);
  };
  const auto receive = [&] {
    ++received;
    acquire_flag<PollRelaxed, Scope>(in.flag, [&](unsigned flag) { return flag == received; });
    return in.value;
  };
  if (side == 0) send(*job.start);
#pragma unroll 1
  for (int left = round_trips - 1 + side; left != 0; --left) send(receive());
  if (side == 0) *job.result = receive();
}

}  // namespace bench
