#include "clusters.hpp"

#include "race_checker.hpp"
#include "scheduler.hpp"

namespace interblock::sim::detail {

cluster::cluster(u32 blocks, std::size_t shared_bytes)
    : members(blocks),
      stride_(blocks == 1 ? shared_bytes
                          : (shared_bytes + stride_alignment - 1) / stride_alignment * stride_alignment) {
  constexpr char fill_byte = '\xCD';
  storage_.assign(stride_ * blocks + stride_alignment + gap, fill_byte);
  // CUDA promises an alignment of only 16 bytes. The memory gets no more than that, to expose code that relies on more.
  memory_ = {storage_.data() + (sizeof(bits) - reinterpret_cast<std::uintptr_t>(storage_.data())) % stride_alignment,
             stride_ * blocks};
}

u32 rank_holding_or_trap(thread& caller, const void* address) {
  const std::optional<u32> cluster_rank = caller.owner.own_cluster->rank_holding(address);
  if (!cluster_rank) scheduler::instance().trap(caller, "used an address outside the cluster's dynamic shared memory");
  return *cluster_rank;
}

block* shared_memory_owner(thread& by, const void* address, const void* code) {
  const cluster& own_cluster = *by.owner.own_cluster;
  const std::optional<u32> cluster_rank = own_cluster.rank_holding(address);
  if (!cluster_rank) return nullptr;
  block* target = own_cluster.members[*cluster_rank];
  if (target != nullptr && target->has_run) return target;
  scheduler& device = scheduler::instance();
  std::optional<access> exit;
  if (own_cluster.exits.count(*cluster_rank) != 0)
    exit = device.checker->access_at(own_cluster.exits.at(*cluster_rank), "exit");
  device.trap(
      by,
      "reached the shared memory of block " + std::to_string(*cluster_rank) + " of its cluster, which " +
          (target == nullptr ? "has exited" : "has not started") +
          (device.checker != nullptr && by.instruction == nullptr ? ", at " + device.checker->locate(by, code) : ""),
      finding::type::absent_block, exit);
}

unsigned blocks_in_cluster() {
  const engine_call call;
  return scheduler::instance().settings().clusters ? call.caller.owner.own_cluster->members.size() : 0;
}

bool is_own_shared(const void* address) {
  const engine_call call;
  const block& own = call.caller.owner;
  return own.grid->static_shared.holds(address) || own.own_cluster->rank_holding(address) == own.cluster_rank;
}

bool is_local(const void* address) { return engine_call{}.caller.context.owns(address); }

unsigned block_in_cluster() { return engine_call{}.caller.owner.cluster_rank; }
unsigned block_holding(const void* shared) { return rank_holding_or_trap(engine_call{}.caller, shared); }

void* map_to_block(const void* shared, unsigned cluster_rank) {
  const engine_call call;
  const cluster& own_cluster = *call.caller.owner.own_cluster;
  if (cluster_rank >= own_cluster.members.size())
    scheduler::instance().trap(call.caller, "named a block outside its cluster");
  return own_cluster.memory_of(cluster_rank) +
         (static_cast<const char*>(shared) - own_cluster.memory_of(rank_holding_or_trap(call.caller, shared)));
}

}  // namespace interblock::sim::detail
