// The two ends of every kind of channel.
//
// These classes check that the calls come in a valid order, and the sender waits for room. The protocol moves the
// messages. Its sender has these functions, which all threads of the group call:
//
//     acquire_slots()           (first thread only) has read new credit, and is about to fill the slots that it frees
//     write_if(wanted, value)   writes the first thread's value into the next slot, if that is wanted
//     finish_write()            follows such a write, once the whole group knows that it took place
//     copy_from(source)         sends a message from memory, after a barrier
//     hold_place()              returns the memory for `claim`
//     send_place()              sends that memory, after a barrier
//     write_close()             ends the stream, after a barrier
//
// A sender that `holds_back` messages also has the first three of these, and one that `has_bulk_loads` the fourth:
//
//     before_copy(source, ...)  precedes the barrier before either copy
//     copy_async(source)        as `copy_from`, but it may leave the copy running, and hold the message back
//     flush()                   completes and sends the messages that are held back
//     load_in_bulk(tile)        starts bulk copies into the claimed place, for which the receiver waits
//     finish_copies()           the first thread waits for copies of either kind, which must not outlive the block
//
// The receiver has these:
//
//     read<Form>()              returns the next message in registers
//     copy_to<Form>(target)     copies the next message to memory
//     hold_place<Form>()        returns the memory for `peek`
//     free_place()              gives that memory back
#pragma once

#include <interblock/channel/detail/copies.cuh>
#include <interblock/channel/detail/ends.cuh>

namespace interblock {

/// The sending end of a channel of `T`, which a `Group` holds. A channel's `sender` returns it, and chooses the last
/// two arguments. Keep the end in an `auto` variable and pass it by reference, since it cannot be copied. An end that
/// goes out of scope does not close its channel.
///
/// All threads of the group make each call together. If a wait gives up, a whole block ends. For a smaller group the
/// call fails, and so do all later calls on that end. So the `Result` of a send is `void` for a whole block, and
/// `outcome<void>` for a smaller group. The host may close a channel too, so a send to the host returns a `bool` to
/// every kind of group.
///
/// A thread that is no member of a `warps_group` may declare an end for that group, so that the end can last through a
/// loop of the whole block. Such a thread opens nothing, and must make no call on its end.
///
/// Progress: the receiver runs, and takes a message in the end.
template <class T, class Group, class Protocol,
          class Result = detail::standard::conditional_t<detail::is_block<Group>, void, outcome<void>>>
class channel_sender : protected Protocol::template sender<Group> {
  using end = typename Protocol::template sender<Group>;
  using call_status = detail::call_status;
  using form = detail::form;
  using state = detail::end_state;
  using end::group_;
  static constexpr bool can_fill = decltype(end::transport_)::reach == detail::scope::block;

 public:
  /// Opens the end. Only a channel's `sender` has the `transport` that this needs.
  template <class Transport>
  INTERBLOCK_DEVICE channel_sender(const Group& group, const Transport& transport) : end(group, transport) {}

  /// After a `send_async` with no `flush` or `close` behind it, this is a `flush`, and so a call of the whole group.
  INTERBLOCK_DEVICE ~channel_sender() {
    if constexpr (end::holds_back) {
      if (needs_flush_) {
        detail::note_call(group_, "the end of a sender's scope");
        end::flush();
        detail::count_votes(group_, false);  // so threads that are in another send find that these have left
      }
    }
    if constexpr (can_fill) {
      // To leave a launch that has failed is no misuse.
      if (needs_commit_ && end::leads() && !detail::is_aborted(detail::access::view(group_).workspace))
        end::transport_.refuse(group_, detail::channel_fault::never_committed);
      end::finish_copies();
    }
  }

  /// Waits for room, and sends the `value` of the group's first thread.
  /// Publishes, unless `message_only`: all that the group wrote before.
  INTERBLOCK_DEVICE Result send(const T& value) { return Result(outcome<void>{put<form::waiting>(value)}); }
  /// As `send`, but it looks once, and returns false if the channel is full.
  [[nodiscard]] INTERBLOCK_DEVICE bool try_send(const T& value) { return put<form::trying>(value); }

  /// As `send`, for a value in shared or global memory, which all threads of the group copy together. A large message
  /// of `channels` may leave shared memory by a bulk copy, whose fences and wait are part of the call. The source may
  /// change as soon as the call returns.
  INTERBLOCK_DEVICE Result send_from(const T* source) { return Result(outcome<void>{put_from<form::waiting>(source)}); }
  /// As `send_from`, but it looks once, and returns false if the channel is full.
  [[nodiscard]] INTERBLOCK_DEVICE bool try_send_from(const T* source) { return put_from<form::trying>(source); }

  /// As `send_from`, but faster for a run of large messages of `channels`. The copy may go on after the call, so leave
  /// the source alone until the end's next send, `flush`, `close` or destruction. The end may also hold the message
  /// back, until `flush`, `close`, another kind of send, its own wait for room, or its destruction.
  INTERBLOCK_DEVICE Result send_async(const T* source) {
    return Result(outcome<void>{put_from<form::waiting, /*Async=*/true>(source)});
  }

