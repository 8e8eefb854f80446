// The host's two ends of a channel, without the type of a message: the memory, and the way to wait for the kernel.
//
// The host follows the protocol of channel/detail/tagged_protocol.cuh. Its accesses are atomic only up to 8 bytes, so
// it reads and writes each tagged word as two halves, in the format `split_tag`.
#pragma once

#include <interblock/channel/detail/host_transport.cuh>
#include <interblock/core/workspace.hpp>

namespace interblock::detail {

template <class = on_use>
class basic_host_end {
 public:
  basic_host_end(const basic_host_end&) = delete;
  basic_host_end& operator=(const basic_host_end&) = delete;

 protected:
  /// A message has so many `words`. Reports call the end a `kind`, and say that its kernel waits for the `awaited`.
  basic_host_end(const workspace& owner, long long capacity, u32 words, cudaStream_t stream, const std::string& name,
                 const char* kind, const char* awaited)
      : words_(words), owner_(access::view(owner)), stream_(stream) {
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

  /// Two host threads that used an end at once would lose or repeat messages. So each call that moves a message holds
  /// the result of this function, which throws if another call holds it too.
  [[nodiscard]] auto exclusive_use() {
    if (is_in_use_.exchange(true, std::memory_order_acquire))
      fail(errc::invalid_argument, "two host threads use \"", status_->name, "\" at once");
    const auto release = [](std::atomic<bool>* flag) { flag->store(false, std::memory_order_release); };
    return std::unique_ptr<std::atomic<bool>, decltype(release)>{&is_in_use_, release};
  }

  [[nodiscard]] bool is_closed() const { return !status_->is_open; }

  /// Returns whether the channel was open.
  bool mark_closed() noexcept { return status_->is_open.exchange(false); }

  void advance() noexcept {
    at_.advance(ring_.capacity + 1);
    status_->messages.store(at_.position, std::memory_order_relaxed);
  }

  /// Waits for the stream, and makes the channel empty and open.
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

  /// The words of the next message.
  [[nodiscard]] u128* slot() const { return ring_.words + usize{at_.slot} * words_; }

  /// Waits until `ready` holds. Throws the report if the kernel fails, `errc::stalled` if the stream is idle, and
  /// otherwise as `host_wait` does. Only the time for which this thread has run counts towards the limits.
  ///
  /// The `trying` form looks once, and returns whether `ready` held. The caller may repeat that in a loop, so a look
  /// that fails also asks about the stream.
  template <class Ready>
  bool wait_for(form how, const char* what, Ready ready) const {
    constexpr int brief_polls = platform::simulated ? 1 : 1 << 15;
    bool done = ready();
    if (how == form::trying) return done || (is_running(), ready());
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
    return true;
  }

  u32 words_;  // of a message
  host_ring ring_{};
  cursor at_;
  bool ended_ = false;  // whether the host has received the kernel's `close`

 private:
  /// Throws if the launch has failed. CUDA does not promise that a kernel starts while the host merely polls memory,
  /// but only while the host asks about the stream, as this function does.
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
};

/// A message is given as its pieces of 8 bytes.
template <class OnUse = on_use>
class host_sending_end : public basic_host_end<OnUse> {
 public:
  /// Closes the channel.
  ~host_sending_end() { close(); }

  /// Ends the stream: the kernel's `receive` fails once the kernel has taken all messages. Never waits.
  void close() noexcept {
    if (this->mark_closed()) write(nullptr, position::closed);
  }

  /// Closes the channel, waits for the stream, and makes the channel empty and open. Needed after a fault.
  void reset() { close(), this->clear(); }

 protected:
  /// As that of `host_sender`, for messages of so many `words`.
  host_sending_end(const workspace& owner, long long capacity, u32 words, cudaStream_t stream, const std::string& name)
      : basic_host_end<OnUse>(owner, capacity, words, stream, name, "host_sender", "a message") {}

  /// Returns whether there was room.
  bool put(form how, const u64* pieces) {
    const auto use = this->exclusive_use();
    if (this->is_closed()) fail(errc::invalid_argument, "a send after close; reset the channel to use it again");
    if (!this->wait_for(how, "room in a channel", [&] { return has_room(); })) return false;
    write(pieces, 0);
    return true;
  }

 private:
  [[nodiscard]] bool has_room() const {
    const u32 credit = position::of(platform::load_from_device(this->ring_.credit));
    return (this->at_.position - credit) / position::step < this->ring_.capacity;
  }

  /// Writes the next message, or with null `pieces` only the tags.
  void write(const u64* pieces, u32 flags) noexcept {
    u128* slot = this->slot();
    for (u32 w = 0; w < this->words_; ++w) {
      const u128 halves =
          split_tag::pack(pieces != nullptr ? pieces[w] : 0, this->at_.position | position::filled | flags);
      platform::store_for_device(slot[w].low, halves.low);  // edge "sent": publishes to the kernel
      platform::store_for_device(slot[w].high, halves.high);
    }
    this->advance();
  }
};

/// Likewise.
template <class OnUse = on_use>
class host_receiving_end : public basic_host_end<OnUse> {
 public:
  /// Closes the channel.
  ~host_receiving_end() { close(); }

  /// Whether a call has found the channel closed and empty.
  [[nodiscard]] bool ended() const noexcept { return this->ended_; }

  /// Stops the kernel: its sends fail, at the latest once the channel is full. The messages that the kernel has sent
  /// can still be received.
  void close() noexcept {
    this->mark_closed();
    give_credit();
  }

  /// As `host_sender::reset`.
  void reset() { close(), this->clear(); }

 protected:
  /// As that of `host_receiver`, for messages of so many `words`.
  host_receiving_end(const workspace& owner, long long capacity, u32 words, cudaStream_t stream,
                     const std::string& name)
      : basic_host_end<OnUse>(owner, capacity, words, stream, name, "host_receiver", "room") {}

  /// Returns whether there was a message.
  bool get(form how, u64* pieces) {
    const auto use = this->exclusive_use();
    return this->wait_for(how, "a message", [&] { return take(pieces); }) && !ended();
  }

 private:
  void give_credit() const noexcept {
    platform::store_for_device(*this->ring_.credit, this->at_.position | (this->is_closed() ? position::closed : 0));
  }

  /// Polls once. Returns whether the next message, or the end of the stream, has come.
  bool take(u64* pieces) {
    const u128* slot = this->slot();
    u64 differences = 0;
    for (u32 w = 0; w < this->words_; ++w) {
      // Edge "sent": receives from the kernel.
      const u128 word{platform::load_from_device(&slot[w].low), platform::load_from_device(&slot[w].high)};
      differences = split_tag::tag(word) ^ (this->at_.position | position::filled);
      if (differences != 0 && differences != position::closed) return false;
      pieces[w] = split_tag::piece(word);
    }
    this->ended_ = differences != 0;
    if (ended()) return true;
    this->advance();
    give_credit();
    return true;
  }
};

}  // namespace interblock::detail
