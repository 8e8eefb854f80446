// Clusters, mbarriers, and words in shared memory that other warps or blocks poll. Before sm_90 a block is in no
// cluster, and the instructions that need one are left out.
#pragma once

#include <interblock/platform/base.cuh>

#define INTERBLOCK_CLUSTER_ASM(...) \
  if constexpr (since_sm_90) asm volatile(__VA_ARGS__)

namespace interblock::detail::platform {

/// A place in the shared memory of any block of the cluster. Bytes can be added to it.
using shared_address = u32;

INTERBLOCK_DEVICE shared_address cluster_address_of(const void* shared) {
  u64 address = 0;
  INTERBLOCK_CLUSTER_ASM("cvta.to.shared::cluster.u64 %0, %1;" : "=l"(address) : "l"(shared));
  return static_cast<u32>(address);
}

/// An address in the caller's own block, and the way back to a pointer. The compiler sees through both conversions.
INTERBLOCK_DEVICE shared_address block_address_of(const void* own) {
  return static_cast<u32>(__cvta_generic_to_shared(own));
}

template <class T>
INTERBLOCK_DEVICE T* pointer_to(shared_address own) {
  return static_cast<T*>(__cvta_shared_to_generic(own));
}

/// The same, but the compiler cannot follow the address back to its pointer. In the loop of a graph with arrays,
/// nvcc 12.9 and 13.0 might otherwise never finish working out which pointers lead to shared memory.
template <class T>
INTERBLOCK_DEVICE T* untraced_pointer_to(shared_address own) {
  return pointer_to<T>(__byte_perm(own, 0, 0x3210));  // keeps each byte in its place
}

/// An ordinary load of four `words` from the caller's own block, if it is `wanted`, with no branch round it.
INTERBLOCK_DEVICE void load_own_if(bool wanted, shared_address own, u32 (&words)[4]) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %5, 0; @p ld.shared.v4.b32 {%0, %1, %2, %3}, [%4]; }"
               : "+r"(words[0]), "+r"(words[1]), "+r"(words[2]), "+r"(words[3])
               : "r"(own), "r"(u32{wanted})
               : "memory");
}

/// Returns 0 in code for a GPU that has no clusters.
INTERBLOCK_DEVICE u32 blocks_in_cluster() {
  u32 blocks = 0;
  INTERBLOCK_CLUSTER_ASM("mov.u32 %0, %%cluster_nctarank;" : "=r"(blocks));
  return blocks;
}

INTERBLOCK_DEVICE u32 block_in_cluster() {
  u32 block = 0;
  INTERBLOCK_CLUSTER_ASM("mov.u32 %0, %%cluster_ctarank;" : "=r"(block));
  return block;
}

/// The same place in the dynamic shared memory of another `block` of the cluster.
template <class T>
INTERBLOCK_DEVICE T* map_to_block(T* shared, u32 block) {
  if constexpr (since_sm_90) asm("mapa.u64 %0, %0, %1;" : "+l"(shared) : "r"(block));
  return shared;
}

INTERBLOCK_DEVICE shared_address map_to_block(shared_address shared, u32 block) {
  if constexpr (since_sm_90) asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(shared) : "r"(block));
  return shared;
}

INTERBLOCK_DEVICE u32 block_holding(const void* shared) {
  u32 block = 0;
  INTERBLOCK_CLUSTER_ASM("getctarank.u64 %0, %1;" : "=r"(block) : "l"(shared));
  return block;
}

/// The hardware's barrier, for all threads of the cluster that have not exited. The second form is relaxed.
INTERBLOCK_DEVICE void sync_cluster() {
  INTERBLOCK_CLUSTER_ASM("barrier.cluster.arrive.release; barrier.cluster.wait.acquire;" :: : "memory");
}

INTERBLOCK_DEVICE void sync_cluster_relaxed() {
  INTERBLOCK_CLUSTER_ASM("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" :: : "memory");
}

/// A word in any block's shared memory. Relaxed, and by read-modify-writes, since compute-sanitizer's racecheck takes
/// atomic loads and stores for ordinary ones.
struct shared_word {
  u32* at;
};

INTERBLOCK_DEVICE u32 load_relaxed(shared_word word) { return atomicOr(word.at, 0); }
INTERBLOCK_DEVICE void store_relaxed(shared_word word, u32 value) { atomicExch(word.at, value); }
INTERBLOCK_DEVICE u32 fetch_add_relaxed(shared_word word, u32 value) { return atomicAdd(word.at, value); }
/// Adds 1 to the word, or sets it to 0 if it holds `last`.
INTERBLOCK_DEVICE void count_round(shared_word word, u32 last) { atomicInc(word.at, last); }
INTERBLOCK_DEVICE u32 compare_exchange_relaxed(shared_word word, u32 expected, u32 desired) {
  return atomicCAS(word.at, expected, desired);
}

