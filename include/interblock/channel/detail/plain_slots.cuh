// The ends of slots that hold a message as ordinary data, which all protocols have but those of tagged words.
#pragma once

#include <interblock/channel/detail/copies.cuh>
#include <interblock/channel/detail/ends.cuh>
#include <interblock/transport/remote_store.cuh>

namespace interblock::detail {

/// The calls that `channel_sender` needs, for a protocol whose `End` writes its slots by ordinary stores. Its
/// `announce()` tells the receiver of a message that is in its slot, if the caller is the group's first thread.
template <class T, class End>
struct slot_sender : End {
  using End::at_, End::group_, End::leads, End::transport_, End::zero_;
  using End::End;

  INTERBLOCK_DEVICE void write_if(bool wanted, const T& value) {
    if (INTERBLOCK_UNLIKELY(!wanted) || !leads()) return;
    INTERBLOCK_MEMCPY(assume_aligned(transport_.place(group_, at_.slot)), &value, sizeof(T));
    End::announce();
  }

  INTERBLOCK_DEVICE void finish_write() { End::advance(); }

  INTERBLOCK_DEVICE void copy_from(const T* source) {
    copy_together(group_, transport_.place(group_, at_.slot), source, zero_);
    require_whole(group_);
    send_place();
  }

  INTERBLOCK_DEVICE T* hold_place() { return End::hold(at_.slot); }

  INTERBLOCK_DEVICE void send_place() {
    End::announce();
    End::advance();
  }
};

/// The calls that `channel_receiver` needs, for a protocol whose `End` has these functions:
///
///     find_message<Form>()   the group's first thread waits for the next message, or looks once
///     release_slot()         the same thread fences the group's reads, before it gives credit
///
/// If the `End` also `Catches` messages, then its fast paths `catch_message` and `catch_together` precede every wait.
template <class T, class Group, class End, bool Catches = false>
struct slot_receiver : End {
  using End::at_, End::group_, End::leads, End::transport_, End::zero_;
  using End::End;
  static constexpr bool is_alone = standard::is_same_v<Group, thread_group>;

  template <form Form>
  INTERBLOCK_DEVICE outcome<T> read() {
    storage<T> mine;
    const auto wait_and_read = [&] {
      if (!has_message<Form>()) return false;
      read_slot(mine, transport_.place(group_, at_.slot));
      free_place();
      return true;
    };
    bool ok = false;
    if constexpr (Catches && Form == form::waiting && is_alone) {
      ok = End::catch_message(mine, wait_and_read);
    } else {
      ok = wait_and_read();
    }
    return {mine.value, ok};
  }

  template <form Form>
  INTERBLOCK_DEVICE bool copy_to(T* target) {
    if (!has_message<Form>()) return false;
    copy_together(group_, platform::in_register_if_shared(target, zero_), transport_.place(group_, at_.slot), zero_);
    free_place();
    return true;
  }

  template <form Form>
  INTERBLOCK_DEVICE const T* hold_place() {
    return has_message<Form>() ? End::hold(at_.slot) : nullptr;
  }

  INTERBLOCK_DEVICE void free_place() {
    group_.sync();
    if (leads()) End::release_slot();
    End::give_credit();
  }

  /// Ends with a barrier, which passes what the first thread has acquired on to the others.
  template <form Form>
  INTERBLOCK_DEVICE bool has_message() {
    if constexpr (Catches && Form == form::waiting && !is_alone) {
      if (INTERBLOCK_LIKELY(End::catch_together())) return true;
    }
    return End::template may_start<Form>() &&
           End::template all_done<Form>(leads() ? End::template find_message<Form>() : call_status::done);
  }
};

}  // namespace interblock::detail
