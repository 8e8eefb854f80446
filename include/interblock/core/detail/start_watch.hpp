// Tells a launch that cannot start from one that is slow, or is behind slow work in its stream.
//
// A cooperative grid or a cluster starts only when all of it fits, which may be never if another kernel holds SMs. No
// block runs then, so none can report it. The host sees it instead: the stream has reached the launch, and the
// workspace's header, copied in a stream of its own, shows no block running.
#pragma once

#include <optional>

#include <interblock/core/buffer.hpp>
#include <interblock/core/detail/header.cuh>
#include <interblock/core/detail/stream_order.hpp>

namespace interblock::detail {

/// How many blocks of a launch must start together.
struct start_needs {
  long long blocks = 1;
  bool cooperative = false;
  bool clusters_are_implicit = false;

  template <class = on_use>
  [[nodiscard]] std::string text() const {
    if (cooperative) return concat("it is cooperative, so all its ", blocks, " blocks must fit at once");
    return concat("each of its clusters needs room for ", blocks, " blocks at once on neighbouring SMs",
                  clusters_are_implicit ? " (clustering::none launches without clusters)" : "");
  }
};

template <class = on_use>
class start_watch {
 public:
  enum class sight : u8 {
    running,      // or it cannot tell
    none_runs,    // and the stream may be in earlier work
    not_started,  // though the stream has reached the launch
  };

  void before_launch(const stream_place& place, const start_needs& needs) {
    needs_ = needs;
    is_marked_ = !place.is_captured && is_watching();
    if (is_marked_) check_cuda(cudaEventRecord(reached_.get(), place.stream), "recording an event");
  }

  void after_launch(const stream_place& place) {
    if (!place.is_captured) unchecked_launch_ = launches_++ & entry_word::count_mask;
  }

  /// Returns the launch count of the latest launch, but only once for each.
  std::optional<u64> take_unchecked_launch() { return std::exchange(unchecked_launch_, std::nullopt); }

  void after_reset(u64 first_count) {
    needs_ = {};
    launches_ = first_count;
    unchecked_launch_.reset();
  }

  [[nodiscard]] bool is_watching() const { return needs_.cooperative || needs_.blocks > 1; }
  [[nodiscard]] const start_needs& needs() const { return needs_; }

  /// What the copy that the call before started has shown, if it is done. Starts the next, and never waits.
  /// `is_pending` says whether the latest launch that was not captured has yet to end.
  sight look(const header* on_device, bool is_pending) {
    if (!stream_) {
      cudaStream_t made = nullptr;
      check_cuda(cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking), "making a stream");
      stream_.reset(made);
    } else if (cudaStreamQuery(stream_.get()) != cudaSuccess) {
      return sight::running;
    }
    const header seen = *copy_;
    const bool is_still = seen.entry == entry_ && seen.exits == exits_;
    entry_ = seen.entry;
    exits_ = seen.exits;
    // A failure here is the launch's, and the caller's own query finds it.
    cudaMemcpyAsync(copy_.get(), on_device, sizeof(header), cudaMemcpyDeviceToHost, stream_.get());
    if (!is_still || !no_block_runs(seen.entry, seen.exits)) return sight::running;
    if (!is_marked_) return sight::none_runs;
    // The blocks may all have dropped the result of `enter`, and still be at work.
    if (!is_pending || entry_word::launch_count(seen.entry) == (launches_ & entry_word::count_mask))
      return sight::running;
    return cudaEventQuery(reached_.get()) == cudaSuccess ? sight::not_started : sight::none_runs;
  }

  /// Drops CUDA's handles without destroying them, for when the context is gone.
  void forget_handles() { std::ignore = reached_.release(), std::ignore = stream_.release(); }

  /// Freeing mapped memory waits for the device.
  void wait_for_device() { copy_.reset(); }

 private:
  start_needs needs_;  // of the latest launch
  bool is_marked_ = false;
  u64 launches_ = 0;  // the launch count once all its blocks have entered, if `launch` has made all launches
  std::optional<u64> unchecked_launch_;
  owned_event reached_ = make_event();
  std::unique_ptr<std::remove_pointer_t<cudaStream_t>, handle_deleter> stream_;
  std::shared_ptr<header> copy_ = make_mapped<header>();
  u64 entry_ = 0;
  u64 exits_ = 0;
};

}  // namespace interblock::detail
