// Shuffles, votes and the other exchanges of one value within a warp. None orders memory.
#include "warps.hpp"

#include "../../engine/scheduler.hpp"
#include "../decoder.hpp"

namespace interblock::sim::ptx {
namespace {

using detail::warp_values;

u32 own_lane(const frame& f) { return f.thread.self.number % 32; }

/// The result, and a predicate beside it that may be left out.
std::pair<u32, u32> result_pair(decoder& d) {
  const std::vector<u32> results = d.outs(0);
  require(results.size() == 1 || results.size() == 2);
  return {results[0], results.size() == 2 ? results[1] : fixed_slot::sink};
}

u32 lanes_with(const warp_values& all, u64 value) {
  u32 found = 0;
  for (u32 lane = 0; lane < 32; ++lane) found |= all.of_lane[lane] == value ? 1U << lane : 0;
  return found & all.lanes;
}

/// Cooperative groups' barrier among warps has one lane acquire, and counts on a shuffle to order the others after it.
/// PTX promises that of no shuffle, so only the toolkit's own gets it.
bool is_in_barrier_of_groups(const statement& line) {
  for (const location* at = line.source; at != nullptr; at = at->inlined_at) {
    const auto file = line.owner->owner->files.find(at->file);
    if (file == line.owner->owner->files.end()) continue;
    if (file->second.find("cooperative_groups/details/sync.h") != std::string::npos) return true;
  }
  return false;
}

action shuffle(decoder& d) {
  require(d.take("sync") && d.take("b32"));
  const int mode = d.need_one({"up", "down", "bfly", "idx"});
  const bool orders_memory = is_in_barrier_of_groups(d.source);
  return [=, to = result_pair(d), a = d.in(1), b = d.in(2), c = d.in(3), mask = d.in(4)](frame& f) {
    const int lane = static_cast<int>(own_lane(f)), given = static_cast<int>(f[b] % 32);
    const int segment = static_cast<int>(f[c] >> 8 & 31);
    const int bound = (lane & segment) | (static_cast<int>(f[c] % 32) & ~segment);
    const int sources[] = {lane - given, lane + given, lane ^ given, (lane & segment) | (given & ~segment)};
    const bool is_in_range = mode == 0 ? sources[mode] >= bound : sources[mode] <= bound;
    const warp_values& all = exchange(f, f[mask], f[a], orders_memory);
    f.set(to.first, all.of_lane[is_in_range ? sources[mode] : lane]);
    f.set(to.second, is_in_range);
  };
}

action vote(decoder& d) {
  require(d.take("sync"));
  const int mode = d.need_one({"all", "any", "uni", "ballot"});
  d.take_integer_type();
  return [=, to = d.out(0), a = d.in(1), mask = d.in(2)](frame& f) {
    const warp_values& all = exchange(f, f[mask], f.holds(a));
    const u32 yes = lanes_with(all, 1);
    f.set(to, mode == 0 ? yes == all.lanes : mode == 1 ? yes != 0 : mode == 2 ? yes == 0 || yes == all.lanes : yes);
  };
}

action match(decoder& d) {
  require(d.take("sync"));
  const bool needs_all = d.need_one({"any", "all"}) == 1;
  return [=, t = d.take_integer_type(), to = result_pair(d), a = d.in(1), mask = d.in(2)](frame& f) {
    const warp_values& all = exchange(f, f[mask], t.extended(f[a]));
    const u32 same = lanes_with(all, t.extended(f[a]));
    f.set(to.first, needs_all && same != all.lanes ? 0 : same);
    f.set(to.second, same == all.lanes);
  };
}

action reduce(decoder& d) {
  require(d.take("sync"));
  const int what = d.need_one({"add", "min", "max", "and", "or", "xor"});
  return [=, t = d.take_integer_type(), to = d.out(0), source = d.in(1), mask = d.in(2)](frame& f) {
    u64 a = t.extended(f[source]);
    const warp_values& all = exchange(f, f[mask], a);
    for (u32 left = all.lanes & ~(1U << own_lane(f)); left != 0; left &= left - 1) {
      const u64 b = all.of_lane[__builtin_ctz(left)];
      const u64 results[] = {a + b, t.less(a, b) ? a : b, t.less(a, b) ? b : a, a & b, a | b, a ^ b};
      a = results[what];
    }
    f.set(to, a);
  };
}

action elect(decoder& d) {
  require(d.take("sync"));
  return [to = result_pair(d), mask = d.in(1)](frame& f) {
    const u32 leader = __builtin_ctz(exchange(f, f[mask], 0).lanes);
    f.set(to.first, leader);
    f.set(to.second, leader == own_lane(f));
  };
}

/// Whether another lane can run, and so may yet come to the caller's instruction.
bool has_lane_under_way(const frame& f) {
  const auto& threads = f.thread.self.owner.threads;
  for (u32 lane = 0, number = f.thread.self.number / 32 * 32; lane < 32 && number < threads.size(); ++lane, ++number) {
    const thread_state* other = lane_of(f, lane);
    if (threads[number].state == detail::thread::status::ready && (other == nullptr || !other->asks_for_mask))
      return true;
  }
  return false;
}

/// CUDA promises nothing about which lanes are active. Here lanes stay together for as long as they take the same
/// branches, and once they have parted only a collective or a barrier rejoins them.
action active_mask(decoder& d) {
  require(d.take("b32"));
  return [to = d.out(0)](frame& f) {
    constexpr int most_turns = 1 << 12;
    thread_state& own = f.thread;
    own.asks_for_mask = true;
    for (int turns = 0; own.asks_for_mask && turns < most_turns && has_lane_under_way(f); ++turns)
      detail::scheduler::instance().yield(detail::engine_call{}.caller);
    u32 together = 0;
    for (u32 lane = 0; own.asks_for_mask && lane < 32; ++lane) {
      const thread_state* other = lane_of(f, lane);
      const bool is_here = other != nullptr && other->asks_for_mask && other->self.instruction == own.self.instruction;
      together |= is_here && other->path == own.path ? 1U << lane : 0;
    }
    for (u32 left = together; left != 0; left &= left - 1) {
      thread_state& member = *lane_of(f, __builtin_ctz(left));
      member.active_mask = together;
      member.asks_for_mask = false;
    }
    f.set(to, own.active_mask);
  };
}

}  // namespace

void add_warp_opcodes(opcode_table& table) {
  table.insert({{"shfl", shuffle},
                {"vote", vote},
                {"match", match},
                {"redux", reduce},
                {"elect", elect},
                {"activemask", active_mask}});
}

}  // namespace interblock::sim::ptx
