#include "checkpoint.hpp"

#include <cuda_fp16.h>

#include <cmath>
#include <numeric>
#include <set>

#include "json_file.hpp"
#include "layout.hpp"

namespace decode {
namespace {

using nlohmann::json;

template <class T>
std::vector<T> read_at(std::ifstream& file, std::uint64_t start, std::uint64_t bytes) {
  std::vector<T> items(bytes / sizeof(T));
  file.seekg(static_cast<std::streamoff>(start));
  if (!file.read(reinterpret_cast<char*>(items.data()), static_cast<std::streamsize>(bytes)))
    throw std::runtime_error("the file ends too soon");
  return items;
}

}  // namespace

checkpoint::checkpoint(const std::filesystem::path& folder) {
  std::set<std::string> files{"model.safetensors"};
  const auto index = folder / "model.safetensors.index.json";
  if (!std::filesystem::exists(folder / *files.begin()) && std::filesystem::exists(index)) {
    files = use_json(index, [](const json& listed) {
      const json& shards = listed.at("weight_map");
      return std::set<std::string>(shards.begin(), shards.end());
    });
  }
  for (const std::string& name : files) add_file(folder / name);
}

/// A file has the length of its header in 8 bytes, the header in JSON, and then the tensors' bytes.
void checkpoint::add_file(const std::filesystem::path& path) {
  std::ifstream file = open_file(path);
  within(path, [&] {
    const std::uint64_t size = std::filesystem::file_size(path);
    const std::uint64_t length = read_at<std::uint64_t>(file, 0, sizeof length).front();
    if (length > size - sizeof length) throw std::runtime_error("this is no safetensors file, or only its start");
    const std::uint64_t start = sizeof length + length;
    const json header = json::parse(read_at<char>(file, sizeof length, length));
    for (const auto& [name, entry] : header.items()) {
      if (name == "__metadata__") continue;
      const auto [first, end] = entry.at("data_offsets").get<std::pair<std::uint64_t, std::uint64_t>>();
      if (first > end || end > size - start) throw std::runtime_error("the file ends before " + name + " does");
      tensors_[name] = {path, entry.at("dtype"), entry.at("shape"), start + first, end - first};
    }
  });
}

std::vector<std::string> checkpoint::names() const {
  std::vector<std::string> all;
  all.reserve(tensors_.size());
  for (const auto& entry : tensors_) all.push_back(entry.first);
  return all;
}

void checkpoint::require(const std::string& name, const shape& wanted) const {
  if (!has(name)) throw std::runtime_error("the model has no tensor " + name);
  const tensor& found = tensors_.at(name);
  if (found.size != wanted)
    throw std::runtime_error(name + " has the shape " + json(found.size).dump() + ", but the config needs " +
                             json(wanted).dump());
  if (found.type != "BF16" && found.type != "F16" && found.type != "F32")
    throw std::runtime_error(name + " has the type " + found.type + ", but only BF16, F16 and F32 are implemented");
  const std::uint64_t element_bytes = found.type == "F32" ? 4 : 2;
  if (found.bytes != std::accumulate(wanted.begin(), wanted.end(), element_bytes, std::multiplies<>{}))
    throw std::runtime_error(name + " has " + std::to_string(found.bytes) + " bytes, which does not fit its shape");
}

std::vector<float> checkpoint::read(const std::string& name, const shape& wanted) const {
  require(name, wanted);
  const tensor& found = tensors_.at(name);
  std::ifstream file = open_file(found.file);
  std::vector<float> elements;
  if (found.type == "F32") {
    elements = read_at<float>(file, found.start, found.bytes);
  } else {
    const auto halves = read_at<std::uint16_t>(file, found.start, found.bytes);
    elements.resize(halves.size());
    std::transform(halves.begin(), halves.end(), elements.begin(), [is_bfloat = found.type == "BF16"](auto bits) {
      return is_bfloat ? widened(bits) : __half2float(__half_raw{bits});
    });
  }
  if (!std::all_of(elements.begin(), elements.end(), [](float one) { return std::isfinite(one); }))
    throw std::runtime_error(name + " has a value that is not finite");
  return elements;
}

}  // namespace decode
