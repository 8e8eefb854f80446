// The graph of one token.
#pragma once

#include "tasks.cuh"

namespace decode {

inline vectors<ib::array> add_tasks(ib::graph& graph, const config& model, const layout& cuts) {
  const int head = 1 << cuts.head_bits;
  const auto add_vector = [&](int slices, int slice, const char* name) {
    const auto made = graph.vector<float>(slices * slice, slice, name);
    return graph.mark_scratch(made), made;
  };
  const auto x = add_vector(cuts[job::out].tasks, cuts[job::out].rows(), "x");
  const auto qkv = add_vector(cuts[job::qkv].tasks, cuts[job::qkv].rows(), "qkv");
  const auto mixed = add_vector(model.heads, head, "mixed");
  const auto gated = add_vector(cuts[job::up].tasks, cuts[job::up].rows() / 2, "gated");
  const auto best = graph.data<choice>(cuts[job::logits].tasks, "best");
  const auto token = graph.data<int>(1, "token");

  // A task for each slice of a matrix's rows, which reads all of the vector `in`.
  const auto multiply = [&](job kind, int layer, const ib::array<float>& in, auto result) {
    for (int i = 0; i < cuts[kind].tasks; ++i)
      graph.add(kind, ib::word(cuts.start_of(kind, layer) + cuts[kind].start_of(i)), ib::reads(in.all()), result(i));
  };
  // The slices of qkv that hold one head.
  const auto slices_of = [&, rows = cuts[job::qkv].rows()](int h) {
    return qkv.range(h * head / rows, std::max(head / rows, 1));
  };

  for (int i = 0, most = workers / cuts[job::out].rows(); i < cuts[job::out].tasks; i += most)
    graph.add(job::embed, ib::reads(token(0)), ib::writes(x.range(i, std::min(most, cuts[job::out].tasks - i))));
  for (int layer = 0; layer < model.layers; ++layer) {
    multiply(job::qkv, layer, x, [&](int i) { return ib::writes(qkv(i)); });
    for (int h = 0; h < model.heads; ++h) {
      const int key = model.heads + h / (model.heads / model.kv_heads);
      graph.add(job::attend, ib::word(layer * model.heads + h),
                ib::reads(slices_of(h), slices_of(key), slices_of(key + model.kv_heads)), ib::writes(mixed(h)));
    }
    multiply(job::out, layer, mixed, [&](int i) { return ib::updates(x(i)); });
    multiply(job::up, layer, x, [&](int i) { return ib::writes(gated(i)); });
    multiply(job::down, layer, gated, [&](int i) { return ib::updates(x(i)); });
  }
  multiply(job::logits, 0, x, [&](int i) { return ib::writes(best(i)); });
  graph.add(job::choose, ib::reads(best.all()), ib::writes(token(0)), ib::may_cancel);
  return {x, qkv, mixed, gated, best, token};
}

}  // namespace decode
