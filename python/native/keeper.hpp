// Holds Python's objects until the work that uses them can no longer run.
#pragma once

#include <algorithm>
#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "events.hpp"
#include "gil.hpp"

namespace interblock::detail::python {

using python_objects = std::vector<nanobind::object>;

/// One for each GPU. No thread has the mutex together with the GIL, or either in a call of CUDA that may wait.
class keeper {
 public:
  /// `wake` asks for a sweep soon. One in another thread takes the GIL, which holds up many launches. So it is not
  /// called for each launch that only holds the same objects again.
  explicit keeper(nanobind::callable wake) : wake_(std::move(wake)) {}

  /// Calls `work` without the GIL. If that returns true, it takes the `objects`, and holds them until all that is in
  /// the stream has run.
  template <class Work>
  void hold_after(cudaStream_t stream, python_objects& objects, bool are_new, Work work) {
    constexpr usize most_unswept = 2048;
    if (const released_gil released; !work() || objects.empty() || !hold(stream, objects)) return;
    if (has_woken_ || (!are_new && !is_asleep_ && ++unswept_ <= most_unswept)) return;
    has_woken_ = true;
    try {
      wake_();
    } catch (...) {  // as at Ctrl-C
      has_woken_ = false;
      throw;
    }
  }

  /// Lets go of the objects whose work is over. Returns whether it held any before.
  bool sweep() {
    const beside_captures guard;
    python_objects over;  // goes last, with the GIL
    has_woken_ = false;
    unswept_ = 0;
    const released_gil released;
    const std::lock_guard lock{mutex_};
    is_asleep_ = in_streams_.empty() && in_graphs_.empty();
    for (auto stream = in_streams_.begin(); stream != in_streams_.end();) {
      auto& [ends, objects] = stream->second;
      for (auto count = std::partition_point(ends.begin(), ends.end(), has_run) - ends.begin(); count != 0; --count) {
        for (usize i = 0; i < ends.front().objects; ++i)
          over.push_back(std::move(objects.front())), objects.pop_front();
        spare_events_.push_back(std::move(ends.front().event));
        ends.pop_front();
      }
      stream = ends.empty() ? in_streams_.erase(stream) : std::next(stream);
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

  struct end_of_work {
    owned_event event;
    usize objects;
  };

  struct in_stream {
    std::deque<end_of_work> ends;
    std::deque<nanobind::object> objects;
  };

  struct in_graph {
    flag exists;
    python_objects objects;
  };

  /// Returns false and leaves the `objects` if a kernel has failed, since nothing runs after that.
  bool hold(cudaStream_t stream, python_objects& objects) {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    cudaGraph_t graph = nullptr;
    if (!succeeded(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph), "asking about a stream")) return false;
    if (status == cudaStreamCaptureStatusActive) {
      flag exists = tied_to(graph);
      const std::lock_guard lock{mutex_};
      return in_graphs_.push_back({std::move(exists), std::move(objects)}), true;
    }
    unsigned long long id = 0;  // one handle can name several streams
    if (status != cudaStreamCaptureStatusNone || !succeeded(cudaStreamGetId(stream, &id), "asking about a stream"))
      return false;
    owned_event end = spare_event();
    // It may be of another context.
    if (!end || forgiven(cudaEventRecord(end.get(), stream)) != cudaSuccess) end = recorded_in(stream);
    if (!end) return false;
    const std::lock_guard lock{mutex_};
    in_stream& held = in_streams_[{id, std::this_thread::get_id()}];
    held.ends.push_back({std::move(end), objects.size()});
    return std::move(objects.begin(), objects.end(), std::back_inserter(held.objects)), true;
  }

  /// Null if there is none.
  owned_event spare_event() {
    const std::lock_guard lock{mutex_};
    if (spare_events_.empty()) return nullptr;
    owned_event event = std::move(spare_events_.back());
    spare_events_.pop_back();
    return event;
  }

  /// Any other error means that the context is lost, and with it the work.
  static bool has_run(const end_of_work& work) {
    const cudaError_t status = forgiven(cudaEventQuery(work.event.get()));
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
  bool has_woken_ = false;  // since the latest sweep. The GIL guards this and the next.
  usize unswept_ = 0;
  std::atomic<bool> is_asleep_{true};  // the latest sweep has found nothing, so no other is due
  std::mutex mutex_;                   // for the rest
  // One thread's work in one stream ends in the order in which it was added.
  std::map<std::pair<unsigned long long, std::thread::id>, in_stream> in_streams_;
  std::vector<in_graph> in_graphs_;
  std::vector<owned_event> spare_events_;
};

}  // namespace interblock::detail::python
