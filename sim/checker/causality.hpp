// Decides whether one access happens before another, by the causality order of the PTX memory model.
//
// Each access gets a logical time from one counter. Each thread has a vector clock, whose components say up to which
// time the accesses of other threads happen before the thread's next step. Barriers and fences join these clocks.
//
// A component for every thread of a grid would be too costly, so the components are these:
// - One for each block, which covers all of the block's threads up to a barrier of the whole block.
// - One for each thread that has synchronised in any other way. Most threads never do.
// - One for each atomic location. A write that a thread observes there, and the earlier writes to that location,
//   happen before the thread's next step even without a fence.
// - One for each mbarrier, which covers the asynchronous stores that complete on that mbarrier.
// - One for all launches that had ended by a given time.
// Some fences order only shared memory, so the component of a block or a thread is really three, one for each `region`.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "clock.hpp"
#include "ids.hpp"

namespace interblock::sim::detail {

/// Which thread made an access, and at which logical time.
struct thread_time {
  u64 time;
  u32 block;  // a serial number, which counts the blocks that have started, since a block's id is used again
  u32 thread;
};

/// The memory that an access goes to. The component for a region also covers the regions that follow in this list.
enum class region : std::uint8_t { global, shared, own_shared };
inline constexpr u32 regions = 3;

/// One clock for block scope and one for device scope.
struct scoped_clocks {
  vector_clock block;
  vector_clock device;
};

struct thread_clocks {
  vector_clock seen;         // what happens before the thread's next step
  vector_clock async_proxy;  // what happens before the thread's bulk copies: its past at its last proxy fence
  scoped_clocks released;    // what the thread's release fences covered, which its later atomic writes pass on
  scoped_clocks to_acquire;  // what the thread's relaxed reads were passed, which a later acquire fence adds to `seen`
};

/// memory_model.hpp describes the operations that have the same name there.
class causality_order {
 public:
  void start_launch(u64 launch) {
    running_[launch] = {static_cast<u32>(end_times_.size()), finished_, {}};
    end_times_.push_back(~u64{0});
  }

  void end_launch(u64 launch) {
    const running_launch ended = running_.extract(launch).mapped();
    end_times_[ended.serial] = ++now_;
    finished_.join(ended.acquired);
    finished_.raise(ended_launches, now_);
  }

  [[nodiscard]] bool is_idle() const { return running_.empty(); }

  /// What happens before a launch or a copy that starts now: the launches that have ended, and everything that happened
  /// before those. The model does not know streams, so it cannot tell which of the launches were really waited for.
  [[nodiscard]] const vector_clock& finished() const { return finished_; }

  void start_block(const block_info& block) {
    if (residents_.size() <= block.id) residents_.resize(block.id + 1);
    const running_launch& grid = running_.at(block.launch);
    const thread_clocks at_start{grid.inherited, grid.inherited, {}, {}};
    residents_[block.id] = {
        block, static_cast<u32>(blocks_.size()), std::vector<thread_clocks>(block.threads, at_start), {}, {}};
    blocks_.push_back({grid.serial, block.index, block.id, new_components(), {}});
  }

  void end_block(u32 block) {
    // The block's threads may have acquired from another launch that is still running. Later work in the block's
    // stream happens after that too.
    if (running_.size() > 1) {
      vector_clock& acquired = running_.at(info(block).launch).acquired;
      for (const thread_clocks& member : residents_[block].threads) acquired.join(member.seen);
    }
    blocks_[residents_[block].serial].id.reset();
    residents_[block] = {};
  }

  [[nodiscard]] const block_info& info(u32 block) const { return residents_[block].info; }
  [[nodiscard]] thread_time now(thread_id by) const { return {now_, residents_[by.block].serial, by.thread}; }
  [[nodiscard]] thread_clocks& of(thread_id by) { return residents_[by.block].threads[by.thread]; }
  [[nodiscard]] const vector_clock& seen(thread_id by) const { return residents_[by.block].threads[by.thread].seen; }
  [[nodiscard]] u32 block_index(thread_time access) const { return blocks_[access.block].index; }
  [[nodiscard]] bool same_launch(thread_time a, thread_time b) const {
    return blocks_[a.block].launch == blocks_[b.block].launch;
  }

