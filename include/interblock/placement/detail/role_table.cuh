// Which block holds which type in its shared memory: what `roles` and `cluster_shared` have in common.
#pragma once

#include <interblock/core/detail/fault.cuh>

#if !defined(__CUDACC_RTC__)
#include <new>
#endif

namespace interblock::detail {

/// Of any GPU that the library is built for. `launch` knows the limit of the one in hand.
inline constexpr usize most_shared_of_a_block = 227 * 1024;

/// What the library keeps in the static shared memory of a block with a role.
struct role_state {
  u32 memory;   // where the role's starts in dynamic shared memory
  u32 inflows;  // where the first lies (transport/mbarrier_list.cuh), or 0; `nobody` if the block is in no cluster
  u32 staying;  // threads that have not left the cluster
};

INTERBLOCK_DEVICE role_state& this_role() {
  __shared__ role_state state;
  return state;
}

template <class T, class... Ts>
inline constexpr int occurrences = (int{standard::is_same_v<T, Ts>} + ...);

/// A run of blocks: so many with the first type, so many with the second, and so on. Their memory lies at the end of
/// dynamic shared memory, before `HeaderBytes`, and leaves the start to the kernel.
template <usize HeaderBytes, class... Ts>
class casting : casting_tag {
  static_assert(sizeof...(Ts) >= 1, "name at least one type");
  static_assert(((occurrences<Ts, Ts...> == 1) && ...), "each role needs a type of its own");
  static_assert(((standard::is_class_v<Ts> && standard::is_default_constructible_v<Ts> &&
                  standard::is_trivially_destructible_v<Ts>) &&
                 ...),
                "a role's memory is a struct with a default constructor and no destructor");

  template <class T>
  static constexpr usize bytes_of = HeaderBytes + alignment_slack(alignof(T)) + round_up(sizeof(T), sizeof(u128));
  static_assert(((bytes_of<Ts> + sizeof(u128) + sizeof(block_state) + sizeof(role_state) <= most_shared_of_a_block) &&
                 ...),
                "a role is too large for an SM: no GPU gives a block more than 227 KB of shared memory");

  static INTERBLOCK_HOST_DEVICE constexpr usize largest() {
    usize most = 0;
    ((most = bytes_of<Ts> > most ? bytes_of<Ts> : most), ...);
    return most;
  }

 public:
  /// What each block adds to its own dynamic shared memory: the largest type, and room to round its own up.
  static constexpr usize shared_bytes = largest() + sizeof(u128);

  /// One block of each type.
  INTERBLOCK_HOST_DEVICE constexpr casting() : counts_{occurrences<Ts, Ts>...} {}

  /// The number of blocks of each type, each at least 1.
  template <class... Counts, standard::enable_if_t<(standard::is_integral_v<Counts> && ...), int> = 0>
  INTERBLOCK_HOST_DEVICE constexpr explicit casting(Counts... counts) : counts_{static_cast<long long>(counts)...} {
    static_assert(sizeof...(Counts) == sizeof...(Ts), "give a number of blocks for each type");
  }

 protected:
  friend struct access;
  static constexpr bool clustered = HeaderBytes != 0;  // only a cluster has a header

  /// The length of the run, or 0 if a count is out of range.
  [[nodiscard]] INTERBLOCK_HOST_DEVICE constexpr u64 blocks() const {
    u64 sum = 0;
    for (const long long count : counts_) {
      if (count < 1 || count > static_cast<long long>(max_blocks)) return 0;
      sum += count;
    }
    return sum;
  }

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

  template <class T>
  [[nodiscard]] static INTERBLOCK_DEVICE T* memory() {
    return reinterpret_cast<T*>(aligned_up<alignof(T)>(last_shared_bytes(largest())));
  }

  /// Calls the body for the type of block `place` of run number `run`, with its memory and its number among the
  /// blocks of that type.
  template <class... Bodies>
  INTERBLOCK_DEVICE void dispatch(u32 run, u32 place, Bodies&... bodies) const {
    static_assert(sizeof...(Bodies) == sizeof...(Ts), "give a body for each type");
    (call_if_mine<Ts>(run, place, bodies), ...);
  }

  /// For one thread. Members without an initialiser, such as arrays, cost nothing.
  INTERBLOCK_DEVICE void construct(u32 place) const {
    const maker make{};
    this_role().inflows = clustered ? 0 : nobody;
    (call_if_mine<Ts>(0, place, make), ...);
  }

 private:
  struct maker {
    template <class T>
    INTERBLOCK_DEVICE void operator()(T& mine, int /*index*/) const {
      this_role().memory = static_cast<u32>(reinterpret_cast<u8*>(&mine) - platform::dynamic_shared());
      ::new (static_cast<void*>(&mine)) T;
    }
  };

  template <class T, class Body>
  INTERBLOCK_DEVICE void call_if_mine(u32 run, u32 place, Body& body) const {
    const part own = part_of<T>();
    if (sizeof...(Ts) == 1 || place - own.first < own.count) {
      body(*memory<T>(), static_cast<int>(run * own.count + place - own.first));
    }
  }

  long long counts_[sizeof...(Ts)];
};

}  // namespace interblock::detail
