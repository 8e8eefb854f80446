// Atomic accesses and fences. Addresses are in global memory and the scope is the device, unless the name says
// otherwise.
#pragma once

#include <interblock/platform/base.cuh>

// One-way fences need sm_90 and PTX 8.6. ptxas accepts them for older targets, but emits an illegal instruction.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900 && (__CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208)
#define INTERBLOCK_RELEASE_FENCE "fence.release"
#define INTERBLOCK_ACQUIRE_FENCE "fence.acquire"
#else
#define INTERBLOCK_RELEASE_FENCE "fence.acq_rel"
#define INTERBLOCK_ACQUIRE_FENCE "fence.acq_rel"
#endif

namespace interblock::detail::platform {

INTERBLOCK_DEVICE u32 load_relaxed(const u32* address) {
  u32 value;
  asm volatile("ld.relaxed.gpu.global.b32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
  return value;
}

INTERBLOCK_DEVICE u64 load_relaxed(const u64* address) {
  u64 value;
  asm volatile("ld.relaxed.gpu.global.b64 %0, [%1];" : "=l"(value) : "l"(address) : "memory");
  return value;
}

// The scalar .b128 form is atomic as a whole. The vector form, .v2.b64, is atomic only per element.
INTERBLOCK_DEVICE u128 load_relaxed(const u128* address) {
  u128 value;
  asm volatile("{ .reg .b128 t; ld.relaxed.gpu.global.b128 t, [%2]; mov.b128 {%0, %1}, t; }"
               : "=l"(value.low), "=l"(value.high)
               : "l"(address)
               : "memory");
  return value;
}

/// Leaves `value` alone unless `wanted`. Predicated, since a branch would wait for the loads before it.
INTERBLOCK_DEVICE void load_relaxed_if(bool wanted, const u128* address, u128& value) {
  asm volatile(
      "{ .reg .b128 t; .reg .pred p; setp.ne.u32 p, %3, 0; mov.b128 t, {%0, %1};"
      "  @p ld.relaxed.gpu.global.b128 t, [%2]; mov.b128 {%0, %1}, t; }"
      : "+l"(value.low), "+l"(value.high)
      : "l"(address), "r"(u32{wanted})
      : "memory");
}

INTERBLOCK_DEVICE void store_relaxed(u32* address, u32 value) {
  asm volatile("st.relaxed.gpu.global.b32 [%0], %1;" ::"l"(address), "r"(value) : "memory");
}

INTERBLOCK_DEVICE void store_relaxed(u64* address, u64 value) {
  asm volatile("st.relaxed.gpu.global.b64 [%0], %1;" ::"l"(address), "l"(value) : "memory");
}

INTERBLOCK_DEVICE void store_relaxed(u128* address, u128 value) {
  asm volatile("{ .reg .b128 t; mov.b128 t, {%1, %2}; st.relaxed.gpu.global.b128 [%0], t; }" ::"l"(address),
               "l"(value.low), "l"(value.high)
               : "memory");
}

/// Stores `value`, and returns what was there. The store leaves at once, and only the result takes a trip. Before sm_90
/// there is no such instruction, and of two stores that race each may miss the other.
INTERBLOCK_DEVICE u128 exchange_relaxed(u128* address, u128 value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  u128 old;
  asm volatile(
      "{ .reg .b128 t, u; mov.b128 t, {%3, %4}; atom.relaxed.gpu.global.exch.b128 u, [%2], t; mov.b128 {%0, %1}, u; }"
      : "=l"(old.low), "=l"(old.high)
      : "l"(address), "l"(value.low), "l"(value.high)
      : "memory");
#else
  const u128 old = load_relaxed(address);
  store_relaxed(address, value);
#endif
  return old;
}

/// Predicated, since ptxas would put a branch that is nearly always taken before the store.
INTERBLOCK_DEVICE void store_relaxed_if(bool wanted, u128* address, u128 value) {
  asm volatile(
      "{ .reg .b128 t; .reg .pred p; setp.ne.u32 p, %3, 0; mov.b128 t, {%1, %2};"
      "  @p st.relaxed.gpu.global.b128 [%0], t; }" ::"l"(address),
      "l"(value.low), "l"(value.high), "r"(u32{wanted})
      : "memory");
}

INTERBLOCK_DEVICE u32 fetch_add_relaxed(u32* address, u32 value) {
  u32 old;
  asm volatile("atom.relaxed.gpu.global.add.u32 %0, [%1], %2;" : "=r"(old) : "l"(address), "r"(value) : "memory");
  return old;
}

INTERBLOCK_DEVICE u64 fetch_add_relaxed(u64* address, u64 value) {
  u64 old;
  asm volatile("atom.relaxed.gpu.global.add.u64 %0, [%1], %2;" : "=l"(old) : "l"(address), "l"(value) : "memory");
  return old;
}

INTERBLOCK_DEVICE u32 fetch_or_relaxed(u32* address, u32 bits) {
  u32 old;
  asm volatile("atom.relaxed.gpu.global.or.b32 %0, [%1], %2;" : "=r"(old) : "l"(address), "r"(bits) : "memory");
  return old;
}

/// Returns the old value, and writes only if that was `expected`.
INTERBLOCK_DEVICE u64 compare_exchange_relaxed(u64* address, u64 expected, u64 desired) {
  u64 old;
  asm volatile("atom.relaxed.gpu.global.cas.b64 %0, [%1], %2, %3;"
               : "=l"(old)
               : "l"(address), "l"(expected), "l"(desired)
               : "memory");
  return old;
}

/// The forms that return nothing do not wait for a reply, and no later fence makes them acquire.
INTERBLOCK_DEVICE void add_relaxed(u32* address, u32 value) {
  asm volatile("red.relaxed.gpu.global.add.u32 [%0], %1;" ::"l"(address), "r"(value) : "memory");
}

INTERBLOCK_DEVICE void add_relaxed(u64* address, u64 value) {
  asm volatile("red.relaxed.gpu.global.add.u64 [%0], %1;" ::"l"(address), "l"(value) : "memory");
}

INTERBLOCK_DEVICE void or_relaxed(u64* address, u64 bits) {
  asm volatile("red.relaxed.gpu.global.or.b64 [%0], %1;" ::"l"(address), "l"(bits) : "memory");
}

/// Into L2. A hint, which has no place in the memory model.
INTERBLOCK_DEVICE void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

/// On shared memory, at the scope of the block.
INTERBLOCK_DEVICE u32 fetch_or_shared(u32* address, u32 bits) { return atomicOr_block(address, bits); }
INTERBLOCK_DEVICE u32 fetch_and_shared(u32* address, u32 bits) { return atomicAnd_block(address, bits); }
INTERBLOCK_DEVICE u32 fetch_add_shared(u32* address, u32 value) { return atomicAdd_block(address, value); }
INTERBLOCK_DEVICE u32 exchange_shared(u32* address, u32 value) { return atomicExch_block(address, value); }
INTERBLOCK_DEVICE void store_shared(u32* address, u32 value) {
  const auto at = static_cast<u32>(__cvta_generic_to_shared(address));
  asm volatile("st.relaxed.cta.shared.b32 [%0], %1;" ::"r"(at), "r"(value) : "memory");
}

/// Ordinary accesses to shared memory, which the compiler leaves where they are written. It would move them behind the
/// next branch, and so onto the path from one hand-off to the next.
INTERBLOCK_DEVICE u64 load_here(const u64* address) { return *static_cast<const volatile u64*>(address); }
INTERBLOCK_DEVICE void store_here(u64* address, u64 value) { *static_cast<volatile u64*>(address) = value; }

/// On mapped host memory, at the scope of the system.
INTERBLOCK_DEVICE void store_for_host(u64* address, u64 value) {
  asm volatile("st.relaxed.sys.global.b64 [%0], %1;" ::"l"(address), "l"(value) : "memory");
}

INTERBLOCK_DEVICE u64 load_from_host(const u64* address) {
  u64 value;
  asm volatile("ld.relaxed.sys.global.b64 %0, [%1];" : "=l"(value) : "l"(address) : "memory");
  return value;
}

/// Each half is atomic by itself, as the host's accesses are.
INTERBLOCK_DEVICE void store_for_host(u128* address, u128 value) {
  asm volatile("st.relaxed.sys.global.v2.b64 [%0], {%1, %2};" ::"l"(address), "l"(value.low), "l"(value.high)
               : "memory");
}

INTERBLOCK_DEVICE u128 load_from_host(const u128* address) {
  u128 value;
  asm volatile("ld.relaxed.sys.global.v2.b64 {%0, %1}, [%2];"
               : "=l"(value.low), "=l"(value.high)
               : "l"(address)
               : "memory");
  return value;
}

INTERBLOCK_DEVICE void fence_release() { asm volatile(INTERBLOCK_RELEASE_FENCE ".gpu;" ::: "memory"); }

INTERBLOCK_DEVICE void fence_acquire() { asm volatile(INTERBLOCK_ACQUIRE_FENCE ".gpu;" ::: "memory"); }

INTERBLOCK_DEVICE void fence_release_in_block() { asm volatile(INTERBLOCK_RELEASE_FENCE ".cta;" ::: "memory"); }

INTERBLOCK_DEVICE void fence_acquire_in_block() { asm volatile(INTERBLOCK_ACQUIRE_FENCE ".cta;" ::: "memory"); }

INTERBLOCK_DEVICE void fence_release_for_host() { asm volatile(INTERBLOCK_RELEASE_FENCE ".sys;" ::: "memory"); }

INTERBLOCK_DEVICE void fence_acquire_from_host() { asm volatile(INTERBLOCK_ACQUIRE_FENCE ".sys;" ::: "memory"); }

/// Orders the ordinary accesses that the thread has seen before its later bulk copies, which use the async proxy.
INTERBLOCK_DEVICE void fence_acquire_for_bulk_copies() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("fence.proxy.async.global;" ::: "memory");
#endif
}

}  // namespace interblock::detail::platform

#undef INTERBLOCK_RELEASE_FENCE
#undef INTERBLOCK_ACQUIRE_FENCE
