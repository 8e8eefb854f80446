#include <cuda.h>
#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>

#include "common/runtime.hpp"
#include "device.hpp"

namespace test {
namespace {

/// Looked up at run time, so that the program also starts where there is no driver.
template <class Function, class... Args>
void call_driver(const char* name, Args... args) {
  void* entry = nullptr;
  example::must(cudaGetDriverEntryPointByVersion(name, &entry, CUDA_VERSION, cudaEnableDefault));
  const CUresult status = entry != nullptr ? reinterpret_cast<Function*>(entry)(args...) : CUDA_ERROR_NOT_FOUND;
  if (status != CUDA_SUCCESS) throw std::runtime_error(std::string{name} + " failed with " + std::to_string(status));
}
#define DRIVER(name, ...) call_driver<decltype(name)>(#name, __VA_ARGS__)

cudaStream_t stream_in_green_context(unsigned sms) {
  example::must(cudaFree(nullptr));
  CUdevResource whole{};
  CUdevResource part{};
  CUdevResourceDesc description = nullptr;
  CUgreenCtx context = nullptr;
  CUstream made = nullptr;
  unsigned parts = 1;
  DRIVER(cuDeviceGetDevResource, 0, &whole, CU_DEV_RESOURCE_TYPE_SM);
  DRIVER(cuDevSmResourceSplitByCount, &part, &parts, &whole, nullptr, 0, sms);
  DRIVER(cuDevResourceGenerateDesc, &description, &part, 1);
  DRIVER(cuGreenCtxCreate, &context, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
  DRIVER(cuGreenCtxStreamCreate, &made, context, CU_STREAM_NON_BLOCKING, 0);
  return made;
}

cudaStream_t make_stream() {
  if (const char* sms = std::getenv("INTERBLOCK_TEST_SMS")) return stream_in_green_context(std::stoi(sms));
  return *new example::stream;  // never destroyed: the runtime may have shut down by then
}

}  // namespace

cudaStream_t stream() {
  static cudaStream_t shared = make_stream();
  return shared;
}

void on_each_schedule(const std::function<void()>& body, int /*seeds*/, int /*least*/, partial_groups /*partial*/) {
  body();
}

}  // namespace test

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // a forked child cannot use its parent's CUDA context
  constexpr int skipped = 77;
  int devices = 0;
  if (GTEST_FLAG_GET(filter) != "NoGpu.*" && cudaGetDeviceCount(&devices) != cudaSuccess) {
    std::puts("skipped: there is no GPU");
    return skipped;
  }
  return RUN_ALL_TESTS();
}
