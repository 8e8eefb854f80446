#include "config.hpp"

#include <cmath>

#include "json_file.hpp"
#include "layout.hpp"

namespace decode {
namespace {

using nlohmann::json;

/// Null and an empty list or object count as absent.
bool has(const json& object, const char* key) { return object.contains(key) && !object[key].empty(); }

/// A key that is absent has the value that is `wanted`.
void require_option(const json& object, const char* key, const json& wanted) {
  if (has(object, key) && object[key] != wanted)
    throw std::runtime_error(std::string{key} + " is " + object[key].dump() + ", but only " + wanted.dump() +
                             " is implemented");
}

/// A `fallback` of 0 means that the key is needed.
double positive(const json& object, const char* key, double fallback = 0) {
  if (!has(object, key) && fallback == 0) throw std::runtime_error(std::string{key} + " is missing");
  if (!has(object, key)) return fallback;
  if (object[key].is_number() && object[key] > 0) return object[key];
  throw std::runtime_error(std::string{key} + " is " + object[key].dump() + ", but must be a number above 0");
}

int count(const json& object, const char* key, int most, int fallback = 0) {
  const double value = positive(object, key, fallback);
  if (value <= most && value == std::floor(value)) return static_cast<int>(value);
  throw std::runtime_error(std::string{key} + " is " + json(value).dump() + ", but must be a whole number up to " +
                           std::to_string(most));
}

/// Llama 3 slows the long waves down by a factor, leaves the short ones, and blends those between.
float scaled_as_in_llama_3(const json& file, const json& rope, float frequency, int positions) {
  const double low = positive(rope, "low_freq_factor");
  const double high = positive(rope, "high_freq_factor");
  const char* const original = "original_max_position_embeddings";
  const double waves = positive(file, original, positive(rope, original, positions)) * frequency / (2 * M_PI);
  const double kept = waves <= low ? 0 : waves >= high ? 1 : (waves - low) / (high - low);
  return static_cast<float>(frequency * (kept + (1 - kept) / positive(rope, "factor")));
}

/// transformers 5 has all in rope_parameters, and earlier versions have rope_theta and rope_scaling.
std::vector<float> frequencies_of(const json& file, const config& model) {
  const json rope = has(file, "rope_scaling")      ? file["rope_scaling"]
                    : has(file, "rope_parameters") ? file["rope_parameters"]
                                                   : json::object();
  const json type = has(rope, "rope_type") ? rope["rope_type"]
                    : has(rope, "type")    ? rope["type"]
                    : rope.is_object()     ? "default"
                                           : rope;
  if (type != "default" && type != "llama3")
    throw std::runtime_error("rope_type is " + type.dump() + ", but only \"default\" and \"llama3\" are implemented");
  require_option(file, "partial_rotary_factor", 1);
  require_option(rope, "partial_rotary_factor", 1);
  const auto theta = static_cast<float>(positive(rope, "rope_theta", positive(file, "rope_theta", 10'000)));
  std::vector<float> frequencies;
  for (int i = 0; i < model.head_size; i += 2) {
    const float plain = 1 / std::pow(theta, static_cast<float>(i) / static_cast<float>(model.head_size));
    frequencies.push_back(type == "llama3" ? scaled_as_in_llama_3(file, rope, plain, model.positions) : plain);
  }
  return frequencies;
}

void read_end_tokens(const json& file, config& model) {
  if (!has(file, "eos_token_id")) return;
  const json& given = file["eos_token_id"];
  model.end_tokens.clear();
  for (const json& token : given.is_array() ? given : json::array({given})) {
    if (!token.is_number_unsigned() || token > INT32_MAX)
      throw std::runtime_error("eos_token_id has " + token.dump() + ", which is no token");
    model.end_tokens.push_back(token);
  }
}

config config_of(const json& file) {
  constexpr int most_width = 1 << 17;
  if (!has(file, "model_type")) throw std::runtime_error("model_type is missing");
  require_option(file, "model_type", "llama");
  if (file.value("architectures", json{}) != json{"LLaMAForCausalLM"})
    require_option(file, "architectures", {"LlamaForCausalLM"});
  if (file.value("hidden_act", json{}) != "swish") require_option(file, "hidden_act", "silu");
  require_option(file, "attention_bias", false);
  require_option(file, "mlp_bias", false);
  require_option(file, "rope_interleaved", false);
  require_option(file, "quantization_config", nullptr);
  config model{};
  model.hidden = count(file, "hidden_size", most_width);
  model.intermediate = count(file, "intermediate_size", most_width);
  model.layers = count(file, "num_hidden_layers", 1024);
  model.heads = count(file, "num_attention_heads", 1024);
  model.kv_heads = count(file, "num_key_value_heads", 1024, model.heads);
  model.head_size = count(file, "head_dim", most_head_size, model.hidden / model.heads);
  model.vocabulary = count(file, "vocab_size", 1 << 24);
  model.positions = count(file, "max_position_embeddings", INT32_MAX, 2048);
  model.epsilon = static_cast<float>(positive(file, "rms_norm_eps", 1e-6));
  model.is_tied =
      has(file, "tie_word_embeddings") && file["tie_word_embeddings"] != false && file["tie_word_embeddings"] != 0;
  if (model.heads % model.kv_heads != 0)
    throw std::runtime_error("num_key_value_heads does not divide num_attention_heads");
  if (model.head_size % 2 != 0) throw std::runtime_error("head_dim is odd, but rotary positions turn pairs");
  model.frequencies = frequencies_of(file, model);
  read_end_tokens(file, model);
  return model;
}

}  // namespace

config read_config(const std::filesystem::path& folder) {
  config model = use_json(folder / "config.json", config_of);
  if (const auto path = folder / "generation_config.json"; exists(symlink_status(path)))
    use_json(path, [&](const json& file) { read_end_tokens(file, model); });
  return model;
}

}  // namespace decode
