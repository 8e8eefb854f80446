// What an ordinary load finds after another block's write. These loads are races on purpose: an acquire would empty L1.
#include <cuda/atomic>
#include <cuda/std/chrono>

#include <interblock/interblock.cuh>

#include "answers.hpp"
#include "common/runtime.hpp"

namespace probe {
namespace {

namespace ib = interblock;

constexpr int most_sms = 1024;
constexpr int repeats = 8;

struct alignas(128) line {
  int words[32];
};

struct sample {
  bool taken;
  bool fresh;
  int cycles;  // of the load of the written line
  int hit;     // of the same load again
  int miss;    // of a line that is only in L2
};

/// For each SM: the line that its writer writes, and how far the two have got.
struct station {
  line written, untouched;
  int seats[2];
  int ready, wrote, done;
  sample seen;
};

struct trial {
  bool same_sm = true;
  bool whole_line = true;
  bool read_before = false;
  bool two_streams = false;
  int word = 0;  // that is read; one that is written alone is word 0
};

using flag = cuda::atomic_ref<int, cuda::thread_scope_device>;

/// The partner may never come, since nothing makes two blocks run at once.
__device__ bool comes_soon(int& word) {
  using clock = cuda::std::chrono::system_clock;
  const auto until = clock::now() + cuda::std::chrono::milliseconds{10};
  while (flag{word}.load(cuda::memory_order_relaxed) == 0) {
    if (clock::now() > until) return false;
  }
  return true;
}

/// The store waits for the value, and the clock for the store.
__device__ __noinline__ int timed_load(const int* word, volatile int* value) {
  const long long start = clock64();
  int loaded;
  asm volatile("ld.global.ca.s32 %0, [%1];" : "=r"(loaded) : "l"(word) : "memory");
  *value = loaded;
  return static_cast<int>(clock64() - start);
}

__device__ void write_line(station& own, const trial& how) {
  if (__shfl_sync(~0U, threadIdx.x == 0 && comes_soon(own.ready) ? 1 : 0, 0) == 0) return;
  if (how.whole_line || threadIdx.x == 0) own.written.words[threadIdx.x] = 1;
  __syncwarp();
  if (threadIdx.x != 0) return;
  flag{own.wrote}.store(1, cuda::memory_order_release);
  comes_soon(own.done);
}

__device__ void read_line(station& source, const trial& how) {
  __shared__ volatile int value;
  timed_load(how.read_before ? source.written.words : source.seats, &value);  // also brings the code into the cache
  flag{source.ready}.store(1 + flag{source.untouched.words[0]}.load(cuda::memory_order_relaxed),
                           cuda::memory_order_release);
  if (!comes_soon(source.wrote)) return;
  const int cycles = timed_load(source.written.words + how.word, &value);
  const bool fresh = value == 1;
  const int hit = timed_load(source.written.words + how.word, &value);
  source.seen = {true, fresh, cycles, hit, timed_load(source.untouched.words, &value)};
  flag{source.done}.store(1, cuda::memory_order_relaxed);
}

/// The first block on an SM writes, and the second reads; or the first of each kernel. All others leave, but late
/// enough for the next ones to go to other SMs.
__global__ void meet_on_sms(station* stations, int sms, trial how, int kernel) {
  const int sm = ib::this_sm() % most_sms;
  const int seat = __shfl_sync(~0U, threadIdx.x == 0 ? atomicAdd(&stations[sm].seats[kernel], 1) : 0, 0);
  const int part = !how.two_streams ? seat : seat == 0 ? kernel : -1;
  if (part == 0) write_line(stations[sm], how);
  if (part == 1 && threadIdx.x == 0) read_line(stations[how.same_sm ? sm : (sm + sms / 2) % sms], how);
  __nanosleep(50'000);
}

std::vector<sample> run(const trial& how) {
  const int sms = example::sm_count();
  const example::stream streams[2];
  std::vector<sample> samples;
  for (int repeat = 0; repeat < repeats; ++repeat) {
    const ib::buffer<station> stations(most_sms, streams[0]);
    example::must(cudaDeviceSynchronize());
    for (int kernel = 0; kernel < (how.two_streams ? 2 : 1); ++kernel) {
      meet_on_sms<<<4 * sms, 32, 0, streams[kernel]>>>(stations.data(), sms, how, kernel);
    }
    example::must(cudaGetLastError());
    example::must(cudaDeviceSynchronize());
    for (const station& one : stations.read(streams[0])) {
      if (one.seen.taken) samples.push_back(one.seen);
    }
  }
  return samples;
}

template <class Test>
figure share_of(const std::string& what, const std::vector<sample>& samples, Test test) {
  if (samples.empty()) return {what + ": the two blocks never met", 0, "samples"};
  const double count = std::count_if(samples.begin(), samples.end(), test);
  return {what, 100 * count / samples.size(), "% of " + std::to_string(samples.size())};
}

double median_of(const std::vector<sample>& samples, int sample::* member) {
  std::vector<double> values;
  values.reserve(samples.size());
  for (const sample& one : samples) values.push_back(one.*member);
  return example::median(values);
}

std::string name_of(const trial& how) {
  return std::string{how.two_streams ? "from another stream, " : ""} +
         (how.same_sm ? "on the same SM" : "on another SM") +
         (how.whole_line  ? ", a whole line written"
          : how.word == 0 ? ", one word written"
                          : ", one word written, another read");
}

}  // namespace

answer l1_hits() {
  answer found{"Does a block hit L1 on what another block wrote?",
               false,
               "CUDA promises nothing about L1. Also on one SM, blocks need a release and an acquire.",
               {}};
  const std::vector<sample> reference = run({});
  if (reference.empty()) throw std::runtime_error("no two blocks ran on one SM at once; is the GPU busy?");
  const double hit = median_of(reference, &sample::hit);
  const double miss = median_of(reference, &sample::miss);
  found.figures = {{"a load that hits L1, with the timing around it", hit, "cycles"},
                   {"one that goes to L2", miss, "cycles"}};
  for (const trial how : {trial{true, true},
                          {true, false, false, false, 1},
                          {true, false},
                          {false, true},
                          {false, false},
                          {true, true, false, true},
                          {true, false, false, true}}) {
    found.figures.push_back(
        share_of(name_of(how), run(how), [&](const sample& one) { return 3 * one.cycles < 2 * hit + miss; }));
  }
  return found;
}

answer stale_loads() {
  answer found{"How often is an ordinary load stale, of a line that the block has read before?",
               false,
               "Without an acquire such a load is a data race, and may return anything.",
               {}};
  for (const trial how : {trial{true, true, true}, {true, false, true}, {false, true, true}, {false, false, true}}) {
    found.figures.push_back(share_of(name_of(how), run(how), [](const sample& one) { return !one.fresh; }));
  }
  return found;
}

answer streams_on_one_sm() {
  const double met = run({true, true, false, true}).size();
  return {
      "Do the kernels of two streams share an SM?",
      false,
      "They need not even overlap, so one must never wait for the other.",
      {{"SMs on which a block of each kernel ran at the same time", 100 * met / repeats / example::sm_count(), "%"}}};
}

}  // namespace probe