  /// Whether `earlier` happens before the next step of `by`.
  [[nodiscard]] bool precedes(thread_time earlier, thread_id by, region where = region::global) const {
    const resident& mine = residents_[by.block];
    if (earlier.block == mine.serial && earlier.thread == by.thread) return true;
    const block_record& theirs = blocks_[earlier.block];
    if (theirs.launch != blocks_[mine.serial].launch && end_times_[theirs.launch] <= seen(by)[ended_launches])
      return true;
    if (latest(seen(by), theirs.component, where) >= earlier.time) return true;
    const u32 own = earlier.thread < theirs.threads.size() ? theirs.threads[earlier.thread] : 0;
    return own != 0 && latest(seen(by), own, where) >= earlier.time;
  }

  u32 new_component() { return components_++; }
  void tick() { ++now_; }

  /// Everything that happens before the next step of `by`, including the thread's own accesses.
  vector_clock past(thread_id by) {
    vector_clock all = of(by).seen;
    all.raise(component(by), now_++);
    return all;
  }

  void barrier(const std::vector<thread_id>& members) {
    vector_clock all;
    for (const thread_id member : members) all.join(seen(member));
    const resident& block = residents_[members.front().block];
    if (members.size() == block.threads.size()) {
      all.raise(blocks_[block.serial].component, now_);
    } else {
      for (const thread_id member : members) all.raise(component(member), now_);
    }
    ++now_;
    for (const thread_id member : members) of(member).seen = all;
  }

  void cluster_barrier(const std::vector<thread_id>& members) {
    std::map<u32, std::vector<thread_id>> by_block;
    for (const thread_id member : members) by_block[member.block].push_back(member);
    vector_clock all;
    for (const auto& [block, together] : by_block) {
      barrier(together);
      all.join(seen(together.front()));
    }
    for (const thread_id member : members) of(member).seen = all;
  }

  void relaxed_barrier(const std::vector<thread_id>& members) {
    vector_clock released;
    for (const thread_id member : members) released.join(of(member).released.device);
    for (const thread_id member : members) of(member).to_acquire.device.join(released);
  }

  /// A block's exit happens after the steps of all its threads. This joins their clocks into that of the first thread,
  /// which then stands for the exit, and returns that thread.
  thread_id merge_threads(u32 block) {
    const thread_id first{block, 0};
    for (const thread_clocks& member : residents_[block].threads) of(first).seen.join(member.seen);
    return first;
  }

  /// Releases only what the block's own threads, and the asynchronous stores to the block, did in its shared memory.
  void release_own_shared(thread_id by) {
    const vector_clock known = past(by);
    pass_on(known, of(by).released.device, now(by).block, region::own_shared);
    pass_on_stores(known, of(by).released.device, by.block);
  }

  /// Acquires only what the cluster's threads did in shared memory. The cluster's serial numbers are consecutive.
  void acquire_shared(thread_id by) {
    thread_clocks& mine = of(by);
    const u32 first = now(by).block - info(by.block).cluster_rank;
    for (u32 serial = first; serial < first + info(by.block).cluster_blocks; ++serial) {
      for (const region part : {region::shared, region::own_shared}) {
        pass_on(mine.to_acquire.device, mine.seen, serial, part);
      }
      if (const std::optional<u32> id = blocks_[serial].id) pass_on_stores(mine.to_acquire.device, mine.seen, *id);
    }
  }

  /// Returns the component that covers the store.
  u32 store_async(u32 target_block, std::uintptr_t mbarrier) {
    mbarrier_stores& stores = residents_[target_block].mbarriers[mbarrier];
    stores = {stores.component != 0 ? stores.component : new_component(), ++now_};
    return stores.component;
  }

  /// The model does not count phases. It assumes that no store is made for a phase before a thread has seen the
  /// previous phase complete, which the caller must check. So all stores so far have arrived.
  void see_phase(thread_id by, std::uintptr_t mbarrier) {
    const mbarrier_stores stores = residents_[by.block].mbarriers[mbarrier];
    of(by).to_acquire.device.raise(stores.component, stores.latest);
  }

