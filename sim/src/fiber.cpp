#include "fiber.hpp"

#include <sys/mman.h>

#include <new>
#include <vector>

namespace interblock::sim::detail {
namespace {

constexpr std::size_t page = 4096;

/// Stacks are kept for reuse, and only the pages that a thread touches take memory.
struct stack_pool {
  // A guard page splits a mapping in two, and Linux allows a process 65,530 mappings by default.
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

}  // namespace

fiber::fiber(void (*body)()) : stack_(pool().take()) {
  // Tops that lie a power of two apart would all compete for the same cache sets.
  const std::size_t stagger = reinterpret_cast<std::size_t>(stack_) / stack_bytes % 16 * 256;
  boost::context::stack_context context;
  context.size = stack_bytes - page - stagger;
  context.sp = stack_ + stack_bytes - stagger;
  new (&other_side)
      boost::context::fiber{std::allocator_arg, boost::context::preallocated{context.sp, context.size, context},
                            keep_stack{}, [this, body](boost::context::fiber&& scheduler) {
                              other_side = std::move(scheduler);
                              body();
                              return boost::context::fiber{};
                            }};
}

fiber::~fiber() { pool().idle.push_back(stack_); }

}  // namespace interblock::sim::detail
