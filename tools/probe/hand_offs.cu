// What each kind of hand-off costs: one int goes there and back many times.
#include <cuda/atomic>
#include <cuda/std/chrono>

#include <interblock/interblock.cuh>

#include "answers.hpp"
#include "common/runtime.hpp"

namespace probe {
namespace {

namespace ib = interblock;

constexpr int capacity = 16;

struct match {
  int first_sm, second_sm;
  int round_trips;
  double* microseconds;  // of one way

  /// 0 for the block that serves, 1 for its partner, and -1 for the rest.
  [[nodiscard]] __device__ int side() const {
    const int sm = ib::this_sm();
    return sm == first_sm ? 0 : sm == second_sm ? 1 : -1;
  }

  /// The first trips are not timed. `send(n)` and `receive(n)` say whether number n went or came.
  template <class Send, class Receive>
  __device__ void play(int side, Send send, Receive receive) const {
    using clock = cuda::std::chrono::system_clock;
    constexpr int warm_up = 4;
    auto start = clock::now();
    for (int n = 1; n <= warm_up + round_trips; ++n) {
      if ((side == 1 && !receive(n)) || !send(n) || (side == 0 && !receive(n))) return;
      if (n == warm_up) start = clock::now();
    }
    if (side == 0)
      *microseconds =
          cuda::std::chrono::duration<double, cuda::std::micro>{clock::now() - start}.count() / (2 * round_trips);
  }

  template <class Sender, class Receiver>
  __device__ void play_on(int side, Sender&& out, Receiver&& in) const {
    const auto receive = [&](int n) {
      const auto message = in.receive();
      return message && message.value == n;
    };
    play(side, [&](int n) { return out.send(n).ok; }, receive);
  }
};

__global__ void list_sms(int* sms) {
  sms[blockIdx.x] = ib::this_sm();
  __nanosleep(200'000);  // so that no SM takes a second block
}

template <class Ordering>
__global__ void by_channels(ib::workspace_ref ws, ib::channels<int, Ordering> channels, match game) {
  const auto player = ib::enter(ws).thread();
  if (const int side = game.side(); side >= 0) {
    game.play_on(side, channels.sender(player, side), channels.receiver(player, 1 - side));
  }
}

struct alignas(256) mailbox {
  int value;
  int flag;
};

/// The workspace makes the launch cooperative.
template <bool Fenced>
__global__ void by_flags(ib::workspace_ref ws, mailbox* boxes, match game) {
  using flag = cuda::atomic_ref<int, cuda::thread_scope_device>;
  constexpr auto relaxed = cuda::memory_order_relaxed;
  ib::enter(ws);
  const int side = game.side();
  if (side < 0) return;
  const auto send = [&](int n) {
    boxes[side].value = n;
    if (Fenced) __threadfence();
    flag{boxes[side].flag}.store(n, Fenced ? relaxed : cuda::memory_order_release);
    return true;
  };
  const auto receive = [&](int n) {
    for (int polls = 0; flag{boxes[1 - side].flag}.load(Fenced ? relaxed : cuda::memory_order_acquire) != n; ++polls) {
      if (polls == 1 << 22) return false;
    }
    if (Fenced) __threadfence();
    return boxes[1 - side].value == n;
  };
  game.play(side, send, receive);
}

template <class Ordering>
struct inbox {
  ib::cluster_channel<int, capacity, Ordering> channel;
};

template <class Ordering>
__global__ void in_cluster(ib::workspace_ref ws, ib::cluster_shared<inbox<Ordering>> pair, match game) {
  const auto cluster = ib::enter(ws, pair);
  const auto player = cluster.block().thread();
  const int side = cluster.block_rank();
  game.play_on(side, cluster.of(1 - side).channel.sender(player), cluster.mine().channel.receiver(player));
}

struct two_ways {
  ib::block_channel<int, capacity> channels[2];
};

__global__ void in_block(ib::workspace_ref ws, ib::roles<two_ways> roles, match game) {
  const auto block = ib::enter(ws);
  roles.play(block, [&](two_ways& mine, int /*index*/) {
    const int side = block.thread_rank() / 32;
    if (block.thread_rank() % 32 != 0) return;
    game.play_on(side, mine.channels[side].sender(block.thread()), mine.channels[1 - side].receiver(block.thread()));
  });
}

__global__ void add_one(int* value) { ++*value; }

class court {
 public:
  /// Calls `start(match)` for each pair of SMs, and returns their times.
  template <class Start>
  std::vector<double> time(const std::vector<std::pair<int, int>>& pairs, int round_trips, Start start) const {
    const ib::buffer<double> times(pairs.size(), stream);
    for (std::size_t i = 0; i < pairs.size(); ++i)
      start(match{pairs[i].first, pairs[i].second, round_trips, times.data() + i});
    ws.check(stream);
    std::vector<double> found = times.read(stream);
    if (std::count(found.begin(), found.end(), 0) != 0)
      throw std::runtime_error("a hand-off did not arrive; is the GPU busy?");
    return found;
  }

  example::stream stream;
  ib::layout layout;
  ib::channels<int> ordered = layout.add<ib::channels<int>>({2, capacity});
  ib::channels<int, ib::message_only> unordered = layout.add<ib::channels<int, ib::message_only>>({2, capacity});
  ib::workspace ws{layout, stream};
  ib::launch_config every_sm{example::sm_count(), 1, 0, ib::packing::one_block_per_sm};
};

}  // namespace

latency_map map_latencies(const std::function<void(double)>& progress) {
  const court all;
  const ib::buffer<int> sms(example::sm_count(), all.stream);
  ib::launch(list_sms, all.every_sm, all.stream, sms.data());
  latency_map map{sms.read(all.stream), {}};
  std::sort(map.sms.begin(), map.sms.end());
  map.sms.erase(std::unique(map.sms.begin(), map.sms.end()), map.sms.end());
  const std::size_t count = map.sms.size();
  if (count < 2) throw std::runtime_error("hand-offs need two SMs, but blocks ran on only one");
  map.microseconds.assign(count, std::vector<double>(count));
  for (std::size_t i = 1; i < count; ++i) {
    progress(static_cast<double>(i * i) / static_cast<double>(count * count));
    std::vector<std::pair<int, int>> pairs(i);
    for (std::size_t j = 0; j < i; ++j) pairs[j] = {map.sms[i], map.sms[j]};
    const std::vector<double> times = all.time(pairs, 150, [&](match game) {
      ib::launch(by_channels<ib::message_only>, all.every_sm, all.stream, all.ws.ref(), all.unordered, game);
    });
    for (std::size_t j = 0; j < i; ++j) map.microseconds[i][j] = map.microseconds[j][i] = times[j];
  }
  return map;
}

answer hand_off_costs(const latency_map& map) {
  answer found{
      "What does one hand-off cost?", false, "Each kind is right under CUDA's memory model. No time is promised.", {}};
  const court all;
  const std::size_t count = map.sms.size();
  std::vector<std::pair<int, int>> pairs(12);
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    const std::size_t first = i * count / pairs.size();
    pairs[i] = {map.sms[first], map.sms[(first + 1 + i * 29 % (count - 1)) % count]};
  }
  const auto add = [&](const char* what, auto start) {
    found.figures.push_back({what, example::median(all.time(pairs, 2000, start)), "us"});
  };

