// Streams and captured graphs. The device runs on the host's own thread, so work makes progress only while the host
// waits for the device or queries it.
#pragma once

#include <cuda_runtime_api.h>

#include <deque>
#include <list>
#include <variant>

#include "../engine/state.hpp"

namespace interblock::sim::detail {

struct event_wait {
  std::shared_ptr<const bool> reached;
};

/// An item in a stream: a kernel, a function, or a wait for an event. The function is a copy, a fill or the record of
/// an event, and takes no time.
using work = std::variant<kernel_call, std::function<void()>, event_wait>;
using work_list = std::vector<work>;

struct stream {
  struct item {
    work what;
    u64 number;  // in the order of submission, over all streams
    std::shared_ptr<launch> started;
  };

  bool blocking = true;  // whether the stream synchronises with the legacy default stream
  bool destroyed = false;
  std::deque<item> pending;
  std::optional<work_list> capture;
  u64 id = 0;
  u64 capture_id = 0;
};

/// The device stops at whichever limit it reaches first.
struct run_limits {
  u64 steps = ~u64{0};  // of the scheduler
  u64 nanoseconds = ~u64{0};
};

/// How far the device runs in one query by the host. Time passes quickly while all threads sleep. Without the limit on
/// time, a single query could outlast the timeout of a kernel that waits for the host.
inline constexpr run_limits one_query{4096, 100'000};

class stream_set {
 public:
  static stream_set& instance();

  stream& find(cudaStream_t handle);
  cudaStream_t create(bool blocking);
  [[nodiscard]] u64 new_id() { return ++ids_; }
  void submit(stream& to, work what);

  /// Runs the device until the stream `only` has no work left, or all streams if `only` is null, but no further than
  /// the limits. Returns whether that work is done.
  bool run(const stream* only, run_limits most = {});

 private:
  [[nodiscard]] bool must_wait(const stream& candidate) const;
  bool advance(stream& next);

  std::list<stream> streams_{1};  // the first is the default stream
  u64 submitted_ = 0;
  u64 ids_ = 0;
};

}  // namespace interblock::sim::detail
