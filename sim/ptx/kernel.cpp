#include "kernel.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <filesystem>

#include "../engine/allocations.hpp"
#include "../engine/scheduler.hpp"
#include "decoder.hpp"

namespace interblock::sim::ptx {

std::string demangled(std::string_view symbol) {
  const std::string name{symbol};
  int status = 0;
  const std::unique_ptr<char, void (*)(void*)> made{abi::__cxa_demangle(name.c_str(), nullptr, nullptr, &status),
                                                    std::free};
  return made && name.rfind("_Z", 0) == 0 ? made.get() : name;
}

namespace {

/// Whether a file is one of the toolkit's, the system's or Triton's.
bool is_system_file(const std::filesystem::path& path) {
  std::string before, last;
  for (const std::filesystem::path& part : path) {
    const bool is_toolkit = last.rfind("cuda", 0) == 0 || last == "cu13" || last == "usr" || before == "targets";
    if ((part == "include" && is_toolkit) || (part == "language" && last == "triton")) return true;
    before = std::exchange(last, part);
  }
  return false;
}

span allocate(u64 bytes, u64 alignment) {
  constexpr u64 gap = 256;  // in which an access past the end is found
  alignment = std::max(alignment, gap);
  const u64 size = round_up(bytes + gap, alignment);
  const span made{static_cast<char*>(std::aligned_alloc(alignment, size)), bytes};
  if (made.start == nullptr) throw std::bad_alloc{};
  std::memset(made.start, 0, bytes);
  return detail::allocations()[made.start] = {made};
}

void release(void* start) {
  detail::allocations().erase(start);
  std::free(start);
}

/// What cooperative groups expect to find: the size, and the word of the grid's barrier.
std::shared_ptr<void> new_grid_workspace() {
  const span made = allocate(2 * sizeof(u32), sizeof(u64));
  *reinterpret_cast<u32*>(made.start) = made.bytes;
  return {made.start, release};
}

}  // namespace

loaded_module::loaded_module(std::string text) : syntax(std::move(text)) {
  for (const auto& [name, one] : syntax.variables) {
    if (one.where != space::shared && !one.is_extern) memory_[&one] = allocate(one.bytes, one.alignment);
  }
  for (const auto& [one, memory] : memory_) fill(*one);
}

loaded_module::~loaded_module() {
  for (const auto& [one, memory] : memory_) release(memory.start);
}

void loaded_module::fill(const variable& one) const {
  char* at = memory_.at(&one).start;
  for (const auto& [value, mask] : one.initial) {
    const void* base = value.of_variable != nullptr ? memory_of(*value.of_variable).start
                                                    : static_cast<const void*>(value.of_function);
    const u64 bits =
        ((reinterpret_cast<u64>(base) + literal_as(one.element_type, value)) & mask) >> __builtin_ctzll(mask);
    std::memcpy(at, &bits, one.element_type.bytes());
    at += one.element_type.bytes();
  }
}

span loaded_module::memory_of(const variable& one) const {
  const auto found = memory_.find(&one);
  return found != memory_.end() ? found->second : span{};
}

kernel* loaded_module::kernel_named(std::string_view name) {
  const auto found = syntax.functions.find(name);
  if (found == syntax.functions.end() || !found->second.is_kernel || found->second.text.empty()) return nullptr;
  std::unique_ptr<kernel>& made = kernels_[found->first];
  if (!made) made = std::make_unique<kernel>(*this, found->second);
  return made.get();
}

kernel::kernel(const loaded_module& owner, const function& kernel_entry) : entry(kernel_entry), owner_(owner) {
  reach(entry);
  u64 alignment = 16;
  for (const variable* one : shared_variables_) {
    if (one->is_extern) alignment = std::max(alignment, one->alignment);
    if (!one->is_extern)
      dynamic_shared_at_ = (shared_offsets_[one] = round_up(dynamic_shared_at_, one->alignment)) + one->bytes;
  }
  const auto is_dynamic = [](const variable* one) { return one->is_extern; };
  if (std::any_of(shared_variables_.begin(), shared_variables_.end(), is_dynamic))
    dynamic_shared_at_ = round_up(dynamic_shared_at_, alignment);
}

void kernel::reach(const function& one) {
  if (!reached_.insert(&one).second || one.text.empty()) return;
  const auto reach_term = [&](const term& used) {
    if (used.of_function != nullptr && !used.of_function->is_kernel) reach(*used.of_function);
    uses_reserved_shared_ = uses_reserved_shared_ || used.name.rfind("%reserved_smem", 0) == 0;
    if (used.of_variable != nullptr && used.of_variable->where == space::shared &&
        shared_offsets_.emplace(used.of_variable, 0).second)
      shared_variables_.push_back(used.of_variable);
  };
  for (const statement& line : one.body().statements) {
    bool names_callee = false;
    for (const argument& given : line.arguments) {
      for (const term& used : given.terms) reach_term(used), names_callee = names_callee || used.of_function != nullptr;
    }
    if (line.words[0] != "call" || names_callee) continue;
    for (const auto& [name, other] : owner_.syntax.functions) {
      if (!other.is_kernel) reach(other);
    }
  }
}

const routine& kernel::routine_of(const function& callee) {
  routine& made = routines_.try_emplace(&callee, routine{&callee, {}}).first->second;
  if (!made.code.empty()) return made;
  for (const statement& line : callee.body().statements) made.code.push_back(decode(*this, line));
  made.code.push_back({[](frame& f) { f.next = nullptr; },
                       {fixed_slot::zero, 1},
                       made.code.empty() ? nullptr : made.code.back().source});
  return made;
}

const function* kernel::function_at(u64 address) const {
  const auto found = reached_.find(same_bits<const function*>(address));
  return found != reached_.end() && !(*found)->is_kernel ? *found : nullptr;
}

std::optional<operand> kernel::address_of(const variable& one) const {
  if (one.in_frame) return operand{fixed_slot::frame, one.offset};
  if (one.where == space::parameter) return operand{fixed_slot::parameters, one.offset};
  if (one.where == space::shared)
    return operand{fixed_slot::shared, one.is_extern ? dynamic_shared_at_ : shared_offsets_.at(&one)};
  if (one.is_extern) return std::nullopt;
  return operand{fixed_slot::zero, reinterpret_cast<u64>(owner_.memory_of(one).start)};
}

std::string kernel::name() const { return demangled(entry.name); }

void kernel::prepare(detail::kernel_call& call, const void* const* arguments, launch_options options) {
  constexpr u64 alignment = 256;
  const auto launch = std::make_shared<launch_state>(
      launch_state{*this, options, std::vector<u64>((entry.parameter_bytes + alignment) / sizeof(u64) + 1), {}});
  char* const storage = reinterpret_cast<char*>(launch->parameter_storage.data());
  launch->parameters = {storage + (0 - reinterpret_cast<u64>(storage)) % alignment, entry.parameter_bytes};
  for (const variable& one : entry.parameters)
    std::memcpy(launch->parameters.start + one.offset, *arguments++, one.bytes);
  launch->dynamic_shared_bytes = call.shared_bytes;
  launch->has_clusters = entry.required_cluster || call.cluster.x * call.cluster.y * call.cluster.z > 1;
  const std::shared_ptr<void> workspace = call.cooperative ? new_grid_workspace() : nullptr;
  launch->grid_workspace = workspace.get();

  call.kernel = this;
  call.shared_bytes += skipped_shared_bytes + dynamic_shared_at_;
  call.body = [launch, workspace, &code = routine_of(entry)] {
    detail::thread& self = *detail::running;
    self.interpreter = std::make_shared<thread_state>(thread_state{self, *launch});
    thread_state& thread = *static_cast<thread_state*>(self.interpreter.get());
    if (self.number == 0 && show_progress != nullptr) show_progress(*self.owner.grid, launch->code);
    run(code, nullptr, thread, {}, {});
    trigger_next_launch(thread);
  };
}

// A line in a system header is of little use if the program has one of its own on the way there.
std::optional<detail::source_line> find_source_line(const void* code) {
  if (code == nullptr) return std::nullopt;
  const auto& line = *static_cast<const statement*>(code);
  if (line.source == nullptr) return detail::source_line{"PTX (build with -lineinfo)", line.line};
  const auto describe = [&](const location& at) {
    const auto& files = line.owner->owner->files;
    const auto found = files.find(at.file);
    return detail::source_line{found != files.end() ? std::filesystem::path{found->second}.lexically_normal() : "",
                               at.line};
  };
  for (const location* at = line.source; at != nullptr; at = at->inlined_at) {
    if (!is_system_file(describe(*at).first)) return describe(*at);
  }
  return line.owner->is_kernel ? std::optional{describe(*line.source)} : std::nullopt;
}

}  // namespace interblock::sim::ptx
