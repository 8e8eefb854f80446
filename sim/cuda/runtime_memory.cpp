// The CUDA runtime's calls about memory. Device memory is the host's, filled with rubbish when it is new.
#include <cstdlib>
#include <cstring>
#include <map>

#include "runtime.hpp"
#include "scheduler.hpp"

namespace interblock::sim::detail {
namespace {

constexpr std::size_t capacity = std::size_t{16} << 30;
constexpr std::size_t alignment = 256;

struct heap {
  std::map<const void*, span, std::greater<>> blocks;  // so that lower_bound finds the one at or before an address
  std::size_t used = 0;
};

heap& memory() {
  static auto* const all = new heap;  // never destroyed: static objects may free memory until the very end
  return *all;
}

void tell_checker(void* start, std::size_t bytes) {
  if (observer* checker = scheduler::instance().checker) checker->overwritten({static_cast<char*>(start), bytes});
}

cudaError_t allocate(void** address, std::size_t bytes) {
  *address = nullptr;
  if (bytes == 0) return cudaSuccess;
  if (bytes <= capacity - memory().used) *address = std::aligned_alloc(alignment, (bytes / alignment + 1) * alignment);
  if (*address == nullptr) return result(cudaErrorMemoryAllocation);
  std::memset(*address, 0xCD, bytes);
  memory().blocks[*address] = {static_cast<char*>(*address), bytes};
  memory().used += bytes;
  return cudaSuccess;
}

cudaError_t release(void* address) {
  if (address == nullptr) return cudaSuccess;
  const auto found = memory().blocks.find(address);
  if (found == memory().blocks.end()) return result(cudaErrorInvalidValue);
  stream_set::instance().run(nullptr);
  memory().used -= found->second.bytes;
  memory().blocks.erase(found);
  std::free(address);
  return cudaSuccess;
}

}  // namespace

bool is_allocated(const void* address) {
  const auto found = memory().blocks.lower_bound(address);
  return found != memory().blocks.end() && found->second.holds(address);
}

std::vector<span> allocations() {
  std::vector<span> all;
  all.reserve(memory().blocks.size());
  for (const auto& [start, bytes] : memory().blocks) all.push_back(bytes);
  return all;
}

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
  sim::memory().blocks[ptr] = {static_cast<char*>(ptr), size};
  return cudaSuccess;
}

cudaError_t cudaHostUnregister(void* ptr) {
  sim::stream_set::instance().run(nullptr);
  return sim::result(sim::memory().blocks.erase(ptr) != 0 ? cudaSuccess : cudaErrorInvalidValue);
}

cudaError_t cudaHostGetDevicePointer(void** pDevice, void* pHost, unsigned /*flags*/) {
  *pDevice = pHost;
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *free = sim::capacity - sim::memory().used;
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
  // As on a GPU, pageable memory is read before the call returns, and a copy into it is waited for.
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
