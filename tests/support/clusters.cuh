// Helpers for the tests of clusters.
#pragma once

#include "objects.cuh"

namespace test {

struct empty_role {};

static __global__ void only_enter(ib::workspace_ref ws, ib::cluster_shared<empty_role> shared) {
  const auto cluster = ib::enter(ws, shared);
}

inline bool has_clusters() { return example::device_attribute(cudaDevAttrClusterLaunch) != 0; }

struct needs_clusters : testing::Test {
  void SetUp() override {
    if (!has_clusters()) GTEST_SKIP() << "the GPU has no clusters";
  }
};

/// A green context may have room only for small clusters.
[[maybe_unused]] static bool can_form(int blocks) {
  try {
    const ib::cluster_shared<empty_role> shared{blocks};
    return has_clusters() && ib::resident_blocks(only_enter, 1, 0, stream(), ib::packing::dense, shared) != 0;
  } catch (const ib::error& error) {
    if (error.code() != ib::errc::too_large || std::getenv("INTERBLOCK_TEST_SMS") == nullptr || blocks <= 2) throw;
    return false;
  }
}

/// Runs `body(blocks)` for each size of cluster, on each schedule.
template <class Body>
void for_clusters_of(std::initializer_list<int> sizes, Body body, int seeds = 3,
                     partial_groups partial = partial_groups::fail) {
  for (const int blocks : sizes) {
    on_each_schedule([&] { can_form(blocks) ? body(blocks) : void(); }, seeds, blocks, partial);
  }
}

/// An argument that `launch` does not look into, as if the kernel were started with `<<<>>>`.
template <class Handle>
struct hidden {
  Handle handle;
};

}  // namespace test