  /// Lets the receiver have all messages of `send_async`, and frees their sources. Call it before any other wait that
  /// may depend on the receiver, a send on another channel too. Waits for no other group.
  INTERBLOCK_DEVICE void flush() {
    detail::note_call(group_, "flush");
    flush_together();
  }

  /// Waits for room, and returns the place of the next message, or null if the wait gave up. Any threads of the group
  /// fill that place, by ordinary writes or by bulk copies that are complete before `commit`. A channel to the host has
  /// no such places.
  [[nodiscard]] INTERBLOCK_DEVICE T* claim() { return has_room<form::waiting>("claim") ? end::hold_place() : nullptr; }
  /// As `claim`, but it looks once, and returns null if the channel is full.
  [[nodiscard]] INTERBLOCK_DEVICE T* try_claim() {
    return has_room<form::trying>("claim") ? end::hold_place() : nullptr;
  }

  /// For a `block_channel`, between `claim` and `commit`: copies a tile from global memory into the claimed place. The
  /// arguments are those of `cudaMemcpy2D`, in bytes. If all are multiples of 16, then from sm_90 on the copy runs on
  /// behind `commit`, and the receivers wait for it. The source must not change until they have the message.
  INTERBLOCK_DEVICE void fill_async(void* to, detail::usize to_pitch, const void* from, detail::usize from_pitch,
                                    detail::u32 row_bytes, detail::u32 rows) {
    static_assert(can_fill, "only a block_channel has fill_async");
    detail::note_call(group_, "fill_async");
    const detail::tile_copy tile{
        static_cast<detail::u8*>(to), to_pitch, static_cast<const detail::u8*>(from), from_pitch, row_bytes, rows};
    if (!change_state(state::holding, state::holding)) return;
    needs_commit_ = true;
    if (rows == 0 || row_bytes == 0) return;
    detail::require_common(group_, from, tile.hash());
    detail::require_whole(group_);  // its writes to the source are over
    if (INTERBLOCK_UNLIKELY(!tile.lies_in(end::transport_.place(group_, end::at_.slot), sizeof(T)))) {
      if (end::leads()) end::transport_.refuse(group_, detail::channel_fault::outside_place);
      before_failing();
      end::template fail<form::waiting>(call_status::failed);
      return;
    }
    if (!tile.has_units<detail::u128>()) return tile.copy_in_units<detail::u8>(group_);
    if constexpr (end::has_bulk_loads) {
      if (detail::platform::is_global(from)) return end::load_in_bulk(tile);
    }
    tile.copy_in_units<detail::u128>(group_);
  }

  /// Sends the claimed message. Waits for no other group, and publishes as `send` does.
  INTERBLOCK_DEVICE void commit() {
    detail::note_call(group_, "commit");
    needs_commit_ = false;
    if (!change_state(state::holding, state::ready)) return;
    if constexpr (end::holds_back) end::finish_copies();  // the barrier then frees the source of a `send_async`
    detail::require_whole(group_);
    end::send_place();
  }

  /// Ends the stream, behind the messages that are under way. Never waits, and publishes as `send` does. Closing again
  /// does nothing.
  INTERBLOCK_DEVICE void close() {
    detail::note_call(group_, "close");
    if (end::state_ == state::closed) return group_.sync();
    if (!change_state(state::ready, state::closed)) return;
    flush_together();
    end::write_close();
  }

 private:
  /// A whole block ends inside a call that fails, and runs no destructor. A smaller group may go on to change the
  /// source of a `send_async`.
  INTERBLOCK_DEVICE void before_failing() {
    if constexpr (detail::is_block<Group> || end::holds_back) end::finish_copies();
  }

  INTERBLOCK_DEVICE bool change_state(state needed, state next) {
    return end::change_state(needed, next, [this] { before_failing(); });
  }

  INTERBLOCK_DEVICE void flush_together() {
    if constexpr (end::holds_back) end::flush();
    group_.sync();
    needs_flush_ = false;
  }

  /// One thread's part of the wait for room. All but the first thread pass at once.
  template <form Form>
  INTERBLOCK_DEVICE call_status find_room() {
    if (INTERBLOCK_LIKELY(end::has_credit())) return call_status::done;
    if constexpr (end::holds_back) end::flush();
    const call_status mine = end::template wait_for_credit<Form>();
    if (mine == call_status::done) end::acquire_slots();
    if (Form == form::waiting && mine != call_status::done) before_failing();
    return mine;
  }

  /// Starts the `call` with that name by waiting for room. Ends with a barrier.
  template <form Form>
  INTERBLOCK_DEVICE bool has_room(const char* call) {
    detail::note_call(group_, call);
    return end::template all_done<Form>(find_room<Form>());
  }