  constexpr int launches = 200;
  const ib::buffer<int> value(1, all.stream);
  const auto enqueue = [&] {
    for (int i = 0; i < launches; ++i) add_one<<<1, 1, 0, all.stream>>>(value.data());
  };
  found.figures = {{"the next kernel in a stream", example::median_microseconds(all.stream, enqueue) / launches, "us"},
                   {"the next kernel in a CUDA graph",
                    example::median_microseconds(all.stream, example::captured{all.stream, enqueue}) / launches, "us"}};

  const ib::buffer<mailbox> boxes(2, all.stream);
  const auto with_flags = [&](auto kernel) {
    return [&, kernel](match game) {
      example::must(cudaMemsetAsync(boxes.data(), 0, 2 * sizeof(mailbox), all.stream));
      ib::launch(kernel, all.every_sm, all.stream, all.ws.ref(), boxes.data(), game);
    };
  };
  const auto with = [&](auto kernel, ib::launch_config config, auto object) {
    return
        [&, kernel, config, object](match game) { ib::launch(kernel, config, all.stream, all.ws.ref(), object, game); };
  };
  add("a flag between two __threadfence()", with_flags(by_flags<true>));
  add("a flag with release and acquire", with_flags(by_flags<false>));
  add("channels", with(by_channels<ib::ordered>, all.every_sm, all.ordered));
  add("channels, message_only", with(by_channels<ib::message_only>, all.every_sm, all.unordered));
  if (example::device_attribute(cudaDevAttrClusterLaunch) != 0) {
    const ib::launch_config two_sms{2, 1, 0, ib::packing::one_block_per_sm};
    add("cluster_channel", with(in_cluster<ib::ordered>, two_sms, ib::cluster_shared<inbox<ib::ordered>>{2}));
    add("cluster_channel, message_only",
        with(in_cluster<ib::message_only>, two_sms, ib::cluster_shared<inbox<ib::message_only>>{2}));
  }
  add("block_channel, between two warps", with(in_block, {1, 64}, ib::roles<two_ways>{}));
  return found;
}

}  // namespace probe
