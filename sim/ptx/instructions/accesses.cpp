// Loads and stores, and the hints about them.
#include "accesses.hpp"

#include "../../engine/allocations.hpp"
#include "../../engine/race_checker.hpp"
#include "../../engine/scheduler.hpp"
#include "../addresses.hpp"

namespace interblock::sim::ptx {
namespace {

using detail::access_path;
using detail::atomic_access;

bool is_with_host(const atomic_access& access) {
  const detail::allocation* found =
      access.thread_scope == scope::system ? detail::allocation_at(access.address) : nullptr;
  return found != nullptr && found->where == detail::allocation::home::host;
}

/// The modifiers of `ld` and `st`.
struct access_form {
  explicit access_form(decoder& d) : element(d.take_type()), elements(d.take_vector()), where(d.take_space()) {
    d.take_hints();
    d.take("weak");
    const bool is_volatile = d.take("volatile");
    ordering = is_volatile ? order::relaxed : d.take_order();
    if (ordering) thread_scope = is_volatile ? scope::system : d.take_scope().value_or(scope::system);
    d.take("mmio");
    require(element.bytes() * elements <= 32);
    part = element.width == 128 ? type{element.kind, 64} : element;
    is_private = where == space::local || where == space::parameter || where == space::constant;
    if (is_private) ordering.reset();
  }

  [[nodiscard]] u64 bytes() const { return element.bytes() * elements; }
  [[nodiscard]] std::size_t parts() const { return bytes() / part.bytes(); }

  [[nodiscard]] atomic_access for_element(const frame& f, const char* memory, int i) const {
    const bool is_whole = elements > 1 && f.thread.launch.options.has_whole_vectors;
    const auto place = !is_whole ? atomic_access::part::alone
                       : i == 0  ? atomic_access::part::first
                                 : atomic_access::part::further;
    return {memory + i * element.bytes(), element.bytes(), *ordering, thread_scope,
            f.thread.self.instruction,    false,           place};
  }

  type element;
  int elements;
  space where;
  std::optional<order> ordering;  // none for an ordinary access
  scope thread_scope = scope::system;
  type part{};  // what one slot holds
  bool is_private;
};

using access_buffer = std::array<char, 32 + sizeof(u64)>;

void note_load(const frame& f, space where, const deferred_load& made) {
  constexpr std::size_t most_deferred = 256;
  f.thread.loads.push_back(made);
  if (where != space::global || f.thread.loads.size() == most_deferred) note_deferred_loads(f, made.source);
}

action load(decoder& d) {
  const bool is_read_only = d.take("nc") || d.source.words[0] == "ldu";
  const access_form form{d};
  const std::vector<u32> results = d.outs(0);
  require(results.size() == form.parts());
  return [=, address = d.address(1), source = &d.source](frame& f) {
    const char* memory = reach(f, form.where, f[address], form.bytes(), form.bytes());
    access_buffer read{};
    for (int i = 0; form.ordering && i < form.elements; ++i) {
      const atomic_access access = form.for_element(f, memory, i);
      const detail::bits value = detail::load(access);
      std::memcpy(&read[i * access.bytes], &value, access.bytes);
      acquire_if_from_host(access);
    }
    if (!form.ordering && !form.is_private)
      note_load(f, form.where, {memory, source, static_cast<u32>(form.bytes()), is_read_only});
    if (!form.ordering) std::memcpy(read.data(), memory, form.bytes());
    for (std::size_t i = 0; i < results.size(); ++i) {
      u64 bits = 0;
      std::memcpy(&bits, &read[i * form.part.bytes()], sizeof bits);
      f.set(results[i], form.part.extended(bits));
    }
  };
}

action store(decoder& d) {
  if (d.take("async")) return store_async(d);
  const access_form form{d};
  const std::vector<operand> sources = d.ins(1);
  require(sources.size() == form.parts() && form.where != space::constant);
  return [=, address = d.address(0)](frame& f) {
    char* memory = reach(f, form.where, f[address], form.bytes(), form.bytes());
    access_buffer written{};
    for (std::size_t i = 0; i < sources.size(); ++i) {
      const u64 bits = f[sources[i]];
      std::memcpy(&written[i * form.part.bytes()], &bits, sizeof bits);
    }
    for (int i = 0; form.ordering && i < form.elements; ++i) {
      const atomic_access access = form.for_element(f, memory, i);
      detail::bits value;
      std::memcpy(static_cast<void*>(&value), &written[i * access.bytes], access.bytes);
      release_if_for_host(access);
      detail::store(access, value);
    }
    if (!form.ordering && !form.is_private) {
      const bool repeats = std::memcmp(memory, written.data(), form.bytes()) == 0 ||
                           (form.where == space::shared && f.thread.launch.options.is_from_triton);
      note_access(f, memory, form.bytes(), true, repeats ? access_path::same_value : access_path::ordinary);
    }
    if (!form.ordering) std::memcpy(memory, written.data(), form.bytes());
    f.thread.has_stored = true;
  };
}

action prefetch(decoder& d) {
  d.take_space(), d.take_one({"L1", "L2", "L2::evict_last", "L2::evict_normal"}), d.address(0);
  return [](frame&) {};
}

action create_policy(decoder& d) {
  while (d.take_one({"fractional", "range", "cvt", "global", "L2", "L2::evict_last", "L2::evict_normal",
                     "L2::evict_first", "L2::evict_unchanged", "b64"}) >= 0) {
  }
  d.at(d.arguments() - 1);
  return [to = d.out(0)](frame& f) { f.set(to, 0); };
}

}  // namespace

void note_access(const frame& f, const void* memory, u64 bytes, bool writes, access_path path) {
  const detail::engine_call call;
  detail::scheduler& device = detail::scheduler::instance();
  // A loop that waits with an ordinary load must let the writer run, or the race would never show.
  constexpr u32 accesses_per_preemption = 1 << 6;
  if (++call.caller.plain_accesses % accesses_per_preemption == 0) device.maybe_preempt(call.caller);
  if (f.thread.launch.options.is_checked)
    device.checker->plain_access(call.caller, memory, bytes, writes, nullptr, path);
}

void note_deferred_loads(const frame& f, const statement* effect) {
  for (const deferred_load& made : f.thread.loads) {
    const statement* end = made.source->end_of_uses;
    if (end != nullptr && (effect == nullptr || effect < made.source || effect >= end)) continue;
    f.thread.self.instruction = made.source;
    note_access(f, made.memory, made.bytes, false, made.is_read_only ? access_path::read_only : access_path::ordinary);
  }
  f.thread.loads.clear();
}

void release_if_for_host(const atomic_access& access) {
  if (!is_with_host(access)) return;
  if (detail::causality_order::releases(access.ordering)) detail::fence(order::release, scope::system);
  detail::release_to_host();
}

void acquire_if_from_host(const atomic_access& access) {
  if (!is_with_host(access)) return;
  detail::acquire_from_host();
  if (detail::causality_order::acquires(access.ordering)) detail::fence(order::acquire, scope::system);
}

void add_access_opcodes(opcode_table& table) {
  table.insert({{"ld", load},
                {"ldu", load},
                {"st", store},
                {"prefetch", prefetch},
                {"prefetchu", prefetch},
                {"createpolicy", create_policy}});
}

}  // namespace interblock::sim::ptx
