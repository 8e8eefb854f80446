// Atomic accesses and fences. The scope is a template argument, and is the device unless the caller says otherwise.
// Addresses are in global memory or in mapped host memory, but for the functions with `shared` in their names.
#pragma once

#include <interblock/platform/base.cuh>

// One-way fences need sm_90 and PTX 8.6. ptxas accepts them for older targets, but emits an illegal instruction.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900 && (__CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208)
#define INTERBLOCK_SINCE_SM_90(text, otherwise) text
#else
#define INTERBLOCK_SINCE_SM_90(text, otherwise) otherwise
#endif

// Emits an instruction with the qualifier of the enclosing function's `Scope` between `before` and the rest.
#define INTERBLOCK_AT_SCOPE(before, ...)                                                                              \
  if constexpr (Scope == scope::block) asm volatile(before ".cta" __VA_ARGS__);                                       \
  if constexpr (Scope == scope::cluster) asm volatile(before INTERBLOCK_SINCE_SM_90(".cluster", ".gpu") __VA_ARGS__); \
  if constexpr (Scope == scope::device) asm volatile(before ".gpu" __VA_ARGS__);                                      \
  if constexpr (Scope == scope::system) asm volatile(before ".sys" __VA_ARGS__)

namespace interblock::detail::platform {

template <scope Scope = scope::device>
INTERBLOCK_DEVICE u32 load_relaxed(const u32* address) {
  u32 value;
  INTERBLOCK_AT_SCOPE("ld.relaxed", ".global.b32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
  return value;
}

template <scope Scope = scope::device>
INTERBLOCK_DEVICE u64 load_relaxed(const u64* address) {
  u64 value;
  INTERBLOCK_AT_SCOPE("ld.relaxed", ".global.b64 %0, [%1];" : "=l"(value) : "l"(address) : "memory");
  return value;
}

// The scalar .b128 form is atomic as a whole. The vector form, .v2.b64, is atomic only per element.
template <scope Scope = scope::device>
INTERBLOCK_DEVICE u128 load_relaxed(const u128* address) {
  u128 value;
  INTERBLOCK_AT_SCOPE("{ .reg .b128 t; ld.relaxed", ".global.b128 t, [%2]; mov.b128 {%0, %1}, t; }" : "=l"(value.low),
                      "=l"(value.high) : "l"(address) : "memory");
  return value;
}

/// Leaves `value` alone unless `wanted`. The load is predicated, since a branch would wait for the loads before it.
template <scope Scope = scope::device>
INTERBLOCK_DEVICE void load_relaxed_if(bool wanted, const u128* address, u128& value) {
  INTERBLOCK_AT_SCOPE("{ .reg .b128 t; .reg .pred p; setp.ne.u32 p, %3, 0; mov.b128 t, {%0, %1}; @p ld.relaxed",
                      ".global.b128 t, [%2]; mov.b128 {%0, %1}, t; }" : "+l"(value.low),
                      "+l"(value.high) : "l"(address), "r"(u32{wanted}) : "memory");
}

template <scope Scope = scope::device>
INTERBLOCK_DEVICE void store_relaxed(u32* address, u32 value) {
  INTERBLOCK_AT_SCOPE("st.relaxed", ".global.b32 [%0], %1;" ::"l"(address), "r"(value) : "memory");
}

template <scope Scope = scope::device>
INTERBLOCK_DEVICE void store_relaxed(u64* address, u64 value) {
  INTERBLOCK_AT_SCOPE("st.relaxed", ".global.b64 [%0], %1;" ::"l"(address), "l"(value) : "memory");
}

template <scope Scope = scope::device>
INTERBLOCK_DEVICE void store_relaxed(u128* address, u128 value) {
  INTERBLOCK_AT_SCOPE("{ .reg .b128 t; mov.b128 t, {%1, %2}; st.relaxed", ".global.b128 [%0], t; }" ::"l"(address),
                      "l"(value.low), "l"(value.high) : "memory");
}

/// The store is predicated, since ptxas would put a branch that is nearly always taken before it.
template <scope Scope = scope::device>
INTERBLOCK_DEVICE void store_relaxed_if(bool wanted, u128* address, u128 value) {
  INTERBLOCK_AT_SCOPE("{ .reg .b128 t; .reg .pred p; setp.ne.u32 p, %3, 0; mov.b128 t, {%1, %2}; @p st.relaxed",
                      ".global.b128 [%0], t; }" ::"l"(address), "l"(value.low), "l"(value.high),
                      "r"(u32{wanted}) : "memory");
}

template <scope Scope = scope::device>
INTERBLOCK_DEVICE u64 exchange_relaxed(u64* address, u64 value) {
  u64 old;
  INTERBLOCK_AT_SCOPE("atom.relaxed", ".global.exch.b64 %0, [%1], %2;" : "=l"(old) : "l"(address),
                      "l"(value) : "memory");
  return old;
}

template <scope Scope = scope::device>
INTERBLOCK_DEVICE u32 fetch_add_relaxed(u32* address, u32 value) {
  u32 old;
  INTERBLOCK_AT_SCOPE("atom.relaxed", ".global.add.u32 %0, [%1], %2;" : "=r"(old) : "l"(address),
                      "r"(value) : "memory");
  return old;
}

template <scope Scope = scope::device>
INTERBLOCK_DEVICE u64 fetch_add_relaxed(u64* address, u64 value) {
  u64 old;
  INTERBLOCK_AT_SCOPE("atom.relaxed", ".global.add.u64 %0, [%1], %2;" : "=l"(old) : "l"(address),
                      "l"(value) : "memory");
  return old;
}

/// Adds 1 to a count that stays under 2^31. Around an `atom.add`, ptxas would put code that combines the additions of a
/// warp's lanes and waits for the result, even where only one lane adds.
INTERBLOCK_DEVICE u32 fetch_increment_relaxed(u32* address) {
  u32 old;
  asm volatile("atom.relaxed.gpu.global.inc.u32 %0, [%1], 0x7FFFFFFF;" : "=r"(old) : "l"(address) : "memory");
  return old;
}

/// Returns the old value, and writes only if that was `expected`.
template <scope Scope = scope::device>
INTERBLOCK_DEVICE u64 compare_exchange_relaxed(u64* address, u64 expected, u64 desired) {
  u64 old;
  INTERBLOCK_AT_SCOPE("atom.relaxed", ".global.cas.b64 %0, [%1], %2, %3;" : "=l"(old) : "l"(address), "l"(expected),
                      "l"(desired) : "memory");
  return old;
}

/// The forms that return nothing do not wait for a reply, and no later fence makes them acquire.
template <scope Scope = scope::device>
INTERBLOCK_DEVICE void add_relaxed(u32* address, u32 value) {
  INTERBLOCK_AT_SCOPE("red.relaxed", ".global.add.u32 [%0], %1;" ::"l"(address), "r"(value) : "memory");
}

template <scope Scope = scope::device>
INTERBLOCK_DEVICE void add_relaxed(u64* address, u64 value) {
  INTERBLOCK_AT_SCOPE("red.relaxed", ".global.add.u64 [%0], %1;" ::"l"(address), "l"(value) : "memory");
}

template <scope Scope = scope::device>
INTERBLOCK_DEVICE void or_relaxed(u64* address, u64 bits) {
  INTERBLOCK_AT_SCOPE("red.relaxed", ".global.or.b64 [%0], %1;" ::"l"(address), "l"(bits) : "memory");
}

/// Relaxed, at the scope of the system. Each half is atomic by itself, as the host's accesses are.
INTERBLOCK_DEVICE void store_halves_for_host(u128* address, u128 value) {
  asm volatile("st.relaxed.sys.global.v2.b64 [%0], {%1, %2};" ::"l"(address), "l"(value.low), "l"(value.high)
               : "memory");
}

INTERBLOCK_DEVICE u128 load_halves_from_host(const u128* address) {
  u128 value;
  asm volatile("ld.relaxed.sys.global.v2.b64 {%0, %1}, [%2];"
               : "=l"(value.low), "=l"(value.high)
               : "l"(address)
               : "memory");
  return value;
}

/// Into L2. A hint, which has no place in the memory model.
INTERBLOCK_DEVICE void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

/// Relaxed accesses to the block's own shared memory, at the scope of the block.
INTERBLOCK_DEVICE u32 fetch_or_shared(u32* address, u32 bits) { return atomicOr_block(address, bits); }
INTERBLOCK_DEVICE u32 fetch_and_shared(u32* address, u32 bits) { return atomicAnd_block(address, bits); }
INTERBLOCK_DEVICE u32 fetch_add_shared(u32* address, u32 value) { return atomicAdd_block(address, value); }
INTERBLOCK_DEVICE u32 exchange_shared(u32* address, u32 value) { return atomicExch_block(address, value); }
INTERBLOCK_DEVICE void store_shared(u32* address, u32 value) {
  const auto at = static_cast<u32>(__cvta_generic_to_shared(address));
  asm volatile("st.relaxed.cta.shared.b32 [%0], %1;" ::"r"(at), "r"(value) : "memory");
}

/// Ordinary accesses to shared memory, which the compiler leaves where they are written. It would otherwise move them
/// behind the next branch, and so onto the path from one hand-off to the next.
INTERBLOCK_DEVICE u64 load_here(const u64* address) { return *static_cast<const volatile u64*>(address); }
INTERBLOCK_DEVICE void store_here(u64* address, u64 value) { *static_cast<volatile u64*>(address) = value; }

/// A release at the scope of the cluster costs as much as one at the scope of the device.
template <scope Scope = scope::device>
INTERBLOCK_DEVICE void fence_release() {
  INTERBLOCK_AT_SCOPE(INTERBLOCK_SINCE_SM_90("fence.release", "fence.acq_rel"), ";" :: : "memory");
}

template <scope Scope = scope::device>
INTERBLOCK_DEVICE void fence_acquire() {
  INTERBLOCK_AT_SCOPE(INTERBLOCK_SINCE_SM_90("fence.acquire", "fence.acq_rel"), ";" :: : "memory");
}

}  // namespace interblock::detail::platform

#undef INTERBLOCK_AT_SCOPE
#undef INTERBLOCK_SINCE_SM_90
