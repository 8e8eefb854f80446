// What each kind of task does. Each starts its loads of weights before its wait. A task's word is its layer.
//
// The benchmark's peers run the same functions, with a `Task` and `Vectors` of their own.
#pragma once

#include <climits>

#include "attention.cuh"
#include "projection.cuh"

namespace decode {

inline constexpr float log2_e = 1.442695F;

/// The likeliest of some tokens.
struct alignas(8) choice {
  float logit = -INFINITY;
  int token = 0;

  __device__ void consider(choice later) { *this = later.logit > logit ? later : *this; }

  /// Of equal ones it takes the lowest token.
  [[nodiscard]] __device__ choice of_lanes() const {
    const float most = most_of_lanes(logit);
    return {most, across_lanes(logit == most ? token : INT_MAX, [](int a, int b) { return min(a, b); })};
  }
};

/// All that tasks hand to each other, each in an `Array`.
template <template <class> class Array>
struct vectors {
  Array<float> residual;
  Array<bfloat16> x;      // the same, rounded
  Array<bfloat16> qkv;    // all queries, then all keys, then all values
  Array<bfloat16> mixed;  // what the heads have found
  Array<bfloat16> gated;  // by SwiGLU
  Array<choice> best;     // for each task of the logits
  Array<int> token;       // the latest that was chosen
};

/// What a kernel knows of the model and of the request.
struct model_view {
  const uint4* weights;
  matrix_cut cuts[matrix_jobs];
  const bfloat16* embeddings;
  const float2* turns;  // the cosine and the sine for each position and each pair of a head's elements
  uint4* cache;         // `cache_chunks` for each head of each layer
  float* logits;        // null, or room for those of each step
  const int* prompt;
  int prompt_size;
  int first_position;
  unsigned cache_chunks;
  unsigned layer_chunks;
  int hidden;
  int heads;
  int kv_heads;
  int head_bits;
  int vocabulary;
  float epsilon;
  float per_element;  // 1 / hidden
  float score_scale;

  [[nodiscard]] __device__ const matrix_cut& cut(job kind) const { return cuts[static_cast<int>(kind)]; }

  /// Those of the task that multiplies from this `row` on.
  [[nodiscard]] __device__ const uint4* weights_of(job kind, unsigned layer, unsigned row) const {
    return weights +
           (layer * layer_chunks + cut(kind).start + (row / side >> cut(kind).band_bits) * cut(kind).task_chunks());
  }

