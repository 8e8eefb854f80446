// `cudaGetDeviceProperties`. Its struct differs between CUDA 12 and 13, and a program may come from either.
#include <cuda_runtime_api.h>

#include <cstring>

namespace {

struct property {
  cudaDeviceAttr attribute;
  int offsets[2];  // in CUDA 12 and in 13, which has dropped some
};

constexpr property properties[] = {{cudaDevAttrMaxSharedMemoryPerBlock, {296, 296}},
                                   {cudaDevAttrMaxRegistersPerBlock, {304, 304}},
                                   {cudaDevAttrWarpSize, {308, 308}},
                                   {cudaDevAttrMaxThreadsPerBlock, {320, 320}},
                                   {cudaDevAttrMaxBlockDimX, {324, 324}},
                                   {cudaDevAttrMaxBlockDimY, {328, 328}},
                                   {cudaDevAttrMaxBlockDimZ, {332, 332}},
                                   {cudaDevAttrMaxGridDimX, {336, 336}},
                                   {cudaDevAttrMaxGridDimY, {340, 340}},
                                   {cudaDevAttrMaxGridDimZ, {344, 344}},
                                   {cudaDevAttrClockRate, {348, 0}},
                                   {cudaDevAttrTotalConstantMemory, {352, 352}},
                                   {cudaDevAttrComputeCapabilityMajor, {360, 360}},
                                   {cudaDevAttrComputeCapabilityMinor, {364, 364}},
                                   {cudaDevAttrMultiProcessorCount, {388, 384}},
                                   {cudaDevAttrCanMapHostMemory, {400, 392}},
                                   {cudaDevAttrConcurrentKernels, {576, 560}},
                                   {cudaDevAttrAsyncEngineCount, {600, 584}},
                                   {cudaDevAttrUnifiedAddressing, {604, 588}},
                                   {cudaDevAttrMemoryClockRate, {608, 0}},
                                   {cudaDevAttrGlobalMemoryBusWidth, {612, 592}},
                                   {cudaDevAttrL2CacheSize, {616, 596}},
                                   {cudaDevAttrMaxThreadsPerMultiProcessor, {624, 604}},
                                   {cudaDevAttrMaxSharedMemoryPerMultiprocessor, {640, 624}},
                                   {cudaDevAttrMaxRegistersPerMultiprocessor, {648, 632}},
                                   {cudaDevAttrManagedMemory, {652, 636}},
                                   {cudaDevAttrConcurrentManagedAccess, {676, 656}},
                                   {cudaDevAttrCooperativeLaunch, {688, 668}},
                                   {cudaDevAttrMaxSharedMemoryPerBlockOptin, {696, 672}},
                                   {cudaDevAttrMaxBlocksPerMultiprocessor, {712, 688}},
                                   {cudaDevAttrReservedSharedMemoryPerBlock, {720, 696}},
                                   {cudaDevAttrMemoryPoolsSupported, {744, 720}},
                                   {cudaDevAttrClusterLaunch, {772, 748}}};

/// The fields up to `totalGlobalMem` lie at the same places in both. An `int` fills the low half of a `size_t`.
cudaError_t fill(void* into, int device, bool is_cuda_13) {
  std::memset(into, 0, is_cuda_13 ? 1008 : 1032);
  auto* common = static_cast<cudaDeviceProp*>(into);
  std::strcpy(common->name, "interblock simulator");
  std::size_t free = 0;
  cudaMemGetInfo(&free, &common->totalGlobalMem);
  for (const auto& [attribute, offsets] : properties) {
    if (const int offset = offsets[is_cuda_13 ? 1 : 0]; offset != 0)
      cudaDeviceGetAttribute(reinterpret_cast<int*>(static_cast<char*>(into) + offset), attribute, device);
  }
  return cudaSetDevice(device);
}

}  // namespace

// The toolkit's header may have a macro of the first name.
extern "C" cudaError_t properties_for_cuda_13(void* into, int device) asm("cudaGetDeviceProperties");
extern "C" cudaError_t properties_for_cuda_12(void* into, int device) asm("cudaGetDeviceProperties_v2");

cudaError_t properties_for_cuda_13(void* into, int device) { return fill(into, device, true); }
cudaError_t properties_for_cuda_12(void* into, int device) { return fill(into, device, false); }
