// `atomicAdd` and its relatives, each also with the suffixes `_block` and `_system`.
#pragma once

#include <interblock/sim/cuda/values.hpp>
#include <interblock/sim/operations.hpp>

namespace interblock::sim::detail {

/// How a relaxed read-modify-write is made. `atomic_access` and `modification` describe the fields.
struct modify_options {
  scope thread_scope;
  modification::form kind = modification::form::fetch;
  bool in_timed_loop = false;
};

/// A relaxed read-modify-write of a `T`, which returns the old value. `Operation::apply(old, operand)` gives the new
/// value. The engine takes its own return address for the place of the access, so this function is always inlined.
template <class Operation, class T>
[[gnu::always_inline]] inline T modify_as(const T* address, T operand, modify_options how, T expected = {}) {
  const auto apply = [](std::uint64_t old, std::uint64_t with) {
    return copy_bits<std::uint64_t>(static_cast<T>(Operation::apply(copy_bits<T>(old), copy_bits<T>(with))));
  };
  return copy_bits<T>(modify({address, sizeof(T), order::relaxed, how.thread_scope, nullptr, how.in_timed_loop},
                             {apply, copy_bits<std::uint64_t>(operand), how.kind, copy_bits<std::uint64_t>(expected)}));
}

}  // namespace interblock::sim::detail

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): these are CUDA's names

#define INTERBLOCK_SIM_DETAIL ::interblock::sim::detail
#define INTERBLOCK_SIM_SCOPED(name, operation, thread_scope)                                            \
  template <class T>                                                                                    \
  [[gnu::always_inline]] inline T name(T* address, INTERBLOCK_SIM_DETAIL::type_identity_t<T> operand) { \
    return INTERBLOCK_SIM_DETAIL::modify_as<INTERBLOCK_SIM_DETAIL::operation>(                          \
        address, operand, {INTERBLOCK_SIM_DETAIL::scope::thread_scope});                                \
  }
#define INTERBLOCK_SIM_ATOMIC(name, operation, result)     \
  namespace interblock::sim::detail {                      \
  struct operation {                                       \
    template <class T>                                     \
    static auto apply([[maybe_unused]] T old, T operand) { \
      return result;                                       \
    }                                                      \
  };                                                       \
  }                                                        \
  INTERBLOCK_SIM_SCOPED(name, operation, device)           \
  INTERBLOCK_SIM_SCOPED(name##_block, operation, block)    \
  INTERBLOCK_SIM_SCOPED(name##_system, operation, system)
#define INTERBLOCK_SIM_CAS(name, thread_scope)                                                                   \
  template <class T>                                                                                             \
  [[gnu::always_inline]] inline T name(T* address, INTERBLOCK_SIM_DETAIL::type_identity_t<T> expected,           \
                                       INTERBLOCK_SIM_DETAIL::type_identity_t<T> desired) {                      \
    namespace sim = INTERBLOCK_SIM_DETAIL;                                                                       \
    return sim::modify_as<sim::replace>(address, desired,                                                        \
                                        {sim::scope::thread_scope, sim::modification::form::compare}, expected); \
  }

INTERBLOCK_SIM_ATOMIC(atomicAdd, add, wrapping(old) + wrapping(operand))
INTERBLOCK_SIM_ATOMIC(atomicSub, subtract, wrapping(old) - wrapping(operand))
INTERBLOCK_SIM_ATOMIC(atomicExch, replace, operand)
INTERBLOCK_SIM_ATOMIC(atomicMin, minimum, (operand < old ? operand : old))
INTERBLOCK_SIM_ATOMIC(atomicMax, maximum, (old < operand ? operand : old))
INTERBLOCK_SIM_ATOMIC(atomicInc, increment, (old >= operand ? 0 : old + 1))
INTERBLOCK_SIM_ATOMIC(atomicDec, decrement, (old == 0 || old > operand ? operand : old - 1))
INTERBLOCK_SIM_ATOMIC(atomicAnd, bitwise_and, (old & operand))
INTERBLOCK_SIM_ATOMIC(atomicOr, bitwise_or, (old | operand))
INTERBLOCK_SIM_ATOMIC(atomicXor, bitwise_xor, (old ^ operand))
INTERBLOCK_SIM_CAS(atomicCAS, device)
INTERBLOCK_SIM_CAS(atomicCAS_block, block)
INTERBLOCK_SIM_CAS(atomicCAS_system, system)

#undef INTERBLOCK_SIM_CAS
#undef INTERBLOCK_SIM_ATOMIC
#undef INTERBLOCK_SIM_SCOPED
#undef INTERBLOCK_SIM_DETAIL

// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
