// Values that are written once in a launch, and read by any block that started later.
#pragma once

#include <interblock/core/chaos.cuh>
#include <interblock/core/tagged.cuh>
#include <interblock/core/wait.cuh>

namespace interblock {

/// Says which block is to write a cell. It changes nothing but the report if the value never comes.
struct from_rank {
  int rank;
};

/// An array of cells of a trivially copyable, default-constructible `T`. Each launch finds them all empty.
/// Takes 16 bytes of workspace for every 8 of `T` in each cell, and 128 more.
template <class T, class Ordering = ordered>
class cells {
  static_assert(::cuda::std::is_trivially_copyable_v<T>, "a cell holds a trivially copyable value");
  static_assert(sizeof(T) <= 1024, "a cell's value lies in every thread's registers; pass more through device memory");

  using parts = detail::pieces<sizeof(T), alignof(T)>;
  static constexpr bool is_ordered = detail::is_ordered<Ordering>::value;
  static constexpr detail::u32 words = parts::count;

 public:
  [[nodiscard]] INTERBLOCK_HOST_DEVICE constexpr detail::usize size() const { return where_.count; }

  /// Fills cell `i` with the `value` of the group's first thread, once in a launch. Waits for no other group.
  /// Publishes, unless `message_only`: all that the group wrote before.
  template <class Group>
  INTERBLOCK_DEVICE void put(const Group& group, detail::usize i, const T& value) const {
    if constexpr (is_ordered) group.sync();
    if (group.thread_rank() != 0 || !detail::in_range(group, where_, i)) return;
    const detail::launch_view& launch = detail::access::view(group);
    if (detail::platform::checks_use && tag_of(detail::platform::load_relaxed(cell(launch, i))) == launch.epoch) {
      return detail::raise(group, {fault_kind::written_twice, where_.object, i});
    }
    detail::chaos_delay(launch.epoch, i);
    if constexpr (is_ordered) detail::platform::fence_release();  // edge "put": publishes to get()
    INTERBLOCK_UNROLL
    for (detail::u32 w = 0; w < words; ++w) {
      detail::platform::store_relaxed(cell(launch, i) + w, detail::tagged(parts::read(&value, w), launch.epoch));
    }
    detail::heartbeat{detail::this_block().entered_at}.beat(pulse(launch));
  }

  /// Waits for cell `i` of this launch and returns its value to every thread of `group`: as a `T` to a whole block,
  /// which ends if the wait gives up, and as an `outcome<T>` to a smaller group.
  /// Progress: the writer has a lower rank, or is another running thread of this block.
  /// Sees, unless `message_only`: what the writer's group wrote before `put`.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE auto get(const Group& group, detail::usize i, from_rank writer = {-1}) const {
    T value;
    if constexpr (Group::whole_block) {
      // Few threads poll, and shared memory takes the value to the others.
      __shared__ detail::u64 staged[words];
      bool ok = detail::in_range(group, where_, i);
      for (detail::u32 w = group.thread_rank(); ok && w < words; w += group.size())
        ok = await(group, i, w, writer, staged[w]);
      detail::settle(group, ok);
      INTERBLOCK_UNROLL
      for (detail::u32 w = 0; w < words; ++w) parts::write(&value, w, staged[w]);
      group.sync();  // before the next `get` writes there
      return value;
    } else {
      bool ok = detail::in_range(group, where_, i);
      for (detail::u32 w = 0; w < words; ++w) {
        detail::u64 piece = 0;
        ok = ok && await(group, i, w, writer, piece);
        parts::write(&value, w, piece);
      }
      return outcome<T>{value, detail::settle(group, ok)};
    }
  }

 private:
  friend class layout;

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(detail::usize count) {
    return {"cells", sizeof(T), detail::cache_line + count * words * sizeof(detail::u128), 0};
  }

  INTERBLOCK_HOST_DEVICE constexpr explicit cells(detail::placement where) : where_(where) {}

  [[nodiscard]] INTERBLOCK_DEVICE detail::u32* pulse(const detail::launch_view& launch) const {
    return launch.kept<detail::u32>(where_.kept);
  }

  [[nodiscard]] INTERBLOCK_DEVICE detail::u128* cell(const detail::launch_view& launch, detail::usize i) const {
    return launch.kept<detail::u128>(where_.kept + detail::cache_line) + i * words;
  }

  template <class Group>
  INTERBLOCK_DEVICE bool await(const Group& group, detail::usize i, detail::u32 w, from_rank writer,
                               detail::u64& piece) const {
    const detail::launch_view& launch = detail::access::view(group);
    detail::chaos_delay(launch.epoch, ~i);
    detail::u128 word;
    const auto ready = [&] {
      return tag_of(word = detail::platform::load_relaxed(cell(launch, i) + w)) == launch.epoch;
    };
    const auto describe = [&] {
      return detail::fault_site{fault_kind::stalled,
                                where_.object,
                                i,
                                launch.epoch,
                                tag_of(word),
                                detail::nobody,
                                static_cast<detail::u32>(writer.rank)};
    };
    if (!detail::wait_until(group, pulse(launch), ready, describe)) return false;
    if constexpr (is_ordered) detail::platform::fence_acquire();  // edge "put": receives from put()
    piece = piece_of(word);
    return true;
  }

  detail::placement where_;
};

}  // namespace interblock
