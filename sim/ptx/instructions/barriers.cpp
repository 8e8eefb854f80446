// Fences, and the barriers of a block, a cluster and a launch.
#include "../../engine/race_checker.hpp"
#include "../../engine/scheduler.hpp"
#include "../decoder.hpp"
#include "warps.hpp"

namespace interblock::sim::ptx {
namespace {

action proxy_fence(decoder& d) {
  require(d.take("async"));
  const space where = d.take_space();
  return [=](frame&) {
    if (where == space::generic || where == space::global) detail::proxy_fence(/*for_shared=*/false);
    if (where != space::global) detail::proxy_fence(/*for_shared=*/true);
  };
}

action fence(decoder& d) {
  if (d.take("proxy")) return proxy_fence(d);
  const order ordering = d.take_order().value_or(order::acq_rel);
  const std::optional<scope> reach = d.take_scope();
  require(reach.has_value());
  // mbarriers lie in the block's own shared memory, and the checker cannot tell their setting up from other writes
  // there.
  if (d.take_one({"mbarrier_init", "sync_restrict::shared::cta"}) >= 0) {
    require(ordering == order::release);
    return [](frame&) { detail::release_own_shared(); };
  }
  if (d.take("sync_restrict::shared::cluster")) {
    require(ordering == order::acquire);
    return [](frame&) { detail::acquire_shared(); };
  }
  return [=](frame&) { detail::fence(ordering, *reach); };
}

action memory_barrier(decoder& d) {
  constexpr scope scopes[] = {scope::block, scope::device, scope::system};
  return [reach = scopes[d.need_one({"cta", "gl", "sys"})]](frame&) { detail::fence(order::seq_cst, reach); };
}

action cluster_barrier(decoder& d) {
  d.take("aligned");
  if (d.take("wait"))
    return d.take("acquire"), [](frame& f) { detail::wait_in_cluster(order::acquire), f.thread.path = 0; };
  require(d.take("arrive"));
  return [ordering = d.take_order().value_or(order::release)](frame&) { detail::arrive_in_cluster(ordering); };
}

/// The engine's number of a barrier, and its count of threads.
std::pair<int, int> barrier_of(const frame& f, operand id, std::optional<operand> count) {
  const u32 number = f[id], threads = count ? f[*count] : 0;
  if (number > 15 || threads % 32 != 0 || (count && threads == 0))
    stop("came to barrier " + std::to_string(number) + " for " + std::to_string(threads) +
             " threads, but there are only 16, and each is for whole warps",
         finding::type::trap);
  return {number, threads};
}

action reduce_at_barrier(decoder& d) {
  const int what = d.need_one({"popc", "and", "or"});
  d.take_integer_type();
  const std::optional<operand> count = d.arguments() == 4 ? std::optional{d.in(2)} : std::nullopt;
  return [=, to = d.out(0), id = d.in(1), vote = d.in(count ? 3 : 2)](frame& f) {
    const auto [number, threads] = barrier_of(f, id, count);
    const detail::votes counted = detail::barrier(number, threads, f.holds(vote));
    f.set(to, what == 0 ? counted.yes : what == 1 ? counted.yes == counted.all : counted.yes != 0);
    f.thread.path = 0;
  };
}

action barrier(decoder& d) {
  if (d.take("cluster")) return cluster_barrier(d);
  if (d.take("warp"))
    return require(d.take("sync")), [mask = d.in(0)](frame& f) { exchange(f, f[mask], 0, /*orders_memory=*/true); };
  d.take("cta"), d.take("aligned");
  const int form = d.need_one({"sync", "arrive", "red"});
  if (form == 2) return reduce_at_barrier(d);
  return [=, id = d.in(0), count = d.arguments() == 2 ? std::optional{d.in(1)} : std::nullopt](frame& f) {
    const auto [number, threads] = barrier_of(f, id, count);
    if (form == 1) return detail::pass_barrier(number, threads);
    detail::barrier(number, threads, false);
    f.thread.path = 0;
  };
}

action order_launches(decoder& d) {
  if (d.need_one({"launch_dependents", "wait"}) == 0) return [](frame& f) { trigger_next_launch(f.thread); };
  return [](frame& f) {
    f.thread.has_waited = true;
    detail::scheduler::instance().checker->model.wait_for_previous_launch(id_of(f.thread.self));
  };
}

}  // namespace

void add_barrier_opcodes(opcode_table& table) {
  table.insert({{"fence", fence},
                {"membar", memory_barrier},
                {"bar", barrier},
                {"barrier", barrier},
                {"griddepcontrol", order_launches}});
}

}  // namespace interblock::sim::ptx
