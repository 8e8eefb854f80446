// Compiled kernels, layouts and workspaces, for a host that does not know the kernel's types.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <tuple>

#include <interblock/interblock.cuh>

#include "../interblock/placing.cuh"

namespace interblock::detail::python {

template <class T>
std::string_view view_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// A cubin with the user's kernel and its `place`, or PTX for the checker. It is loaded on first use, so making one
/// needs no GPU.
class cubin {
 public:
  cubin(std::string code, std::string kernel, std::string place)
      : code_(std::move(code)), kernel_(std::move(kernel)), place_(std::move(place)) {}

  const void* kernel() {
    if (loaded_kernel_ == nullptr) loaded_kernel_ = entry(kernel_);
    return loaded_kernel_;
  }
  const void* place() { return entry(place_); }

 private:
  /// A library stays loaded, since a CUDA graph may hold one of its kernels.
  const void* entry(const std::string& name) {
    if (const std::lock_guard lock{loading_}; library_ == nullptr) {
      check_cuda(cudaLibraryLoadData(&library_, code_.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
                 "loading a kernel");
    }
    cudaKernel_t found = nullptr;
    check_cuda(cudaLibraryGetKernel(&found, library_, name.c_str()), "loading a kernel");
    return found;
  }

  std::string code_, kernel_, place_;
  std::mutex loading_;
  cudaLibrary_t library_ = nullptr;
  std::atomic<const void*> loaded_kernel_{nullptr};
};

class named_layout {
 public:
  /// Returns the bytes of the object's handle, and the two numbers about clusters that `placing` has.
  std::tuple<std::string, usize, usize> add(cubin& code, int parameter, const std::vector<long long>& numbers,
                                            usize handle_bytes, const std::string& name) {
    const void* place = code.place();
    const auto job = make_mapped<placing>();
    *job = {objects_, parameter, static_cast<int>(numbers.size()), {}, {}, {}, 0, 0};
    std::copy_n(numbers.begin(), std::min(numbers.size(), std::size(job->numbers)), job->numbers);
    placing* argument = job.get();
    void* arguments[] = {static_cast<void*>(&argument)};
    check_cuda(cudaLaunchKernel(place, 1, 1, arguments, 0, cudaStreamPerThread), "placing an object");
    check_cuda(cudaStreamSynchronize(cudaStreamPerThread), "placing an object");
    access::view(job->objects).broken.what = job->bounded;  // read only if the bound is broken, and so only here
    require_valid(job->objects);
    objects_ = job->objects;
    object_list& list = access::view(objects_);
    list.names[list.count - 1] =
        names_.emplace_back(std::make_shared<std::string>(name))->c_str();  // the device could not have read it
    return {{job->handle, handle_bytes}, job->cluster_flag_at, job->cluster_bytes};
  }

  /// Every object has a name: the kinds that would stand in for one lie on the device.
  [[nodiscard]] const layout& objects() const { return objects_; }

 private:
  layout objects_;
  std::vector<std::shared_ptr<const std::string>> names_;  // which `objects_` points into, also in a copy
};

}  // namespace interblock::detail::python
