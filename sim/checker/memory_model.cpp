#include "memory_model.hpp"

namespace interblock::sim::detail {
namespace {

constexpr std::size_t cell_bytes = shadow_memory::cell_bytes;

}  // namespace

void memory_model::forget() {
  causality_ = {};
  global_ = {};
  puts_ = {};
  reported_sites_.clear();
}

void memory_model::start_block(const block_info& block) {
  causality_.start_block(block);
  if (shared_.size() <= block.id) shared_.resize(block.id + 1);
}

void memory_model::end_block(u32 block, bool exited) {
  if (const bool has_bulk_copies = bulk_copiers_.erase(block) != 0;
      exited && (has_bulk_copies || causality_.info(block).cluster_blocks > 1))
    check_exit(block);
  causality_.end_block(block);
  shared_[block].clear();
}

/// A block's shared memory is gone once the block exits. So every access that another block has made to that memory
/// must happen before the exit, and so must its own bulk copies. Of the accesses that do not, this reports the first.
void memory_model::check_exit(u32 block) {
  const thread_id last = causality_.merge_threads(block);
  const thread_time at_exit = causality_.now(last);
  std::optional<access_record> late;
  shared_[block].for_each_record([&](const access_record& made) {
    const bool is_first = !late || made.by.time < late->by.time;
    const bool may_outlast = made.by.block != at_exit.block || made.path == access_path::async_proxy;
    if (is_first && may_outlast && !made.precedes(causality_, last)) late = made;
  });
  if (!late || !reported_sites_.emplace(late->site, late->site).second) return;
  violation found{violation::type::early_exit, summary_of(*late), {}, true, false};
  found.later.block_index = causality_.block_index(at_exit);
  report_(found);
}

/// Completes `made` from `access`, and enters the record in each cell that the access touches.
void memory_model::record(const memory_access& access, access_record made) {
  shadow_memory& shadow = shadow_of(access);
  made.where = access.owner == global_memory     ? region::global
               : access.owner == access.by.block ? region::own_shared
                                                 : region::shared;
  made.by = causality_.now(access.by);
  made.site = access.site;
  made.device = causality_.info(access.by.block).device;
  const std::uintptr_t end = access.address + access.bytes;
  for (std::uintptr_t at = access.address; at < end; at += cell_bytes - at % cell_bytes) {
    made.bytes = byte_mask(at % cell_bytes, end - at);
    shadow_cell& cell = shadow.at(at);
    const auto found = cell.record(causality_, access.by, made);
    if (found && reported_sites_.emplace(found->earlier.site, made.site).second) {
      report_({found->kind, summary_of(found->earlier), summary_of(made), made.where != region::global,
               !causality_.same_launch(found->earlier.by, made.by)});
    }
    if (made.writes && made.level == strength::plain) cell.forget_histories(made.bytes);
  }
}

void memory_model::plain_access(const memory_access& access, bool writes, access_path path) {
  record(access, {{}, 0, 0, writes, strength::plain, 0, {}, path});
}

void memory_model::copy_access(const memory_access& access, bool writes, bool is_bulk, u32 component) {
  const access_path path = is_bulk ? access_path::async_proxy : access_path::asynchronous;
  if (is_bulk && access.owner != global_memory) bulk_copiers_.insert(access.owner);
  record(access, {{}, 0, 0, writes, strength::plain, 0, {}, path, 0, component});
}

void memory_model::store_async(const memory_access& access, std::uintptr_t mbarrier) {
  const u32 component = causality_.start_access_for(access.owner, mbarrier);
  record(access, {{}, 0, 0, true, strength::plain, 0, {}, access_path::asynchronous, 0, component});
  record({access.by, mbarrier, sizeof(u64), access.site, access.owner},
         {{}, 0, 0, true, strength::device, sizeof(u64), {}, access_path::asynchronous, 0, component});
}

write_history& memory_model::record_atomic(const memory_access& access, scope thread_scope, bool writes) {
  const strength level = thread_scope == scope::block     ? strength::block
                         : thread_scope == scope::cluster ? strength::cluster
                         : thread_scope == scope::device  ? strength::device
                                                          : strength::system;
  shadow_memory& shadow = shadow_of(access);
  write_history& history = shadow.history_at(access.address, access.bytes);
  const u32 component = writes ? history.component(causality_) : 0;
  record(access,
         {{}, 0, 0, writes, level, static_cast<std::uint8_t>(access.bytes), {}, access_path::ordinary, 0, component});
  if (!writes) return history;
  shadow.at(access.address).forget_histories(byte_mask(access.address % cell_bytes, access.bytes), &history);
  return shadow.history_at(access.address, access.bytes);  // erasing the other histories may have moved this history
}

bits memory_model::atomic_load(const memory_access& access, const atomic_info& atomic, bits latest, std::size_t lag) {
  const region where = access.owner == global_memory ? region::global : region::shared;
  return record_atomic(access, atomic.thread_scope, false).read(causality_, access.by, atomic, latest, lag, where);
}

void memory_model::atomic_write(const memory_access& access, const atomic_info& atomic, bits old, write_kind kind) {
  record_atomic(access, atomic.thread_scope, true).append(causality_, access.by, atomic, old, kind);
}

reported_access memory_model::summary_of(const access_record& made) const {
  return {causality_.block_index(made.by),     made.by.thread, made.site, made.writes, made.is_asynchronous(),
          made.path == access_path::read_only, made.level,     made.size, made.device};
}

}  // namespace interblock::sim::detail