  void fence(thread_id by, order ordering, scope thread_scope) {
    thread_clocks& mine = of(by);
    const bool wide = thread_scope != scope::block;
    if (acquires(ordering)) mine.seen.join(mine.to_acquire.block);
    if (acquires(ordering) && wide) mine.seen.join(mine.to_acquire.device);
    if (ordering == order::seq_cst) {
      // Sequentially consistent fences have a total order. Each synchronises with the later fences of that order,
      // provided that the scope of each fence includes the other thread.
      vector_clock& in_block = residents_[by.block].last_seq_cst;
      mine.seen.join(in_block);
      if (wide) mine.seen.join(last_seq_cst_);
      in_block = past(by);
      if (wide) last_seq_cst_ = in_block;
    }
    if (releases(ordering)) mine.released.block = past(by);
    if (releases(ordering) && wide) mine.released.device = mine.released.block;
  }

  /// The thread that makes a bulk copy must execute the proxy fence itself. PTX also allows another thread's fence.
  void proxy_fence(thread_id by) { of(by).async_proxy = past(by); }

  /// Calls `access` while the thread has only the clock of its async proxy.
  template <class Access>
  void through_proxy(thread_id by, Access access) {
    std::swap(of(by).seen, of(by).async_proxy);
    access();
    std::swap(of(by).seen, of(by).async_proxy);
  }

  void release_to_host(thread_id by) { host_.join(of(by).released.device); }
  void acquire_from_host(thread_id by) {
    of(by).to_acquire.device.join(host_);
    of(by).to_acquire.device.join(finished_);
  }

  static bool acquires(order ordering) { return ordering != order::relaxed && ordering != order::release; }
  static bool releases(order ordering) { return ordering != order::relaxed && ordering != order::acquire; }

 private:
  static constexpr u32 ended_launches = 1;  // the first component, since 0 means "no component"

  struct running_launch {
    u32 serial;
    vector_clock inherited;  // what happens before all of the launch's threads
    vector_clock acquired;   // what happened before the launch's blocks that have ended
  };

  /// Outlives its block, since the block's accesses can still race with later accesses.
  struct block_record {
    u32 launch;  // a serial number
    u32 index;
    std::optional<u32> id;  // until the block ends
    u32 component;
    std::vector<u32> threads;  // the component of each thread, or 0
  };

  struct mbarrier_stores {
    u32 component = 0;
    u64 latest = 0;
  };

  /// A block that has started and not yet ended.
  struct resident {
    block_info info{};
    u32 serial = 0;
    std::vector<thread_clocks> threads;
    vector_clock last_seq_cst;
    std::map<std::uintptr_t, mbarrier_stores> mbarriers;
  };

  /// Returns the first of three components, one for each region.
  u32 new_components() { return (components_ += regions) - regions; }

  /// The time up to which `clock` covers accesses to `where`, for the block or thread whose components start at
  /// `first`.
  static u64 latest(const vector_clock& clock, u32 first, region where) {
    u64 time = 0;
    for (u32 i = 0; i <= static_cast<u32>(where); ++i) time = std::max(time, clock[first + i]);
    return time;
  }

  /// Adds to `to` what `from` covers of the accesses that the block `serial` made to one region.
  void pass_on(const vector_clock& from, vector_clock& to, u32 serial, region part) const {
    const auto pass = [&](u32 first) { to.raise(first + static_cast<u32>(part), latest(from, first, part)); };
    pass(blocks_[serial].component);
    for (const u32 first : blocks_[serial].threads) {
      if (first != 0) pass(first);
    }
  }

  /// Adds to `to` what `from` covers of the asynchronous stores to a block.
  void pass_on_stores(const vector_clock& from, vector_clock& to, u32 target_block) const {
    for (const auto& [address, stores] : residents_[target_block].mbarriers)
      to.raise(stores.component, from[stores.component]);
  }

  /// The thread's own components, which are made on first use.
  u32 component(thread_id by) {
    std::vector<u32>& known = blocks_[now(by).block].threads;
    if (known.size() <= by.thread) known.resize(by.thread + 1);
    if (known[by.thread] == 0) known[by.thread] = new_components();
    return known[by.thread];
  }

  u64 now_ = 1;
  u32 components_ = ended_launches + 1;
  std::map<u64, running_launch> running_;  // by the caller's id
  std::vector<u64> end_times_;             // of launches, by serial number
  vector_clock finished_;
  std::vector<block_record> blocks_;  // by serial number
  std::vector<resident> residents_;   // by the caller's id
  vector_clock last_seq_cst_;
  vector_clock host_;
};

}  // namespace interblock::sim::detail
