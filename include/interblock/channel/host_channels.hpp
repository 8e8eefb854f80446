// The host's side of a channel to or from a running kernel.
#pragma once

#include <interblock/channel/host_channels.cuh>
#include <interblock/core/workspace.hpp>

namespace interblock {
namespace detail {

/// What the host's two ends have in common: the memory, and the way to wait for the kernel.
template <class = on_use>
class basic_host_end {
 public:
  basic_host_end(const basic_host_end&) = delete;
  basic_host_end& operator=(const basic_host_end&) = delete;

 protected:
  basic_host_end(const workspace& owner, long long capacity, u32 words, cudaStream_t stream, const std::string& name,
                 const char* kind, const char* awaited)
      : owner_(access::view(owner)), stream_(stream), words_(words) {
    require_within("a channel with a capacity of", {"messages", static_cast<u64>(capacity), 1, most_channel_capacity});
    constexpr usize credit_words = cache_line / sizeof(u128);
    const std::shared_ptr<u128> mapped = make_mapped<u128>(credit_words + (capacity + 1) * words);
    const auto end = std::make_shared<buffer<u64>>(1, stream);
    status_ = &owner_->add_connection(name, kind, awaited, stream, {mapped, end});
    ring_ = {mapped.get() + credit_words, &mapped->low,   end->data(), owner_->log().on_device(),
             static_cast<u32>(capacity),  status_->number};
    host_connection_list<>::of_process().add(*status_);
  }

  ~basic_host_end() { host_connection_list<>::of_process().remove(*status_); }

  /// Two host threads that used an end at once would lose or repeat messages.
  class exclusive_use {
   public:
    explicit exclusive_use(basic_host_end& end) : end_(end) {
      if (end.is_in_use_.exchange(true, std::memory_order_acquire)) {
        fail(errc::invalid_argument, "two host threads use \"", end.status_->name, "\" at once");
      }
    }
    ~exclusive_use() { end_.is_in_use_.store(false, std::memory_order_release); }
    exclusive_use(const exclusive_use&) = delete;
    exclusive_use& operator=(const exclusive_use&) = delete;

   private:
    basic_host_end& end_;
  };

  [[nodiscard]] bool is_closed() const { return !status_->is_open; }

  /// Returns whether the channel was open.
  bool mark_closed() noexcept { return status_->is_open.exchange(false); }

  void advance() noexcept {
    at_.advance(ring_.capacity + 1);
    status_->messages.store(at_.position, std::memory_order_relaxed);
  }

  /// Waits for the stream.
  void clear() {
    check_cuda(cudaMemsetAsync(ring_.end, 0, sizeof *ring_.end, stream_), "zeroing a channel");
    wait_for_stream(stream_);
    std::fill_n(ring_.words, (usize{ring_.capacity} + 1) * words_, u128{});
    *ring_.credit = 0;
    at_ = {};
    ended_ = false;
    status_->is_open = true;
  }

  template <class Ref>
  [[nodiscard]] Ref make_ref() const {
    Ref made{};
    access::view(made) = ring_;
    return made;
  }

  [[nodiscard]] u128* slot() const { return ring_.words + usize{at_.slot} * words_; }

  /// One look.
  template <class Ready>
  bool look(Ready ready) const {
    if (ready()) return true;
    is_running();
    return ready();
  }

  /// Throws the kernel's report, or if the stream is idle, or as `host_wait` does. Counts only time that it ran for.
  template <class Ready>
  void await(const char* what, Ready ready) const {
    constexpr int brief_polls = platform::simulated ? 1 : 1 << 15;
    bool done = ready();
    host_wait waiting{*owner_, stream_, "waits on a channel"};
    while (!done) {
      if (waiting.is_past_deadline()) fail(errc::stalled, "the host has waited for ", what, " until the deadline");
      bool running = true;
      const u64 taken = platform::time_of([&] {
        for (int i = 0; i < brief_polls && !done; ++i) done = ready();
        if (done) return;
        running = is_running();
        done = ready();
      });
      if (!done && !running) {
        fail(errc::stalled, "the host waits for ", what, ", but no kernel is running in the channel's stream; it may ",
             "have ended without close, or not have been launched there");
      }
      if (!done) waiting.pass(taken);
    }
  }

  host_ring ring_{};
  cursor at_;
  bool ended_ = false;  // by the kernel

 private:
  /// Throws if the launch has failed. CUDA promises that a kernel starts only while the host asks about it like this.
  bool is_running() const {
    const cudaError_t status = cudaStreamQuery(stream_);
    if (owner_->log().has_failed()) host_wait{*owner_, stream_, "waits on a channel"}.check();
    if (status != cudaErrorNotReady) check_cuda(status, "running the stream");
    return status == cudaErrorNotReady;
  }

