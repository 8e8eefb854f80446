// Two kinds of block, each filling an SM of its own with data, which they exchange without touching global memory.
#pragma once

#include <interblock/interblock.cuh>

#include "common/runtime.hpp"

namespace example {

namespace ib = interblock;

constexpr int threads = on_simulator ? 4 : 256;
constexpr int in_registers = 128;        // ints of each thread
constexpr int chunk_ints = 8 * threads;  // in a message
constexpr int chunks = on_simulator ? 3 : 17;
constexpr int capacity = 2;

struct alignas(16) chunk {
  int values[chunk_ints];
};

struct first_role {
  chunk a[chunks];
  char b[11 * sizeof(chunk)];
};

struct second_role {
  double c[9 * sizeof(chunk) / sizeof(double)];
  chunk d[chunks];
  ib::cluster_channel<chunk, capacity, ib::message_only> inbox;
};

using two_roles = ib::cluster_shared<first_role, second_role>;

constexpr int b_count = sizeof(first_role::b);
constexpr int c_count = sizeof(second_role::c) / sizeof(double);

/// All that leaves the chip.
struct summary {
  int sms[16];
  unsigned checksum;
  unsigned left_over;  // the bits of all data after the wipe
};

__host__ __device__ inline int mix(unsigned a, unsigned b) { return static_cast<int>((a ^ a >> 11) * 0x9E3779B1U + b); }

/// The first value of element `i` of a block's arrays.
__host__ __device__ inline int seed_of(int block, int i) { return mix(mix(i, block), 1); }

// An array stays in registers only if every loop over it is unrolled.
#if defined(__CUDA_ARCH__)
#define UNROLLED _Pragma("unroll")
#else
#define UNROLLED
#endif

/// A thread's share of its block's data.
struct registers {
  int values[in_registers];

  __host__ __device__ registers(int block, int thread) {
    UNROLLED
    for (int i = 0; i < in_registers; ++i) values[i] = seed_of(block, -1 - thread * in_registers - i);
  }

  /// Returns a value that depends on all. With `keep` 0 it wipes them: in the same loop, and so in the same registers.
  __host__ __device__ int stir(int with, int keep) {
    UNROLLED
    for (int& value : values) value = (with = mix(value, with)) & keep;
    return with & keep;
  }

  [[nodiscard]] __device__ unsigned any_bits() const {
    unsigned bits = 0;
    UNROLLED
    for (const int value : values) bits |= value;
    return bits;
  }
};

/// A block of the first role sends its `a` down a channel, to be mixed into its partner's `d`, and reads the partner's
/// `c` in place, into its own `b`. The last round is the wipe.
__global__ void __launch_bounds__(threads)
    exchange_on_chip(ib::workspace_ref ws, two_roles roles, int rounds, summary* result) {
  auto cluster = ib::enter(ws, roles);
  const auto block = cluster.block();
  const int me = block.thread_rank();
  const int place = cluster.block_rank();
  registers held{place, me};
  unsigned checksum = 0;
  unsigned left_over = 0;

  cluster.play(
      [&](first_role& mine, int pair) {
        for (int i = me; i < chunks * chunk_ints; i += threads)
          mine.a[i / chunk_ints].values[i % chunk_ints] = seed_of(place, i);
        for (int i = me; i < b_count; i += threads) mine.b[i] = static_cast<char>(seed_of(place, i));
        second_role& partner = cluster.of<second_role>(pair);
        auto out = partner.inbox.sender(block);
#pragma unroll 1
        for (int round = 0; round <= rounds; ++round) {
          const int keep = round < rounds ? -1 : 0;
          const int salt = held.stir(mine.b[me] & 0xFF, keep);
          for (chunk& part : mine.a) {
            for (int i = me; i < chunk_ints; i += threads) part.values[i] = mix(part.values[i], salt) & keep;
            out.send_from(&part);
          }
          cluster.sync();  // c is written
          for (int i = me; i < c_count; i += threads) {
            const int read = static_cast<int>(partner.c[i]);
            mine.b[i] = static_cast<char>(mix(mine.b[i] & 0xFF, read) & keep);
            checksum += read;
          }
          cluster.sync();  // and read
        }
        for (int i = me; i < b_count; i += threads) checksum += mine.b[i] & 0xFF, mine.b[i] = 0;
        block.sync();
        for (int i = me; i < static_cast<int>(sizeof mine); i += threads)
          left_over |= reinterpret_cast<char*>(&mine)[sizeof mine - 1 - i];
      },
      [&](second_role& mine, int /*pair*/) {
        for (int i = me; i < chunks * chunk_ints; i += threads)
          mine.d[i / chunk_ints].values[i % chunk_ints] = seed_of(place, i);
        auto in = mine.inbox.receiver(block);
#pragma unroll 1
        for (int round = 0; round <= rounds; ++round) {
          const int keep = round < rounds ? -1 : 0;
          int digest = 0;
          for (chunk& part : mine.d) {
            const chunk* message = in.peek();
            for (int i = me; i < chunk_ints; i += threads) {
              part.values[i] = mix(part.values[i], message->values[i]) & keep;
              digest ^= part.values[i];
              left_over |= message->values[i] & ~keep;  // the last messages wipe the channel's slots
            }
            in.pop();
          }
          const int salt = held.stir(digest, keep);
          for (int i = me; i < c_count; i += threads) mine.c[i] = mix(salt, i) & keep;
          cluster.sync();
          cluster.sync();
        }
        for (int i = me; i < chunks * chunk_ints; i += threads)
          left_over |= mine.d[i / chunk_ints].values[i % chunk_ints];
        for (int i = me; i < c_count; i += threads) left_over |= mine.c[i] != 0 ? 1 : 0;
      });

  atomicAdd(&result->checksum, checksum);
  atomicOr(&result->left_over, left_over | held.any_bits());
  if (me == 0) result->sms[place] = ib::this_sm();
}

}  // namespace example
