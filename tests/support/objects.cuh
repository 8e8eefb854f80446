// A workspace of a few objects, with a count of what a kernel found wrong.
#pragma once

#include "groups.cuh"

namespace test {

struct checks {
  int* failed;

  __device__ void operator()(bool holds) const {
    if (!holds) atomicAdd(failed, 1);
  }
};

class rig {
 public:
  explicit rig(const ib::workspace_options& chosen = {}) : options(chosen) {}

  template <class Object>
  Object add(std::size_t count, const char* name = "") {
    return layout_.add<Object>(count, name);
  }

  template <class Object>
  Object add(const typename Object::shape& shape, const char* name = "") {
    return layout_.add<Object>(shape, name);
  }

  /// Starts `kernel(workspace, expect, args...)`. All objects must have been added before the first call.
  template <class Kernel, class... Args>
  void run(Kernel kernel, const ib::launch_config& config, Args... args) {
    const ib::workspace_ref ref = assumes_resident ? workspace().ref(ib::assume_resident) : workspace().ref();
    ib::launch(kernel, config, stream(), ref, checks{failed_.data()}, args...);
  }

  void expect_success() {
    workspace().check(stream());
    EXPECT_EQ(failed_.read(stream()).front(), 0);
  }

  /// Runs a kernel that is to fail, with a short wait limit. The workspace is then reset.
  template <class Kernel, class... Args>
  ib::report failure_of(Kernel kernel, const ib::launch_config& config, Args... args) {
    if (workspace_ && options.action != ib::on_fault::drain) throw std::logic_error("the rig's workspace would trap");
    options = (has_deadline ? with_deadline<> : with_limit<>)(milliseconds{50});
    run(kernel, config, args...);
    const ib::report found = report_of(workspace());
    EXPECT_EQ(failed_.read(stream()).front(), 0);
    workspace().reset(stream());
    return found;
  }

  /// Overwrites a word of an object's persistent bytes.
  void poke(const ib::detail::object& target, std::size_t word, std::uint64_t value) {
    const ib::workspace_ref ref = workspace().ref();
    auto* start = ib::detail::access::view(ref).base + ib::detail::access::view(target).persistent;
    ib::detail::copy_now(start + word * sizeof value, &value, sizeof value, cudaMemcpyHostToDevice, stream());
  }

  ib::workspace& workspace() { return workspace_ ? *workspace_ : workspace_.emplace(layout_, stream(), options); }

  ib::workspace_options options;
  bool assumes_resident = false;
  bool has_deadline = false;  // in `failure_of`, for a kernel that is busy until its launch has failed

 private:
  ib::layout layout_;
  std::optional<ib::workspace> workspace_;
  ib::buffer<int> failed_{1, stream()};
};

/// `wanted` blocks, or as many as fit at once.
template <class Kernel>
int fitting(Kernel kernel, ib::extent threads, int wanted) {
  return std::min(wanted, ib::resident_blocks(kernel, threads, 0, stream()));
}

/// Where counters change sign or wrap.
constexpr std::uint64_t edges[] = {1ULL << 31, 1ULL << 32, 1ULL << 63, 0};

/// A payload of an odd size that can be neither default-constructed nor assigned.
struct awkward {
  __host__ __device__ explicit awkward(int n)
      : bytes{static_cast<char>(n), 2, 3, 4, 5, 6, 7, 8, 9, 10, static_cast<char>(~n)} {}
  [[nodiscard]] __device__ bool is(int n) const {
    return bytes[0] == static_cast<char>(n) && bytes[7] == 8 && bytes[10] == static_cast<char>(~n);
  }

  const char bytes[11];
};

}  // namespace test
