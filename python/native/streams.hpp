// What CUDA knows about a caller's streams and addresses. Every call here is allowed while a stream is captured.
#pragma once

#include <cudaTypedefs.h>

#include <tuple>

#include <interblock/interblock.cuh>

namespace interblock::detail::python {

/// For a call whose failure is an answer: it must not stay behind as the thread's last error.
inline cudaError_t forgiven(cudaError_t status) {
  if (status != cudaSuccess) cudaGetLastError();
  return status;
}

/// -1 without a usable GPU.
inline int current_gpu() {
  int device = 0;
  return forgiven(cudaGetDevice(&device)) == cudaSuccess ? device : -1;
}

/// `cudaStreamGetDevice` ruins a capture of the stream, so this asks for the stream's context.
inline int gpu_of(cudaStream_t stream) {
  if (stream == nullptr || stream == cudaStreamLegacy || stream == cudaStreamPerThread) return current_gpu();
  const auto entry = [](const char* name, unsigned version) {
    void* found = nullptr;
    forgiven(cudaGetDriverEntryPointByVersion(name, &found, version, cudaEnableLegacyStream));
    return found;
  };
  static const auto context_of = reinterpret_cast<PFN_cuStreamGetCtx_v9020>(entry("cuStreamGetCtx", 12000));
  static const auto device_of = reinterpret_cast<PFN_cuCtxGetDevice_v13000>(entry("cuCtxGetDevice", 13000));
  CUcontext context = nullptr;
  CUdevice device = 0;
  const bool known = context_of != nullptr && device_of != nullptr && context_of(stream, &context) == CUDA_SUCCESS &&
                     device_of(&device, context) == CUDA_SUCCESS;
  return known ? device : current_gpu();
}

/// The members of `StreamState` in _streams.py. Never throws: after a trap every call fails, and `check` must still
/// reach the report.
inline std::tuple<int, std::optional<unsigned long long>, bool, bool> state_of(cudaStream_t stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  const cudaError_t asked = forgiven(cudaStreamIsCapturing(stream, &status));
  if (asked == cudaSuccess && status != cudaStreamCaptureStatusNone) {
    unsigned long long capture = 0;
    forgiven(cudaStreamGetCaptureInfo(stream, &status, &capture));
    return {gpu_of(stream), capture, false, false};
  }
  unsigned flags = cudaStreamDefault;
  if (asked == cudaSuccess && stream != cudaStreamLegacy) forgiven(cudaStreamGetFlags(stream, &flags));
  return {gpu_of(stream), std::nullopt, (flags & cudaStreamNonBlocking) == 0, asked == cudaErrorStreamCaptureImplicit};
}

/// The `cudaMemoryType` of an address, and its GPU.
inline std::pair<int, int> place_of(const void* address) {
  cudaPointerAttributes found{};
  const cudaError_t status = forgiven(cudaPointerGetAttributes(&found, address));
  if (status != cudaErrorInvalidValue) check_cuda(status, "asking about an array");
  if (status != cudaSuccess || (found.type == cudaMemoryTypeHost && found.devicePointer != address)) {
    return {cudaMemoryTypeUnregistered, -1};
  }
  return {found.type, found.device};
}

}  // namespace interblock::detail::python
