// The launches, blocks and threads of the simulated device.
#pragma once

#include <vector_types.h>

#include <array>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include <interblock/sim/operations.hpp>

#include "../checker/ids.hpp"
#include "fiber.hpp"

namespace interblock::sim::detail {

struct span {
  char* start = nullptr;
  std::size_t bytes = 0;

  [[nodiscard]] bool holds(const void* address) const {
    return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(start) < bytes;
  }
};

struct kernel_call {
  dim3 grid;
  dim3 block;
  std::size_t shared_bytes = 0;
  const void* kernel = nullptr;
  std::function<void()> body;
  bool cooperative = false;
  dim3 cluster;
};

struct launch {
  kernel_call call;
  u64 number = 0;  // in the order of starting
  u64 blocks = 0;
  u64 started = 0;
  u64 ended = 0;
  u32 cluster_blocks = 1;
  u64 first_cluster = 0;  // the nth cluster to start is (first_cluster + n * cluster_stride) % clusters
  u64 cluster_stride = 1;
  u32 width = 1;       // how many of an SM's slots a block takes
  span static_shared;  // the thread-local storage of the kernel's module
  span variables;

  [[nodiscard]] bool finished() const { return ended == blocks; }
};

struct block;
struct thread;
using timer_queue = std::multimap<u64, thread*>;

/// A value that a thread has read atomically, and may be waiting to see change.
struct reading {
  const void* address;
  std::size_t bytes;
  bits value;
};

struct thread {
  enum class status : std::uint8_t {
    ready,
    at_barrier,
    at_cluster_barrier,
    in_warp,
    resting,
    sleeping,
    spinning,
    exited
  };

  thread(block& parent, u32 place, void (*body)()) : owner(parent), number(place), context(body) {}

  block& owner;
  u32 number;  // in its block
  uint3 index{};
  status state = status::ready;
  fiber context;

  votes counted{};
  std::shared_ptr<const warp_values> met;
  warp_values lanes_met{};  // the kernel's copy: a new address each time would keep its registers from repeating

  u32 call_stack = 0;
  u32 plain_accesses = 0;  // counted under the checker
  std::vector<reading> readings;
  u64 fruitless = 0;  // atomic reads in a row that showed nothing new
  u32 misses = 0;     // try_ calls in a row that failed while nothing else could run
  std::optional<timer_queue::iterator> alarm;
  bool rests_for_busy_block = false;
  const char* activity = nullptr;

  // For `spinner_test`.
  const void* loop = nullptr;  // the instruction that made the last read that showed nothing new
  bool tested = false;         // whether the test has met it since it last read or wrote something new
  bool changes = false;        // whether `last_state` differed from the one before
  u64 last_state = 0;
  u64 clock_reads = 0;
};

struct meeting {
  std::vector<thread*> present;
  int wanted = 0;  // threads; 0 for all that have not exited
  int yes = 0;
};

struct warp_meeting {
  u32 mask;
  bool orders_memory;
  std::shared_ptr<warp_values> values;
};

struct warp {
  u32 alive = 0;
  std::vector<warp_meeting> meetings;  // several, where the warp has split by mask
};

/// A launch without clusters has one for each block. Its memory stays until the last block is gone.
class cluster {
 public:
  cluster(u32 blocks, std::size_t shared_bytes);

  [[nodiscard]] char* memory_of(u32 place) const { return memory_.start + place * stride_; }
  [[nodiscard]] std::optional<u32> holder(const void* address) const {
    if (!memory_.holds(address)) return std::nullopt;
    return static_cast<u32>((static_cast<const char*>(address) - memory_.start) / stride_);
  }

  std::vector<block*> members;  // null once gone
  u32 alive = 0;                // threads
  std::vector<thread*> at_barrier;
  std::vector<thread*> releasing;  // those of them that order memory

 private:
  static constexpr std::size_t alike = 1024;  // the blocks' addresses agree modulo this

  std::size_t stride_;
  std::vector<char> storage_;
  span memory_;
};

/// An asynchronous store on its way.
struct parcel {
  const block* target;
  void* to;
  bits value;
  std::size_t bytes;
  u64* mbarrier;
};

/// A layer above the engine may have rules about what the threads of a block must have done by the time they meet. That
/// layer gives the block an observer, which the engine then calls.
class barrier_observer {
 public:
  barrier_observer() = default;
  barrier_observer(const barrier_observer&) = delete;
  barrier_observer& operator=(const barrier_observer&) = delete;
  virtual ~barrier_observer() = default;

  /// Each of the `count` threads from `first` on has arrived at one barrier or `__syncwarp`, or has exited.
  virtual void threads_met(const block& owner, u32 first, u32 count) = 0;
  virtual void block_exited(const block& owner) = 0;
};

struct block {
  std::shared_ptr<launch> grid;
  std::shared_ptr<cluster> peers;
  u64 number = 0;  // in its grid
  u32 place = 0;   // in its cluster
  u32 slot = 0;    // one of the device's places for a block
  bool has_run = false;
  uint3 index{};
  u32 weight = 1;  // its share of the scheduler's turns

  std::deque<thread> threads;
  std::vector<thread*> ready;
  u32 alive = 0;
  u64 wakes = 0;  // of its threads, since one of them last polled in vain
  std::array<meeting, 16> barriers;
  std::vector<warp> warps;
  std::unique_ptr<barrier_observer> observer;

  std::vector<char> static_shared;  // while another block has the thread-local storage
};

inline thread_id id_of(const thread& member) { return {member.owner.slot, member.number}; }

using block_list = std::vector<std::unique_ptr<block>>;

}  // namespace interblock::sim::detail
