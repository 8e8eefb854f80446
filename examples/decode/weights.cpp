#include "weights.hpp"

#include <functional>
#include <set>

namespace decode {
namespace {

/// Says where a row or a column of a tensor goes in its matrix.
using placing = std::function<int(int)>;

int in_place(int index) { return index; }

/// A tensor, and where it goes.
struct part {
  std::string name;
  int rows;
  int columns;
  std::string gains;  // the name of those of its norm, if it has one
  job kind;
  int layer;
  placing row_at = in_place;
  placing column_at = in_place;
};

std::vector<part> parts_of(const config& model, int head_bits, const std::string& output_name) {
  const int size = model.head_size;
  const auto as_heads = [=](int first) { return [=](int i) { return ((first + i / size) << head_bits) + i % size; }; };
  // Element d of a query or a key turns together with element d + size / 2, so the two become neighbours.
  const auto as_pairs = [=](int first) {
    return [=](int i) { return as_heads(first)(i - i % size) + 2 * (i % (size / 2)) + i % size / (size / 2); };
  };
  const auto in_turn = [](int first) { return [=](int i) { return first + 2 * i; }; };
  const int hidden = model.hidden, wide = model.intermediate, all = model.heads * size, shared = model.kv_heads * size;
  std::vector<part> parts;
  for (int layer = 0; layer < model.layers; ++layer) {
    const auto name = [&](const char* middle) {
      return "model.layers." + std::to_string(layer) + "." + middle + ".weight";
    };
    const std::string first = name("input_layernorm"), second = name("post_attention_layernorm");
    parts.push_back({name("self_attn.q_proj"), all, hidden, first, job::qkv, layer, as_pairs(0)});
    parts.push_back({name("self_attn.k_proj"), shared, hidden, first, job::qkv, layer, as_pairs(model.heads)});
    parts.push_back(
        {name("self_attn.v_proj"), shared, hidden, first, job::qkv, layer, as_heads(model.heads + model.kv_heads)});
    parts.push_back({name("self_attn.o_proj"), hidden, all, "", job::out, layer, in_place, as_heads(0)});
    parts.push_back({name("mlp.gate_proj"), wide, hidden, second, job::up, layer, in_turn(0)});
    parts.push_back({name("mlp.up_proj"), wide, hidden, second, job::up, layer, in_turn(1)});
    parts.push_back({name("mlp.down_proj"), hidden, wide, "", job::down, layer});
  }
  parts.push_back({output_name, model.vocabulary, hidden, "model.norm.weight", job::logits, 0});
  return parts;
}

/// Checks all tensors before any is read, so that an error comes at once. One that a layer does not use would change
/// the result unnoticed. Those of further layers do no harm, and neither do the rotary frequencies that old files have.
void require_just(const checkpoint& tensors, const std::vector<part>& parts) {
  std::set<std::string> used;
  for (const part& one : parts) {
    tensors.require(one.name, {one.rows, one.columns});
    if (!one.gains.empty()) tensors.require(one.gains, {one.columns});
    used.insert({one.name, one.gains});
  }
  for (const std::string& name : tensors.names()) {
    if (name.rfind("model.layers.0.", 0) == 0 && used.count(name) == 0 && name.find("rotary_emb") == std::string::npos)
      throw std::runtime_error("the model has a tensor " + name + ", whose use is not implemented");
  }
}

void pack(const checkpoint& tensors, const part& one, const matrix_cut& cut, uint4* matrix) {
  const std::vector<float> elements = tensors.read(one.name, {one.rows, one.columns});
  const auto gains = one.gains.empty() ? std::vector<float>(one.columns, 1) : tensors.read(one.gains, {one.columns});
  std::vector<int> places(one.columns);
  std::vector<unsigned> starts(one.columns);
  for (int column = 0; column < one.columns; ++column)
    starts[column] = cut.column_start(places[column] = one.column_at(column));
  const float* element = elements.data();
  for (int row = 0; row < one.rows; ++row) {
    const int place = one.row_at(row);
    for (int column = 0; column < one.columns; ++column) {
      element_of(matrix + cut.row_start(place) + starts[column], place % side, places[column] % side) =
          narrowed(*element++ * gains[column]);
    }
  }
}

}  // namespace

weights read_weights(const checkpoint& tensors, const config& model, const layout& cuts) {
  // Of two tied tensors a file may have either. If it has both, transformers uses both.
  const auto name_of = [&](const char* own, const char* other) {
    return model.is_tied && !tensors.has(own) && tensors.has(other) ? other : own;
  };
  const std::string embeddings_name = name_of("model.embed_tokens.weight", "lm_head.weight");
  const std::vector<part> parts =
      parts_of(model, cuts.head_bits, name_of("lm_head.weight", "model.embed_tokens.weight"));
  tensors.require(embeddings_name, {model.vocabulary, model.hidden});
  require_just(tensors, parts);
  if (cuts.chunks > INT32_MAX) throw std::runtime_error("the matrices take more than the limit of 32 GB");

  weights made{std::vector<uint4>(cuts.chunks), {}};
  for (const part& one : parts)
    pack(tensors, one, cuts[one.kind], &made.packed[one.layer * cuts.layer_chunks + cuts[one.kind].start]);
  for (const float element : tensors.read(embeddings_name, {model.vocabulary, model.hidden}))
    made.embeddings.push_back(narrowed(element));
  return made;
}

}  // namespace decode
