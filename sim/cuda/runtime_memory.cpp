// The CUDA runtime's calls about memory. Device memory comes from the host's heap. New memory is filled with 0xCD, to
// expose code that expects zeros.
#include <cstdlib>
#include <cstring>

#include "../engine/allocations.hpp"
#include "../engine/race_checker.hpp"
#include "../engine/scheduler.hpp"
#include "runtime.hpp"

namespace interblock::sim::detail {
namespace {

constexpr std::size_t capacity = std::size_t{16} << 30;
constexpr std::size_t alignment = 256;

std::size_t bytes_in_use = 0;

void tell_checker(void* start, std::size_t bytes) {
  if (race_checker* checker = scheduler::instance().checker)
    checker->model.overwrite(reinterpret_cast<std::uintptr_t>(start), bytes);
}

cudaError_t allocate(void** address, std::size_t bytes) {
  *address = nullptr;
  if (bytes == 0) return cudaSuccess;
  if (bytes <= capacity - bytes_in_use) *address = std::aligned_alloc(alignment, (bytes / alignment + 1) * alignment);
  if (*address == nullptr) return result(cudaErrorMemoryAllocation);
  std::memset(*address, 0xCD, bytes);
  allocations()[*address] = {static_cast<char*>(*address), bytes};
  bytes_in_use += bytes;
  return cudaSuccess;
}

cudaError_t release(void* address) {
  if (address == nullptr) return cudaSuccess;
  const auto found = allocations().find(address);
  if (found == allocations().end()) return result(cudaErrorInvalidValue);
  stream_set::instance().run(nullptr);
  bytes_in_use -= found->second.bytes;
  allocations().erase(found);
  std::free(address);
  return cudaSuccess;
}

}  // namespace
}  // namespace interblock::sim::detail

namespace sim = interblock::sim::detail;

// NOLINTBEGIN(readability-identifier-naming): the toolkit's declarations have these names
cudaError_t cudaMalloc(void** devPtr, size_t size) { return sim::allocate(devPtr, size); }
cudaError_t cudaMallocManaged(void** devPtr, size_t size, unsigned /*flags*/) { return sim::allocate(devPtr, size); }
cudaError_t cudaMallocHost(void** ptr, size_t size) { return sim::allocate(ptr, size); }
cudaError_t cudaHostAlloc(void** pHost, size_t size, unsigned /*flags*/) { return sim::allocate(pHost, size); }
cudaError_t cudaFree(void* devPtr) { return sim::release(devPtr); }
cudaError_t cudaFreeHost(void* ptr) { return sim::release(ptr); }

cudaError_t cudaHostRegister(void* ptr, size_t size, unsigned /*flags*/) {
  sim::allocations()[ptr] = {static_cast<char*>(ptr), size};
  return cudaSuccess;
}

cudaError_t cudaHostUnregister(void* ptr) {
  sim::stream_set::instance().run(nullptr);
  return sim::result(sim::allocations().erase(ptr) != 0 ? cudaSuccess : cudaErrorInvalidValue);
}

cudaError_t cudaHostGetDevicePointer(void** pDevice, void* pHost, unsigned /*flags*/) {
  *pDevice = pHost;
  return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* ptr) {
  *attributes = {};
  if (!sim::is_allocated(ptr)) return cudaSuccess;
  attributes->type = cudaMemoryTypeDevice;
  attributes->devicePointer = const_cast<void*>(ptr);
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *free = sim::capacity - sim::bytes_in_use;
  *total = sim::capacity;
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* devPtr, int value, size_t count, cudaStream_t stream) {
  sim::stream_set& streams = sim::stream_set::instance();
  streams.submit(streams.find(stream), [=] {
    std::memset(devPtr, value, count);
    sim::tell_checker(devPtr, count);
  });
  return cudaSuccess;
}

cudaError_t cudaMemset(void* devPtr, int value, size_t count) { return cudaMemsetAsync(devPtr, value, count, nullptr); }

cudaError_t cudaMemcpyAsync(void* dst, const void* src, size_t count, cudaMemcpyKind /*kind*/, cudaStream_t stream) {
  sim::stream_set& streams = sim::stream_set::instance();
  sim::stream& queue = streams.find(stream);
  // As on a GPU, a copy from pageable memory reads its source before the call returns, and a copy to pageable memory is
  // complete when the call returns.
  std::shared_ptr<std::vector<char>> staged;
  if (!sim::is_allocated(src) && !queue.capture) {
    staged = std::make_shared<std::vector<char>>(static_cast<const char*>(src), static_cast<const char*>(src) + count);
  }
  streams.submit(queue, [=] {
    if (count != 0) std::memmove(dst, staged ? staged->data() : src, count);
    sim::tell_checker(dst, count);
  });
  return sim::is_allocated(dst) || queue.capture ? cudaSuccess : sim::wait_for(&queue);
}

cudaError_t cudaMemcpy(void* dst, const void* src, size_t count, cudaMemcpyKind kind) {
  const cudaError_t status = cudaMemcpyAsync(dst, src, count, kind, nullptr);
  return status != cudaSuccess ? status : cudaStreamSynchronize(nullptr);
}
// NOLINTEND(readability-identifier-naming)
