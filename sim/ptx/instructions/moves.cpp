// `mov`, the special registers, and the instructions that compute addresses.
#include "../../engine/scheduler.hpp"
#include "../addresses.hpp"
#include "../decoder.hpp"
#include "../kernel.hpp"

namespace interblock::sim::ptx {
namespace {

using thread_view = const thread_state&;

const detail::kernel_call& call_of(thread_view t) { return t.self.owner.grid->call; }
u64 lane_bit(thread_view t) { return u64{1} << t.self.number % 32; }

/// Virtual time passes only while threads sleep, so a loop on a clock would otherwise never end. The sleeps grow, so
/// that a limit of seconds is reached in seconds.
u64 read_clock(thread_view t) {
  detail::sleep(std::min<u64>(1000 + 100 * u64{t.self.clock_reads}, 200'000));
  return detail::now();
}

action read_coordinate(u32 to, std::string_view name, int axis) {
  const auto along = [](auto sides, int which) { return which == 0 ? sides.x : which == 1 ? sides.y : sides.z; };
  const auto read = [&](auto value) -> action {
    return [=](frame& f) {
      const detail::kernel_call& call = call_of(f.thread);
      f.set(to, value(along(f.thread.self.owner.index, axis), along(call.grid, axis), along(call.cluster, axis)));
    };
  };
  if (name == "%tid") return [=](frame& f) { f.set(to, along(f.thread.self.index, axis)); };
  if (name == "%ntid") return [=](frame& f) { f.set(to, along(call_of(f.thread).block, axis)); };
  if (name == "%ctaid") return read([](u32 block, u32, u32) { return block; });
  if (name == "%nctaid") return read([](u32, u32 grid, u32) { return grid; });
  if (name == "%clusterid") return read([](u32 block, u32, u32 cluster) { return block / cluster; });
  if (name == "%nclusterid") return read([](u32, u32 grid, u32 cluster) { return grid / cluster; });
  if (name == "%cluster_ctaid") return read([](u32 block, u32, u32 cluster) { return block % cluster; });
  require(name == "%cluster_nctaid");
  return read([](u32, u32, u32 cluster) { return cluster; });
}

action read_special(u32 to, std::string_view name) {
  if (const std::size_t dot = name.find('.'); dot != std::string_view::npos) {
    const std::string_view axis = name.substr(dot + 1);
    require(axis == "x" || axis == "y" || axis == "z");
    return read_coordinate(to, name.substr(0, dot), axis[0] - 'x');
  }
  static const auto& readers = *new std::map<std::string_view, u64 (*)(thread_view)>{
      {"%laneid", [](thread_view t) -> u64 { return t.self.number % 32; }},
      {"%warpid", [](thread_view t) -> u64 { return t.self.number / 32; }},
      {"%nwarpid", [](thread_view) -> u64 { return 64; }},
      {"%lanemask_eq", lane_bit},
      {"%lanemask_lt", [](thread_view t) { return lane_bit(t) - 1; }},
      {"%lanemask_le", [](thread_view t) { return 2 * lane_bit(t) - 1; }},
      {"%lanemask_ge", [](thread_view t) { return 0 - lane_bit(t); }},
      {"%lanemask_gt", [](thread_view t) { return 0 - 2 * lane_bit(t); }},
      {"%smid", [](thread_view) -> u64 { return detail::sm_id(); }},
      {"%nsmid",
       [](thread_view) -> u64 {
         const options& device = detail::scheduler::instance().settings();
         return device.resident_blocks / device.blocks_per_sm;
       }},
      {"%gridid", [](thread_view t) { return t.self.owner.grid->number; }},
      {"%cluster_ctarank", [](thread_view t) -> u64 { return t.self.owner.cluster_rank; }},
      {"%cluster_nctarank", [](thread_view t) -> u64 { return t.self.owner.grid->cluster_blocks; }},
      {"%is_explicit_cluster", [](thread_view t) -> u64 { return t.launch.has_clusters; }},
      {"%dynamic_smem_size", [](thread_view t) { return t.launch.dynamic_shared_bytes; }},
      {"%total_smem_size",
       [](thread_view t) { return t.launch.code.static_shared_bytes() + t.launch.dynamic_shared_bytes; }},
      // Cooperative groups find their scratch memory through these three.
      {"%reserved_smem_offset_1",
       [](thread_view t) { return t.self.owner.cluster_rank * shared_window + reserved_shared_bytes / 4; }},
      {"%envreg1", [](thread_view t) { return reinterpret_cast<u64>(t.launch.grid_workspace) >> 32; }},
      {"%envreg2", [](thread_view t) { return reinterpret_cast<u64>(t.launch.grid_workspace); }},
      {"%clock", read_clock},
      {"%clock64", read_clock},
      {"%clock_hi", [](thread_view t) { return read_clock(t) >> 32; }},
      {"%globaltimer", read_clock},
      {"%globaltimer_lo", read_clock},
      {"%globaltimer_hi", [](thread_view t) { return read_clock(t) >> 32; }}};
  require(readers.count(name) != 0);
  return [to, read = readers.at(name)](frame& f) { f.set(to, read(f.thread)); };
}

/// Between a register and its parts. A register of 128 bits counts as two parts already.
action move(decoder& d) {
  const int width = d.take_type().width;
  if (const std::vector<term>& given = d.at(1).terms; given.size() == 1 && given[0].kind == term::form::name)
    return read_special(d.out(0), given[0].name);
  const std::vector<u32> results = d.outs(0);
  const std::vector<operand> sources = d.ins(1);
  if (results.size() == 1 && sources.size() == 1) return d.pure([](u64 a) { return a; });
  const auto is_count = [&](std::size_t parts) {
    return (parts == 1 || parts == 2 || parts == 4) && width / parts <= 64;
  };
  require(is_count(results.size()) && is_count(sources.size()));
  return [=](frame& f) {
    __extension__ unsigned __int128 all = 0;
    for (std::size_t i = sources.size(); i-- != 0;)
      all = all << (width / sources.size()) | (f[sources[i]] & low_bits(width / sources.size()));
    for (std::size_t i = 0; i < results.size(); ++i)
      f.set(results[i], static_cast<u64>(all >> (i * width / results.size())));
  };
}

bool is_shared(space where) { return where == space::shared || where == space::cluster_shared; }

action convert_address(decoder& d) {
  const bool from_generic = d.take("to");
  const space where = d.take_space();
  require(d.take_integer_type().width == 64 && where != space::generic);
  if (!is_shared(where)) return d.pure([](u64 a) { return a; });
  if (!from_generic) return [to = d.out(0), a = d.in(1)](frame& f) { f.set(to, from_shared(f, f[a])); };
  // The result for an address elsewhere is undefined. It stays near the block's memory, so that an access says how far.
  return [to = d.out(0), a = d.in(1)](frame& f) {
    const u64 own = f.slots[fixed_slot::shared];
    f.set(to, to_shared(f, f[a]).value_or(static_cast<u32>(f[a] - from_shared(f, own) + own)));
  };
}

action is_in_space(decoder& d) {
  const space wanted = d.take_space();
  require(wanted != space::generic && wanted != space::constant);
  return [=, to = d.out(0), a = d.in(1)](frame& f) {
    const space found = space_of(f, f[a]);
    f.set(to, found == wanted || (wanted == space::cluster_shared && found == space::shared) ||
                  (wanted == space::global && found == space::parameter));
  };
}

u64 shared_or_stop(const frame& f, bool is_generic, u64 address) {
  const std::optional<u64> shared = is_generic ? to_shared(f, address) : static_cast<u32>(address);
  if (!shared) stop("asks for the block of an address that is not in shared memory", finding::type::bad_address);
  return *shared;
}

action map_address(decoder& d) {
  const bool is_generic = d.take_space() == space::generic;
  d.take_integer_type();
  return [=, to = d.out(0), a = d.in(1), b = d.in(2)](frame& f) {
    const u64 mapped = f[b] % 256 * shared_window + shared_or_stop(f, is_generic, f[a]) % shared_window;
    f.set(to, is_generic ? from_shared(f, mapped) : mapped);
  };
}

action rank_of_address(decoder& d) {
  const bool is_generic = d.take_space() == space::generic;
  d.take_integer_type();
  return [=, to = d.out(0), a = d.in(1)](frame& f) { f.set(to, shared_or_stop(f, is_generic, f[a]) / shared_window); };
}

}  // namespace

void add_move_opcodes(opcode_table& table) {
  table.insert({{"mov", move},
                {"cvta", convert_address},
                {"isspacep", is_in_space},
                {"mapa", map_address},
                {"getctarank", rank_of_address}});
}

}  // namespace interblock::sim::ptx
