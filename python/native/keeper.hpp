// Holds Python's objects until the work that uses them can no longer run.
#pragma once

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>
#include <unordered_map>

#include "events.hpp"
#include "gil.hpp"

namespace interblock::detail::python {

using python_objects = std::vector<nanobind::object>;

/// One for each GPU. No thread has both the GIL and the mutex, or has the GIL in a call of CUDA that may wait.
class keeper {
 public:
  /// `wake` is called for the first work after a sweep that found none, and whenever much has come to be held. A sweep
  /// in another thread takes the GIL, which holds up many launches.
  explicit keeper(nanobind::callable wake) : wake_(std::move(wake)) {}

  /// Calls `work` without the GIL. If that returns true, it takes the `objects`, which have so many `bytes`, and holds
  /// them until all that is in the stream has run.
  template <class Work>
  void hold_after(cudaStream_t stream, python_objects& objects, usize bytes, Work work) {
    bool wakes = false;
    if (const released_gil released; work() && !objects.empty()) {
      const std::lock_guard lock{mutex_};
      bytes = std::max(bytes, least_bytes);
      hold(stream, objects, bytes);
      new_bytes_ += bytes;
      wakes = std::exchange(is_asleep_, false) || new_bytes_ >= many_bytes;
      if (wakes) new_bytes_ = 0;
    }
    if (wakes) wake_();
  }

  /// Lets go of the objects whose work is over. Returns whether it held any before.
  bool sweep() {
    const beside_captures guard;
    python_objects over;  // goes last, with the GIL
    const released_gil released;
    const std::lock_guard lock{mutex_};
    is_asleep_ = in_streams_.empty() && in_graphs_.empty();
    for (auto stream = in_streams_.begin(); stream != in_streams_.end();) {
      auto& [batches, objects] = stream->second;
      const auto pending = std::partition_point(batches.begin(), batches.end(), has_run);
      for (auto one = batches.begin(); one != pending; ++one) {
        for (usize i = 0; i < one->objects; ++i) over.push_back(std::move(objects.front())), objects.pop_front();
        spare_events_.push_back(std::move(one->end));
      }
      batches.erase(batches.begin(), pending);
      stream = batches.empty() ? in_streams_.erase(stream) : std::next(stream);
    }
    const auto exists = [](const in_graph& one) -> bool { return *one.exists; };
    const auto gone = std::partition(in_graphs_.begin(), in_graphs_.end(), exists);
    for (auto one = gone; one != in_graphs_.end(); ++one)
      std::move(one->objects.begin(), one->objects.end(), std::back_inserter(over));
    in_graphs_.erase(gone, in_graphs_.end());
    return !is_asleep_;
  }

 private:
  using flag = std::shared_ptr<std::atomic<bool>>;

  static constexpr usize many_bytes = 64 << 20;
  static constexpr usize least_bytes = many_bytes / 2048;  // that any work counts for
  static constexpr usize batch_bytes = 32 * least_bytes;

  /// Small launches share an event, which is cheaper to record again than one that has lain idle.
  struct batch {
    owned_event end;
    usize objects = 0;
    usize bytes = 0;
  };

  struct in_stream {
    std::deque<batch> batches;
    std::deque<nanobind::object> objects;
  };

  struct in_graph {
    flag exists;
    python_objects objects;
  };

  /// Leaves the `objects` with the caller if a kernel has failed, since nothing runs after that.
  void hold(cudaStream_t stream, python_objects& objects, usize bytes) {
    unsigned long long id = ~0ULL;  // for the legacy stream, which cannot be captured
    if (stream != nullptr && stream != cudaStreamLegacy) {
      cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
      cudaGraph_t graph = nullptr;
      if (!succeeded(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph), "asking about a stream")) return;
      if (status == cudaStreamCaptureStatusActive) in_graphs_.push_back({tied_to(graph), std::move(objects)});
      // One handle can name several streams.
      if (status != cudaStreamCaptureStatusNone || !succeeded(cudaStreamGetId(stream, &id), "asking about a stream"))
        return;
    }
    in_stream& held = in_streams_[id];
    if (held.batches.empty() || held.batches.back().bytes + bytes > batch_bytes)
      held.batches.push_back({spare_event()});
    batch& latest = held.batches.back();
    if (!record(latest.end, stream)) return;
    latest.objects += objects.size();
    latest.bytes += bytes;
    std::move(objects.begin(), objects.end(), std::back_inserter(held.objects));
  }

  /// Null if there is none.
  owned_event spare_event() {
    if (spare_events_.empty()) return nullptr;
    owned_event event = std::move(spare_events_.back());
    spare_events_.pop_back();
    return event;
  }

  /// Any other error means that the context is lost, and with it the work.
  static bool has_run(const batch& work) {
    const cudaError_t status = work.end ? forgiven(cudaEventQuery(work.end.get())) : cudaSuccess;
    return status != cudaErrorNotReady && status != cudaErrorStreamCaptureUnsupported &&
           status != cudaErrorStreamCaptureImplicit && status != cudaErrorCapturedEvent;
  }

  /// CUDA destroys a user object once the graph, its copies, its executables and their replays are all gone. It does
  /// so on a thread that must neither call CUDA nor wait for the GIL, so the destructor only lowers a flag.
  static flag tied_to(cudaGraph_t graph) {
    const auto lower = [](void* given) {
      const std::unique_ptr<flag> owned{static_cast<flag*>(given)};
      **owned = false;
    };
    flag exists = std::make_shared<std::atomic<bool>>(true);
    auto* shared = new flag{exists};
    cudaUserObject_t object = nullptr;
    cudaError_t status = cudaUserObjectCreate(&object, shared, lower, 1, cudaUserObjectNoDestructorSync);
    if (status != cudaSuccess) {
      lower(shared);
    } else if (status = cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove); status != cudaSuccess) {
      cudaUserObjectRelease(object);
    }
    check_cuda(status, "tying a launch's arguments to a CUDA graph");
    return exists;
  }

  nanobind::callable wake_;
  std::mutex mutex_;  // for the rest
  std::unordered_map<unsigned long long, in_stream> in_streams_;
  std::vector<in_graph> in_graphs_;
  std::vector<owned_event> spare_events_;
  usize new_bytes_ = 0;
  bool is_asleep_ = true;
};

}  // namespace interblock::detail::python
