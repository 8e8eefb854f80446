// What the handles of all objects in a workspace have in common.
#pragma once

#include <interblock/core/detail/chaos.cuh>
#include <interblock/core/detail/group_scope.cuh>
#include <interblock/core/detail/values.cuh>
#include <interblock/core/layout.cuh>
#include <interblock/core/ordering.cuh>

namespace interblock::detail {

/// The base of every handle that `layout::add` returns. A primitive derives from it, befriends `layout`, and gives a
/// static `footprint(count)` that says how many bytes it needs.
class object {
 protected:
  // A handle lies outside `detail`, and needs these names often.
  using form = detail::form;
  using u32 = detail::u32;
  using u64 = detail::u64;
  using usize = detail::usize;

  friend struct access;

  INTERBLOCK_HOST_DEVICE constexpr explicit object(placement where) : view_(where) {}
  [[nodiscard]] INTERBLOCK_HOST_DEVICE constexpr launch_needs needs() const { return {nullptr, &view_}; }

  /// The object's bytes that keep their values from launch to launch.
  template <class Word, class Group>
  [[nodiscard]] INTERBLOCK_DEVICE Word* persistent(const Group& group) const {
    return access::view(group).template persistent<Word>(view_.persistent);
  }

  /// The object's bytes that each launch finds zeroed.
  template <class Word, class Group>
  [[nodiscard]] INTERBLOCK_DEVICE Word* zeroed(const Group& group) const {
    return access::view(group).template zeroed<Word>(view_.zeroed);
  }

  template <class Group>
  [[nodiscard]] static INTERBLOCK_DEVICE u64 epoch(const Group& group) {
    return access::view(group).epoch;
  }

  /// Whether the object is one of the group's workspace, and has an element `i`. Fails the launch if not.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool has(const Group& group, usize i) const {
    // This part depends only on the kernel's arguments, which leaves one comparison for each call.
    const bool is_own = access::view(group).workspace.objects.contain(view_);
    return require(group, i < (is_own ? size() : 0),
                   fault(is_own ? fault_kind::out_of_range : fault_kind::foreign_workspace, {}, i, size()));
  }

  /// Whether all blocks of the launch run at once. Fails the launch if not.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool is_resident(const Group& group) const {
    return require(group, !access::view(group).workspace.lacks_residency, fault(fault_kind::not_resident, {}, 0));
  }

  /// Describes a fault on element `i`.
  [[nodiscard]] INTERBLOCK_DEVICE fault_site fault(fault_kind kind, fault_code code, usize i, u64 wanted = 0,
                                                   u64 seen = 0) const {
    return {kind, code, view_.object, i, wanted, seen};
  }

  /// Describes a wait for element `i`.
  [[nodiscard]] INTERBLOCK_DEVICE fault_site stall(fault_code code, usize i, u64 wanted, u64 seen,
                                                   u32 expected_rank = nobody) const {
    return {fault_kind::stalled, code, view_.object, i, wanted, seen, expected_rank};
  }

 public:
  /// The number of elements.
  [[nodiscard]] INTERBLOCK_HOST_DEVICE constexpr usize size() const { return view_.count; }

 private:
  placement view_;
};

}  // namespace interblock::detail
