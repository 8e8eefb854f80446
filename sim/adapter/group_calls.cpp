// Checks that all threads of a group make each of the library's calls for that group, and with the same index.
//
// On a GPU, a call by only some threads of a group goes unnoticed if the other threads arrive at a barrier of their
// own, or have returned. So each thread keeps a hash of the calls that the thread has made for each group, and the
// hashes are compared whenever the group meets at a barrier, and when the block exits.
#include <algorithm>
#include <string_view>

#include <interblock/sim/library_checks.hpp>

#include "../engine/scheduler.hpp"

namespace interblock::sim::detail {
namespace {

class group_calls final : public barrier_observer {
 public:
  /// The first thread of a group, and the number of its threads.
  using group = std::pair<u32, u32>;

  /// The block's observer, which is made on first use. The library sets no other observer.
  static group_calls& of(block& owner) {
    if (!owner.observer) owner.observer = std::make_unique<group_calls>();
    return static_cast<group_calls&>(*owner.observer);
  }

  void note(u32 caller, group members, const char* name, u64 index) {
    group_log& all = groups_[members];
    all.of_thread.resize(members.second);
    all.changed = true;
    thread_log& own = all.of_thread[caller - members.first];
    const u64 call = std::hash<std::string_view>{}(name) + index;
    own = {(own.hash ^ call) * 0x9E3779B97F4A7C15ULL + 1, own.calls + 1, name, index};
  }

  void note_arguments(u32 caller, group members, u64 hash) {
    group_log& all = groups_[members];
    all.of_thread.resize(members.second);
    thread_log& own = all.of_thread[caller - members.first];
    own.hash += hash;
    own.arguments += hash;
  }

  void stop() { stopped_ = true; }

  void threads_met(const block& owner, u32 first, u32 count) override;

  void block_exited(const block& owner) override {
    for (const auto& entry : groups_) threads_met(owner, entry.first.first, entry.first.second);
  }

 private:
  struct thread_log {
    u64 hash = 0;
    u64 calls = 0;
    const char* name = "a call";  // of the latest call, as are the rest
    u64 index = 0;
    u64 arguments = 0;  // a hash
  };

  struct group_log {
    std::vector<thread_log> of_thread;
    bool changed = false;  // since the last comparison
  };

  std::map<group, group_log> groups_;
  bool stopped_ = false;
};

// A mismatch does not end the launch, since the library may have a report of its own for the same mistake.
void group_calls::threads_met(const block& owner, u32 first, u32 count) {
  const auto found = groups_.find({first, count});
  if (stopped_ || found == groups_.end() || !std::exchange(found->second.changed, false)) return;
  const std::vector<thread_log>& all = found->second.of_thread;
  const auto most = std::max_element(all.begin(), all.end(), [](auto& a, auto& b) { return a.calls < b.calls; });
  const auto other =
      std::find_if(all.begin(), all.end(), [&](const thread_log& own) { return own.hash != most->hash; });
  if (other == all.end()) return;

  stop();  // the hashes would differ at every later barrier too
  const auto number = [&](auto entry) { return first + static_cast<u32>(entry - all.begin()); };
  std::string text = "block " + std::to_string(owner.number) + ", thread " + std::to_string(number(most)) +
                     " came to " + most->name + " for a group of " + std::to_string(count) + " threads, but thread " +
                     std::to_string(number(other));
  if (other->calls != most->calls) {
    text += " did not";
  } else if (std::string_view{other->name} != most->name) {
    text += std::string{" came to "} + other->name;
  } else {
    text += other->index != most->index
                ? " gave the index " + std::to_string(other->index) + " in place of " + std::to_string(most->index)
            : other->arguments != most->arguments ? " gave other arguments"
                                                  : " made another call before that";
  }
  text += ". All threads of a group make each call together; a thread on its own passes block.thread()";
  if (owner.threads[number(other)].state == thread::status::exited && owner.alive != 0)
    text += ". That thread has returned";
  scheduler::instance().add_finding({finding::type::trap, {}, {}, text});
}

}  // namespace

void note_group_call(unsigned first, unsigned threads, const char* name, std::uint64_t index) {
  const engine_call call;
  thread& self = call.caller;
  if (self.number - first >= threads) {
    scheduler::instance().trap(self, std::string{"came to "} + name + " for a group of warps that it is not in");
  }
  group_calls::of(self.owner).note(self.number, {first, threads}, name, index);
}

void note_group_arguments(unsigned first, unsigned threads, std::uint64_t hash) {
  const engine_call call;
  if (call.caller.number - first < threads)  // or else the call itself has been refused
    group_calls::of(call.caller.owner).note_arguments(call.caller.number, {first, threads}, hash);
}

void stop_checking_group_calls() {
  const engine_call call;
  group_calls::of(call.caller.owner).stop();
}

}  // namespace interblock::sim::detail
