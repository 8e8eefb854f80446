// The recent values of one atomic location: which of them a load may still return, and what each passes on.
#pragma once

#include <algorithm>
#include <unordered_map>

#include "causality.hpp"
#include "scheduler.hpp"

namespace interblock::sim::detail {

/// Writes are ordered as they ran. Memory holds the last one's value, so a volatile write needs no help to land there.
class history {
 public:
  /// `released` is what the value that it starts with passes on.
  history(std::size_t size, const vector_clock& released) : bytes(size), writes_(1) {
    writes_.front().to_device = released;
  }

  u32 component(causality& causes) { return component_ != 0 ? component_ : component_ = causes.new_component(); }

  /// A load by `by`, which goes back at most `lag` writes, and not past one that has had time to arrive. Returns the
  /// value.
  bits read(causality& causes, const thread& by, const atomic_access& access, bits latest, std::size_t lag,
            region where) {
    writes_.back().value = latest;
    // Coherence: not from before a write, or a read of a write, that happens before this load.
    const auto is_known = [&](const write& candidate) {
      const auto precedes = [&](stamp event) { return causes.precedes(event, by, where); };
      return candidate.crowded || candidate.arrives <= scheduler::instance().now() ||
             std::any_of(candidate.witnesses.begin(), candidate.witnesses.end(), precedes);
    };
    auto chosen = writes_.end() - 1;
    for (; lag != 0 && chosen != writes_.begin() && !is_known(*chosen); --lag) --chosen;
    if (!is_known(*chosen)) chosen->note(causes.now(by));
    receive(causes, by, access, *chosen);
    return chosen->value;
  }

  /// A store, or with `kind` a read-modify-write, which continues the chain of releases before it.
  void append(causality& causes, const thread& by, const atomic_access& access, bits old,
              std::optional<modification::form> kind) {
    writes_.back().value = old;
    const stamp me = causes.now(by);
    if (kind && *kind != modification::form::reduce) receive(causes, by, access, writes_.back());
    write added{me.time, {}, {me}, false, scheduler::instance().now() + longest_delay, {}, nullptr};
    if (kind) added.to_blocks = writes_.back().to_blocks;
    if (kind) added.to_device = writes_.back().to_device;

    const bool wide = access.reach != scope::block;
    scoped_clocks passed = causes.of(by).fenced;
    if (causality::releases(access.ordering)) passed.block = causes.past(by);
    if (causality::releases(access.ordering) && wide) passed.device = passed.block;
    // A thread's later writes to a location pass its release there on as well.
    if (releaser_.block == me.block && releaser_.thread == me.thread) {
      passed.block.join(released_.block);
      passed.device.join(released_.device);
    }
    if (causality::releases(access.ordering)) std::tie(releaser_, released_) = std::pair{me, passed};
    if (wide) added.to_device.join(passed.device);
    if (!passed.block.empty()) {
      if (!added.to_blocks) added.to_blocks = std::make_shared<block_clocks>();
      (*added.to_blocks)[me.block].join(passed.block);
    }
    if (writes_.size() == most_writes) writes_.erase(writes_.begin());
    writes_.push_back(std::move(added));
    causes.tick();
  }

  std::size_t bytes;

 private:
  static constexpr std::size_t most_writes = 8;
  static constexpr std::size_t most_witnesses = 64;
  static constexpr u64 longest_delay = 10'000;  // the model promises only a finite one
  using block_clocks = std::unordered_map<u32, vector_clock>;

  struct write {
    u64 time = 0;
    bits value;
    std::vector<stamp> witnesses;  // its writer and its readers
    bool crowded = false;          // too many to keep: nobody reads anything older any more
    u64 arrives = 0;               // in virtual time
    vector_clock to_device;
    std::shared_ptr<block_clocks> to_blocks;  // one for a whole chain, so a stale read may gain a little too much

    void note(stamp reader) {
      crowded = witnesses.size() == most_witnesses;
      if (!crowded) witnesses.push_back(reader);
    }
  };

  void receive(causality& causes, const thread& by, const atomic_access& access, const write& source) const {
    thread_knowledge& mine = causes.of(by);
    mine.seen.raise(component_, source.time);
    const bool at_once = causality::acquires(access.ordering);
    if (access.reach != scope::block) (at_once ? mine.seen : mine.pending.device).join(source.to_device);
    if (!source.to_blocks) return;
    const auto local = source.to_blocks->find(causes.now(by).block);
    if (local != source.to_blocks->end()) (at_once ? mine.seen : mine.pending.block).join(local->second);
  }

  std::vector<write> writes_;
  u32 component_ = 0;
  stamp releaser_{};
  scoped_clocks released_;
};

}  // namespace interblock::sim::detail
