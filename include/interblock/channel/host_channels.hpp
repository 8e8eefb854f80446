// The host's side of a channel to or from a running kernel.
#pragma once

#include <interblock/channel/detail/host_end.hpp>
#include <interblock/channel/host_channels.cuh>

namespace interblock {

/// The host's end of a channel to a kernel, for messages of up to 1,024 bytes. Messages outlast a launch. A host thread
/// that uses the end while another thread does is refused.
template <class T, class Ordering = ordered>
class host_sender : public detail::host_sending_end<> {
 public:
  /// A channel with room for `capacity` messages, to the kernels that run on `owner` in `stream`. The channel's memory
  /// is freed with `owner`. Errors and reports call the channel `name`.
  host_sender(const workspace& owner, long long capacity, cudaStream_t stream, const std::string& name = "")
      : host_sending_end(owner, capacity, detail::words_of<T>, stream, name) {}

  /// The handle that the kernel takes.
  [[nodiscard]] from_host<T, Ordering> ref() const noexcept { return make_ref<from_host<T, Ordering>>(); }

  /// Waits for room, and sends `value`. Throws after `close`, if the kernel fails, or if the stream is idle.
  /// Publishes, unless `message_only`: all that the calling thread wrote before.
  void send(const T& value) { put_value(detail::form::waiting, value); }

  /// As `send`, but it looks once, and returns false if the channel is full.
  [[nodiscard]] bool try_send(const T& value) { return put_value(detail::form::trying, value); }

 private:
  bool put_value(detail::form how, const T& value) {
    detail::u64 pieces[detail::words_of<T>];
    for (detail::u32 w = 0; w < detail::words_of<T>; ++w) pieces[w] = detail::pieces_of<T>::read(&value, w);
    return put(how, pieces);
  }
};

/// The host's end of a channel from a kernel. The limits and rules are those of `host_sender`.
template <class T, class Ordering = ordered>
class host_receiver : public detail::host_receiving_end<> {
 public:
  /// A channel from the kernels that run on `owner` in `stream`. The arguments are those of `host_sender`.
  host_receiver(const workspace& owner, long long capacity, cudaStream_t stream, const std::string& name = "")
      : host_receiving_end(owner, capacity, detail::words_of<T>, stream, name) {}

  /// The handle that the kernel takes.
  [[nodiscard]] to_host<T, Ordering> ref() const noexcept { return make_ref<to_host<T, Ordering>>(); }

  /// Waits for the next message. Returns none once the kernel has closed the channel and the channel is empty. Throws
  /// if the kernel fails, or if the stream is idle.
  /// Sees, unless `message_only`: what the sender's group wrote before.
  [[nodiscard]] std::optional<T> receive() { return get_value(detail::form::waiting); }

  /// As `receive`, but it looks once, and also returns none if no message has come.
  [[nodiscard]] std::optional<T> try_receive() { return get_value(detail::form::trying); }

 private:
  std::optional<T> get_value(detail::form how) {
    detail::u64 pieces[detail::words_of<T>];
    if (!get(how, pieces)) return std::nullopt;
    std::aligned_storage_t<sizeof(T), alignof(T)> bytes;  // T may lack a constructor
    for (detail::u32 w = 0; w < detail::words_of<T>; ++w) detail::pieces_of<T>::write(&bytes, w, pieces[w]);
    return *reinterpret_cast<const T*>(&bytes);
  }
};

}  // namespace interblock
