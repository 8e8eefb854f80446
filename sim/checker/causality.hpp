// What happens before what, by the PTX memory model: each thread's clock, and how barriers and fences change it.
//
// A clock has a component for each block, which covers all its threads up to a barrier of the whole block, and one for
// each thread that has synchronised in any other way. Most threads never do, and cost nothing. An atomic location has
// one too: a write that is observed there, and those before it, precede what the observer does next, even without a
// fence. So has an mbarrier, for the asynchronous stores that it counts. A block or a thread has one for each
// `region`, since some fences order only shared memory. One more stands for all launches that had ended by its time.
#pragma once

#include "clock.hpp"
#include "state.hpp"

namespace interblock::sim::detail {

/// Who made an access, and when.
struct stamp {
  u64 time;
  u32 block;  // in the order of starting, over all launches since the device was idle
  u32 thread;
};

/// Where an access goes. A component for one region also covers those after it.
enum class region : std::uint8_t { global, shared, own_shared };
inline constexpr u32 regions = 3;

/// Something that is known to two scopes. What the device's has, the block's has too.
struct scoped_clocks {
  vector_clock block;
  vector_clock device;
};

struct thread_knowledge {
  vector_clock seen;
  vector_clock proxied;   // what its bulk copies come after: the past at its last proxy fence
  scoped_clocks fenced;   // what its release fences covered: a later atomic write passes that on
  scoped_clocks pending;  // what its atomic reads have come across: a later acquire fence takes that in
};

class causality {
 public:
  void launch_started(const launch& grid) {
    running_[&grid] = {static_cast<u32>(launches_.size()), finished_, {}};
    launches_.push_back(~u64{0});
  }

  void launch_ended(const launch& grid) {
    const running_launch ended = running_.extract(&grid).mapped();
    launches_[ended.number] = ++now_;
    finished_.join(ended.learned);
    finished_.raise(ended_launches, now_);
  }

  /// What a launch or a copy comes after if it starts now: the launches that have ended, and all that they came after.
  /// Which of them were in its stream, or were waited for, is not known here.
  [[nodiscard]] const vector_clock& finished() const { return finished_; }

  void block_started(const block& started) {
    if (residents_.size() <= started.slot) residents_.resize(started.slot + 1);
    const running_launch& grid = running_.at(started.grid.get());
    const thread_knowledge at_start{grid.inherited, grid.inherited, {}, {}};
    residents_[started.slot] = {
        static_cast<u32>(blocks_.size()), std::vector<thread_knowledge>(started.threads.size(), at_start), {}, {}};
    blocks_.push_back({grid.number, static_cast<u32>(started.number), new_components(), {}});
  }

  void block_ended(const block& ended) {
    // What its threads have acquired from a launch that is still running passes to the work behind it in the stream.
    if (running_.size() > 1) {
      vector_clock& learned = running_.at(ended.grid.get()).learned;
      for (const thread& member : ended.threads) learned.join(seen(member));
    }
    residents_[ended.slot] = {};
  }

  [[nodiscard]] stamp now(const thread& by) const { return {now_, residents_[by.owner.slot].serial, by.number}; }
  [[nodiscard]] thread_knowledge& of(const thread& by) { return residents_[by.owner.slot].threads[by.number]; }
  [[nodiscard]] int block_index(stamp event) const { return static_cast<int>(blocks_[event.block].index); }
  [[nodiscard]] bool same_launch(stamp a, stamp b) const { return blocks_[a.block].launch == blocks_[b.block].launch; }

  [[nodiscard]] const vector_clock& seen(const thread& by) const {
    return residents_[by.owner.slot].threads[by.number].seen;
  }

  [[nodiscard]] u32 serial(const block& resident_block) const { return residents_[resident_block.slot].serial; }

  /// Whether `earlier` happens before what `by` does next.
  [[nodiscard]] bool precedes(stamp earlier, const thread& by, region where = region::global) const {
    const resident& mine = residents_[by.owner.slot];
    if (earlier.block == mine.serial && earlier.thread == by.number) return true;
    const block_record& theirs = blocks_[earlier.block];
    if (theirs.launch != blocks_[mine.serial].launch && launches_[theirs.launch] <= seen(by)[ended_launches])
      return true;
    if (latest(seen(by), theirs.component, where) >= earlier.time) return true;
    const u32 own = earlier.thread < theirs.threads.size() ? theirs.threads[earlier.thread] : 0;
    return own != 0 && latest(seen(by), own, where) >= earlier.time;
  }

  u32 new_component() { return components_++; }
  void tick() { ++now_; }

  /// All that happens before what `by` does next.
  vector_clock past(const thread& by) {
    vector_clock all = of(by).seen;
    all.raise(component(by), now_++);
    return all;
  }

  void synchronise(const std::vector<thread*>& members) {
    vector_clock all;
    for (const thread* member : members) all.join(of(*member).seen);
    if (members.size() == members.front()->owner.threads.size()) {
      all.raise(blocks_[now(*members.front()).block].component, now_);
    } else {
      for (const thread* member : members) all.raise(component(*member), now_);
    }
    ++now_;
    for (const thread* member : members) of(*member).seen = all;
  }

  void synchronise_across(const std::vector<thread*>& members) {
    std::map<u32, std::vector<thread*>> by_block;
    for (thread* member : members) by_block[member->owner.slot].push_back(member);
    vector_clock all;
    for (const auto& [slot, together] : by_block) {
      synchronise(together);
      all.join(seen(*together.front()));
    }
    for (const thread* member : members) of(*member).seen = all;
  }

