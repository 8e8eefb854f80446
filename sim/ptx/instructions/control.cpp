// Branches, calls, sleeps and ends.
#include "../../engine/digest.hpp"
#include "../../engine/race_checker.hpp"
#include "../../engine/scheduler.hpp"
#include "../decoder.hpp"
#include "../kernel.hpp"
#include "system_calls.hpp"

namespace interblock::sim::ptx {
namespace {

/// The engine knows a loop that waits by its atomic reads. Any other endless loop would keep the only core, and never
/// be reported. So now and then a loop lets others run, and if it has got nowhere it polls a word that never changes.
void look_at_loop(const frame& f) {
  static const u32 never = 0;
  detail::digest state;
  for (const frame* one = &f; one != nullptr; one = one->caller)
    state.add(one->slots, one->code.source->body().slots * sizeof(u64));
  const bool has_stored = std::exchange(f.thread.has_stored, false);
  const bool repeats = std::exchange(f.thread.last_state, state.value()) == state.value() && !has_stored;
  detail::thread& self = f.thread.self;
  if (show_progress != nullptr) show_progress(*self.owner.grid, f.thread.launch.code);
  if (!repeats || (!self.polled_words.empty() && self.loop != self.instruction && self.repeated_reads != 0))
    return detail::scheduler::instance().maybe_preempt(detail::engine_call{}.caller);
  self.activity = "in a loop that gets nowhere";
  detail::load({&never, sizeof never, order::relaxed, scope::block, self.instruction});
  self.activity = nullptr;
}

void go_to(frame& f, u32 target) {
  constexpr u32 loops_per_look = 1 << 8;
  const instruction* next = f.code.code.data() + target;
  detail::digest path;
  path.add(f.thread.path), path.add(static_cast<u64>(f.next - f.code.code.data()) << 32 | target);
  f.thread.path = path.value();
  if (next < f.next && ++f.thread.loops % loops_per_look == 0) look_at_loop(f);
  f.next = next;
}

action branch(decoder& d) {
  d.take("uni"), d.at(0);
  return [target = d.source.targets[0]](frame& f) { go_to(f, target); };
}

action branch_by_index(decoder& d) {
  require(d.take("idx"));
  d.take("uni"), d.at(1);
  return [index = d.in(0), &targets = d.source.targets](frame& f) {
    if (static_cast<u32>(f[index]) >= targets.size())
      stop("branches past the end of its list of targets", finding::type::trap);
    go_to(f, targets[static_cast<u32>(f[index])]);
  };
}

using variable_list = std::vector<const variable*>;

variable_list list_at(decoder& d, std::size_t& index) {
  variable_list all;
  if (index == d.arguments() || !d.at(index).is_list) return all;
  for (const term& given : d.at(index++).terms) {
    require(given.of_variable != nullptr && given.of_variable->in_frame);
    all.push_back(given.of_variable);
  }
  return all;
}

/// Between a caller's list and the callee's.
void pass(const frame& caller, const variable_list& given, const frame& callee, const std::vector<variable>& declared,
          bool returns) {
  if (given.size() != declared.size()) stop("calls a function that has other parameters", finding::type::trap);
  for (std::size_t i = 0; i < given.size(); ++i) {
    char* outer = caller.memory.start + given[i]->offset;
    char* inner = callee.memory.start + declared[i].offset;
    std::memcpy(returns ? outer : inner, returns ? inner : outer, std::min(given[i]->bytes, declared[i].bytes));
  }
}

void call_system(frame& f, const function& callee, const variable_list& arguments, const variable_list& results) {
  std::array<u64, 5> values{};
  for (std::size_t i = 0; i < std::min(arguments.size(), values.size()); ++i)
    std::memcpy(&values[i], f.memory.start + arguments[i]->offset, std::min<u64>(arguments[i]->bytes, sizeof(u64)));
  const u64 result = system_call(f, callee.name, values);
  if (!results.empty())
    std::memcpy(f.memory.start + results[0]->offset, &result, std::min<u64>(results[0]->bytes, sizeof result));
}

action call(decoder& d) {
  d.take("uni");
  std::size_t index = 0;
  const variable_list results = list_at(d, index);
  const operand address = d.in(index++);
  const variable_list arguments = list_at(d, index);
  if (index < d.arguments()) d.at(index);  // the prototype
  return [=, &code = d.code, &source = d.source](frame& f) {
    const function* callee = code.function_at(f[address]);
    if (callee == nullptr) stop("calls what is no function", finding::type::bad_address);
    if (callee->text.empty()) return call_system(f, *callee, arguments, results);
    detail::race_checker& checker = *detail::scheduler::instance().checker;
    const auto enter = [&](frame& inner) {
      pass(f, arguments, inner, callee->parameters, false), checker.enter_function(f.thread.self, &source);
    };
    const auto leave = [&](frame& inner) {
      checker.leave_function(f.thread.self), pass(f, results, inner, callee->results, true);
    };
    run(code.routine_of(*callee), &f, f.thread, std::ref(enter), std::ref(leave));
  };
}

action sleep(decoder& d) {
  constexpr u32 longest = 1'000'000;
  require(d.take("u32"));
  return [=, time = d.in(0)](frame& f) { detail::sleep(std::min(static_cast<u32>(f[time]), longest)); };
}

action set_registers(decoder& d) {
  d.need_one({"inc", "dec"});
  require(d.take("sync") && d.take("aligned") && d.take("u32"));
  return d.constant(0), [](frame&) {};
}

}  // namespace

void add_control_opcodes(opcode_table& table) {
  table.insert(
      {{"bra", branch}, {"brx", branch_by_index}, {"call", call}, {"nanosleep", sleep}, {"setmaxnreg", set_registers}});
  table["ret"] = [](decoder& d) -> action { return d.take("uni"), [](frame& f) { f.next = nullptr; }; };
  table["exit"] = [](decoder&) -> action {
    return [](frame& f) { trigger_next_launch(f.thread), detail::exit_thread(); };
  };
  table["trap"] = table["brkpt"] = [](decoder&) -> action { return [](frame&) { detail::trap(); }; };
}

}  // namespace interblock::sim::ptx
