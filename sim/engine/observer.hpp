// What the scheduler tells the checker. Without the checker there is no observer, and every load is fresh.
#pragma once

#include <string>

#include "state.hpp"

namespace interblock::sim::detail {

class observer {
 public:
  observer() = default;
  observer(const observer&) = delete;
  observer& operator=(const observer&) = delete;
  virtual ~observer() = default;

  virtual void launch_started(const launch& grid) = 0;
  virtual void launch_ended(const launch& grid) = 0;
  virtual void block_started(const block& started) = 0;
  virtual void block_ended(const block& ended) = 0;
  /// The stream, not a kernel, wrote or freed these bytes.
  virtual void overwritten(span bytes) = 0;

  /// `members` passed a barrier. It orders nothing for threads that have exited.
  virtual void synchronised(const std::vector<thread*>& members) = 0;
  /// The same for threads of several blocks.
  virtual void synchronised_across(const std::vector<thread*>& members) = 0;
  /// They passed a relaxed barrier, which orders only what fences on both sides of it cover.
  virtual void met_across(const std::vector<thread*>& members) = 0;
  virtual void released_own_shared(const thread& by) = 0;
  virtual void acquired_shared(const thread& by) = 0;
  virtual void stored_async(thread& by, const block& target, const void* address, std::size_t bytes,
                            const void* mbarrier, const void* code) = 0;
  virtual void saw_phase(const thread& by, const void* mbarrier) = 0;
  virtual void fenced(const thread& by, order ordering, scope reach) = 0;
  virtual void proxy_fenced(const thread& by) = 0;
  virtual void told_host(const thread& by) = 0;
  virtual void heard_from_host(const thread& by) = 0;
  virtual void bulk_access(thread& by, const void* address, std::size_t bytes, bool writes, const void* code) = 0;

  /// The file and line of `code`, which `by` is executing.
  virtual std::string locate(const thread& by, const void* code) = 0;

  /// Returns the value that the load sees: `latest`, or an older one if `may_be_stale`.
  virtual bits loaded(thread& by, const atomic_access& access, bits latest, bool may_be_stale) = 0;
  /// Called before memory changes. `kind` is empty for a plain store.
  virtual void stored(thread& by, const atomic_access& access, bits old, std::optional<modification::form> kind) = 0;
};

}  // namespace interblock::sim::detail
