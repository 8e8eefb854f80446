// Holds Python's objects until the work that uses them can no longer run.
#pragma once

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
  /// `wake` is called for the first new work after each sweep.
  explicit keeper(nanobind::callable wake) : wake_(std::move(wake)) {}

  /// Calls `work` without the GIL, and then holds the `objects` until all that is in the stream has run.
  template <class Work>
  void hold_after(cudaStream_t stream, python_objects objects, Work work) {
    {
      const released_gil released;
      if (!work() || objects.empty()) return;
      hold(stream, objects);
    }
    if (!has_news_.exchange(true)) wake_();
  }

  /// Lets go of the objects whose work is over. Returns whether others are left.
  bool sweep() {
    const beside_captures guard;
    std::vector<python_objects> over;  // goes last, with the GIL
    const released_gil released;
    const std::lock_guard lock{mutex_};
    has_news_ = false;
    for (auto stream = in_streams_.begin(); stream != in_streams_.end();) {
      std::deque<in_stream>& all = stream->second;
      const auto pending = std::partition_point(all.begin(), all.end(), has_run);
      for (auto one = all.begin(); one != pending; ++one) {
        over.push_back(std::move(one->objects));
        spare_events_.push_back(std::move(one->end));
      }
      all.erase(all.begin(), pending);
      stream = all.empty() ? in_streams_.erase(stream) : std::next(stream);
    }
    const auto gone =
        std::partition(in_graphs_.begin(), in_graphs_.end(), [](const in_graph& one) -> bool { return *one.exists; });
    for (auto one = gone; one != in_graphs_.end(); ++one) over.push_back(std::move(one->objects));
    in_graphs_.erase(gone, in_graphs_.end());
    return !in_streams_.empty() || !in_graphs_.empty();
  }

 private:
  using flag = std::shared_ptr<std::atomic<bool>>;

  struct in_stream {
    owned_event end;
    python_objects objects;
  };

  struct in_graph {
    flag exists;
    python_objects objects;
  };

  /// Leaves the `objects` with the caller if a kernel has failed, since nothing runs after that.
  void hold(cudaStream_t stream, python_objects& objects) {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    cudaGraph_t graph = nullptr;
    if (!succeeded(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph), "asking about a stream")) return;
    const std::lock_guard lock{mutex_};
    if (status == cudaStreamCaptureStatusActive) in_graphs_.push_back({tied_to(graph), std::move(objects)});
    if (status != cudaStreamCaptureStatusNone) return;

    unsigned long long id = 0;  // one handle can name several streams
    if (!succeeded(cudaStreamGetId(stream, &id), "asking about a stream")) return;
    if (spare_events_.empty()) spare_events_.emplace_back();
    owned_event end = recorded_in(stream, std::move(spare_events_.back()));
    spare_events_.pop_back();
    if (end) in_streams_[id].push_back({std::move(end), std::move(objects)});
  }

  /// Any other error means that the context is lost, and with it the work.
  static bool has_run(const in_stream& work) {
    const cudaError_t status = forgiven(cudaEventQuery(work.end.get()));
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
  std::atomic<bool> has_news_{false};
  std::mutex mutex_;  // for the rest
  std::unordered_map<unsigned long long, std::deque<in_stream>> in_streams_;
  std::vector<in_graph> in_graphs_;
  std::vector<owned_event> spare_events_;
};

}  // namespace interblock::detail::python