  /// The cosine and the sine by which this `row` of qkv and the next turn together. Values do not turn.
  [[nodiscard]] __device__ float2 turn_of(int row, int step) const {
    if (row >> head_bits >= heads + kv_heads) return {1, 0};
    return turns[(((first_position + step) << head_bits) + (row & ((1 << head_bits) - 1))) / 2];
  }
};

template <class Task, class Block, class Vectors>
__device__ __forceinline__ void embed(const Task& task, const Block& block, const model_view& model, const Vectors& v) {
  const auto latest = task.reads(v.token);
  const auto residual = task.writes(v.residual);
  const auto x = task.writes(v.x);
  task.wait(block);
  const std::size_t token = task.step() < model.prompt_size ? model.prompt[task.step()] : *latest;
  if (const int i = block.thread_rank(), column = x.first() + i; i < x.size())
    residual[i] = widened(x[i] = column < model.hidden ? model.embeddings[token * model.hidden + column] : 0);
}

/// For a layer's four matrices, with a thread for each pair of rows. The RMS norm's gains are in the matrices.
template <class Task, class Block, class Vectors>
__device__ __forceinline__ void project(const Task& task, const Block& block, const model_view& model, const Vectors& v,
                                        job kind) {
  const bool adds = kind == job::out || kind == job::down;  // to the residual stream; the others norm their vector
  const auto in = task.reads(kind == job::out ? v.mixed : kind == job::down ? v.gated : v.x);
  const auto out = task.writes(kind == job::qkv ? v.qkv : kind == job::up ? v.gated : v.x);
  const int i = block.thread_rank();
  const int first = kind == job::up ? 2 * out.first() : out.first();
  projection rows{i, model.weights_of(kind, task.word(), first), model.cut(kind), in.data(), !adds};
  const bool has_pair = made_now(static_cast<int>(2 * i < model.cut(kind).rows())) != 0;
  bfloat16* result = made_now(out.data() + (kind == job::up ? i : 2 * i));
  float2* residual =
      made_now(adds && has_pair ? reinterpret_cast<float2*>(task.updates(v.residual).data()) + i : nullptr);
  const float2 turn = kind == job::qkv && has_pair ? model.turn_of(first + 2 * i, task.step()) : float2{1, 0};

  task.wait(block);
  const float2 before = residual != nullptr ? *residual : float2{};
  rows.apply();
  if (!has_pair) return;
  const float2 y = rows.pair(i);
  const float norm = rsqrtf(rows.squares() * (adds ? 0 : model.per_element) + (adds ? 1 : model.epsilon));
  const float2 z{before.x + (y.x * turn.x - y.y * turn.y) * norm, before.y + (y.x * turn.y + y.y * turn.x) * norm};
  if (adds) *residual = z;
  if (kind == job::up) {  // the rows of the gate and of the up projection take turns
    *result = paired(__fdividef(z.x * z.y, 1 + power_of_two(-log2_e * z.x)), 0);
  } else {
    pair_at(result, 0) = paired(z.x, z.y);
  }
}

template <class Task, class Block, class Vectors>
__device__ __forceinline__ void attend(const Task& task, const Block& block, const model_view& model,
                                       const Vectors& v) {
  const auto mixed = task.writes(v.mixed);
  const int own = mixed.first() >> model.head_bits;
  attention head{block.thread_rank(), model.cache + std::size_t{task.word() * model.heads + own} * model.cache_chunks,
                 model.head_bits, model.first_position + task.step(), model.score_scale};
  const auto query = task.reads(v.qkv, 0), key = task.reads(v.qkv, 1), value = task.reads(v.qkv, 2);
  task.wait(block);
  head.apply({query.data(), key.data(), value.data()}, mixed.data());
}

template <class Task, class Block, class Vectors>
__device__ __forceinline__ void rate(const Task& task, const Block& block, const model_view& model, const Vectors& v) {
  const auto x = task.reads(v.x);
  const auto best = task.writes(v.best);
  const int size = model.cut(job::logits).rows();
  const int first = best.first() * size;
  projection rows{block.thread_rank(), model.weights_of(job::logits, 0, first), model.cut(job::logits), x.data(), true};
  task.wait(block);
  rows.apply();
  if (block.thread_rank() >= lanes) return;
  const float norm = rsqrtf(rows.squares() * model.per_element + model.epsilon);
  choice mine;
  const auto consider = [&](float logit, int token) {
    if (token >= model.vocabulary) return;
    if (model.logits != nullptr) model.logits[static_cast<std::size_t>(task.step()) * model.vocabulary + token] = logit;
    mine.consider({logit, token});
  };
  for (int i = block.thread_rank(); 2 * i < size; i += lanes) {
    const float2 y = rows.pair(i);
    consider(y.x * norm, first + 2 * i), consider(y.y * norm, first + 2 * i + 1);
  }
  mine = mine.of_lanes();
  if (block.thread_rank() == 0) *best = mine;
}

/// Returns the next token in the block's first thread, and -1 in the others.
template <class Task, class Block, class Vectors>
__device__ __forceinline__ int choose(const Task& task, const Block& block, const Vectors& v) {
  const auto best = task.reads(v.best);
  const auto token = task.writes(v.token);
  task.wait(block);
  if (block.thread_rank() >= lanes) return -1;
  choice mine;
  for (int i = block.thread_rank(); i < best.size(); i += lanes) mine.consider(best[i]);
  mine = mine.of_lanes();
  return block.thread_rank() == 0 ? *token = mine.token : -1;
}

/// Runs a task up to its `finish`. Returns what `choose` does, or -1.
template <class Task, class Block, class Vectors>
__device__ __forceinline__ int run(job kind, const Task& task, const Block& block, const model_view& model,
                                   const Vectors& v) {
  switch (kind) {
    case job::embed:
      return embed(task, block, model, v), -1;
    case job::attend:
      return attend(task, block, model, v), -1;
    case job::logits:
      return rate(task, block, model, v), -1;
    case job::choose:
      return choose(task, block, v);
    default:
      return project(task, block, model, v, kind), -1;
  }
}

}  // namespace decode
