#include "group_calls.hpp"

#include <algorithm>
#include <string_view>

#include "scheduler.hpp"

namespace interblock::sim::detail {

void group_calls::note(u32 thread, group members, const char* name, u64 index) {
  trails& all = groups_[members];
  all.of_thread.resize(members.second);
  all.changed = true;
  trail& own = all.of_thread[thread - members.first];
  const u64 call = std::hash<std::string_view>{}(name) + index;
  own = {(own.hash ^ call) * 0x9E3779B97F4A7C15ULL + 1, own.calls + 1, name, index};
}

std::optional<group_calls::mismatch> group_calls::compare(group members) {
  const auto found = groups_.find(members);
  if (stopped_ || found == groups_.end() || !std::exchange(found->second.changed, false)) return std::nullopt;
  const std::vector<trail>& all = found->second.of_thread;
  const auto most = std::max_element(all.begin(), all.end(), [](auto& a, auto& b) { return a.calls < b.calls; });
  const auto other = std::find_if(all.begin(), all.end(), [&](const trail& own) { return own.hash != most->hash; });
  if (other == all.end()) return std::nullopt;

  stop();
  const auto number = [&](auto place) { return members.first + static_cast<u32>(place - all.begin()); };
  std::string text = std::string{"came to "} + most->name + " for a group of " + std::to_string(members.second) +
                     " threads, but thread " + std::to_string(number(other));
  if (other->calls != most->calls) {
    text += " did not";
  } else if (std::string_view{other->name} != most->name) {
    text += std::string{" came to "} + other->name;
  } else {
    text += other->index != most->index
                ? " gave the index " + std::to_string(other->index) + " in place of " + std::to_string(most->index)
                : " made another call before that";
  }
  return mismatch{number(most), number(other),
                  text + ". All threads of a group make each call together; a thread on its own passes block.thread()"};
}

std::optional<group_calls::mismatch> group_calls::compare_all() {
  for (const auto& entry : groups_) {
    if (auto found = compare(entry.first)) return found;
  }
  return std::nullopt;
}

void note_group_call(unsigned first, unsigned threads, const char* name, std::uint64_t index) {
  const service call;
  thread& self = call.caller;
  if (self.number - first >= threads) {
    scheduler::instance().trap(self, std::string{"came to "} + name + " for a group of warps that it is not in");
  }
  self.owner.calls.note(self.number, {first, threads}, name, index);
}

}  // namespace interblock::sim::detail
