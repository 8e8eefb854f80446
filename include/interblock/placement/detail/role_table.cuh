// Which block holds which struct in its shared memory: what `roles` and `cluster_shared` have in common.
#pragma once

#include <interblock/transport/mbarrier_list.cuh>

#if !defined(__CUDACC_RTC__)
#include <new>
#endif

namespace interblock::detail {

/// Of any GPU that the library is built for. `launch` knows the limit of the GPU in hand.
inline constexpr usize most_shared_of_a_block = 227 * 1024;

template <class T, class... Ts>
inline constexpr int occurrences = (int{standard::is_same_v<T, Ts>} + ...);

/// What a launch must provide for `roles` roles with so many blocks each.
INTERBLOCK_HOST_DEVICE constexpr launch_needs needs_of_roles(const long long* counts, usize roles, usize shared_bytes,
                                                             bool in_clusters) {
  launch_needs asked{nullptr, nullptr, shared_bytes, 0, in_clusters};
  for (usize i = 0; i < roles; ++i) {
    if (asked.broken.holds()) asked.broken = {"blocks for a role", static_cast<u64>(counts[i]), 1, max_blocks};
    asked.grid_multiple += counts[i];
  }
  return asked;
}

/// Describes a *run* of blocks: so many with the first type, so many with the second, and so on. In a cluster, `enter`
/// takes `ClusterBytes` of dynamic shared memory before the struct gets its own. For `roles` that number is 0.
template <usize ClusterBytes, class... Ts>
class role_table {
  static_assert(sizeof...(Ts) >= 1, "name at least one type");
  static_assert(((occurrences<Ts, Ts...> == 1) && ...), "each role needs a type of its own");
  static_assert(((standard::is_class_v<Ts> && standard::is_default_constructible_v<Ts> &&
                  standard::is_trivially_destructible_v<Ts>) &&
                 ...),
                "a role's memory is a struct with a default constructor and no destructor");

  static INTERBLOCK_HOST_DEVICE constexpr usize largest() {
    usize most = 0;
    const usize each[] = {alignment_slack(alignof(Ts)) + round_up(sizeof(Ts), sizeof(u128))...};
    for (const usize bytes : each) most = bytes > most ? bytes : most;
    return most;
  }

 public:
  /// What each block adds to its own dynamic shared memory: the largest type, and room to round its own up.
  static constexpr usize shared_bytes = ClusterBytes + largest() + sizeof(u128);
  static_assert(shared_bytes + sizeof(block_state) + sizeof(struct_state) <= most_shared_of_a_block,
                "a role is too large for an SM: no GPU gives a block more than 227 KB of shared memory");

  /// One block of each type.
  INTERBLOCK_HOST_DEVICE constexpr role_table() : counts_{occurrences<Ts, Ts>...} {}

  /// The number of blocks of each type, each at least 1.
  template <class... Counts, standard::enable_if_t<(standard::is_integral_v<Counts> && ...), int> = 0>
  INTERBLOCK_HOST_DEVICE constexpr explicit role_table(Counts... counts) : counts_{static_cast<long long>(counts)...} {
    static_assert(sizeof...(Counts) == sizeof...(Ts), "give a number of blocks for each type");
  }

 protected:
  friend struct access;

  [[nodiscard]] INTERBLOCK_HOST_DEVICE constexpr launch_needs needs() const {
    return needs_of_roles(counts_, sizeof...(Ts), shared_bytes, ClusterBytes != 0);
  }

  /// The length of the run, or 0 if a count is out of range.
  [[nodiscard]] INTERBLOCK_HOST_DEVICE constexpr u64 blocks() const {
    u64 sum = 0;
    for (const long long count : counts_) {
      if (count < 1 || count > static_cast<long long>(max_blocks)) return 0;
      sum += count;
    }
    return sum;
  }

  /// The blocks of a run that hold one type.
  struct part {
    u32 first;
    u32 count;
  };

  template <class T>
  [[nodiscard]] INTERBLOCK_DEVICE part part_of() const {
    static_assert(occurrences<T, Ts...> == 1, "no block holds this type");
    part found{0, 0};
    int role = 0;
    static_cast<void>(
        ((found = {found.first + found.count, static_cast<u32>(counts_[role++])}, standard::is_same_v<T, Ts>) || ...));
    return found;
  }

  /// The block's struct, which lies below the bytes that `enter` has `taken`.
  template <class T>
  [[nodiscard]] static INTERBLOCK_DEVICE T* memory(u32 taken = ClusterBytes) {
    return reinterpret_cast<T*>(aligned_up<alignof(T)>(allocate_shared(taken, largest())));
  }

  /// Calls the body for the type of block `place` of run number `run`, with the block's struct and its number among the
  /// blocks of that type.
  template <class... Bodies>
  INTERBLOCK_DEVICE void dispatch(u32 taken, u32 run, u32 place, Bodies&... bodies) const {
    static_assert(sizeof...(Bodies) == sizeof...(Ts), "give a body for each type");
    (call_if_mine<Ts>(taken, run, place, bodies), ...);
  }

  /// One thread default-initialises the block's struct. Members without an initialiser, such as arrays, cost nothing.
  INTERBLOCK_DEVICE void construct(u32 taken, u32 place) const {
    const maker make{};
    this_struct().first_list = ClusterBytes != 0 ? 0 : nobody;
    (call_if_mine<Ts>(taken, 0, place, make), ...);
  }

 private:
  struct maker {
    template <class T>
    INTERBLOCK_DEVICE void operator()(T& mine, int /*index*/) const {
      this_struct().offset = static_cast<u32>(reinterpret_cast<u8*>(&mine) - platform::dynamic_shared());
      ::new (static_cast<void*>(&mine)) T;
    }
  };

  template <class T, class Body>
  INTERBLOCK_DEVICE void call_if_mine(u32 taken, u32 run, u32 place, Body& body) const {
    const part own = part_of<T>();
    if (sizeof...(Ts) == 1 || place - own.first < own.count)
      body(*memory<T>(taken), static_cast<int>(run * own.count + place - own.first));
  }

  long long counts_[sizeof...(Ts)];
};

}  // namespace interblock::detail
