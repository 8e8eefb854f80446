// Owners of device memory and of mapped host memory.
#pragma once

#include <cstddef>
#include <limits>
#include <memory>
#include <type_traits>
#include <vector>

#include <interblock/core/detail/silence.hpp>

namespace interblock {
namespace detail {

template <class = on_use>
struct device_deleter {
  void operator()(void* memory) const noexcept {
    host_connection_list<>::of_process().free_when_possible(memory, [](void* bytes) { cudaFree(bytes); });
  }
};

using device_memory = std::unique_ptr<void, device_deleter<>>;  // one type for all, which is quicker to compile

template <class = on_use>
void* allocate_on_device(usize bytes) {
  host_connection_list<>::of_process().free_before_allocating();
  const host_call<> call{"allocating device memory"};
  void* memory = nullptr;
  const cudaError_t status = cudaMalloc(&memory, bytes);
  std::size_t unused = 0;
  std::size_t total = 0;
  if (status == cudaErrorMemoryAllocation) cudaMemGetInfo(&unused, &total);
  check_cuda(status, concat("allocating ", bytes, " bytes of device memory",
                            total == 0 ? "" : concat(", where ", unused, " of ", total, " are free")));
  return memory;
}

/// Host memory that kernels reach through the same address.
template <class T>
std::shared_ptr<T> make_mapped(usize count = 1) {
  const host_call<> call{"pinning host memory"};
  void* memory = nullptr;
  const usize bytes = count * sizeof(T);
  check_cuda(cudaHostAlloc(&memory, bytes, cudaHostAllocMapped), concat("pinning ", bytes, " bytes of host memory"));
  std::uninitialized_value_construct_n(static_cast<T*>(memory), count);
  return {static_cast<T*>(memory), [](T* values) {
            host_connection_list<>::of_process().free_when_possible(values, [](void* pinned) { cudaFreeHost(pinned); });
          }};
}

/// Copies after the work in `stream`, and waits, so that the host's side of the copy may then be used or freed.
template <class = on_use>
void copy_now(void* to, const void* from, usize bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  if (!host_connection_list<>::of_process().empty()) wait_for_stream(stream);  // or the copy would, with no limit
  const host_call<> call{"copying"};
  if (bytes != 0) check_cuda(cudaMemcpyAsync(to, from, bytes, kind, stream), concat("copying ", bytes, " bytes"));
  check_cuda(cudaStreamSynchronize(stream), "waiting for the stream");
}

}  // namespace detail

/// An array in device memory. Freeing it waits for the device, as `cudaFree` does. While a kernel may be waiting
/// for the host, it is freed later instead.
template <class T>
class buffer {
  static_assert(std::is_trivially_copyable_v<T>, "a buffer holds trivially copyable values");

 public:
  /// An empty buffer.
  buffer() = default;

  /// `size` values, zeroed in `stream`.
  buffer(std::size_t size, cudaStream_t stream) {
    allocate(size);
    if (size != 0) detail::check_cuda(cudaMemsetAsync(data(), 0, size * sizeof(T), stream), "zeroing a buffer");
  }

  /// A copy of `values`. Waits for `stream`.
  buffer(const std::vector<T>& values, cudaStream_t stream) {
    allocate(values.size());
    write(values, stream);
  }

  /// The address on the device.
  [[nodiscard]] T* data() const noexcept { return static_cast<T*>(memory_.get()); }
  /// The number of values.
  [[nodiscard]] std::size_t size() const noexcept { return memory_ ? size_ : 0; }

  /// Replaces all values. Waits for `stream`.
  void write(const std::vector<T>& values, cudaStream_t stream) {
    if (values.size() != size()) {
      detail::fail(errc::invalid_argument, "writing ", values.size(), " values to a buffer of ", size());
    }
    detail::copy_now(data(), values.data(), size() * sizeof(T), cudaMemcpyHostToDevice, stream);
  }

  /// All values. Waits for `stream`.
  [[nodiscard]] std::vector<T> read(cudaStream_t stream) const {
    std::vector<T> values(size());
    detail::copy_now(values.data(), data(), size() * sizeof(T), cudaMemcpyDeviceToHost, stream);
    return values;
  }

 private:
  void allocate(std::size_t size) {
    if (size > std::numeric_limits<std::size_t>::max() / sizeof(T)) {
      detail::fail(errc::too_large, size, " values of ", sizeof(T), " bytes are more than an address can reach");
    }
    if (size == 0) return;
    memory_.reset(detail::allocate_on_device(size * sizeof(T)));
    size_ = size;
  }

  detail::device_memory memory_;
  std::size_t size_ = 0;
};

}  // namespace interblock
