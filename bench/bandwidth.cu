// The case bandwidth: messages from one block's shared memory to another's, beside the same copies with no protocol.
#include <cooperative_groups.h>

#include <cuda/ptx>

#include "cluster_launch.cuh"

namespace bench::bandwidth_cases {
namespace {

constexpr int messages = 500;
constexpr int copy_threads = 256;

template <int Bytes>
struct alignas(16) payload {
  unsigned words[Bytes / 4];
};

/// Of all messages, if the first has the mark `first`.
__host__ __device__ unsigned sum_of_marks(unsigned first) { return first * messages + messages * (messages - 1) / 2; }

struct bandwidth_workload : workload {
  bandwidth_workload() { steps = messages; }

  void load_inputs(bool second_set) override { seed.write({second_set ? 7U : 1U}, stream); }
  bool is_right() override { return sum.read(stream).front() == sum_of_marks(7); }

  ib::buffer<unsigned> seed{1, stream};
  ib::buffer<unsigned> sum{1, stream};
};

/// Copies are fastest from and to the start of a cache line.
template <class T>
__device__ T* aligned_message() {
  char* start = ib::dynamic_shared<char>();
  return reinterpret_cast<T*>(start + (0 - __cvta_generic_to_shared(start)) % 128);
}

/// Each message differs in its last word.
template <class T>
__device__ unsigned& mark_of(T* message) {
  return message->words[sizeof(T) / 4 - 1];
}

/// `Async` takes turns between two sources.
template <bool Async, class T, class Sender>
__device__ void send_all(Sender&& out, T* sources, const unsigned* seed) {
  for (unsigned n = *seed, end = n + messages; n != end; ++n) {
    T* message = sources + (Async ? n % 2 : 0);
    if (threadIdx.x == 0) mark_of(message) = n;
    Async ? out.send_async(message) : out.send_from(message);
  }
  out.close();
}

template <class T, class Receiver>
__device__ void receive_all(Receiver&& in, T* message, unsigned* sum) {
  unsigned total = 0;
  while (in.receive_into(message)) total += mark_of(message);
  if (threadIdx.x == 0) *sum = total;
}

template <bool Async, class T>
__global__ void __launch_bounds__(copy_threads)
    copy_through(ib::workspace_ref ws, ib::channels<T, ib::message_only> channels, const unsigned* seed,
                 unsigned* sum) {
  auto block = ib::enter(ws);
  T* message = aligned_message<T>();
  if (block.rank() == 0) return send_all<Async>(channels.sender(block, 0), message, seed);
  receive_all(channels.receiver(block, 0), message, sum);
}

template <bool Async, class T>
std::vector<setting> with_channel(bandwidth_workload& data) {
  using channels = ib::channels<T, ib::message_only>;
  // More than half of an SM keeps the blocks apart. A GPU without room for the sources refuses the launch.
  const std::size_t bytes = std::max(example::most_shared_bytes() * 3 / 5, (Async ? 2 : 1) * sizeof(T) + 128);
  return on_one_object<channels>(typename channels::shape{1, channel_capacity}, data.stream, copy_through<Async, T>,
                                 {2, copy_threads, bytes}, data.seed.data(), data.sum.data());
}

template <class T>
struct copy_ends {
  static constexpr int slots = std::min<int>(128 * 1024 / sizeof(T), channel_capacity);

