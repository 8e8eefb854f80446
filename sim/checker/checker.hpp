// The race checker: it follows the scheduler's events and the instrumented accesses, and reports what conflicts.
#pragma once

#include <set>

#include "modules.hpp"
#include "observer.hpp"
#include "shadow.hpp"
#include "sites.hpp"

namespace interblock::sim::detail {

class checker final : public observer {
 public:
  /// Makes it on first use, and hands it to the scheduler.
  static checker& instance();

  void entered_function(const thread& by, const void* return_address);
  void left_function(const thread& by);
  void plain_access(thread& by, const void* address, std::size_t bytes, bool writes, const void* code);
  /// Whether other threads can reach it: device memory, a `__device__` variable, or the cluster's shared memory.
  [[nodiscard]] bool is_device_memory(const thread& by, const void* address) const;

  void launch_started(const launch& grid) override;
  void launch_ended(const launch& grid) override;
  void block_started(const block& started) override;
  void block_ended(const block& ended) override;
  void overwritten(span bytes) override { global_.overwrite(bytes, causes_.finished()); }
  void synchronised(const std::vector<thread*>& members) override { causes_.synchronise(members); }
  void synchronised_across(const std::vector<thread*>& members) override { causes_.synchronise_across(members); }
  void met_across(const std::vector<thread*>& members) override { causes_.meet_across(members); }
  void released_own_shared(const thread& by) override { causes_.release_own_shared(by); }
  void acquired_shared(const thread& by) override { causes_.acquire_shared(by); }
  void stored_async(thread& by, const block& target, const void* address, std::size_t bytes, const void* mbarrier,
                    const void* code) override;
  void saw_phase(const thread& by, const void* mbarrier) override { causes_.see_phase(by, mbarrier); }
  void fenced(const thread& by, order ordering, scope reach) override { causes_.fence(by, ordering, reach); }
  void proxy_fenced(const thread& by) override { causes_.proxy_fence(by); }
  void told_host(const thread& by) override { causes_.tell_host(by); }
  void heard_from_host(const thread& by) override { causes_.hear_from_host(by); }
  void bulk_access(thread& by, const void* address, std::size_t bytes, bool writes, const void* code) override;
  std::string locate(const thread& by, const void* code) override;
  bits loaded(thread& by, const atomic_access& access, bits latest, bool may_be_stale) override;
  void stored(thread& by, const atomic_access& access, bits old, std::optional<modification::form> kind) override;

 private:
  /// Every block's `__shared__` variables have the same addresses, so each block has a shadow of its own.
  struct resident {
    shadow_memory shared;
    std::vector<u32> stacks;  // by thread
    span variables;
  };

  [[nodiscard]] static bool is_shared(const thread& by, const void* address);
  shadow_memory& shadow_for(thread& by, const void* address, const void* code);
  void check_departure(const block& ended);
  access describe_side(const access_record& side, std::string& text);
  void record(thread& by, const void* address, std::size_t bytes, access_record access, const void* code);
  history& record_atomic(thread& by, const atomic_access& access, bool writes);
  void report(const access_record& earlier, const access_record& later, bool shared);

  causality causes_;
  shadow_memory global_;
  std::vector<resident> residents_;  // by slot
  std::map<const launch*, span> variables_;
  site_table sites_;
  std::set<std::pair<u32, u32>> reported_sites_;
  std::set<std::set<std::pair<std::string, int>>> reported_lines_;
};

}  // namespace interblock::sim::detail