/// Adds to a word in any block of the cluster. Relaxed, and waits for no reply.
INTERBLOCK_DEVICE void add_in_block(shared_address word, u32 value) {
  INTERBLOCK_CLUSTER_ASM("red.relaxed.cluster.shared::cluster.add.u32 [%0], %1;" ::"r"(word), "r"(value) : "memory");
}

/// An ordinary store to any block of the cluster.
INTERBLOCK_DEVICE void store_to_block(shared_address word, u32 value) {
  INTERBLOCK_CLUSTER_ASM("st.shared::cluster.u32 [%0], %1;" ::"r"(word), "r"(value) : "memory");
}

INTERBLOCK_DEVICE void init_mbarrier(shared_address own, u32 arrivals) {
  INTERBLOCK_CLUSTER_ASM("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(own), "r"(arrivals) : "memory");
}

INTERBLOCK_DEVICE void invalidate_mbarrier(shared_address own) {
  INTERBLOCK_CLUSTER_ASM("mbarrier.inval.shared::cta.b64 [%0];" ::"r"(own) : "memory");
}

/// Arrives at an mbarrier in any block, with relaxed ordering. The phase then also waits for `bytes` of asynchronous
/// stores, which may have come before.
INTERBLOCK_DEVICE void arrive_at(shared_address mbarrier, u32 bytes) {
  INTERBLOCK_CLUSTER_ASM("mbarrier.arrive.expect_tx.relaxed.cluster.shared::cluster.b64 _, [%0], %1;" ::"r"(mbarrier),
                         "r"(bytes) : "memory");
}

/// Keeps the present phase from ending until the caller lets it go, as if a byte were missing. Relaxed, at the
/// scope of the cluster, since other blocks change the same mbarrier.
INTERBLOCK_DEVICE void hold_phase(shared_address own) {
  INTERBLOCK_CLUSTER_ASM("mbarrier.expect_tx.relaxed.cluster.shared::cta.b64 [%0], 1;" ::"r"(own) : "memory");
}

INTERBLOCK_DEVICE void let_phase_go(shared_address own) {
  INTERBLOCK_CLUSTER_ASM("mbarrier.complete_tx.relaxed.cluster.shared::cta.b64 [%0], 1;" ::"r"(own) : "memory");
}

/// Whether the phase of this parity is over. Relaxed.
INTERBLOCK_DEVICE bool test_phase(shared_address own, u32 parity) {
  u32 over = 1;
  INTERBLOCK_CLUSTER_ASM(
      "{ .reg .pred p; mbarrier.test_wait.parity.relaxed.cluster.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
      : "=r"(over) : "r"(own), "r"(parity) : "memory");
  return over != 0;
}

/// The same, but the hardware may hold the thread for a short time, and wakes it sooner than a poll would notice.
/// False unless `wanted`.
INTERBLOCK_DEVICE bool try_wait_phase(shared_address own, u32 parity, bool wanted = true) {
  u32 over = wanted ? 1 : 0;
  INTERBLOCK_CLUSTER_ASM(
      "{ .reg .pred p; setp.ne.u32 p, %3, 0;"
      "  @p mbarrier.try_wait.parity.relaxed.cluster.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }" : "=r"(
          over) : "r"(own),
      "r"(parity), "r"(u32{wanted}) : "memory");
  return over != 0;
}

/// Writes to another block, and then counts the bytes at its `mbarrier`, with release ordering. No fence waits for it.
INTERBLOCK_DEVICE void store_async(shared_address to, u128 value, shared_address mbarrier) {
  INTERBLOCK_CLUSTER_ASM(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1, %2, %3, %4}, [%5];" ::"r"(to),
      "r"(static_cast<u32>(value.low)), "r"(static_cast<u32>(value.low >> 32)), "r"(static_cast<u32>(value.high)),
      "r"(static_cast<u32>(value.high >> 32)), "r"(mbarrier) : "memory");
}

INTERBLOCK_DEVICE void store_async(shared_address to, u64 value, shared_address mbarrier) {
  INTERBLOCK_CLUSTER_ASM("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b64 [%0], %1, [%2];" ::"r"(to),
                         "l"(value), "r"(mbarrier) : "memory");
}

INTERBLOCK_DEVICE void store_async(shared_address to, u32 value, shared_address mbarrier) {
  INTERBLOCK_CLUSTER_ASM("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %1, [%2];" ::"r"(to),
                         "r"(value), "r"(mbarrier) : "memory");
}

/// Cheap fences. The release orders only accesses to the block's own shared memory, and the acquire only accesses to
/// the shared memory of the cluster.
INTERBLOCK_DEVICE void fence_release_own_shared() {
  INTERBLOCK_CLUSTER_ASM("fence.release.sync_restrict::shared::cta.cluster;" :: : "memory");
}

INTERBLOCK_DEVICE void fence_acquire_shared() {
  INTERBLOCK_CLUSTER_ASM("fence.acquire.sync_restrict::shared::cluster.cluster;" :: : "memory");
}

}  // namespace interblock::detail::platform

#undef INTERBLOCK_CLUSTER_ASM
