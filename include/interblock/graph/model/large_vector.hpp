// The vector for a planner's tables, which have an entry for each of up to millions of tasks.
//
// A planner does so little with an entry that the page faults of fresh memory would take most of its time. So a large
// table lies on huge pages, where Linux has them.
#pragma once

#include <sys/mman.h>

#include <new>
#include <vector>

#include <interblock/platform/base.cuh>

namespace interblock::detail {

template <class T>
class huge_page_allocator {
 public:
  using value_type = T;

  huge_page_allocator() = default;
  template <class Other>
  huge_page_allocator(const huge_page_allocator<Other>& /*other*/) noexcept {}  // NOLINT(google-explicit-constructor)

  [[nodiscard]] T* allocate(usize count) {
    if (!is_large(count)) return std::allocator<T>{}.allocate(count);
    const usize bytes = round_up(count * sizeof(T), huge_page);
    void* memory = ::operator new(bytes, std::align_val_t{huge_page});
    madvise(memory, bytes, MADV_HUGEPAGE);  // only advice, so a refusal changes nothing
    return static_cast<T*>(memory);
  }

  void deallocate(T* memory, usize count) noexcept {
    is_large(count) ? ::operator delete(memory, std::align_val_t{huge_page})
                    : std::allocator<T>{}.deallocate(memory, count);
  }

  friend bool operator==(huge_page_allocator /*a*/, huge_page_allocator /*b*/) { return true; }
  friend bool operator!=(huge_page_allocator /*a*/, huge_page_allocator /*b*/) { return false; }

 private:
  static constexpr usize huge_page = usize{2} << 20;

  static bool is_large(usize count) { return count * sizeof(T) >= huge_page / 2; }
};

template <class T>
using large_vector = std::vector<T, huge_page_allocator<T>>;

/// Leaves a new item as it finds it, unless it is given a value.
template <class T>
class unsetting_allocator : public huge_page_allocator<T> {
 public:
  using huge_page_allocator<T>::huge_page_allocator;

  template <class Item>
  void construct(Item* item) noexcept {
    ::new (static_cast<void*>(item)) Item;
  }
};

/// For a table whose entries are written before they are read. Its `resize` touches no memory.
template <class T>
using unset_vector = std::vector<T, unsetting_allocator<T>>;

}  // namespace interblock::detail
