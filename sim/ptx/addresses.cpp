#include "addresses.hpp"

#include <sstream>

#include "../engine/allocations.hpp"
#include "kernel.hpp"
#include "reals.hpp"

namespace interblock::sim::ptx {
namespace {

bool covers(span memory, u64 address, u64 bytes) {
  const u64 offset = address - reinterpret_cast<u64>(memory.start);
  return offset < memory.bytes && bytes <= memory.bytes - offset;
}

bool is_in_frames(const frame& f, u64 address, u64 bytes) {
  for (const frame* one = &f; one != nullptr; one = one->caller) {
    if (covers(one->memory, address, bytes)) return true;
  }
  return false;
}

[[noreturn]] void refuse(u64 bytes, const std::string& place) {
  stop("accesses " + std::to_string(bytes) + (bytes == 1 ? " byte " : " bytes ") + place, finding::type::bad_address);
}

char* reach_shared(const frame& f, u64 address, u64 bytes, bool may_be_remote) {
  const launch_state& launch = f.thread.launch;
  const detail::block& own = f.thread.self.owner;
  const u64 size = launch.code.static_shared_bytes() + launch.dynamic_shared_bytes;
  const u64 rank = address / shared_window;
  const u64 offset = address % shared_window;
  const bool has_block = may_be_remote ? rank < own.grid->cluster_blocks : rank == own.cluster_rank;
  if (!has_block || offset < launch.code.first_shared() || offset + bytes > reserved_shared_bytes + size) {
    const u64 start = (has_block ? rank : own.cluster_rank) * shared_window + reserved_shared_bytes;
    refuse(bytes, "out of bounds: at byte " + std::to_string(static_cast<std::int32_t>(address - start)) +
                      " of shared memory, which has " + std::to_string(size));
  }
  return same_bits<char*>(from_shared(f, address));
}

[[noreturn]] void refuse_global(u64 address, u64 bytes) {
  constexpr u64 nearby = 1 << 16;
  std::ostringstream place;
  place << "out of bounds: at 0x" << std::hex << address << std::dec << ", which is no device memory";
  u64 least = nearby;
  for (const auto& [start, memory] : detail::allocations()) {
    const auto offset = static_cast<s64>(address - reinterpret_cast<u64>(start));
    const u64 distance = offset < 0 ? -offset : offset - std::min<u64>(offset, memory.bytes);
    if (distance >= least) continue;
    least = distance;
    place.str("out of bounds: at byte " + std::to_string(offset) + " of an allocation of " +
              std::to_string(memory.bytes));
  }
  refuse(bytes, place.str());
}

}  // namespace

std::optional<u64> to_shared(const frame& f, u64 generic) {
  const detail::cluster& own_cluster = *f.thread.self.owner.own_cluster;
  // An address a little past a block's memory is that block's.
  static_assert(skipped_shared_bytes <= detail::cluster::gap);
  const std::optional<u32> rank = own_cluster.rank_holding(same_bits<const void*>(generic - skipped_shared_bytes));
  if (!rank) return std::nullopt;
  return *rank * shared_window + (generic - skipped_shared_bytes - reinterpret_cast<u64>(own_cluster.memory_of(*rank)));
}

u64 from_shared(const frame& f, u64 shared) {
  const u32 rank = static_cast<u32>(shared) / shared_window;
  return reinterpret_cast<u64>(f.thread.self.owner.own_cluster->memory_of(rank)) + skipped_shared_bytes +
         shared % shared_window;
}

space space_of(const frame& f, u64 generic) {
  if (const std::optional<u64> shared = to_shared(f, generic))
    return *shared / shared_window == f.thread.self.owner.cluster_rank ? space::shared : space::cluster_shared;
  if (f.thread.self.context.owns(same_bits<const void*>(generic))) return space::local;
  return covers(f.thread.launch.parameters, generic, 1) ? space::parameter : space::global;
}

char* reach(const frame& f, space where, u64 address, u64 bytes, u64 alignment) {
  if ((address & (alignment - 1)) != 0)
    refuse(bytes, "at an address that is not aligned to " + std::to_string(alignment));
  if (where == space::shared || where == space::cluster_shared)
    return reach_shared(f, static_cast<u32>(address), bytes, where == space::cluster_shared);
  if (where == space::generic) {
    if (const std::optional<u64> shared = to_shared(f, address)) return reach_shared(f, *shared, bytes, true);
    where = space_of(f, address);
  }
  char* const memory = same_bits<char*>(address);
  if (where == space::local || where == space::parameter) {
    if (!is_in_frames(f, address, bytes) && !covers(f.thread.launch.parameters, address, bytes))
      refuse(bytes, "out of bounds: outside its local memory and its parameters");
  } else if (const detail::allocation* found = detail::allocation_at(memory);
             found == nullptr || !covers(*found, address, bytes)) {
    refuse_global(address, bytes);
  }
  return memory;
}

}  // namespace interblock::sim::ptx
