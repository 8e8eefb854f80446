// Tells the checker about the loads, stores and standard atomics of a kernel that a host compiler has built.
//
// With -fsanitize=thread, g++ and clang call a function for every such access, and at the entry and exit of every
// function. This file defines those functions in place of ThreadSanitizer's runtime. Host code calls them too, and for
// host code they only do what the access itself would do.
//
// A host compiler drops the scope of a `cuda::atomic_ref`, so such an access counts as having system scope. A volatile
// access counts as relaxed with system scope, as in PTX.
#include <cstring>
#include <ctime>

#include "../engine/atomics.hpp"
#include "../engine/race_checker.hpp"
#include "../engine/scheduler.hpp"
#include "source_lines.hpp"

namespace interblock::sim::detail {
namespace {

/// The first call switches the checker on, for the rest of the program.
race_checker& checker() {
  static auto* const only = scheduler::instance().checker = new race_checker{find_source_line};  // never destroyed
  return *only;
}

void plain(const void* address, std::size_t bytes, bool writes, const void* code) {
  if (running == nullptr || running->context.owns(address)) return;
  if (span{reinterpret_cast<char*>(&running->warp_result_copy), sizeof(warp_values)}.holds(address)) return;
  const engine_call call;
  // A loop that waits with a plain load must let the writer run, or the race would never show. So plain accesses are
  // preempted now and then.
  constexpr u32 accesses_per_preemption = 1 << 6;
  if (++call.caller.plain_accesses % accesses_per_preemption == 0) scheduler::instance().maybe_preempt(call.caller);
  checker().plain_access(call.caller, address, bytes, writes, code);
}

/// The compiled code makes the access itself after the hook has returned, so a volatile load always sees the latest
/// value.
void volatile_access(const void* address, std::size_t bytes, bool writes, const void* code) {
  if (running == nullptr || running->context.owns(address)) return;
  const engine_call call;
  const atomic_access access{address, bytes, order::relaxed, scope::system, code};
  writes ? prepare_store(call.caller, access) : static_cast<void>(load_for(call.caller, access, false));
}

order order_of(int memory_order) {
  constexpr order orders[] = {order::relaxed, order::acquire, order::acquire,
                              order::release, order::acq_rel, order::seq_cst};
  return orders[memory_order & 7];
}

/// A sequentially consistent access is a fence followed by the access, as libcu++ compiles it for a GPU.
template <class T>
atomic_access begin_atomic(const volatile T* address, int memory_order, const void* code) {
  if (order_of(memory_order) == order::seq_cst) fence(order::seq_cst, scope::system);
  return {const_cast<const T*>(address), sizeof(T), order_of(memory_order), scope::system, code};
}

template <class T>
T atomic_load(const volatile T* address, int memory_order, const void* code) {
  if (running == nullptr) return __atomic_load_n(address, __ATOMIC_SEQ_CST);
  return static_cast<T>(load(begin_atomic(address, memory_order, code)).low);
}

template <class T>
void atomic_store(volatile T* address, T value, int memory_order, const void* code) {
  if (running == nullptr) return __atomic_store_n(address, value, __ATOMIC_SEQ_CST);
  store(begin_atomic(address, memory_order, code), {value, 0});
}

template <class T>
T atomic_modify(volatile T* address, const modification& change, int memory_order, const void* code) {
  if (running != nullptr) return static_cast<T>(modify(begin_atomic(address, memory_order, code), change));
  T old = __atomic_load_n(address, __ATOMIC_SEQ_CST);
  while ((change.kind != modification::form::compare || old == change.expected) &&
         !__atomic_compare_exchange_n(address, &old, static_cast<T>(change.apply(old, change.operand)), false,
                                      __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
  }
  return old;
}

template <class T>
T atomic_compare(volatile T* address, T expected, T desired, int on_success, int on_failure, const void* code) {
  const auto replace = [](u64 /*old*/, u64 operand) { return operand; };
  return atomic_modify(address, {replace, desired, modification::form::compare, expected, order_of(on_failure)},
                       on_success, code);
}

void copied(void* to, const void* from, std::size_t bytes, const void* code) {
  plain(from, bytes, false, code);
  plain(to, bytes, true, code);
}

}  // namespace
}  // namespace interblock::sim::detail

namespace sim = interblock::sim::detail;

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses, readability-identifier-naming)
#define CALLER __builtin_return_address(0)

#define ACCESS_HOOKS(prefix, handler, bytes)                                                        \
  void __tsan_##prefix##read##bytes(void* address) { sim::handler(address, bytes, false, CALLER); } \
  void __tsan_##prefix##write##bytes(void* address) { sim::handler(address, bytes, true, CALLER); }

#define SIZED_HOOKS(bytes)                        \
  ACCESS_HOOKS(, plain, bytes)                    \
  ACCESS_HOOKS(unaligned_, plain, bytes)          \
  ACCESS_HOOKS(volatile_, volatile_access, bytes) \
  ACCESS_HOOKS(unaligned_volatile_, plain, bytes)

