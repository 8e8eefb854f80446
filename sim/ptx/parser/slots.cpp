// A function may have tens of thousands of registers, and each simulated thread would need room for all. But most are
// written and read within one basic block, so the basic blocks can share their slots.
#include <algorithm>
#include <utility>

#include "declarations.hpp"

namespace interblock::sim::ptx {
namespace {

struct register_use {
  static constexpr u32 none = ~0U;

  u32 basic_block = none;  // of its first use
  bool is_kept = false;    // whether a value may outlive that
  bool is_wide = false;
  u32 slot = none;
};

/// Calls `visit(term, basic_block, may_be_result)` for each use of a register. A statement's results come last.
template <class Visit>
void for_each_use(function_body& body, Visit visit) {
  std::vector<bool> starts(body.statements.size() + 1);
  for (const statement& one : body.statements) {
    for (const u32 target : one.targets) starts[target] = true;
  }
  u32 basic_block = 0;
  for (std::size_t i = 0; i < body.statements.size(); ++i) {
    statement& one = body.statements[i];
    basic_block += starts[i] ? 1 : 0;
    const auto visit_term = [&](term& used, bool may_be_result) {
      if (used.kind == term::form::slot || used.kind == term::form::wide_slot) visit(used, basic_block, may_be_result);
    };
    visit_term(one.guard, false);
    for (std::size_t a = one.arguments.size(); a-- != 0;) {
      for (term& used : one.arguments[a].terms)
        visit_term(used, a == 0 && !one.arguments[0].is_address && one.guard.kind == term::form::number);
    }
  }
}

}  // namespace

void assign_slots(function_body& body) {
  std::vector<register_use> uses;
  for_each_use(body, [&](const term& used, u32 basic_block, bool may_be_result) {
    if (uses.size() <= used.slot) uses.resize(used.slot + 1);
    register_use& use = uses[used.slot];
    if (use.basic_block == register_use::none) use = {basic_block, !may_be_result, used.kind == term::form::wide_slot};
    use.is_kept = use.is_kept || use.basic_block != basic_block;
  });
  const auto give_slot = [](register_use& use, u32& next) {
    use.slot = std::exchange(next, next + (use.is_wide ? 2 : 1));
  };
  u32 kept_end = fixed_slot::count;
  for (register_use& use : uses) {
    if (use.is_kept) give_slot(use, kept_end);
  }
  u32 current = 0, next = body.slots = kept_end;
  for_each_use(body, [&](term& used, u32 basic_block, bool /*may_be_result*/) {
    if (std::exchange(current, basic_block) != basic_block) next = kept_end;
    register_use& use = uses[used.slot];
    if (use.slot == register_use::none) give_slot(use, next);
    body.slots = std::max(body.slots, next);
    used.slot = use.slot;
  });
}

}  // namespace interblock::sim::ptx
