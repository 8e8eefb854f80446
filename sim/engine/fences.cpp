// Fences.
//
// The simulator has one memory, in which every write takes effect at once. So a fence matters only to the checker.
#include "race_checker.hpp"
#include "scheduler.hpp"

namespace interblock::sim::detail {

void fence(order ordering, scope thread_scope) {
  const engine_call call;
  scheduler& device = scheduler::instance();
  device.maybe_preempt(call.caller);
  if (device.checker != nullptr) device.checker->model.fence(id_of(call.caller), ordering, thread_scope);
}

void release_to_host() {
  const engine_call call;
  if (race_checker* checker = scheduler::instance().checker) checker->model.release_to_host(id_of(call.caller));
}

void acquire_from_host() {
  const engine_call call;
  if (race_checker* checker = scheduler::instance().checker) checker->model.acquire_from_host(id_of(call.caller));
}

void proxy_fence(bool for_shared) {
  const engine_call call;
  if (race_checker* checker = scheduler::instance().checker) checker->model.proxy_fence(id_of(call.caller), for_shared);
}

void release_own_shared() {
  const engine_call call;
  if (race_checker* checker = scheduler::instance().checker) checker->model.release_own_shared(id_of(call.caller));
}

void acquire_shared() {
  const engine_call call;
  if (race_checker* checker = scheduler::instance().checker) checker->model.acquire_shared(id_of(call.caller));
}

}  // namespace interblock::sim::detail
