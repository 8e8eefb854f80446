// A model in device memory, with all that one request needs there.
#pragma once

#include <cmath>

#include "graph.cuh"

namespace decode {

struct request {
  std::vector<int> prompt;
  int steps;  // one for each token that goes through the model
  int first_position = 0;
  bool keeps_logits = false;
};

class device_model {
 public:
  /// `packed` and `table` are as in weights.hpp.
  device_model(const config& model, const layout& cuts, ib::buffer<uint4> packed, ib::buffer<bfloat16> table,
               const request& asked, cudaStream_t stream)
      : handles(add_tasks(graph, model, cuts)),
        memory{{std::size_t(cuts.hidden()), stream},
               {std::size_t(cuts.hidden()), stream},
               {std::size_t(cuts.qkv()), stream},
               {std::size_t(cuts.mixed()), stream},
               {std::size_t(cuts.gated()), stream},
               {std::size_t(cuts[job::logits].tasks), stream},
               {std::size_t{1}, stream}},
        logits(asked.keeps_logits ? std::size_t(asked.steps) * model.vocabulary : 0, stream),
        weights_(std::move(packed)),
        embeddings_(std::move(table)),
        turns_(turns_of(model, cuts.head_bits, asked.first_position + asked.steps), stream),
        prompt_(asked.prompt, stream) {
    const int pages = (asked.first_position + asked.steps + side - 1) / side;
    view.cache_chunks = 2 * pages * half_page_chunks(cuts.head_bits);
    cache = ib::buffer<uint4>(std::size_t{view.cache_chunks} * model.layers * model.heads, stream);
    view.weights = weights_.data();
    view.layer_chunks = cuts.layer_chunks;
    for (int kind = 0; kind < matrix_jobs; ++kind) view.cuts[kind] = cuts[static_cast<job>(kind)];
    view.embeddings = embeddings_.data();
    view.turns = turns_.data();
    view.cache = cache.data();
    view.logits = logits.data();
    view.prompt = prompt_.data();
    view.prompt_size = static_cast<int>(asked.prompt.size());
    view.first_position = asked.first_position;
    view.hidden = model.hidden;
    view.per_element = 1.0F / static_cast<float>(model.hidden);
    view.heads = model.heads;
    view.kv_heads = model.kv_heads;
    view.head_bits = cuts.head_bits;
    view.vocabulary = model.vocabulary;
    view.epsilon = model.epsilon;
    view.score_scale = log2_e / std::sqrt(static_cast<float>(model.head_size));
  }

  /// The first argument of a kernel that runs so many `steps` of a `flow` of this graph.
  [[nodiscard]] ib::streaming_ref<> bound(const ib::streaming_dataflow<>& flow, int steps) const {
    return flow.ref(steps, handles.residual.bind(memory.residual), handles.x.bind(memory.x),
                    handles.qkv.bind(memory.qkv), handles.mixed.bind(memory.mixed), handles.gated.bind(memory.gated),
                    handles.best.bind(memory.best), handles.token.bind(memory.token));
  }

  ib::graph graph;
  vectors<ib::array> handles;
  vectors<ib::buffer> memory;
  ib::buffer<float> logits;
  ib::buffer<uint4> cache;
  model_view view{};

 private:
  static std::vector<float2> turns_of(const config& model, int head_bits, std::size_t positions) {
    std::vector<float2> turns(positions << (head_bits - 1));
    for (std::size_t position = 0; position < positions; ++position) {
      for (std::size_t pair = 0; pair < model.frequencies.size(); ++pair) {
        const float angle = static_cast<float>(position) * model.frequencies[pair];
        turns[(position << (head_bits - 1)) + pair] = {std::cos(angle), std::sin(angle)};
      }
    }
    return turns;
  }

  ib::buffer<uint4> weights_;
  ib::buffer<bfloat16> embeddings_;
  ib::buffer<float2> turns_;
  ib::buffer<int> prompt_;
};

/// No step can start before the one before has chosen its token, so more copies of the vectors would only crowd L2.
inline ib::dataflow_options one_step_at_a_time() {
  ib::dataflow_options options;
  options.ring_bytes = 0;
  return options;
}

}  // namespace decode
