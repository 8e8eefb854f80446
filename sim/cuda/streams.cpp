#include "streams.hpp"

#include <algorithm>

#include "../engine/scheduler.hpp"
#include "modules.hpp"

namespace interblock::sim::detail {

stream_set& stream_set::instance() {
  static auto* const streams = new stream_set;  // never destroyed: static objects may launch until the very end
  return *streams;
}

stream& stream_set::find(cudaStream_t handle) {
  const bool is_default = handle == nullptr || handle == cudaStreamLegacy || handle == cudaStreamPerThread;
  return is_default ? streams_.front() : *reinterpret_cast<stream*>(handle);
}

cudaStream_t stream_set::create(bool blocking) {
  streams_.remove_if([](const stream& old) { return old.destroyed && old.pending.empty(); });
  stream& added = streams_.emplace_back();
  added.blocking = blocking;
  added.id = new_id();
  return reinterpret_cast<cudaStream_t>(&added);
}

void stream_set::submit(stream& to, work what) {
  if (to.capture) {
    to.capture->push_back(std::move(what));
  } else {
    to.pending.push_back({std::move(what), submitted_++, nullptr});
  }
}

/// Work in the default stream waits for earlier work in all blocking streams, and the other way round.
bool stream_set::must_wait(const stream& candidate) const {
  const stream& legacy = streams_.front();
  return std::any_of(streams_.begin(), streams_.end(), [&](const stream& other) {
    const bool synchronise = candidate.blocking && other.blocking && (&candidate == &legacy || &other == &legacy);
    return synchronise && !other.pending.empty() && other.pending.front().number < candidate.pending.front().number;
  });
}

/// Starts or completes the stream's first item if that is possible, and returns whether it was.
bool stream_set::advance(stream& next) {
  if (next.pending.empty()) return false;
  stream::item& first = next.pending.front();
  if (first.started ? !first.started->finished() : must_wait(next)) return false;
  if (auto* transfer = std::get_if<std::function<void()>>(&first.what)) {
    (*transfer)();
  } else if (const auto* wait = std::get_if<event_wait>(&first.what)) {
    if (!*wait->reached) return false;
  } else if (!first.started) {
    auto& call = std::get<kernel_call>(first.what);
    const module image = module_of(call.kernel);
    first.started = scheduler::instance().start(std::move(call), image.thread_storage, image.variables);
    return true;
  }
  next.pending.pop_front();
  return true;
}

bool stream_set::run(const stream* only, run_limits most) {
  const host_storage_guard guard;
  // Waiting for the default stream also waits for all blocking streams.
  const auto awaited = [&](const stream& other) {
    const bool covered = only == nullptr || only == &other || (only == &streams_.front() && other.blocking);
    return covered && !other.pending.empty();
  };
  const u64 start = scheduler::instance().now();
  for (u64 step = 0;; ++step) {
    for (bool moved = true; moved;) {
      moved = false;
      for (stream& next : streams_) moved = advance(next) || moved;
    }
    if (std::none_of(streams_.begin(), streams_.end(), awaited)) return true;
    if (step == most.steps || scheduler::instance().now() - start >= most.nanoseconds) return false;
    scheduler::instance().step();
  }
}

}  // namespace interblock::sim::detail