  void meet_across(const std::vector<thread*>& members) {
    vector_clock released;
    for (const thread* member : members) released.join(of(*member).fenced.device);
    for (const thread* member : members) of(*member).pending.device.join(released);
  }

  /// Lets the block's first thread stand for all, as its exit does.
  const thread& pool_knowledge(const block& ended) {
    for (const thread& member : ended.threads) of(ended.threads.front()).seen.join(seen(member));
    return ended.threads.front();
  }

  /// Passes on what the block's threads, and the stores that its mbarriers counted, did in its shared memory.
  void release_own_shared(const thread& by) {
    const vector_clock known = past(by);
    pass_on(known, of(by).fenced.device, now(by).block, region::own_shared);
    pass_on_stores(known, of(by).fenced.device, by.owner);
  }

  /// Takes in what the cluster's threads did in shared memory. Its blocks started one after the other.
  void acquire_shared(const thread& by) {
    thread_knowledge& mine = of(by);
    for (u32 place = 0; place < by.owner.peers->members.size(); ++place) {
      for (const region part : {region::shared, region::own_shared}) {
        pass_on(mine.pending.device, mine.seen, now(by).block - by.owner.place + place, part);
      }
      if (const block* member = by.owner.peers->members[place]) pass_on_stores(mine.pending.device, mine.seen, *member);
    }
  }

  /// Returns the component that covers the store.
  u32 store_async(const block& target, const void* mbarrier) {
    counted_stores& stores = residents_[target.slot].mbarriers[mbarrier];
    stores = {stores.component != 0 ? stores.component : new_component(), ++now_};
    return stores.component;
  }

  /// The simulator lets nothing come for a phase before the last was seen, so all stores so far have arrived.
  void see_phase(const thread& by, const void* mbarrier) {
    const counted_stores stores = residents_[by.owner.slot].mbarriers[mbarrier];
    of(by).pending.device.raise(stores.component, stores.latest);
  }

  void fence(const thread& by, order ordering, scope reach) {
    thread_knowledge& mine = of(by);
    const bool wide = reach != scope::block;
    if (acquires(ordering)) mine.seen.join(mine.pending.block);
    if (acquires(ordering) && wide) mine.seen.join(mine.pending.device);
    if (ordering == order::seq_cst) {
      // Such fences have a total order, and each synchronises with the later ones whose scopes include each other.
      vector_clock& in_block = residents_[by.owner.slot].last_sequential;
      mine.seen.join(in_block);
      if (wide) mine.seen.join(last_sequential_);
      in_block = past(by);
      if (wide) last_sequential_ = in_block;
    }
    if (releases(ordering)) mine.fenced.block = past(by);
    if (releases(ordering) && wide) mine.fenced.device = mine.fenced.block;
  }

  /// Stricter than the model, in which the fence may be another thread's.
  void proxy_fence(const thread& by) { of(by).proxied = past(by); }

  template <class Access>
  void through_proxy(const thread& by, Access access) {
    std::swap(of(by).seen, of(by).proxied);
    access();
    std::swap(of(by).seen, of(by).proxied);
  }

  void tell_host(const thread& by) { host_.join(of(by).fenced.device); }
  void hear_from_host(const thread& by) {
    of(by).pending.device.join(host_);
    of(by).pending.device.join(finished_);
  }

  static bool acquires(order ordering) { return ordering != order::relaxed && ordering != order::release; }
  static bool releases(order ordering) { return ordering != order::relaxed && ordering != order::acquire; }

 private:
  static constexpr u32 ended_launches = 1;  // a component; 0 is none

  struct running_launch {
    u32 number;
    vector_clock inherited;  // what all its threads come after
    vector_clock learned;    // what those of its ended blocks came after
  };

  struct block_record {
    u32 launch;
    u32 index;
    u32 component;
    std::vector<u32> threads;  // their components, or 0
  };

  struct counted_stores {
    u32 component = 0;
    u64 latest = 0;
  };

  struct resident {
    u32 serial = 0;
    std::vector<thread_knowledge> threads;
    vector_clock last_sequential;
    std::map<const void*, counted_stores> mbarriers;
  };

  u32 new_components() { return (components_ += regions) - regions; }

  static u64 latest(const vector_clock& clock, u32 first, region where) {
    u64 time = 0;
    for (u32 i = 0; i <= static_cast<u32>(where); ++i) time = std::max(time, clock[first + i]);
    return time;
  }

  /// What `from` knows of the accesses of block `serial` to one region.
  void pass_on(const vector_clock& from, vector_clock& to, u32 serial, region part) const {
    const auto pass = [&](u32 first) { to.raise(first + static_cast<u32>(part), latest(from, first, part)); };
    pass(blocks_[serial].component);
    for (const u32 first : blocks_[serial].threads) {
      if (first != 0) pass(first);
    }
  }

  void pass_on_stores(const vector_clock& from, vector_clock& to, const block& target) const {
    for (const auto& [word, stores] : residents_[target.slot].mbarriers)
      to.raise(stores.component, from[stores.component]);
  }

  u32 component(const thread& by) {
    std::vector<u32>& known = blocks_[now(by).block].threads;
    if (known.size() <= by.number) known.resize(by.number + 1);
    if (known[by.number] == 0) known[by.number] = new_components();
    return known[by.number];
  }

  u64 now_ = 1;
  u32 components_ = ended_launches + 1;
  std::map<const launch*, running_launch> running_;
  std::vector<u64> launches_;  // when each ended
  vector_clock finished_;
  std::vector<block_record> blocks_;
  std::vector<resident> residents_;  // by slot
  vector_clock last_sequential_;
  vector_clock host_;
};

}  // namespace interblock::sim::detail
