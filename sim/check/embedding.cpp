// The calls for Python, which has the PTX and the memory itself. Each returns JSON that is valid until the next call.
#include "../cuda/runtime.hpp"
#include "../engine/allocations.hpp"
#include "../ptx/decoder.hpp"
#include "../ptx/reals.hpp"
#include "launches.hpp"
#include "session.hpp"
#include "settings.hpp"

namespace interblock::check {
namespace {

using nlohmann::json;

sim::ptx::kernel& kernel_in(const std::string& ptx, const std::string& name) {
  static auto& modules = *new std::map<std::string, std::unique_ptr<sim::ptx::loaded_module>>;
  std::unique_ptr<sim::ptx::loaded_module>& module = modules[ptx];
  if (!module) module = std::make_unique<sim::ptx::loaded_module>(ptx);
  sim::ptx::kernel* found = module->kernel_named(name);
  if (found != nullptr) return *found;
  std::string others;
  for (const auto& [other, function] : module->syntax.functions)
    others += function.is_kernel ? " " + std::string{other} : "";
  throw std::invalid_argument("the PTX has no kernel " + name + ", only these:" + others);
}

/// Lets a kernel access the caller's arrays. It joins those that overlap, as two views of one array do.
class lent_memory {
 public:
  explicit lent_memory(std::vector<std::pair<std::uintptr_t, std::size_t>> ranges) {
    std::sort(ranges.begin(), ranges.end());
    sim::detail::allocation* last = nullptr;
    for (const auto& [address, bytes] : ranges) {
      char* start = sim::ptx::same_bits<char*>(address);
      if (last != nullptr && last->holds(start)) {
        last->bytes = std::max(last->bytes, start - last->start + bytes);
      } else if (bytes != 0 && !sim::detail::is_allocated(start)) {
        last = &(sim::detail::allocations()[starts_.emplace_back(start)] = {{start, bytes}});
      }
    }
  }
  ~lent_memory() {
    for (const char* start : starts_) sim::detail::allocations().erase(start);
  }
  lent_memory(const lent_memory&) = delete;
  lent_memory& operator=(const lent_memory&) = delete;

 private:
  std::vector<const char*> starts_;
};

std::optional<lent_memory>& lent() {
  static auto* const only = new std::optional<lent_memory>;  // never destroyed, as the allocations are not
  return *only;
}

void start(const std::string& ptx, const json& wanted) {
  known_kernel kernel = describe_kernel(kernel_in(ptx, wanted.at("name")));
  kernel.is_from_triton = wanted.at("from_triton");
  kernel.attributes.maxDynamicSharedSizeBytes = sim::detail::most_shared;
  const std::vector<std::vector<std::uint8_t>> arguments = wanted.at("arguments");
  const std::vector<sim::ptx::variable>& parameters = kernel.code.entry.parameters;
  if (arguments.size() != parameters.size())
    throw std::invalid_argument("the kernel has " + std::to_string(parameters.size()) + " parameters, but gets " +
                                std::to_string(arguments.size()) + " arguments");
  std::vector<const void*> pointers;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].size() != parameters[i].bytes)
      throw std::invalid_argument("parameter " + std::to_string(i) + " has " + std::to_string(parameters[i].bytes) +
                                  " bytes, but its argument " + std::to_string(arguments[i].size()));
    pointers.push_back(arguments[i].data());
  }
  const auto sides = [&](const char* key) {
    return std::make_from_tuple<dim3>(wanted.at(key).get<std::array<unsigned, 3>>());
  };
  cudaLaunchAttribute attributes[2] = {};
  attributes[0].id = cudaLaunchAttributeCooperative;
  attributes[0].val.cooperative = wanted.at("cooperative").get<bool>() ? 1 : 0;
  attributes[1].id = cudaLaunchAttributeClusterDimension;
  attributes[1].val.clusterDim = {sides("cluster").x, sides("cluster").y, sides("cluster").z};
  const cudaError_t status = launch({sides("grid"), sides("block"), wanted.at("shared_bytes"), nullptr, attributes, 2},
                                    kernel, pointers.data());
  if (status != cudaSuccess)
    throw std::invalid_argument(std::string{"the launch fails with "} + cudaGetErrorName(cudaGetLastError()));
}

template <class Call>
const char* answer(Call call) {
  static std::string text;
  try {
    begin_embedded_call();
    text = call();
  } catch (const std::exception& error) {
    text = json_text({{"error", error.what()}});
  }
  return text.c_str();
}

}  // namespace

extern "C" const char* interblock_check_configure(const char* settings_text) {
  return answer([&] { return configure(settings_text), "{}"; });
}

extern "C" const char* interblock_check_device() {
  return answer([] {
    int blocks = 0;
    cudaDeviceGetAttribute(&blocks, cudaDevAttrMultiProcessorCount, 0);
    return json_text({{"blocks", blocks}, {"shared_bytes", sim::detail::most_shared}});
  });
}

/// Parses a module, and lists the lines of its kernels that are not implemented.
extern "C" const char* interblock_check_inspect(const char* ptx) {
  return answer([&] {
    sim::ptx::loaded_module module{ptx};
    json lines = json::array();
    for (const auto& [name, function] : module.syntax.functions) {
      sim::ptx::kernel* code = module.kernel_named(name);
      if (code == nullptr) continue;
      for (const sim::ptx::statement& one : function.body().statements) {
        if (!sim::ptx::is_implemented(*code, one)) lines.push_back(one.line);
      }
    }
    return json_text({{"not_implemented", lines}});
  });
}

/// Until `finish`, kernels may access these ranges, each an address and a size.
extern "C" const char* interblock_check_lend(const char* ranges_text) {
  return answer([&] {
    if (lent()) throw std::logic_error("an earlier launch is still running: wait for it first");
    return lent().emplace(json::parse(ranges_text)), "{}";
  });
}

extern "C" const char* interblock_check_launch(const char* ptx, const char* launch_text) {
  return answer([&] { return start(ptx, json::parse(launch_text)), "{}"; });
}

/// Runs all launches to their end, and gives their findings.
extern "C" const char* interblock_check_finish() {
  return answer([] {
    const bool has_ended_early = cudaDeviceSynchronize() != cudaSuccess;
    cudaGetLastError();
    lent().reset();
    return json_text({{"findings", json::parse(take_findings())}, {"has_ended_early", has_ended_early}});
  });
}

}  // namespace interblock::check
