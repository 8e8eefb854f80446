// Runs one body on every kind of group. A kind's `run` calls `body(group, member)`, where members are numbered through
// the grid in the order of ranks, so each may wait for those before it.
#pragma once

#include "testing.cuh"

namespace test {

struct blocks {
  static constexpr int per_block = 1;
  static constexpr int threads = 37;

  template <class Body>
  static __device__ void run(const ib::block_group& block, Body body) {
    body(block, block.rank());
  }
};

/// Two warps on a barrier of their own, while the first has left.
struct warp_pairs {
  static constexpr int per_block = 1;
  static constexpr int threads = 96;

  template <class Body>
  static __device__ void run(const ib::block_group& block, Body body) {
    if (const auto pair = block.warps<1, 2, 1>(); pair.is_member()) body(pair, block.rank());
  }
};

/// A whole warp, and a part of one.
struct warps {
  static constexpr int per_block = 2;
  static constexpr int threads = 37;

  template <class Body>
  static __device__ void run(const ib::block_group& block, Body body) {
    body(block.warp(), per_block * block.rank() + block.thread_rank() / 32);
  }
};

/// Threads of one warp, which diverge to wait for each other.
struct lone_threads {
  static constexpr int per_block = scaled(32, 3);
  static constexpr int threads = per_block;

  template <class Body>
  static __device__ void run(const ib::block_group& block, Body body) {
    body(block.thread(), per_block * block.rank() + block.thread_rank());
  }
};

using every_group = testing::Types<blocks, warp_pairs, warps, lone_threads>;

template <class Kind>
ib::launch_config grid_of(int members) {
  return {members / Kind::per_block, Kind::threads};
}

/// The thread that is least likely to be the one that hands over.
template <class Group>
__device__ bool is_last(const Group& group) {
  return group.thread_rank() == group.size() - 1;
}

/// What a wait returned. If it gave up, the workspace's `check` says so.
template <class T>
__device__ T value_of(const T& value) {
  return value;
}

template <class T>
__device__ T value_of(const ib::outcome<T>& result) {
  return result.value;
}

/// Whether a wait that returns no value succeeded.
template <class Wait>
__device__ bool succeeds(Wait wait) {
  if constexpr (std::is_void_v<decltype(wait())>) {
    return wait(), true;
  } else {
    return static_cast<bool>(wait());
  }
}

}  // namespace test
