// Owners of device memory and of mapped host memory.
#pragma once

#include <cstddef>
#include <limits>
#include <memory>
#include <type_traits>
#include <vector>

#include <interblock/core/error.hpp>

namespace interblock {
namespace detail {

struct device_deleter {
  void operator()(void* memory) const noexcept { cudaFree(memory); }
};

/// Host memory that kernels reach through the same address.
template <class T>
std::shared_ptr<T> make_mapped(usize count = 1) {
  void* memory = nullptr;
  const usize bytes = count * sizeof(T);
  check_cuda(cudaHostAlloc(&memory, bytes, cudaHostAllocMapped), concat("pinning ", bytes, " bytes of host memory"));
  std::uninitialized_value_construct_n(static_cast<T*>(memory), count);
  return {static_cast<T*>(memory), [](T* values) { cudaFreeHost(values); }};
}

/// Copies after the work in `stream`, and waits, so that the host's side of the copy may then be used or freed.
template <class = on_use>
void copy_now(void* to, const void* from, usize bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  if (bytes != 0) check_cuda(cudaMemcpyAsync(to, from, bytes, kind, stream), concat("copying ", bytes, " bytes"));
  check_cuda(cudaStreamSynchronize(stream), "waiting for the stream");
}

}  // namespace detail

/// An array in device memory. Freeing it waits for the device, as `cudaFree` does.
template <class T>
class buffer {
  static_assert(std::is_trivially_copyable_v<T>, "a buffer holds trivially copyable values");

 public:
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

  [[nodiscard]] T* data() const noexcept { return static_cast<T*>(memory_.get()); }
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
    void* memory = nullptr;
    const cudaError_t status = cudaMalloc(&memory, size * sizeof(T));
    std::size_t unused = 0;
    std::size_t total = 0;
    if (status == cudaErrorMemoryAllocation) cudaMemGetInfo(&unused, &total);
    detail::check_cuda(
        status, detail::concat("allocating ", size * sizeof(T), " bytes of device memory",
                               total == 0 ? "" : detail::concat(", where ", unused, " of ", total, " are free")));
    memory_.reset(memory);
    size_ = size;
  }

  std::unique_ptr<void, detail::device_deleter> memory_;  // one type for every T, which is quicker to compile
  std::size_t size_ = 0;
};

}  // namespace interblock
