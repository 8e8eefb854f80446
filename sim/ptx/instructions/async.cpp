// mbarriers, and the copies and stores that complete later.
//
// The engine's operations on an mbarrier are relaxed. One that releases has a fence before it here, and one that
// acquires a fence after it.
#include "../../engine/copies.hpp"
#include "../../engine/mbarriers.hpp"
#include "../../engine/scheduler.hpp"
#include "../addresses.hpp"
#include "accesses.hpp"

namespace interblock::sim::ptx {
namespace {

using detail::engine_call;

char* mbarrier_at(const frame& f, space where, operand address) {
  return reach(f, where, f[address], sizeof(u64), sizeof(u64));
}

/// The state that an arrival returns is opaque to a kernel. Here it is the parity of the phase.
u32 change(const frame& f, char* mbarrier, detail::mbarrier_change what) {
  f.thread.has_stored = true;
  return detail::change_mbarrier(engine_call{}.caller, mbarrier, what, f.thread.self.instruction);
}

action arrive(decoder& d, space where, bool drops) {
  const bool expects = d.take("expect_tx");
  d.take("noComplete");
  const bool releases = d.take_order().value_or(order::release) == order::release;
  const scope reach = d.take_scope().value_or(scope::block);
  const operand number = d.arguments() == 3 ? d.in(2) : operand{fixed_slot::zero, 1};
  return [=, to = d.out(0), address = d.address(1)](frame& f) {
    if (releases) detail::fence(order::release, reach);
    const auto given = static_cast<u32>(f[number]);
    f.set(to, change(f, mbarrier_at(f, where, address),
                     {expects ? 1 : given, expects ? static_cast<int>(given) : 0, drops}));
  };
}

action test_wait(decoder& d, space where) {
  d.take("parity");
  const order ordering = d.take_order().value_or(order::acquire);
  const scope reach = d.take_scope().value_or(scope::block);
  if (d.arguments() == 4) d.in(3);  // how long it may wait
  return [=, to = d.out(0), address = d.address(1), parity = d.in(2)](frame& f) {
    char* mbarrier = mbarrier_at(f, where, address);
    const bool has_ended = detail::poll_phase(engine_call{}.caller, mbarrier, f[parity] & 1, ordering);
    if (has_ended && ordering == order::acquire) detail::fence(order::acquire, reach);
    f.set(to, has_ended);
  };
}

action mbarrier(decoder& d) {
  const space where = d.take_space();
  require(d.take("b64"));
  if (const int form = d.take_one({"arrive", "arrive_drop"}); form >= 0) return arrive(d, where, form == 1);
  if (d.take_one({"test_wait", "try_wait"}) >= 0) return test_wait(d, where);
  const operand address = d.address(0);
  if (d.take("inval")) return [=](frame& f) { note_access(f, mbarrier_at(f, where, address), sizeof(u64), true); };
  const operand number = d.in(1);
  if (d.take("init")) return [=](frame& f) { detail::init_mbarrier(mbarrier_at(f, where, address), f[number]); };
  const int sign = d.need_one({"expect_tx", "complete_tx"}) == 0 ? 1 : -1;
  d.take("relaxed"), d.take_scope();
  return [=](frame& f) { change(f, mbarrier_at(f, where, address), {0, sign * static_cast<int>(f[number])}); };
}

/// The copies are in fact complete, so the arrival is made at once. Without `.noinc` it also raises the count.
action arrive_after_copies(decoder& d) {
  const space where = d.take_space();
  require(d.take("arrive") && d.take("b64"));
  return [=, counts = d.take("noinc"), address = d.address(0)](frame& f) {
    char* word = mbarrier_at(f, where, address);
    detail::await_copies_at(f.thread.self, word);
    if (counts) change(f, word, {1});
  };
}

action copy_to_shared(decoder& d) {
  require(d.take_space() == space::shared && d.take_space() == space::global);
  const bool has_policy = d.take_hints();
  const u64 bytes = d.constant(2);
  require(bytes == 4 || bytes == 8 || bytes == 16);
  const bool has_limit = d.arguments() == (has_policy ? 5 : 4);
  const operand limit = has_limit ? d.in(3) : operand{fixed_slot::zero, bytes};
  const bool is_predicate = has_limit && d.at(3).terms[0].is_predicate;  // that says to ignore the source
  return [=, to = d.address(0), from = d.address(1)](frame& f) {
    const u64 read = is_predicate ? (f.holds(limit) ? 0 : bytes) : static_cast<u32>(f[limit]);
    if (read > bytes) stop("copies more bytes than its copy has", finding::type::bad_address);
    const detail::copy wanted{reach(f, space::shared, f[to], bytes, bytes),
                              read != 0 ? reach(f, space::global, f[from], read, bytes) : nullptr, read, bytes - read};
    detail::start_copy(engine_call{}.caller, wanted, nullptr);
  };
}

action copy_in_bulk(decoder& d) {
  constexpr u64 unit = 16;
  if (d.take("prefetch")) return d.take("L2"), d.take_space(), d.take_hints(), d.address(0), d.in(1), [](frame&) {};
  const space target = d.take_space(), source = d.take_space();
  const bool has_mbarrier = d.need_one({"bulk_group", "mbarrier::complete_tx::bytes"}) == 1;
  const std::optional<operand> blocks = d.take("multicast::cluster") ? std::optional{d.in(4)} : std::nullopt;
  d.take_hints();
  const operand word = has_mbarrier ? d.address(3) : operand{};
  return [=, to = d.address(0), from = d.address(1), size = d.in(2)](frame& f) {
    const u64 bytes = static_cast<u32>(f[size]);
    if (bytes % unit != 0)
      stop("makes a bulk copy of " + std::to_string(bytes) + " bytes, which is no multiple of 16",
           finding::type::bad_address);
    if (bytes == 0) return;
    const auto start = [&](u64 to_address, u64 word_address) {
      const detail::copy wanted{reach(f, target, to_address, bytes, unit), reach(f, source, f[from], bytes, unit),
                                bytes, 0, /*is_bulk=*/true};
      char* at = has_mbarrier ? reach(f, target, word_address, sizeof(u64), sizeof(u64)) : nullptr;
      const engine_call call;
      has_mbarrier ? detail::start_copy_for(call.caller, wanted, at) : detail::start_copy(call.caller, wanted, nullptr);
    };
    if (!blocks) return start(f[to], f[word]);
    for (u64 rank = 0; rank < 16; ++rank) {
      if ((f[*blocks] >> rank & 1) != 0)
        start(rank * shared_window + f[to] % shared_window, rank * shared_window + f[word] % shared_window);
    }
  };
}

action copy(decoder& d) {
  require(d.take("async"));
  if (d.take("mbarrier")) return arrive_after_copies(d);
  const bool is_bulk = d.take("bulk");
  if (d.take("commit_group")) return [=](frame& f) { detail::commit_copies(f.thread.self, is_bulk); };
  if (d.take("wait_all"))
    return [](frame& f) {
      detail::commit_copies(f.thread.self, false), detail::wait_for_copies(f.thread.self, false, 0, false);
    };
  if (d.take("wait_group")) {
    return [=, pending = d.constant(0), only_reads = d.take("read")](frame& f) {
      detail::wait_for_copies(f.thread.self, is_bulk, pending, only_reads);
    };
  }
  return is_bulk ? copy_in_bulk(d) : copy_to_shared(d);
}

}  // namespace

action store_async(decoder& d) {
  d.take("weak");
  require(d.take("mbarrier::complete_tx::bytes"));
  const space where = d.take_space();
  const u64 each = d.take_type().bytes();
  const u64 bytes = each * d.take_vector();
  const std::vector<operand> sources = d.ins(1);
  require(sources.size() * each == bytes && bytes <= sizeof(detail::bits));
  return [=, to = d.address(0), word = d.address(2)](frame& f) {
    detail::bits value;
    for (std::size_t i = 0; i < sources.size(); ++i) {
      const u64 bits = f[sources[i]];
      std::memcpy(reinterpret_cast<char*>(&value) + i * each, &bits, each);
    }
    f.thread.has_stored = true;
    detail::store_async(reach(f, where, f[to], bytes, bytes), value, bytes, mbarrier_at(f, where, word));
  };
}

void add_async_opcodes(opcode_table& table) { table.insert({{"mbarrier", mbarrier}, {"cp", copy}}); }

}  // namespace interblock::sim::ptx
