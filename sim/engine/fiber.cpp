#include "fiber.hpp"

#include <sys/mman.h>
#include <unwind.h>

#include <cstring>
#include <new>
#include <optional>
#include <vector>

#include "digest.hpp"

namespace interblock::sim::detail {
namespace {

constexpr std::size_t page = 4096;

/// A launch may start millions of threads, so stacks are kept for reuse. Only the pages that a thread touches take
/// memory.
struct stack_pool {
  // A guard page splits a mapping in two, and Linux allows a process 65,530 mappings by default. So only the first
  // stacks get a guard page.
  static constexpr std::size_t most_guards = 16384;
  static constexpr std::size_t stacks_per_mapping = 64;

  std::vector<char*> idle;
  std::size_t made = 0;

  char* take() {
    if (idle.empty()) grow();
    char* stack = idle.back();
    idle.pop_back();
    return stack;
  }

  void grow() {
    void* mapping = mmap(nullptr, stacks_per_mapping * fiber::stack_bytes, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (mapping == MAP_FAILED) throw std::bad_alloc{};
    for (std::size_t i = 0; i < stacks_per_mapping; ++i) {
      idle.push_back(static_cast<char*>(mapping) + i * fiber::stack_bytes);
      if (made++ < most_guards) mprotect(idle.back(), page, PROT_NONE);
    }
  }
};

stack_pool& pool() {
  static auto* const stacks = new stack_pool;  // never destroyed: static objects may launch until the very end
  return *stacks;
}

struct keep_stack {
  void deallocate(boost::context::stack_context& /*stack*/) noexcept {}
};

/// The engine's own frames hold values that differ from call to call, and must stay out of the hash. So this function
/// unwinds the stack up to the caller of the function whose frame holds `local`. It hashes that caller's registers, and
/// the stack from there to `top`.
std::optional<std::uint64_t> digest_callers([[maybe_unused]] const void* local, [[maybe_unused]] const char* top) {
#ifdef __x86_64__
  struct search {
    std::uintptr_t local;
    const char* top;
    std::optional<std::uint64_t> found;
  } wanted{reinterpret_cast<std::uintptr_t>(local), top, {}};
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* data) {
        auto& state = *static_cast<search*>(data);
        const std::uintptr_t stack_pointer = _Unwind_GetCFA(frame);
        if (stack_pointer <= state.local) return _URC_NO_REASON;
        digest all;
        all.add(_Unwind_GetIP(frame));
        // DWARF's numbers for the registers that outlive a call: rbx, rbp and r12 to r15.
        for (const int number : {3, 6, 12, 13, 14, 15}) all.add(_Unwind_GetGR(frame, number));
        const std::size_t bytes = reinterpret_cast<std::uintptr_t>(state.top) - stack_pointer;
        all.add(state.top - bytes, bytes);
        state.found = all.value();
        return _URC_END_OF_STACK;
      },
      &wanted);
  return wanted.found;
#else
  return std::nullopt;
#endif
}

}  // namespace

fiber::fiber(void (*body)()) : stack_(pool().take()) {
  // If the tops of all stacks were a power of two apart, they would compete for the same cache sets. So they are
  // staggered.
  const std::size_t stagger = reinterpret_cast<std::size_t>(stack_) / stack_bytes % 16 * 256;
  boost::context::stack_context context;
  context.size = stack_bytes - page - stagger;
  context.sp = top_ = stack_ + stack_bytes - stagger;
  new (&other_side)
      boost::context::fiber{std::allocator_arg, boost::context::preallocated{context.sp, context.size, context},
                            keep_stack{}, [this, body](boost::context::fiber&& scheduler) {
                              other_side = std::move(scheduler);
                              body();
                              return boost::context::fiber{};
                            }};
}

fiber::~fiber() { pool().idle.push_back(stack_); }

// Only the fiber itself can unwind its stack, so the fiber is resumed just to compute the hash.
std::uint64_t fiber::state() {
  constexpr std::uint32_t calls_to_wipe = 4096;
  wipes_left_ = calls_to_wipe;
  asked_for_state_ = true;
  resume();
  asked_for_state_ = false;
  return state_;
}

void fiber::wipe() {
  --wipes_left_;
  char unused[1024];
  explicit_bzero(unused, sizeof unused);
}

void fiber::report_state() {
  while (asked_for_state_) {
    state_ = digest_callers(call_, top_).value_or(state_ + 1);
    resume();
  }
}

}  // namespace interblock::sim::detail
