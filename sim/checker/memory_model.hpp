// The PTX memory model as a race checker. The caller reports what threads do, in the order in which they do it. The
// model reports the accesses that race, and chooses the values that atomic loads return.
//
// The model runs no code and has no global state, so any way of executing a kernel can drive it.
#pragma once

#include <deque>
#include <functional>
#include <set>

#include "puts.hpp"
#include "shadow.hpp"

namespace interblock::sim::detail {

class memory_model {
 public:
  /// `report` is called once for each pair of sites that race, until `forget`.
  explicit memory_model(std::function<void(const violation&)> report) : report_(std::move(report)) {}

  void start_launch(u64 launch, const launch_order& before = {}) { causality_.start_launch(launch, before); }
  /// Returns the order for a launch that may overlap this one. Its `at_wait` is what any other successor comes after.
  launch_order end_launch(u64 launch) { return causality_.end_launch(launch); }
  [[nodiscard]] const vector_clock& finished() const { return causality_.finished(); }
  /// For when no launch runs, and everything so far happens before everything to come. All clocks become meaningless.
  void forget();
  /// `griddepcontrol.wait`, and a thread's `griddepcontrol.launch_dependents` or exit.
  void wait_for_previous_launch(thread_id by) { causality_.wait_for_previous_launch(by); }
  void trigger_next_launch(thread_id by, bool has_waited) { causality_.trigger_next_launch(by, has_waited); }

  void start_block(const block_info& block);
  /// `exited` is false for a block that was stopped before its end, whose last accesses therefore prove nothing.
  void end_block(u32 block, bool exited);
  /// A copy or a fill in a stream, not a kernel, has written these bytes of global memory.
  void overwrite(std::uintptr_t address, std::size_t bytes) {
    global_.overwrite(address, bytes, causality_.finished());
  }

  void plain_access(const memory_access& access, bool writes, access_path path = access_path::ordinary);

  /// A thread's copies of one kind have a component, and complete in the order of their times.
  u32 new_component() { return causality_.new_component(); }
  /// Returns the time of a copy that starts now.
  u64 start_copy() { return causality_.tick(); }
  /// One side of the copy that has just started.
  void copy_access(const memory_access& access, bool writes, bool is_bulk, u32 component);
  void complete_copies(thread_id by, u32 component, u64 time) { causality_.of(by).seen.raise(component, time); }

  /// Returns the value that the load sees. `latest` is the value in memory. The model goes back from there by up to
  /// `lag` writes, as far as coherence allows.
  bits atomic_load(const memory_access& access, const atomic_info& atomic, bits latest, std::size_t lag);
  /// `old` is the value in memory before the write.
  void atomic_write(const memory_access& access, const atomic_info& atomic, bits old, write_kind kind);
  /// `st.async`: a store to the shared memory of `access.owner` that completes on an mbarrier of the same block.
  void store_async(const memory_access& access, std::uintptr_t mbarrier);
  /// The component for a bulk copy that completes on an mbarrier of `block`.
  u32 component_of(u32 block, std::uintptr_t mbarrier) { return causality_.start_access_for(block, mbarrier); }
  /// The mbarrier's present phase also waits for the copies of `component` up to `time`.
  void await_at(u32 block, std::uintptr_t mbarrier, u32 component, u64 time) {
    causality_.await_at(block, mbarrier, component, time);
  }
  void complete_phase(u32 block, std::uintptr_t mbarrier) { causality_.complete_phase(block, mbarrier); }
  /// The thread has found a phase of an mbarrier of its own block complete.
  void see_phase(thread_id by, std::uintptr_t mbarrier, order ordering) {
    causality_.see_phase(by, mbarrier, ordering);
  }

  void arrive_at(thread_id by, u32 block, std::uintptr_t mbarrier) { causality_.arrive_at(by, block, mbarrier); }
  /// What the thread's next acquire fence would acquire.
  scoped_clocks& to_acquire(thread_id by) { return causality_.of(by).to_acquire; }

  void fence(thread_id by, order ordering, scope thread_scope) { causality_.fence(by, ordering, thread_scope); }
  /// `fence.proxy.async`, for global or for shared memory.
  void proxy_fence(thread_id by, bool for_shared) { causality_.proxy_fence(by, for_shared); }
  /// `fence.release.sync_restrict::shared::cta` and `fence.acquire.sync_restrict::shared::cluster`.
  void release_own_shared(thread_id by) { causality_.release_own_shared(by); }
  void acquire_shared(thread_id by) { causality_.acquire_shared(by); }

  /// Threads of one block have passed a barrier or `__syncwarp`. Threads that have exited are not members.
  void barrier(const std::vector<thread_id>& members) { causality_.barrier(members); }
  /// The two halves of any other barrier. Relaxed, they order only what a fence before and a fence after them cover.
  vector_clock arrive(thread_id by, order ordering) { return causality_.arrive(by, ordering); }
  void receive(thread_id by, const vector_clock& passed, order ordering) { causality_.receive(by, passed, ordering); }

  /// The model does not see the host's accesses. It assumes that the host passes on everything that any thread has
  /// released to the host. Call the first before a store that the host reads, the second after a load of a host's
  /// store.
  void release_to_host(thread_id by) { causality_.release_to_host(by); }
  void acquire_from_host(thread_id by) { causality_.acquire_from_host(by); }

  /// A put's write to the memory of the device `target`. Returns the put, for a `signal` that goes with it.
  vector_clock put(const memory_access& access, u32 target) {
    const u32 component = puts_.start(causality_, access.by, target);
    copy_access(access, true, false, component);
    return puts_.latest();
  }
  /// These three are as in puts.hpp.
  void order_puts(thread_id by) { puts_.order(causality_, by); }
  void signal(thread_id by, u32 target, std::uintptr_t word, const vector_clock& own_put) {
    puts_.signal(causality_.info(by.block).device, target, word, own_put);
  }
  void test_signal(thread_id by, std::uintptr_t word) { puts_.test(causality_, by, word); }

 private:
  shadow_memory& shadow_of(const memory_access& access) {
    return access.owner == global_memory ? global_ : shared_[access.owner];
  }
  void record(const memory_access& access, access_record made);
  write_history& record_atomic(const memory_access& access, scope thread_scope, bool writes);
  void check_exit(u32 block);
  [[nodiscard]] reported_access summary_of(const access_record& made) const;

  std::function<void(const violation&)> report_;
  causality_order causality_;
  shadow_memory global_;
  put_order puts_;
  std::deque<shadow_memory> shared_;  // by block id, since the shared memory of two blocks may have the same addresses
  std::set<u32> bulk_copiers_;        // the blocks whose shared memory a bulk copy has read or written
  std::set<std::pair<u32, u32>> reported_sites_;
};

}  // namespace interblock::sim::detail