  /// Fast path: ptxas lays code out in program order, so the wait for room would stand between a message that has just
  /// come and the reply to it. A sender that has credit therefore uses a copy of the writes that precedes the wait.
  INTERBLOCK_DEVICE bool write_before_waiting(const T& value) {
    const bool has_credit = end::has_credit();
    end::write_if(has_credit, value);
    return has_credit;
  }

  /// The first thread sends without waiting for the others, and the group learns afterwards how that went.
  template <form Form>
  INTERBLOCK_DEVICE bool put(const T& value) {
    static_assert(sizeof(detail::storage<T>) == sizeof(T));  // brings its checks
    detail::note_call(group_, "send");
    if constexpr (Protocol::publishes) group_.sync();
    call_status mine = call_status::done;
    if (!end::has_fast_paths || INTERBLOCK_UNLIKELY(!write_before_waiting(value))) {
      mine = find_room<Form>();
      if (mine == call_status::done) end::write_if(true, value);
    }
    if (!end::template all_done<Form>(mine)) return false;
    end::finish_write();
    return true;
  }

  template <form Form, bool Async = false>
  INTERBLOCK_DEVICE bool put_from(const T* source) {
    if constexpr (end::holds_back) end::before_copy(source, Async);
    if (!has_room<Form>(Async ? "send_async" : "send_from")) return false;
    detail::require_common(group_, source);
    if constexpr (Async && end::holds_back) {
      end::copy_async(source);
      needs_flush_ = true;
    } else {
      end::copy_from(source);
    }
    return true;
  }

  // The same in all threads of the group.
  bool needs_flush_ = false;
  bool needs_commit_ = false;
};

/// The receiving end of a channel of `T`, which a `Group` holds. A channel's `receiver` returns it, and chooses the
/// `Protocol`. Keep the end in an `auto` variable and pass it by reference, since it cannot be copied.
///
/// All threads of the group make each call together. A call that waits fails once the channel is closed and empty. If a
/// wait gives up, a whole block ends. For a smaller group the call fails, as do all later calls on that end, and
/// `ended()` stays false.
///
/// A thread that is no member of a `warps_group` may declare an end for that group, so that the end can last through a
/// loop of the whole block. Such a thread opens nothing, and must make no call on its end.
///
/// Progress: the sender runs, and sends or closes in the end.
template <class T, class Group, class Protocol>
class channel_receiver : protected Protocol::template receiver<Group> {
  using end = typename Protocol::template receiver<Group>;
  using form = detail::form;

 public:
  /// Opens the end. Only a channel's `receiver` has the `transport` that this needs.
  template <class Transport>
  INTERBLOCK_DEVICE channel_receiver(const Group& group, const Transport& transport) : end(group, transport) {}

  /// Waits for the next message, and returns it to every thread of the group.
  /// Sees, unless `message_only`: what the sender's group wrote before it sent that message, or closed the channel.
  INTERBLOCK_DEVICE outcome<T> receive() { return start("receive").template read<form::waiting>(); }
  /// As `receive`, but it looks once, and is false if no message has come.
  INTERBLOCK_DEVICE outcome<T> try_receive() { return start("receive").template read<form::trying>(); }

  /// As `receive`, into shared or global memory, where all threads of the group can then read the message. If it
  /// returns false, `*target` may have been overwritten.
  [[nodiscard]] INTERBLOCK_DEVICE bool receive_into(T* target) {
    return start_into(target).template copy_to<form::waiting>(target);
  }
  /// As `receive_into`, but it looks once, and returns false if no message has come.
  [[nodiscard]] INTERBLOCK_DEVICE bool try_receive_into(T* target) {
    return start_into(target).template copy_to<form::trying>(target);
  }

  /// Waits for the next message, and returns its place, or null if the call fails. Any threads of the group read that
  /// place, by ordinary loads or by bulk copies that are complete before `pop`. A channel from the host has no such
  /// places.
  [[nodiscard]] INTERBLOCK_DEVICE const T* peek() { return start("peek").template hold_place<form::waiting>(); }
  /// As `peek`, but it looks once, and returns null if no message has come.
  [[nodiscard]] INTERBLOCK_DEVICE const T* try_peek() { return start("peek").template hold_place<form::trying>(); }

  /// Gives back the place that `peek` returned. Waits for no other group.
  INTERBLOCK_DEVICE void pop() {
    detail::note_call(end::group_, "pop");
    if (end::change_state(detail::end_state::holding, detail::end_state::ready)) end::free_place();
  }

  /// Whether a call has found the channel closed and empty.
  [[nodiscard]] INTERBLOCK_DEVICE bool ended() const { return end::state_ == detail::end_state::closed; }

 private:
  /// Starts the `call` with that name, and returns the protocol's end.
  INTERBLOCK_DEVICE end& start(const char* call) { return detail::note_call(end::group_, call), *this; }

  INTERBLOCK_DEVICE end& start_into(const T* target) {
    start("receive_into");
    detail::require_common(end::group_, target);
    return *this;
  }
};

}  // namespace interblock
