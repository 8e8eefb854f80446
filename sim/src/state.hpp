// The launches, blocks and threads of the simulated device.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include <interblock/sim/operations.hpp>

#include "fiber.hpp"

namespace interblock::sim::detail {

using u32 = std::uint32_t;
using u64 = std::uint64_t;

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
};

struct launch {
  kernel_call call;
  u64 number = 0;  // in the order of starting
  u64 blocks = 0;
  u64 started = 0;
  u64 ended = 0;
  u64 first_block = 0;  // the nth block to start is (first_block + n * block_stride) % blocks
  u64 block_stride = 1;
  span static_shared;  // the thread-local storage of the kernel's module
  std::vector<const void*> resources;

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
  enum class status : std::uint8_t { ready, at_barrier, in_warp, resting, sleeping, spinning, exited };

  thread(block& parent, u32 place, void (*body)()) : owner(parent), number(place), context(body) {}

  block& owner;
  u32 number;  // in its block
  uint3 index{};
  status state = status::ready;
  fiber context;

  votes counted{};
  std::shared_ptr<const warp_values> met;

  u32 plain_accesses = 0;  // counted under the checker
  std::vector<reading> readings;
  u32 fruitless = 0;           // atomic reads in a row that showed nothing new
  u32 patience = 0;            // how many more of those it takes to park the thread
  u32 misses = 0;              // try_ calls in a row that failed while nothing else could run
  const void* loop = nullptr;  // the instruction that made the last of them
  std::optional<timer_queue::iterator> alarm;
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

struct block {
  block(std::shared_ptr<launch> parent, u64 place, u32 slot) : grid(std::move(parent)), number(place), sm(slot) {}

  std::shared_ptr<launch> grid;
  u64 number;  // in its grid
  u32 sm;
  uint3 index{};
  u32 weight = 1;  // its share of the scheduler's turns

  std::deque<thread> threads;
  std::vector<thread*> ready;
  u32 alive = 0;
  std::array<meeting, 16> barriers;
  std::vector<warp> warps;

  std::vector<char> static_shared;  // while another block has the thread-local storage
  std::vector<bits> dynamic_shared;
};

}  // namespace interblock::sim::detail
