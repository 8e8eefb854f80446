// A list of plain items that only grows at its end, and whose copies share the items that they have in common.
//
// A plan needs the tasks of its graph for longer than the graph may live, and a copy of them would be large. No list
// ever changes an item that it has, and only the original may use the room behind them. So copies need no lock, also in
// different threads.
#pragma once

#include <algorithm>
#include <memory>
#include <type_traits>
#include <utility>

#include <interblock/graph/model/large_vector.hpp>

namespace interblock::detail {

template <class T>
class append_list {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  append_list() = default;
  append_list(const append_list& other) : items_(other.items_), size_(other.size_), capacity_(other.size_) {}
  append_list(append_list&& other) noexcept { swap(other); }
  append_list& operator=(append_list other) noexcept { return swap(other), *this; }
  ~append_list() = default;

  /// Returns the place of the next `count` items. They belong to the list once `extend` is called.
  T* room_for(usize count) {
    if (INTERBLOCK_UNLIKELY(count > capacity_ - size_)) grow(size_ + count);
    return items_.get() + size_;
  }
  void extend(usize count) noexcept { size_ += count; }
  void push_back(T item) { *room_for(1) = item, extend(1); }

  [[nodiscard]] usize size() const noexcept { return size_; }
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] const T* begin() const noexcept { return items_.get(); }
  [[nodiscard]] const T* end() const noexcept { return begin() + size_; }
  [[nodiscard]] const T& operator[](usize index) const noexcept { return begin()[index]; }

 private:
  void swap(append_list& other) noexcept {
    items_.swap(other.items_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  /// Memory that is never touched costs only addresses, so the list grows in large steps and is seldom copied.
  [[gnu::noinline]] void grow(usize wanted) {
    constexpr usize most_unused = (usize{256} << 20) / sizeof(T);
    constexpr usize small_list = (usize{128} << 10) / sizeof(T);  // its room stays below that of a huge page
    const usize factor = size_ < small_list ? 7 : 255;
    const usize capacity = std::max(wanted, size_ + std::clamp(most_unused, size_, factor * size_));
    const auto release = [capacity](T* items) { huge_page_allocator<T>{}.deallocate(items, capacity); };
    std::shared_ptr<T> items{huge_page_allocator<T>{}.allocate(capacity), release};
    std::uninitialized_copy(begin(), end(), items.get());
    items_ = std::move(items);
    capacity_ = capacity;
  }

  std::shared_ptr<T> items_;
  usize size_ = 0;
  usize capacity_ = 0;
};

}  // namespace interblock::detail
