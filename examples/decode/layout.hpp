// How a model's matrices are cut into tasks, and where they lie in device memory.
//
// A *chunk* is eight neighbouring weights of a row, in bfloat16. Each task's rows lie together: first the first chunk
// of each row, then the second of each, and so on. So neighbouring threads have different rows and load neighbouring
// chunks.
#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "config.hpp"

namespace decode {

inline constexpr int workers = 256;  // threads of a block that multiply; also the most rows of a task
inline constexpr int chunk_weights = 8;

/// The first five multiply by a matrix, and each layer has the first four.
enum class job : std::uint8_t { qkv, out, up, down, logits, attend, embed, choose };
inline constexpr int matrix_jobs = 5;

/// Rounds a number to the nearest bfloat16.
__host__ __device__ inline std::uint16_t narrowed(float value) {
  std::uint32_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return static_cast<std::uint16_t>((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

__host__ __device__ inline float widened(std::uint16_t half) {
  const std::uint32_t bits = std::uint32_t{half} << 16;
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

/// The binary logarithm of the least power of two that holds `size`, and at least `least`.
inline int bits_for(int size, int least) { return size <= 1 << least ? least : bits_for(size, least + 1); }

/// The tasks of one matrix: as a rule at most one for each of the `blocks`.
struct matrix_cut {
  int row_bits;  // a task has 2^row_bits rows; those past the matrix's last are zero
  int chunks;    // in a row
  int tasks;

  matrix_cut() = default;
  matrix_cut(int rows, int columns, int blocks, int least_row_bits)
      : row_bits(bits_for(std::min((rows + blocks - 1) / blocks, workers), least_row_bits)),
        chunks((columns + chunk_weights - 1) / chunk_weights),
        tasks(((rows - 1) >> row_bits) + 1) {}

  [[nodiscard]] __host__ __device__ int rows() const { return 1 << row_bits; }
  [[nodiscard]] int all_rows() const { return tasks * rows(); }

  /// In chunks, from the start of the matrix.
  [[nodiscard]] __host__ __device__ std::size_t start_of(int task) const {
    return static_cast<std::size_t>(task) * rows() * chunks;
  }
  [[nodiscard]] std::size_t size() const { return start_of(tasks); }
};

class layout {
 public:
  /// For a GPU that runs so many `blocks` at once. Each vector's slices are whole chunks.
  layout(const config& model, int blocks)
      : head_bits(bits_for(model.head_size, 3)),
        layers_(model.layers),
        cuts_{{(model.heads + 2 * model.kv_heads) << head_bits, model.hidden, blocks, 3},
              {model.hidden, model.heads << head_bits, blocks, 3},
              {2 * model.intermediate, model.hidden, blocks, 4},
              {model.hidden, model.intermediate, blocks, 3},
              {model.vocabulary, model.hidden, blocks, 3}} {}

  [[nodiscard]] const matrix_cut& operator[](job kind) const { return cuts_[static_cast<int>(kind)]; }

  /// Where a matrix starts, in chunks. That of the logits follows the last layer, whatever `layer` is.
  [[nodiscard]] std::size_t start_of(job kind, int layer) const {
    std::size_t start = 0;
    for (int earlier = 0; earlier < static_cast<int>(job::logits); ++earlier)
      start += cuts_[earlier].size() * (kind == job::logits                ? layers_
                                        : earlier < static_cast<int>(kind) ? layer + 1
                                                                           : layer);
    return start;
  }
  [[nodiscard]] std::size_t size() const { return start_of(job::logits, 0) + (*this)[job::logits].size(); }

  int head_bits;  // zeros fill a head up to 2^head_bits elements

 private:
  int layers_;
  matrix_cut cuts_[matrix_jobs];
};

/// The tasks of one kind in one layer.
struct stage {
  job kind;
  int layer;
  int tasks;
};

/// Those of one token, in the order of the graph.
inline std::vector<stage> stages_of(const config& model, const layout& cuts) {
  std::vector<stage> stages{{job::embed, 0, (cuts[job::out].all_rows() - 1) / workers + 1}};
  for (int layer = 0; layer < model.layers; ++layer) {
    for (const job kind : {job::qkv, job::attend, job::out, job::up, job::down})
      stages.push_back({kind, layer, kind == job::attend ? model.heads : cuts[kind].tasks});
  }
  stages.insert(stages.end(), {{job::logits, 0, cuts[job::logits].tasks}, {job::choose, 0, 1}});
  return stages;
}

}  // namespace decode
