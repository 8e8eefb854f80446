// Runs plain CUDA kernels under the checker. The library's headers are not on this program's include path.
#include <gtest/gtest.h>

#include <interblock/sim.hpp>
#include <interblock/sim/cuda.hpp>

namespace {

namespace sim = interblock::sim;

/// Four zeroed words of managed memory.
struct PlainCuda : testing::Test {
  void SetUp() override {
    sim::configure({});
    ASSERT_EQ(cudaMallocManaged(&memory, 4 * sizeof(int)), cudaSuccess);
    words = static_cast<int*>(memory);
    ASSERT_EQ(cudaMemset(words, 0, 4 * sizeof(int)), cudaSuccess);
  }
  void TearDown() override { cudaFree(memory); }

  void* memory = nullptr;
  int* words = nullptr;
};

__global__ void sum_of_threads(int* total, int factor) {
  int* values = sim::dynamic_shared<int>();
  values[threadIdx.x] = factor * static_cast<int>(threadIdx.x);
  __syncthreads();
  atomicAdd(total, values[blockDim.x - 1 - threadIdx.x]);
}

TEST_F(PlainCuda, RunsAKernel) {
  ASSERT_EQ(sim::launch_kernel(sum_of_threads, {3, 2}, 10, 10 * sizeof(int), nullptr, words, 2), cudaSuccess);
  ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess);
  EXPECT_EQ(words[0], 6 * 2 * 45);
}

constexpr int write_line = __LINE__ + 3;
__global__ void pass_message(int* words, bool fenced) {
  if (blockIdx.x == 0) {
    words[0] = 7;
    if (fenced) __threadfence();
    atomicExch(&words[1], 1);
  } else {
    while (atomicAdd(&words[1], 0) == 0) {
    }
    __threadfence();
    words[2] = words[0];
  }
}

TEST_F(PlainCuda, PassesAFencedMessage) {
  sim::launch_kernel(pass_message, 2, 1, 0, nullptr, words, true);
  ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess);
  EXPECT_EQ(words[2], 7);
}

TEST_F(PlainCuda, FindsAMissingFence) {
  sim::launch_kernel(pass_message, 2, 1, 0, nullptr, words, false);
  ASSERT_EQ(cudaDeviceSynchronize(), cudaErrorLaunchFailure);
  const sim::finding found = sim::findings().at(0);
  EXPECT_EQ(found.kind, sim::finding::type::race);
  EXPECT_EQ(found.accesses.at(0).line, write_line);
  EXPECT_EQ(found.text, cudaGetErrorString(cudaErrorLaunchFailure));
}

TEST_F(PlainCuda, RefusesALaunchThatNoDeviceCouldRun) {
  const auto launch = [&](dim3 grid, dim3 block, std::size_t shared_bytes, unsigned cluster_blocks) {
    cudaLaunchAttribute cluster{};
    cluster.id = cudaLaunchAttributeClusterDimension;
    cluster.val.clusterDim = {cluster_blocks, 1, 1};
    return sim::launch_kernel({grid, block, shared_bytes, nullptr, &cluster, 1}, pass_message, words, true);
  };
  EXPECT_EQ(launch(0, 1, 0, 1), cudaErrorInvalidValue);
  EXPECT_EQ(launch(2, {1, 0}, 0, 1), cudaErrorInvalidValue);
  EXPECT_EQ(launch(2, {64, 32}, 0, 1), cudaErrorInvalidValue);
  EXPECT_EQ(launch(2, 1, 1 << 20, 1), cudaErrorInvalidValue);
  EXPECT_EQ(launch(3, 1, 0, 2), cudaErrorInvalidValue);
  EXPECT_EQ(launch(2, 1, 0, 2), cudaSuccess);
  EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
  sim::configure({8, 1, 1, false});
  EXPECT_EQ(launch(2, 1, 0, 2), cudaErrorInvalidValue);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidValue);
}

}  // namespace
