// The vectors for a planner's tables, which have an entry for each of up to millions of tasks.
//
// A planner does so little with an entry that the page faults of fresh memory would take most of its time. So a large
// table lies on huge pages, where Linux has them.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <vector>

#include <interblock/platform/base.cuh>

namespace interblock::detail {

inline constexpr usize huge_page = usize{2} << 20;

inline bool is_large_table(usize bytes) { return bytes >= huge_page / 2; }

/// This is only advice, so a refusal changes nothing.
inline void ask_for_huge_pages(void* memory, usize bytes) { madvise(memory, bytes, MADV_HUGEPAGE); }

template <class T>
class huge_page_allocator {
 public:
  using value_type = T;

  huge_page_allocator() = default;
  template <class Other>
  huge_page_allocator(const huge_page_allocator<Other>& /*other*/) noexcept {}  // NOLINT(google-explicit-constructor)

  [[nodiscard]] T* allocate(usize count) {
    if (!is_large_table(count * sizeof(T))) return std::allocator<T>{}.allocate(count);
    const usize bytes = round_up(count * sizeof(T), huge_page);
    void* memory = ::operator new(bytes, std::align_val_t{huge_page});
    ask_for_huge_pages(memory, bytes);
    return static_cast<T*>(memory);
  }

  void deallocate(T* memory, usize count) noexcept {
    is_large_table(count * sizeof(T)) ? ::operator delete(memory, std::align_val_t{huge_page})
                                      : std::allocator<T>{}.deallocate(memory, count);
  }

  friend bool operator==(huge_page_allocator /*a*/, huge_page_allocator /*b*/) { return true; }
  friend bool operator!=(huge_page_allocator /*a*/, huge_page_allocator /*b*/) { return false; }
};

template <class T>
using large_vector = std::vector<T, huge_page_allocator<T>>;

/// Takes its memory from `calloc`, which does not clear what the kernel has just cleared.
template <class T>
class zeroed_allocator {
  // calloc aligns to 16 bytes. In clang's device pass, max_align_t says less.
  static_assert(std::is_trivial_v<T> && alignof(T) <= 16);

 public:
  using value_type = T;

  zeroed_allocator() = default;
  template <class Other>
  zeroed_allocator(const zeroed_allocator<Other>& /*other*/) noexcept {}  // NOLINT(google-explicit-constructor)

  /// A large table starts at a huge page. The address of its allocation lies just before it.
  [[nodiscard]] T* allocate(usize count) {
    const bool is_large = is_large_table(count * sizeof(T));
    const usize bytes = is_large ? round_up(count * sizeof(T), huge_page) : count * sizeof(T);
    void* const memory = std::calloc(bytes + (is_large ? huge_page : 0), 1);
    if (memory == nullptr) throw std::bad_alloc{};
    if (!is_large) return static_cast<T*>(memory);
    void* const table = static_cast<u8*>(memory) + (huge_page - reinterpret_cast<std::uintptr_t>(memory) % huge_page);
    static_cast<void**>(table)[-1] = memory;
    ask_for_huge_pages(table, bytes);
    return static_cast<T*>(table);
  }

  void deallocate(T* table, usize count) noexcept {
    std::free(is_large_table(count * sizeof(T)) ? reinterpret_cast<void**>(table)[-1] : table);
  }

  void construct(T* /*item*/) noexcept {}

  friend bool operator==(zeroed_allocator /*a*/, zeroed_allocator /*b*/) { return true; }
  friend bool operator!=(zeroed_allocator /*a*/, zeroed_allocator /*b*/) { return false; }
};

/// A `large_vector` whose `resize` writes nothing. New entries are zero, unless it has shed entries that were not.
template <class T>
using zeroed_vector = std::vector<T, zeroed_allocator<T>>;

}  // namespace interblock::detail
