// The shape and the constants of a Llama-style model.
#pragma once

#include <filesystem>
#include <vector>

namespace decode {

struct config {
  int hidden;
  int intermediate;
  int layers;
  int heads;
  int kv_heads;
  int head_size;
  int vocabulary;
  int positions;  // the most that the model takes
  float epsilon;  // of the RMS norm
  bool is_tied = false;
  std::vector<float> frequencies = {};  // of the rotary positions, for each pair of a head's elements
  std::vector<int> end_tokens = {};
};

/// Reads a folder's config.json, and the end tokens of its generation_config.json if there is one. Throws for whatever
/// this example does not implement.
config read_config(const std::filesystem::path& folder);

}  // namespace decode
