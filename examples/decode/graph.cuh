// The graph of one token.
#pragma once

#include "tasks.cuh"

namespace decode {

/// A vector in slices of 16 elements, which the host does not need.
template <class T>
ib::array<T> add_vector(ib::graph& graph, int size, const char* name) {
  const auto made = graph.vector<T>(size, side, name);
  return graph.mark_scratch(made), made;
}

inline vectors<ib::array> add_tasks(ib::graph& graph, const config& model, const layout& cuts) {
  const auto residual = add_vector<float>(graph, cuts.hidden(), "residual");
  const auto x = add_vector<bfloat16>(graph, cuts.hidden(), "x");
  const auto qkv = add_vector<bfloat16>(graph, cuts.qkv(), "qkv");
  const auto mixed = add_vector<bfloat16>(graph, cuts.mixed(), "mixed");
  const auto gated = add_vector<bfloat16>(graph, cuts.gated(), "gated");
  const auto best = graph.data<choice>(cuts[job::logits].tasks, "best");
  const auto token = graph.data<int>(1, "token");

  const auto part = [](const auto& vector, int i, int size) { return vector.range(i * size / side, size / side); };
  const auto head = [&](const auto& vector, int h) { return part(vector, h, 1 << cuts.head_bits); };

  for (int i = 0, all = cuts.hidden() / side, most = threads / side; i < all; i += most) {
    const int count = std::min(most, all - i);
    graph.add(job::embed, ib::reads(token(0)), ib::writes(residual.range(i, count), x.range(i, count)));
  }
  for (int layer = 0; layer < model.layers; ++layer) {
    const ib::word word(layer);
    const auto add_to_residual = [&](job kind, const auto& in) {
      for (int i = 0, rows = cuts[kind].rows(); i < cuts[kind].tasks; ++i)
        graph.add(kind, word, ib::reads(in.all()), ib::updates(part(residual, i, rows)), ib::writes(part(x, i, rows)));
    };
    for (int i = 0; i < cuts[job::qkv].tasks; ++i)
      graph.add(job::qkv, word, ib::reads(x.all()), ib::writes(part(qkv, i, cuts[job::qkv].rows())));
    for (int h = 0; h < model.heads; ++h) {
      const int key = model.heads + h / (model.heads / model.kv_heads);
      graph.add(job::attend, word, ib::reads(head(qkv, h), head(qkv, key), head(qkv, key + model.kv_heads)),
                ib::writes(head(mixed, h)));
    }
    add_to_residual(job::out, mixed);
    for (int i = 0; i < cuts[job::up].tasks; ++i)
      graph.add(job::up, word, ib::reads(x.all()), ib::writes(part(gated, i, cuts[job::up].rows() / 2)));
    add_to_residual(job::down, gated);
  }
  for (int i = 0; i < cuts[job::logits].tasks; ++i) graph.add(job::logits, ib::reads(x.all()), ib::writes(best(i)));
  graph.add(job::choose, ib::reads(best.all()), ib::writes(token(0)), ib::may_cancel);
  return {residual, x, qkv, mixed, gated, best, token};
}

}  // namespace decode