#define MODIFY_HOOK(bits, T, name, result)                                                     \
  T __tsan_atomic##bits##_##name(volatile T* address, T value, int order) {                    \
    const auto apply = []([[maybe_unused]] sim::u64 old, sim::u64 operand) { return result; }; \
    return sim::atomic_modify(address, {apply, value}, order, CALLER);                         \
  }

#define COMPARE_HOOK(bits, T, name)                                                                          \
  int __tsan_atomic##bits##_##name(volatile T* address, T* expected, T desired, int order, int on_failure) { \
    const T old = sim::atomic_compare(address, *expected, desired, order, on_failure, CALLER);               \
    return std::exchange(*expected, old) == old ? 1 : 0;                                                     \
  }

#define ATOMIC_HOOKS(bits, T)                                                                         \
  T __tsan_atomic##bits##_load(const volatile T* address, int order) {                                \
    return sim::atomic_load(address, order, CALLER);                                                  \
  }                                                                                                   \
  void __tsan_atomic##bits##_store(volatile T* address, T value, int order) {                         \
    sim::atomic_store(address, value, order, CALLER);                                                 \
  }                                                                                                   \
  T __tsan_atomic##bits##_compare_exchange_val(volatile T* address, T expected, T desired, int order, \
                                               int on_failure) {                                      \
    return sim::atomic_compare(address, expected, desired, order, on_failure, CALLER);                \
  }                                                                                                   \
  COMPARE_HOOK(bits, T, compare_exchange_strong)                                                      \
  COMPARE_HOOK(bits, T, compare_exchange_weak)                                                        \
  MODIFY_HOOK(bits, T, exchange, operand)                                                             \
  MODIFY_HOOK(bits, T, fetch_add, old + operand)                                                      \
  MODIFY_HOOK(bits, T, fetch_sub, old - operand)                                                      \
  MODIFY_HOOK(bits, T, fetch_and, (old & operand))                                                    \
  MODIFY_HOOK(bits, T, fetch_or, old | operand)                                                       \
  MODIFY_HOOK(bits, T, fetch_xor, old ^ operand)                                                      \
  MODIFY_HOOK(bits, T, fetch_nand, ~(old & operand))

extern "C" {

void __tsan_init() { sim::checker(); }

void __tsan_func_entry(void* return_address) {
  if (sim::running != nullptr) sim::checker().enter_function(sim::engine_call{}.caller, return_address);
}

void __tsan_func_exit() {
  if (sim::running != nullptr) sim::checker().leave_function(sim::engine_call{}.caller);
}

SIZED_HOOKS(1)
SIZED_HOOKS(2)
SIZED_HOOKS(4)
SIZED_HOOKS(8)
SIZED_HOOKS(16)
ATOMIC_HOOKS(8, std::uint8_t)
ATOMIC_HOOKS(16, std::uint16_t)
ATOMIC_HOOKS(32, std::uint32_t)
ATOMIC_HOOKS(64, std::uint64_t)

void __tsan_read_range(void* address, std::size_t bytes) { sim::plain(address, bytes, false, CALLER); }
void __tsan_write_range(void* address, std::size_t bytes) { sim::plain(address, bytes, true, CALLER); }
void __tsan_vptr_read(void** address) { sim::plain(static_cast<void*>(address), sizeof(void*), false, CALLER); }
void __tsan_vptr_update(void** address, void* /*value*/) {
  sim::plain(static_cast<void*>(address), sizeof(void*), true, CALLER);
}

void __tsan_atomic_thread_fence(int order) {
  if (sim::running == nullptr) return __atomic_thread_fence(__ATOMIC_SEQ_CST);
  sim::fence(sim::order_of(order), sim::scope::system);
}

void __tsan_atomic_signal_fence(int /*order*/) {}

// On the host, libcu++'s `wait` backs off with nanosleep. In a kernel that must be a sleep in virtual time.
int __real_nanosleep(const timespec* duration, timespec* remaining);

int __wrap_nanosleep(const timespec* duration, timespec* remaining) {
  if (sim::running == nullptr) return __real_nanosleep(duration, remaining);
  sim::sleep(1000);
  return 0;
}

// g++ does not instrument calls of memcpy, memmove and memset, so the linker redirects them here. clang calls the
// __tsan_ names.
void* __real_memmove(void* to, const void* from, std::size_t bytes);
void* __real_memset(void* to, int value, std::size_t bytes);

void* __wrap_memmove(void* to, const void* from, std::size_t bytes) {
  sim::copied(to, from, bytes, CALLER);
  return __real_memmove(to, from, bytes);
}

void* __wrap_memset(void* to, int value, std::size_t bytes) {
  sim::plain(to, bytes, true, CALLER);
  return __real_memset(to, value, bytes);
}

[[gnu::alias("__wrap_memmove")]] void* __wrap_memcpy(void* to, const void* from, std::size_t bytes);
[[gnu::alias("__wrap_memmove")]] void* __tsan_memcpy(void* to, const void* from, std::size_t bytes);
[[gnu::alias("__wrap_memmove")]] void* __tsan_memmove(void* to, const void* from, std::size_t bytes);
[[gnu::alias("__wrap_memset")]] void* __tsan_memset(void* to, int value, std::size_t bytes);
}
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses, readability-identifier-naming)
