// How a model's matrices are cut into tasks, and where they lie in device memory.
//
// A *fragment* is 16 rows by 16 columns in bfloat16, as a tensor core takes them from a warp. Each lane holds a *chunk*
// of it, which is four neighbouring columns of two neighbouring rows. A task has 1, 2, 4 or 8 *bands* of 16 rows. Each
// of its eight warps takes one band, or an equal part of its columns. In memory come the first fragment of each warp,
// then the second of each, and so on.
#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "config.hpp"

namespace decode {

inline constexpr int lanes = 32;
inline constexpr int warps = 8;  // of a block
inline constexpr int threads = warps * lanes;
inline constexpr int side = 16;            // of a fragment
inline constexpr int held_fragments = 16;  // that a warp has in registers
inline constexpr int most_head_size = 256;

/// The first five multiply by a matrix, and each layer has the first four.
enum class job : std::uint8_t { qkv, out, up, down, logits, attend, embed, choose };
inline constexpr int matrix_jobs = 5;

using bfloat16 = std::uint16_t;

/// Rounds a number to the nearest bfloat16.
__host__ __device__ inline bfloat16 narrowed(float value) {
  std::uint32_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return static_cast<bfloat16>((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

__host__ __device__ inline float widened(bfloat16 half) {
  const std::uint32_t bits = std::uint32_t{half} << 16;
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

__host__ __device__ inline bfloat16& element_of(uint4* fragment, unsigned row, unsigned column) {
  return reinterpret_cast<bfloat16*>(fragment + row / 2 * 4 +
                                     column / 4)[column % 4 / 2 * 4 + row % 2 * 2 + column % 2];
}

/// The binary logarithm of the least power of two that holds `size`, and at least `least`.
inline int bits_for(int size, int least) { return size <= 1 << least ? least : bits_for(size, least + 1); }

/// A vector's size with the zeros behind it: whole fragments, and no fewer than a warp holds.
inline int padded(int size) { return std::max((size + side - 1) / side, held_fragments) * side; }

/// The tasks of one matrix. Rows and columns past its last are zero.
struct matrix_cut {
  int band_bits;  // a task has 2^band_bits bands
  int fragments;  // in a band
  int share;      // the fragments of each warp; where two shares overlap, the second has zeros
  int tasks;
  unsigned start = 0;  // in chunks, in the first layer

  /// There is at most a task for each of the `blocks`, if the largest tasks allow that.
  matrix_cut(int rows, int columns, int blocks, int least_band_bits)
      : band_bits(bits_for(std::min((rows - 1) / (blocks * side) + 1, warps), least_band_bits)),
        fragments(padded(columns) / side),
        share(((fragments << band_bits) + warps - 1) / warps),
        tasks((rows - 1) / (side << band_bits) + 1) {}
  matrix_cut() = default;

  [[nodiscard]] __host__ __device__ int rows() const { return side << band_bits; }
  [[nodiscard]] int all_rows() const { return tasks * rows(); }
  [[nodiscard]] __host__ __device__ unsigned task_chunks() const { return share * threads; }
  [[nodiscard]] std::size_t chunks() const { return std::size_t{task_chunks()} * tasks; }

  /// The first fragment of a band's share number `part`.
  [[nodiscard]] __host__ __device__ int first_of(int part) const {
    return (part + 1) * share < fragments ? part * share : fragments - share;
  }

  /// The sum of these two says at which chunk of the matrix the fragment with an element starts.
  [[nodiscard]] std::size_t row_start(int row) const {
    return std::size_t{task_chunks()} * (row / rows()) + row % rows() / side * lanes;
  }
  [[nodiscard]] unsigned column_start(int column) const {
    const int part = column / side / share;
    return ((column / side - first_of(part)) * warps + (part << band_bits)) * lanes;
  }
};

class layout {
 public:
  /// For a GPU that runs so many `blocks` at once. Each vector's slices are multiples of 16 elements.
  layout(const config& model, int blocks)
      : head_bits(bits_for(model.head_size, 6)),
        cuts_{{(model.heads + 2 * model.kv_heads) << head_bits, model.hidden, blocks, 0},
              {model.hidden, model.heads << head_bits, blocks, 0},
              {2 * model.intermediate, model.hidden, blocks, 1},
              {model.hidden, model.intermediate, blocks, 0},
              {model.vocabulary, model.hidden, blocks, 0}} {
    matrix_cut& last = cuts_[matrix_jobs - 1];
    for (matrix_cut* cut = cuts_; cut != &last; ++cut) cut->start = layer_chunks, layer_chunks += cut->chunks();
    last.start = layer_chunks * model.layers;
    chunks = layer_chunks * model.layers + last.chunks();
  }

  [[nodiscard]] const matrix_cut& operator[](job kind) const { return cuts_[static_cast<int>(kind)]; }

  // The sizes of the vectors, with their zeros.
  [[nodiscard]] int hidden() const { return padded(std::max(rows_of(job::out), rows_of(job::down))); }
  [[nodiscard]] int qkv() const { return rows_of(job::qkv); }
  [[nodiscard]] int mixed() const { return (*this)[job::out].fragments * side; }
  [[nodiscard]] int gated() const { return padded(rows_of(job::up) / 2); }

  int head_bits;  // zeros fill a head up to 2^head_bits elements, and at least 64
  std::size_t layer_chunks = 0;
  std::size_t chunks;  // of all layers and the logits

 private:
  [[nodiscard]] int rows_of(job kind) const { return (*this)[kind].all_rows(); }

  matrix_cut cuts_[matrix_jobs];
};

/// The tasks of one kind in one layer. Those outside the layers count as the first one's.
struct stage {
  job kind;
  int layer;
  int tasks;
};

/// Those of one token, in the order of the graph.
inline std::vector<stage> stages_of(const config& model, const layout& cuts) {
  std::vector<stage> stages{{job::embed, 0, (cuts.hidden() - 1) / threads + 1}};
  for (int layer = 0; layer < model.layers; ++layer) {
    for (const job kind : {job::qkv, job::attend, job::out, job::up, job::down})
      stages.push_back({kind, layer, kind == job::attend ? model.heads : cuts[kind].tasks});
  }
  stages.insert(stages.end(), {{job::logits, 0, cuts[job::logits].tasks}, {job::choose, 0, 1}});
  return stages;
}

}  // namespace decode
