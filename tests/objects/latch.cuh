// The primitive of docs/internals/adding-a-primitive.md. It shows that a new one needs no change to the lower layers.
#pragma once

#include <interblock/core/detail/object.cuh>
#include <interblock/report/detail/interpreter.hpp>

namespace interblock {
namespace detail {

enum class latch_fault : u32 { closed = first_code("latches") };

inline void explain_latch(latch_fault /*closed*/, fault_record& record) {
  record.say("waits for ", record.element(), " to open");
}
inline const interpreter latch_interpreter{latch_fault::closed, explain_latch};

}  // namespace detail

class latches : public detail::object {
 public:
  /// Opens latch `i`. Waits for no other group. Publishes: all that the group wrote before.
  template <class Group>
  INTERBLOCK_DEVICE void open(const Group& group, usize i) const {
    detail::note_call(group, "latches::open", i);
    group.sync();
    if (group.thread_rank() != 0 || !has(group, i)) return;
    detail::chaos_delay(epoch(group), i);
    detail::platform::fence_release();  // edge "opened": publishes to wait()
    detail::platform::store_relaxed(zeroed<u32>(group) + i, 1);
    detail::show_progress(group);
  }

  /// Waits until latch `i` is open.
  /// Progress: the opener has a lower rank or ticket. Sees: what its group wrote before.
  template <class Group>
  INTERBLOCK_DEVICE auto wait(const Group& group, usize i) const {
    detail::note_call(group, "latches::wait", i);
    bool ok = true;
    if (group.thread_rank() == 0) {
      const auto ready = [&] { return detail::platform::load_relaxed(zeroed<u32>(group) + i) != 0; };
      const auto describe = [&] { return stall(detail::latch_fault::closed, i, 1, 0); };
      ok = has(group, i) && detail::wait_in_thread(group, ready, describe);
      detail::platform::fence_acquire();  // edge "opened": receives from open()
    }
    return detail::delivered<Group>(outcome<void>{detail::conclude(group, ok)});
  }

 private:
  friend class layout;
  using object::object;

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(usize count) {
    return {"latches", /*variant=*/0, /*persistent=*/0, /*zeroed=*/count * sizeof(u32)};
  }
};

}  // namespace interblock