  ib::cluster_channel<T, slots, ib::message_only> inbox;
  T message;
};

template <class T>
__global__ void __launch_bounds__(copy_threads)
    copy_across(ib::workspace_ref ws, ib::cluster_shared<copy_ends<T>> shared, const unsigned* seed, unsigned* sum) {
  const auto cluster = ib::enter(ws, shared);
  auto& mine = cluster.mine();
  if (cluster.block_rank() == 0)
    return send_all<false>(cluster.of(1).inbox.sender(cluster.block()), &mine.message, seed);
  receive_all(mine.inbox.receiver(cluster.block()), &mine.message, sum);
}

template <class T>
std::vector<setting> with_cluster_channel(bandwidth_workload& data) {
  return in_clusters(data.stream, copy_across<T>, {2, copy_threads, 0, apart}, ib::cluster_shared<copy_ends<T>>{2},
                     data.seed.data(), data.sum.data());
}

/// The peers' copies race, so the receiver gets no whole message. What is checked is that the last lap has brought the
/// sender's mark. `InCluster` has the ring in the receiver's shared memory, behind its message.
template <bool InCluster, class T>
__global__ void __launch_bounds__(copy_threads)
    copy_freely([[maybe_unused]] T* ring, [[maybe_unused]] const unsigned* seed, [[maybe_unused]] unsigned* sum) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  namespace ptx = cuda::ptx;
  constexpr unsigned bytes = sizeof(T);
  constexpr int slots = InCluster ? copy_ends<T>::slots : channel_capacity;
  __shared__ std::uint64_t landed[messages];
  const auto cluster = cooperative_groups::this_cluster();
  const bool sends = cluster.block_rank() == 0;
  T* message = aligned_message<T>();
  if constexpr (InCluster) ring = cluster.map_shared_rank(message + 1, 1);
  for (unsigned n = threadIdx.x; n < messages; n += copy_threads) {
    ptx::mbarrier_init(landed + n, 1);
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, landed + n, bytes);
  }
  if (threadIdx.x == 0) mark_of(message) = sends ? *seed : 0;
  ptx::fence_proxy_async();
  cluster.sync();

  for (int n = 0; threadIdx.x == 0 && n < messages; ++n) {
    T* slot = ring + n % slots;
    if (sends && InCluster) {
      ptx::cp_async_bulk(ptx::space_cluster, ptx::space_shared, slot, message, bytes,
                         cluster.map_shared_rank(landed + n, 1));
    } else if (sends) {
      ptx::cp_async_bulk(ptx::space_global, ptx::space_shared, slot, message, bytes);
    } else if (!InCluster) {
      ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, message, slot, bytes, landed + n);
    }
  }
  ptx::cp_async_bulk_commit_group();
  ptx::cp_async_bulk_wait_group(ptx::n32_t<0>{});
  for (int n = 0; !sends && n < messages; ++n) {
    while (!ptx::mbarrier_try_wait_parity(landed + n, 0)) {
    }
    for (unsigned i = threadIdx.x; InCluster && i < bytes / sizeof(uint4); i += copy_threads) {
      reinterpret_cast<uint4*>(message)[i] = reinterpret_cast<const uint4*>(message + 1 + n % slots)[i];
    }
  }
  cluster.sync();
  if (!sends && threadIdx.x == 0) *sum = sum_of_marks(mark_of(InCluster ? message : ring + slots - 1));
#endif
}

template <bool InCluster, class T>
std::vector<setting> unsynchronised(bandwidth_workload& data) {
  const auto ring = std::make_shared<ib::buffer<T>>(channel_capacity, data.stream);
  setting only = peer_in_clusters("", data.stream, copy_freely<InCluster, T>, 2, copy_threads, 2, ring->data(),
                                  data.seed.data(), data.sum.data());
  only.collect = [ring] {};
  return {only};
}

template <int Bytes>
void register_from() {
  using message = payload<Bytes>;
  const bench_case<bandwidth_workload> one{"bandwidth/" + std::to_string(Bytes)};
  one.variant("interblock", with_channel<true, message>);
  if constexpr (Bytes > 1024) one.variant("interblock_send_from", with_channel<false, message>);
  if (example::device_attribute(cudaDevAttrClusterLaunch) != 0) {
    one.variant("interblock_cluster", with_cluster_channel<message>)
        .variant("unsynchronised", unsynchronised<false, message>)
        .variant("unsynchronised_cluster", unsynchronised<true, message>);
  }
  if constexpr (Bytes < 65536) register_from<4 * Bytes>();
}

}  // namespace

void register_all() { register_from<64>(); }

}  // namespace bench::bandwidth_cases