  std::shared_ptr<workspace_state> owner_;
  host_connection* status_ = nullptr;
  std::atomic<bool> is_in_use_{false};
  cudaStream_t stream_;
  u32 words_;
};

using host_end = basic_host_end<>;

}  // namespace detail

/// The host's end of a channel to the kernels that run on `owner` in `stream`, for messages of up to 1,024 bytes. A
/// host thread that uses it while another does is refused. Messages outlast a launch. Destroying it closes it, and its
/// memory goes with `owner`.
template <class T, class Ordering = ordered>
class host_sender : public detail::host_end {
 public:
  /// Errors and reports call it `name`.
  host_sender(const workspace& owner, long long capacity, cudaStream_t stream, const std::string& name = "")
      : detail::host_end(owner, capacity, detail::words_of<T>, stream, name, "host_sender", "a message") {}
  ~host_sender() { close(); }

  [[nodiscard]] from_host<T, Ordering> ref() const noexcept { return make_ref<from_host<T, Ordering>>(); }

  /// Waits for room. Publishes, unless `message_only`: all that the thread wrote before.
  void send(const T& value) {
    const exclusive_use use{*this};
    require_open();
    await("room in a channel", [&] { return has_room(); });
    write(&value, 0);
  }

  [[nodiscard]] bool try_send(const T& value) {
    const exclusive_use use{*this};
    require_open();
    if (!look([&] { return has_room(); })) return false;
    write(&value, 0);
    return true;
  }

  /// The kernel's `receive` fails once it has taken all messages. Never waits.
  void close() noexcept {
    if (mark_closed()) write(nullptr, detail::position::closed);
  }

  /// Closes the channel, waits for the stream, and makes it empty and open. Needed after a fault.
  void reset() { close(), clear(); }

 private:
  void require_open() const {
    if (is_closed()) detail::fail(errc::invalid_argument, "a send after close; reset the channel to use it again");
  }

  [[nodiscard]] bool has_room() const {
    const detail::u32 credit = detail::position::of(detail::platform::load_from_device(ring_.credit));
    return (at_.position - credit) / detail::position::step < ring_.capacity;
  }

  void write(const T* value, detail::u32 flags) noexcept {
    for (detail::u32 w = 0; w < detail::words_of<T>; ++w) {
      const detail::u128 halves = detail::split_tag::pack(value != nullptr ? detail::pieces_of<T>::read(value, w) : 0,
                                                          at_.position | detail::position::filled | flags);
      detail::platform::store_for_device(slot()[w].low, halves.low);  // edge "inbound": publishes to host_wire
      detail::platform::store_for_device(slot()[w].high, halves.high);
    }
    advance();
  }
};

/// The host's end of a channel from such kernels. Otherwise as `host_sender`.
template <class T, class Ordering = ordered>
class host_receiver : public detail::host_end {
 public:
  host_receiver(const workspace& owner, long long capacity, cudaStream_t stream, const std::string& name = "")
      : detail::host_end(owner, capacity, detail::words_of<T>, stream, name, "host_receiver", "room") {}
  ~host_receiver() { close(); }

  [[nodiscard]] to_host<T, Ordering> ref() const noexcept { return make_ref<to_host<T, Ordering>>(); }

  /// Waits for the next message. Returns none once the kernel has closed the channel and it is empty.
  /// Sees, unless `message_only`: what the sender's group wrote before.
  [[nodiscard]] std::optional<T> receive() {
    const exclusive_use use{*this};
    std::optional<T> message;
    await("a message", [&] { return take(message); });
    return message;
  }

  [[nodiscard]] std::optional<T> try_receive() {
    const exclusive_use use{*this};
    std::optional<T> message;
    look([&] { return take(message); });
    return message;
  }

  /// Whether a call has found the channel closed and empty.
  [[nodiscard]] bool ended() const noexcept { return ended_; }

  /// The kernel's sends fail, at the latest once the channel is full. What it has sent can still be received.
  void close() noexcept {
    mark_closed();
    give_credit();
  }

  void reset() { close(), clear(); }

 private:
  void give_credit() const noexcept {
    detail::platform::store_for_device(*ring_.credit, at_.position | (is_closed() ? detail::position::closed : 0));
  }

  /// Whether the next message, or the end, has come.
  bool take(std::optional<T>& message) {
    std::aligned_storage_t<sizeof(T), alignof(T)> bytes;  // T may lack a constructor
    detail::u64 differences = 0;
    for (detail::u32 w = 0; w < detail::words_of<T>; ++w) {
      // Edge "outbound": receives from host_wire.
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
