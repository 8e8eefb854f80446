// Also has the calls by which the code that nvcc generates registers them, and those that load PTX at run time.
#include "registry.hpp"

#include <functional>
#include <set>

#include "../cuda/runtime.hpp"
#include "fatbin.hpp"
#include "session.hpp"

namespace interblock::check {
namespace {

struct source_file {
  std::function<std::string()> read_ptx;
  std::unique_ptr<sim::ptx::loaded_module> loaded = nullptr;
  std::set<std::string> names = {};  // of a library's kernels, whose handles are these strings' addresses
};

struct symbol {
  source_file& file;
  std::string name;
  std::optional<known_kernel> kernel = std::nullopt;
};

std::map<const void*, symbol>& symbols() {
  static auto* const all =
      new std::map<const void*, symbol>;  // never destroyed: static objects may launch until the very end
  return *all;
}

source_file& file_at(void** handle) { return *reinterpret_cast<source_file*>(handle); }

/// Calls `find` with the symbol's module.
template <class Find>
auto look_up(const symbol& wanted, Find find) {
  try {
    if (!wanted.file.loaded) wanted.file.loaded = std::make_unique<sim::ptx::loaded_module>(wanted.file.read_ptx());
    return find(*wanted.file.loaded);
  } catch (const std::exception& error) {
    refuse("cannot load " + sim::ptx::demangled(wanted.name) + ": " + error.what());
  }
}

sim::detail::span memory_of(const symbol& wanted) {
  return look_up(wanted, [&](const sim::ptx::loaded_module& module) {
    const auto found = module.syntax.variables.find(wanted.name);
    return found != module.syntax.variables.end() ? module.memory_of(found->second) : sim::detail::span{};
  });
}

cudaFuncAttributes* attributes_of(const void* address) {
  known_kernel* found = kernel_at(address);
  return found != nullptr ? &found->attributes : nullptr;
}

source_file* add_file(std::function<std::string()> read_ptx) {
  start_session();
  sim::detail::attributes_of = attributes_of;
  return new source_file{std::move(read_ptx)};  // never destroyed, as the symbols are not
}

}  // namespace

known_kernel describe_kernel(sim::ptx::kernel& code) {
  cudaFuncAttributes made{};
  made.sharedSizeBytes = code.static_shared_bytes();
  made.maxDynamicSharedSizeBytes = 48 * 1024 - static_cast<int>(code.static_shared_bytes());
  made.maxThreadsPerBlock = static_cast<int>(code.entry.most_threads);
  made.numRegs = 32;
  made.ptxVersion = code.entry.owner->target;
  made.binaryVersion = 90;
  made.preferredShmemCarveout = -1;
  if (const auto& sides = code.entry.required_cluster)
    std::tie(made.requiredClusterWidth, made.requiredClusterHeight, made.requiredClusterDepth) =
        std::tuple{(*sides)[0], (*sides)[1], (*sides)[2]};
  return {code, made};
}

known_kernel* kernel_at(const void* address) {
  const auto found = symbols().find(address);
  if (found == symbols().end()) return nullptr;
  symbol& wanted = found->second;
  if (!wanted.kernel) {
    sim::ptx::kernel* code =
        look_up(wanted, [&](sim::ptx::loaded_module& module) { return module.kernel_named(wanted.name); });
    if (code == nullptr) return nullptr;
    wanted.kernel.emplace(describe_kernel(*code));
  }
  return &*wanted.kernel;
}

sim::detail::span variable_at(const void* address) {
  const auto found = symbols().find(address);
  return found != symbols().end() ? memory_of(found->second) : sim::detail::span{};
}

}  // namespace interblock::check

namespace check = interblock::check;

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the toolkit's crt/host_runtime.h has these
extern "C" {

void** __cudaRegisterFatBinary(void* wrapper) {
  return reinterpret_cast<void**>(check::add_file([wrapper] { return check::ptx_of(wrapper); }));
}

void __cudaRegisterFatBinaryEnd(void** /*handle*/) {}

// A program may end without a wait for its last launches.
void __cudaUnregisterFatBinary(void** /*handle*/) { interblock::sim::detail::stream_set::instance().run(nullptr); }

char __cudaInitModule(void** /*handle*/) { return 1; }

// This call and the next two have further parameters.
void __cudaRegisterFunction(void** handle, const char* on_host, char* /*on_device*/, const char* name) {
  check::symbols().emplace(on_host, check::symbol{check::file_at(handle), name});
}

void __cudaRegisterVar(void** handle, char* on_host, char* /*on_device*/, const char* name) {
  check::symbols().emplace(on_host, check::symbol{check::file_at(handle), name});
}

void __cudaRegisterManagedVar(void** handle, void** pointer, char* /*on_device*/, const char* name) {
  const check::symbol made{check::file_at(handle), name};
  check::symbols().emplace(*pointer = check::memory_of(made).start, made);
}

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* code, cudaJitOption* /*jitOptions*/,
                                void** /*jitOptionsValues*/, unsigned /*numJitOptions*/,
                                cudaLibraryOption* /*libraryOptions*/, void** /*libraryOptionValues*/,
                                unsigned /*numLibraryOptions*/) {
  const std::string text = static_cast<const char*>(code);
  if (text.find(".version") == std::string::npos) check::refuse("the program loads a library that is not PTX");
  *library = reinterpret_cast<cudaLibrary_t>(check::add_file([text] { return std::string{text}; }));
  return cudaSuccess;
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t* pKernel, cudaLibrary_t library, const char* name) {
  auto& file = *reinterpret_cast<check::source_file*>(library);
  const void* handle = &*file.names.emplace(name).first;
  check::symbols().emplace(handle, check::symbol{file, name});
  if (check::kernel_at(handle) == nullptr) return interblock::sim::detail::result(cudaErrorSymbolNotFound);
  return cudaGetKernel(pKernel, handle);
}

cudaError_t cudaLibraryUnload(cudaLibrary_t /*library*/) { return cudaSuccess; }

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
