// The host's side of a channel to or from a running kernel.
//
// The host follows the protocol of channel/detail/tagged_protocol.cuh. Its accesses are atomic only up to 8 bytes, so
// it reads and writes each tagged word as two halves, in the format `split_tag`.
#pragma once

#include <interblock/channel/detail/host_end.hpp>
#include <interblock/channel/host_channels.cuh>

namespace interblock {

/// The host's end of a channel to a kernel, for messages of up to 1,024 bytes. Messages outlast a launch. A host thread
/// that uses the end while another thread does is refused.
template <class T, class Ordering = ordered>
class host_sender : public detail::host_end {
 public:
  /// A channel with room for `capacity` messages, to the kernels that run on `owner` in `stream`. The channel's memory
  /// is freed with `owner`. Errors and reports call the channel `name`.
  host_sender(const workspace& owner, long long capacity, cudaStream_t stream, const std::string& name = "")
      : detail::host_end(owner, capacity, detail::words_of<T>, stream, name, "host_sender", "a message") {}
  /// Closes the channel.
  ~host_sender() { close(); }

  /// The handle that the kernel takes.
  [[nodiscard]] from_host<T, Ordering> ref() const noexcept { return make_ref<from_host<T, Ordering>>(); }

  /// Waits for room, and sends `value`. Throws after `close`, if the kernel fails, or if the stream is idle.
  /// Publishes, unless `message_only`: all that the calling thread wrote before.
  void send(const T& value) { put(detail::form::waiting, value); }

  /// As `send`, but it looks once, and returns false if the channel is full.
  [[nodiscard]] bool try_send(const T& value) { return put(detail::form::trying, value); }

  /// Ends the stream: the kernel's `receive` fails once the kernel has taken all messages. Never waits.
  void close() noexcept {
    if (mark_closed()) write(nullptr, detail::position::closed);
  }

  /// Closes the channel, waits for the stream, and makes the channel empty and open. Needed after a fault.
  void reset() { close(), clear(); }

 private:
  bool put(detail::form how, const T& value) {
    const auto use = exclusive_use();
    if (is_closed()) detail::fail(errc::invalid_argument, "a send after close; reset the channel to use it again");
    if (!wait_for(how, "room in a channel", [&] { return has_room(); })) return false;
    write(&value, 0);
    return true;
  }

  [[nodiscard]] bool has_room() const {
    const detail::u32 credit = detail::position::of(detail::platform::load_from_device(ring_.credit));
    return (at_.position - credit) / detail::position::step < ring_.capacity;
  }

  /// Writes the next message, or with a null `value` only the tags.
  void write(const T* value, detail::u32 flags) noexcept {
    for (detail::u32 w = 0; w < detail::words_of<T>; ++w) {
      const detail::u128 halves = detail::split_tag::pack(value != nullptr ? detail::pieces_of<T>::read(value, w) : 0,
                                                          at_.position | detail::position::filled | flags);
      detail::platform::store_for_device(slot()[w].low, halves.low);  // edge "sent": publishes to the kernel
      detail::platform::store_for_device(slot()[w].high, halves.high);
    }
    advance();
  }
};

/// The host's end of a channel from a kernel. The limits and rules are those of `host_sender`.
template <class T, class Ordering = ordered>
class host_receiver : public detail::host_end {
 public:
  /// A channel from the kernels that run on `owner` in `stream`. The arguments are those of `host_sender`.
  host_receiver(const workspace& owner, long long capacity, cudaStream_t stream, const std::string& name = "")
      : detail::host_end(owner, capacity, detail::words_of<T>, stream, name, "host_receiver", "room") {}
  /// Closes the channel.
  ~host_receiver() { close(); }

  /// The handle that the kernel takes.
  [[nodiscard]] to_host<T, Ordering> ref() const noexcept { return make_ref<to_host<T, Ordering>>(); }

  /// Waits for the next message. Returns none once the kernel has closed the channel and the channel is empty. Throws
  /// if the kernel fails, or if the stream is idle.
  /// Sees, unless `message_only`: what the sender's group wrote before.
  [[nodiscard]] std::optional<T> receive() { return get(detail::form::waiting); }

  /// As `receive`, but it looks once, and also returns none if no message has come.
  [[nodiscard]] std::optional<T> try_receive() { return get(detail::form::trying); }

  /// Whether a call has found the channel closed and empty.
  [[nodiscard]] bool ended() const noexcept { return ended_; }

  /// Stops the kernel: its sends fail, at the latest once the channel is full. The messages that the kernel has sent
  /// can still be received.
  void close() noexcept {
    mark_closed();
    give_credit();
  }

  /// As `host_sender::reset`.
  void reset() { close(), clear(); }

 private:
  std::optional<T> get(detail::form how) {
    const auto use = exclusive_use();
    std::optional<T> message;
    wait_for(how, "a message", [&] { return take(message); });
    return message;
  }

  void give_credit() const noexcept {
    detail::platform::store_for_device(*ring_.credit, at_.position | (is_closed() ? detail::position::closed : 0));
  }

  /// Polls once. Returns whether the next message, or the end of the stream, has come.
  bool take(std::optional<T>& message) {
    std::aligned_storage_t<sizeof(T), alignof(T)> bytes;  // T may lack a constructor
    detail::u64 differences = 0;
    for (detail::u32 w = 0; w < detail::words_of<T>; ++w) {
      // Edge "sent": receives from the kernel.
      const detail::u128 word{detail::platform::load_from_device(&slot()[w].low),
                              detail::platform::load_from_device(&slot()[w].high)};
      differences = detail::split_tag::tag(word) ^ (at_.position | detail::position::filled);
      if (differences != 0 && differences != detail::position::closed) return false;
      detail::pieces_of<T>::write(&bytes, w, detail::split_tag::piece(word));
    }
    ended_ = differences != 0;
    if (ended_) return true;
    message.emplace(*reinterpret_cast<const T*>(&bytes));
    advance();
    give_credit();
    return true;
  }
};

}  // namespace interblock
