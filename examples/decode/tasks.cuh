// What each kind of task does. Each starts its loads of weights before its wait.
//
// The benchmark's peers run the same functions, with a `Task` and `Vectors` of their own.
#pragma once

#include <climits>

#include "attention.cuh"
#include "projection.cuh"

namespace decode {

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
  Array<float> x;      // the residual stream
  Array<float> qkv;    // all queries, then all keys, then all values
  Array<float> mixed;  // what the heads have found
  Array<float> gated;  // by SwiGLU
  Array<choice> best;  // for each task of the logits
  Array<int> token;    // the latest that was chosen
};

/// What a kernel knows of the model and of the request.
struct model_view {
  read_once weights;
  matrix_cut cuts[matrix_jobs];
  const std::uint16_t* embeddings;
  const float2* turns;  // the cosine and the sine for each position and each pair of a head's elements
  uint4* cache;         // `cache_chunks` for each head of each layer
  float* logits;        // null, or room for those of each step
  const int* prompt;
  int prompt_size;
  int first_position;
  unsigned cache_chunks;
  int hidden;
  int heads;
  int kv_heads;
  int head_bits;
  int vocabulary;
  float epsilon;
  float score_scale;

  /// Starts the loads of a task that multiplies. Its word says where its rows start.
  template <class Task>
  [[nodiscard]] __device__ projection rows_of(const Task& task, job kind) const {
    return {weights, cuts[static_cast<int>(kind)], task.word()};
  }
};

template <class Task, class Block, class Vectors>
__device__ __forceinline__ void embed(const Task& task, const Block& block, const model_view& model, const Vectors& v) {
  const auto latest = task.reads(v.token);
  const auto x = task.writes(v.x);
  task.wait(block);
  const std::size_t token = task.step() < model.prompt_size ? model.prompt[task.step()] : *latest;
  if (const int i = block.thread_rank(), column = x.first() + i; i < x.size())
    x[i] = column < model.hidden ? widened(model.embeddings[token * model.hidden + column]) : 0;
}

/// The two elements of a head that turn together are neighbouring rows. Values do not turn.
template <class Task, class Block, class Vectors>
__device__ __forceinline__ void project(const Task& task, const Block& block, const model_view& model,
                                        const Vectors& v) {
  projection rows = model.rows_of(task, job::qkv);
  const auto x = task.reads(v.x);
  const auto qkv = task.writes(v.qkv);
  const int i = block.thread_rank();
  const int row = qkv.first() + 2 * i;
  const int at = ((model.first_position + task.step()) << model.head_bits) + (row & ((1 << model.head_bits) - 1));
  const bool turns = i < rows.pairs() && row >> model.head_bits < model.heads + model.kv_heads;
  const float2 turn = turns ? model.turns[at / 2] : float2{1, 0};
  task.wait(block);
  rows.apply_to_normed(x.data(), model.hidden, model.epsilon);
  if (i >= rows.pairs()) return;
  const float2 y = rows.pair(i);
  qkv[2 * i] = y.x * turn.x - y.y * turn.y;
  qkv[2 * i + 1] = y.x * turn.y + y.y * turn.x;
}

/// The task's word counts the heads of all layers.
template <class Task, class Block, class Vectors>
__device__ __forceinline__ void attend(const Task& task, const Block& block, const model_view& model,
                                       const Vectors& v) {
  attention head{model.cache + std::size_t{task.word()} * model.cache_chunks, model.head_bits,
                 model.first_position + task.step()};
  const auto mixed = task.writes(v.mixed);
  const auto find = [&](int operand, int number) {
    const auto slices = task.reads(v.qkv, operand);
    return slices.data() + ((number << model.head_bits) - slices.first());
  };
  const int own = mixed.first() >> model.head_bits;
  const int shared = model.heads + own * model.kv_heads / model.heads;
  const float *query = find(0, own), *key = find(1, shared), *value = find(2, shared + model.kv_heads);
  task.wait(block);
  head.apply(query, key, value, model.score_scale, mixed.data());
}

/// For `job::out` and `job::down`.
template <class Task, class Block, class Vectors>
__device__ __forceinline__ void add(const Task& task, const Block& block, const model_view& model, const Vectors& v,
                                    job kind) {
  projection rows = model.rows_of(task, kind);
  const auto in = task.reads(kind == job::out ? v.mixed : v.gated);
  const auto x = task.updates(v.x);
  task.wait(block);
  rows.apply(in.data());
  const int i = block.thread_rank();
  if (i >= rows.pairs()) return;
  const float2 y = rows.pair(i);
  x[2 * i] += y.x;
  x[2 * i + 1] += y.y;
}

/// The rows of the gate and of the up projection take turns.
template <class Task, class Block, class Vectors>
__device__ __forceinline__ void gate(const Task& task, const Block& block, const model_view& model, const Vectors& v) {
  projection rows = model.rows_of(task, job::up);
  const auto x = task.reads(v.x);
  const auto gated = task.writes(v.gated);
  task.wait(block);
  rows.apply_to_normed(x.data(), model.hidden, model.epsilon);
  const int i = block.thread_rank();
  if (i >= rows.pairs()) return;
  const float2 y = rows.pair(i);
  gated[i] = __fdividef(y.x, 1 + expf(-y.x)) * y.y;
}

template <class Task, class Block, class Vectors>
__device__ __forceinline__ void rate(const Task& task, const Block& block, const model_view& model, const Vectors& v) {
  projection rows = model.rows_of(task, job::logits);
  const auto x = task.reads(v.x);
  const auto best = task.writes(v.best);
  task.wait(block);
  rows.apply_to_normed(x.data(), model.hidden, model.epsilon);
  if (block.thread_rank() >= lanes) return;
  choice mine;
  const auto consider = [&](float logit, int token) {
    if (token >= model.vocabulary) return;
    if (model.logits != nullptr) model.logits[static_cast<std::size_t>(task.step()) * model.vocabulary + token] = logit;
    mine.consider({logit, token});
  };
  for (int i = block.thread_rank(); i < rows.pairs(); i += lanes) {
    const float2 y = rows.pair(i);
    const int token = 2 * (best.first() * rows.pairs() + i);
    consider(y.x, token), consider(y.y, token + 1);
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
    case job::qkv:
      return project(task, block, model, v), -1;
    case job::attend:
      return attend(task, block, model, v), -1;
    case job::up:
      return gate(task, block, model, v), -1;
    case job::logits:
      return rate(task, block, model, v), -1;
    case job::choose:
      return choose(task, block, v);
    default:
      return add(task, block, model, v, kind), -1;
  }
}

}  // namespace decode
