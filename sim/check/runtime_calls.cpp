// Calls of the CUDA runtime that ordinary programs make, and that sim/cuda/ does not have.
#include <cstring>

#include "../cuda/runtime.hpp"
#include "registry.hpp"

namespace {

namespace simulator = interblock::sim::detail;

/// Null if the symbol is unknown or too small.
char* within_symbol(const void* symbol, size_t offset, size_t count) {
  const simulator::span memory = interblock::check::variable_at(symbol);
  return memory.start != nullptr && offset <= memory.bytes && count <= memory.bytes - offset ? memory.start + offset
                                                                                             : nullptr;
}

template <class Row>
cudaError_t for_each_row(size_t height, Row row) {
  cudaError_t status = cudaSuccess;
  for (size_t i = 0; i < height && status == cudaSuccess; ++i) status = row(i);
  return status;
}

cudaError_t then_wait(cudaError_t status) { return status != cudaSuccess ? status : cudaStreamSynchronize(nullptr); }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the toolkit's declarations have these names
cudaError_t cudaGetSymbolAddress(void** devPtr, const void* symbol) {
  *devPtr = within_symbol(symbol, 0, 0);
  return simulator::result(*devPtr != nullptr ? cudaSuccess : cudaErrorInvalidSymbol);
}

cudaError_t cudaGetSymbolSize(size_t* size, const void* symbol) {
  *size = interblock::check::variable_at(symbol).bytes;
  return simulator::result(*size != 0 ? cudaSuccess : cudaErrorInvalidSymbol);
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* src, size_t count, size_t offset,
                                    cudaMemcpyKind kind, cudaStream_t stream) {
  char* to = within_symbol(symbol, offset, count);
  return to != nullptr ? cudaMemcpyAsync(to, src, count, kind, stream) : simulator::result(cudaErrorInvalidSymbol);
}

cudaError_t cudaMemcpyFromSymbolAsync(void* dst, const void* symbol, size_t count, size_t offset, cudaMemcpyKind kind,
                                      cudaStream_t stream) {
  const char* from = within_symbol(symbol, offset, count);
  return from != nullptr ? cudaMemcpyAsync(dst, from, count, kind, stream) : simulator::result(cudaErrorInvalidSymbol);
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* src, size_t count, size_t offset, cudaMemcpyKind kind) {
  return then_wait(cudaMemcpyToSymbolAsync(symbol, src, count, offset, kind, nullptr));
}

cudaError_t cudaMemcpyFromSymbol(void* dst, const void* symbol, size_t count, size_t offset, cudaMemcpyKind kind) {
  return then_wait(cudaMemcpyFromSymbolAsync(dst, symbol, count, offset, kind, nullptr));
}

cudaError_t cudaMallocPitch(void** devPtr, size_t* pitch, size_t width, size_t height) {
  *pitch = interblock::sim::ptx::round_up(width, 512);
  return cudaMalloc(devPtr, *pitch * height);
}

cudaError_t cudaMemcpy2DAsync(void* dst, size_t dpitch, const void* src, size_t spitch, size_t width, size_t height,
                              cudaMemcpyKind kind, cudaStream_t stream) {
  return for_each_row(height, [&](size_t i) {
    return cudaMemcpyAsync(static_cast<char*>(dst) + i * dpitch, static_cast<const char*>(src) + i * spitch, width,
                           kind, stream);
  });
}

cudaError_t cudaMemcpy2D(void* dst, size_t dpitch, const void* src, size_t spitch, size_t width, size_t height,
                         cudaMemcpyKind kind) {
  return then_wait(cudaMemcpy2DAsync(dst, dpitch, src, spitch, width, height, kind, nullptr));
}

cudaError_t cudaMemset2DAsync(void* devPtr, size_t pitch, int value, size_t width, size_t height, cudaStream_t stream) {
  return for_each_row(
      height, [&](size_t i) { return cudaMemsetAsync(static_cast<char*>(devPtr) + i * pitch, value, width, stream); });
}

cudaError_t cudaMemset2D(void* devPtr, size_t pitch, int value, size_t width, size_t height) {
  return cudaMemset2DAsync(devPtr, pitch, value, width, height, nullptr);
}

cudaError_t cudaMallocAsync(void** devPtr, size_t size, cudaStream_t /*hStream*/) { return cudaMalloc(devPtr, size); }

// A graph keeps its memory for all replays.
cudaError_t cudaFreeAsync(void* devPtr, cudaStream_t hStream) {
  simulator::stream_set& streams = simulator::stream_set::instance();
  if (simulator::stream& queue = streams.find(hStream); !queue.capture)
    streams.submit(queue, [devPtr] { simulator::release_memory(devPtr); });
  return cudaSuccess;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t fn, void* userData) {
  simulator::stream_set& streams = simulator::stream_set::instance();
  streams.submit(streams.find(stream), [=] { fn(userData); });
  return cudaSuccess;
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* userData,
                                  unsigned /*flags*/) {
  simulator::stream_set& streams = simulator::stream_set::instance();
  streams.submit(streams.find(stream), [=] { callback(stream, cudaSuccess, userData); });
  return cudaSuccess;
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned /*flags*/) {
  return cudaEventRecord(event, stream);
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* pGraphExec, cudaGraph_t graph, unsigned long long flags) {
  return cudaGraphInstantiate(pGraphExec, graph, flags);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* numBlocks, const void* func, int blockSize,
                                                                   size_t dynamicSMemSize, unsigned /*flags*/) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(numBlocks, func, blockSize, dynamicSMemSize);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* leastPriority, int* greatestPriority) {
  for (int* priority : {leastPriority, greatestPriority}) {
    if (priority != nullptr) *priority = 0;
  }
  return cudaSuccess;
}

// A program may look up functions of the driver that it never calls. interblock asks for a stream's green context.
cudaError_t cudaGetDriverEntryPointByVersion(const char* symbol, void** funcPtr, unsigned /*cudaVersion*/,
                                             unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* driverStatus) {
  static auto& names = *new std::string;
  const auto no_green_context = +[](void* /*stream*/, void** context) { return *context = nullptr, 0; };
  const auto refuse =
      +[] { interblock::check::give_up("the program calls one of these functions of the driver:" + names); };
  const bool is_known = std::string_view{symbol} == "cuStreamGetGreenCtx";
  if (!is_known) names += std::string{" "} + symbol;
  *funcPtr = is_known ? reinterpret_cast<void*>(no_green_context) : reinterpret_cast<void*>(refuse);
  if (driverStatus != nullptr) *driverStatus = cudaDriverEntryPointSuccess;
  return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int* runtimeVersion) { return *runtimeVersion = CUDART_VERSION, cudaSuccess; }
cudaError_t cudaDriverGetVersion(int* driverVersion) { return cudaRuntimeGetVersion(driverVersion); }
cudaError_t cudaDeviceReset() { return cudaDeviceSynchronize(); }
// NOLINTEND(readability-identifier-naming)
