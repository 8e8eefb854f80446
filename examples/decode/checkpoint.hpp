// The tensors in a model's folder: model.safetensors, or the shards that model.safetensors.index.json lists.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace decode {

class checkpoint {
 public:
  using shape = std::vector<std::int64_t>;

  /// Reads only the files' headers.
  explicit checkpoint(const std::filesystem::path& folder);

  [[nodiscard]] bool has(const std::string& name) const { return tensors_.count(name) != 0; }
  [[nodiscard]] std::vector<std::string> names() const;

  /// Throws unless there is such a tensor of BF16, F16 or F32.
  void require(const std::string& name, const shape& wanted) const;
  /// The same, and returns its elements row by row. Throws if one is not finite.
  [[nodiscard]] std::vector<float> read(const std::string& name, const shape& wanted) const;

 private:
  struct tensor {
    std::filesystem::path file;
    std::string type;
    shape size;
    std::uint64_t start;
    std::uint64_t bytes;
  };

  void add_file(const std::filesystem::path& path);

  std::map<std::string, tensor> tensors_;
};

}  // namespace decode
