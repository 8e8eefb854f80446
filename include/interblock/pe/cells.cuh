// Values that one PE writes for another, once in a launch.
#pragma once

#include <interblock/pe/detail/message.cuh>
#include <interblock/pe/detail/pe_object.cuh>

namespace interblock {

/// As `cells`, between PEs. Each cell exists once for every sender and receiver, so all PEs can put cell `i` to the
/// same PE, and one can put it to all. A `T` has up to 16 MB. One of over 128 bytes is always ordered.
template <class T, class Ordering = ordered>
class pe_cells : public detail::pe_object {
  using message = detail::pe_message<T, Ordering>;

 public:
  /// What `layout::add` takes. It is written as `{count, pes}`.
  struct shape {
    /// `count` cells, for a launch on up to `pes` PEs. Takes integers of any type.
    template <class Count, class Pes>
    INTERBLOCK_HOST_DEVICE constexpr shape(Count count, Pes pes) : count_(count), pes_(pes) {}

   private:
    friend class pe_cells;
    friend class layout;
    usize count_, pes_;
  };

  /// Fills cell `i` of the `receiver` with the `value` of the group's first thread. Waits for no other group.
  /// Publishes, unless `message_only`: all that the group wrote before.
  template <class Group>
  INTERBLOCK_DEVICE void put(const Group& group, usize i, const T& value, to_pe receiver) const {
    static_assert(sizeof(detail::storage<T>) == sizeof(T));  // brings its checks
    detail::note_call(group, "pe_cells::put", i);
    if constexpr (message::publishes) group.sync();
    if (group.thread_rank() == 0) fill(group, own_thread(group), i, &value, receiver.pe);
  }

  /// As `put`, for a value in shared or global memory, which all threads of the group copy together.
  template <class Group>
  INTERBLOCK_DEVICE void put_from(const Group& group, usize i, const T* source, to_pe receiver) const {
    detail::note_call(group, "pe_cells::put_from", i);
    detail::require_common(group, source);
    detail::require_whole(group);
    fill(group, group, i, source, receiver.pe);
    group.sync();  // the source may now change
  }

  /// Waits for what the `sender` puts into cell `i` of this PE, and returns it to every thread of `group`: as a `T` to
  /// a whole block, which ends if the wait gives up, and as an `outcome<T>` to a smaller group.
  /// Progress: the writer runs. All blocks of all PEs do.
  /// Sees, unless `message_only`: what the writer's group wrote before `put`.
  template <class Group>
  INTERBLOCK_NODISCARD INTERBLOCK_DEVICE auto get(const Group& group, usize i, from_pe sender) const {
    return detail::delivered<Group>(fetch<form::waiting>(group, i, sender.pe));
  }

  /// As `get`, but it looks once, and is false if the cell is empty.
  template <class Group>
  INTERBLOCK_DEVICE outcome<T> try_get(const Group& group, usize i, from_pe sender) const {
    return fetch<form::trying>(group, i, sender.pe);
  }

  /// As `get`, into shared or global memory, where all threads of the group can then read the value.
  template <class Group>
  INTERBLOCK_DEVICE auto get_into(const Group& group, usize i, T* target, from_pe sender) const {
    detail::require_common(group, target);
    return detail::delivered<Group>(outcome<void>{collect<form::waiting>(group, group, i, target, sender.pe)});
  }

  /// As `get_into`, but it looks once, and returns false if the cell is empty.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool try_get_into(const Group& group, usize i, T* target, from_pe sender) const {
    detail::require_common(group, target);
    return collect<form::trying>(group, group, i, target, sender.pe);
  }

 private:
  friend class layout;

  // A pair's zeroed bytes are the slot, and the sender's word that finds a second put. Its persistent bytes are the
  // sender's room for staging, and the body.
  static constexpr usize zeroed_bytes = message::slot_bytes + sizeof(detail::u128);
  static constexpr usize persistent_bytes = message::place_bytes + message::body_bytes;

  INTERBLOCK_HOST_DEVICE constexpr pe_cells(detail::placement where, const shape& wanted)
      : pe_object(where, wanted.pes_) {}

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(const shape& wanted) {
    return for_pairs({"pe_cells", sizeof(T), persistent_bytes, zeroed_bytes}, wanted.count_, wanted.pes_);
  }

  [[nodiscard]] INTERBLOCK_DEVICE message cell(const detail::group_base& group, const detail::pe_link& link,
                                               usize at) const {
    return {link, reinterpret_cast<detail::u128*>(zeroed<detail::u8>(group) + at * zeroed_bytes),
            persistent<detail::u8>(group) + at * persistent_bytes + message::place_bytes, 1};
  }

  /// The `writers` are the group, or its first thread. Relaxed: the swap carries no data.
  template <class Group, class Writers>
  INTERBLOCK_DEVICE void fill(const Group& group, const Writers& writers, usize i, const T* source, u32 pe) const {
    if (!has_pair(group, i, pe)) return;
    const detail::pe_link link = link_to(group, pe);
    const message own = cell(group, link, pair(i, pe));
    cell(group, link, pair(i, link.own())).send(writers, source, own.body - message::place_bytes);
    if (group.thread_rank() != 0) return;
    if (detail::platform::exchange_relaxed(&own.slot[message::slot_bytes / sizeof(detail::u128)].low, 1) != 0)
      detail::raise(group, fault(fault_kind::written_twice, detail::pe_fault::filled_twice, i, 0, pe));
    detail::show_progress(group);
  }

  /// The `readers` are the group, or its first thread.
  template <form Form, class Group, class Readers>
  INTERBLOCK_DEVICE bool collect(const Group& group, const Readers& readers, usize i, T* target, u32 pe) const {
    detail::note_call(readers, "pe_cells::get_into", i);
    readers.sync();  // the earlier readers of the target are finished
    const message coming = cell(group, link_to(group, pe), pair(i, pe));
    const auto ready = [&] { return coming.poll(target) == 0; };
    const auto describe = [&] { return stall(detail::pe_fault::empty_cell, i, 0, 0, pe); };
    const bool ok =
        readers.thread_rank() != 0 || (has_pair(group, i, pe) && detail::wait_in_thread<Form>(group, ready, describe));
    if (!detail::conclude<Form>(readers, ok)) return false;
    coming.copy_body(readers, target);
    return true;
  }

  template <form Form, class Group>
  INTERBLOCK_DEVICE outcome<T> fetch(const Group& group, usize i, u32 pe) const {
    detail::note_call(group, "pe_cells::get", i);
    return detail::agree<T, Form>(group, [&](detail::storage<T>& mine) {
      return group.thread_rank() != 0 || collect<Form>(group, own_thread(group), i, &mine.value, pe);
    });
  }
};

}  // namespace interblock
