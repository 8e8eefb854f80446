// Checks that all threads of a group make each of the library's calls for it, and with the same index.
//
// A call by only some of them goes unseen on a GPU if the others come to a barrier of their own, or have returned. Here
// each thread has a hash of the calls that it has made for each group, and the hashes are compared wherever the group
// meets.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace interblock::sim::detail {

class group_calls {
 public:
  /// A group is so many threads (second) of a block, from one (first) on.
  using group = std::pair<std::uint32_t, std::uint32_t>;

  struct mismatch {
    std::uint32_t caller;
    std::uint32_t other;
    std::string text;  // what `caller` did, and `other` did not
  };

  void note(std::uint32_t thread, group members, const char* name, std::uint64_t index);

  /// For when each thread of the group stands at one barrier or has exited.
  std::optional<mismatch> compare(group members);
  /// For when the block has exited.
  std::optional<mismatch> compare_all();

  /// After a mismatch, or once the library has ended a thread, further differences say nothing new.
  void stop() { stopped_ = true; }

 private:
  struct trail {
    std::uint64_t hash = 0;
    std::uint64_t calls = 0;
    const char* name = nullptr;  // of the latest call
    std::uint64_t index = 0;
  };

  struct trails {
    std::vector<trail> of_thread;
    bool changed = false;  // since they were last compared
  };

  std::map<group, trails> groups_;
  bool stopped_ = false;
};

}  // namespace interblock::sim::detail
