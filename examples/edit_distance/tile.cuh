// One tile of the edit-distance matrix, by Myers's bit-vector algorithm on one warp.
//
// The rows are cut into bands of 1,024, with 32 for each lane, and the columns into chunks of four. In one step each
// lane takes a chunk and hands the differences along its bottom row to the next lane, so lane l runs l steps behind
// lane 0, and a band 31 steps behind the one above. A tile is `Steps` steps of one band: a parallelogram that keeps all
// lanes busy.
#pragma once

#include <cstdint>

#include <interblock/interblock.cuh>

namespace example {

inline constexpr int lanes = 32;
inline constexpr int band_rows = 32 * lanes;
inline constexpr int band_lag = lanes - 1;
inline constexpr int chunk_columns = 4;
inline constexpr int symbols = 32;

struct sequences_ref {
  const std::uint32_t* matches;  // [band][symbol][lane]: a bit for each of the lane's rows that has the symbol
  const std::uint32_t* columns;  // [chunk]: four symbols
  int chunks;
};

/// What a tile leaves for the next one of its band and for the one below. A carry is a byte with two bits for each
/// column of a chunk, from the top: whether the distance rises from the column before, and whether it falls.
template <int Steps>
struct alignas(8) tile_edges {
  std::uint32_t rises[lanes];  // a bit for each row whose distance is one more than in the row above
  std::uint32_t falls[lanes];
  std::uint32_t bottom[Steps / 4];  // the last lane's carries
  std::uint8_t carry[lanes];        // each lane's last
};

struct lane_state {
  std::uint32_t rises = ~0U;
  std::uint32_t falls = 0;
  std::uint32_t carry = 0;

  /// The state after a chunk, given which rows match each of its columns and the carry from the rows above.
  [[nodiscard]] __device__ lane_state after(const std::uint32_t* matches, std::uint32_t from_above) const {
    lane_state next{rises, falls, 0};
#pragma unroll
    for (int column = 0; column < chunk_columns; ++column) {
      const std::uint32_t rise_in = from_above << (24 + 2 * column);  // in the top bit, where a funnel shift takes it
      const std::uint32_t fall_in = rise_in << 1;
      const std::uint32_t down = matches[column] | next.falls;
      const std::uint32_t match = matches[column] | fall_in >> 31;
      const std::uint32_t across = (((match & next.rises) + next.rises) ^ next.rises) | match;
      const std::uint32_t rise = next.falls | ~(across | next.rises);
      const std::uint32_t fall = next.rises & across;
      next.carry = __funnelshift_l(fall, __funnelshift_l(rise, next.carry, 1), 1);
      next.rises = __funnelshift_l(fall_in, fall, 1) | ~(down | __funnelshift_l(rise_in, rise, 1));
      next.falls = __funnelshift_l(rise_in, rise, 1) & down;
    }
    return next;
  }
};

/// Use: construct, `stage`, `solve`. Only the last needs other tiles, so the first two can overlap with a wait.
template <int Steps>
class tile_solver {
  // The lanes' chunks, from the last lane's first one to those that the first lane looks ahead to.
  static constexpr int loads = Steps / lanes + 2;

 public:
  /// Starts to load the tile's letters. A chunk outside the sequence changes nothing, so any letters will do for it.
  __device__ tile_solver(const sequences_ref& input, int band, int tile)
      : input_(input), table_(band * symbols * lanes + threadIdx.x), chunk_(tile * Steps - band * band_lag - lane()) {
#pragma unroll
    for (int i = 0; i < loads; ++i) {
      const int chunk = tile * Steps - (band + 1) * band_lag + i * lanes + lane();
      loaded_[i] = input.columns[min(static_cast<unsigned>(chunk), static_cast<unsigned>(input.chunks - 1))];
    }
  }

  /// Puts the letters where each lane can reach them, as offsets into the table of matches.
  __device__ void stage() {
    __shared__ uint4 letters[loads * lanes];
#pragma unroll
    for (int i = 0; i < loads; ++i) {
      const auto offset = [&](int column) { return (loaded_[i] >> (8 * column) & 0xFF) * lanes; };
      letters[i * lanes + lane()] = {offset(0), offset(1), offset(2), offset(3)};
    }
    __syncwarp();
    letters_ = letters + band_lag - lane();
#pragma unroll
    for (int step = 0; step < 4; ++step) load_matches(step);
  }

  /// `left` is null for a band's first tile, and `above` where no tile lies above.
  __device__ void solve(const tile_edges<Steps>* left, const tile_edges<Steps>* above, tile_edges<Steps>& out) {
    constexpr std::uint32_t top_row = 0xAAAA'AAAA;  // along it the distance always rises
    lane_state state;
    if (left != nullptr) state = {left->rises[lane()], left->falls[lane()], left->carry[lane()]};
    std::uint32_t next_above = above != nullptr ? above->bottom[0] : top_row;

#pragma unroll 1
    for (int round = 0; round < Steps / 4; ++round, chunk_ += 4) {
      const std::uint32_t from_band_above = next_above;
      if (above != nullptr) next_above = above->bottom[(round + 1) % (Steps / 4)];
      std::uint32_t bottom = 0;
#pragma unroll
      for (int step = 0; step < 4; ++step) {
        const std::uint32_t from_lane_above = __shfl_up_sync(~0U, state.carry, 1);
        const lane_state next =
            state.after(matches_[step], lane() == 0 ? from_band_above >> (8 * step) : from_lane_above);
        if (static_cast<unsigned>(chunk_ + step) < static_cast<unsigned>(input_.chunks)) state = next;
        load_matches(step);  // for the next round of four steps
        bottom |= state.carry << (8 * step);
      }
      if (lane() == lanes - 1) out.bottom[round] = bottom;
    }
    out.rises[lane()] = state.rises;
    out.falls[lane()] = state.falls;
    out.carry[lane()] = static_cast<std::uint8_t>(state.carry);
  }

 private:
  static __device__ int lane() { return static_cast<int>(threadIdx.x); }

  __device__ void load_matches(int step) {
    const uint4 letters = *letters_++;
    const std::uint32_t rows[] = {letters.x, letters.y, letters.z, letters.w};
#pragma unroll
    for (int column = 0; column < chunk_columns; ++column)
      matches_[step][column] = input_.matches[table_ + rows[column]];
  }

  sequences_ref input_;
  std::uint32_t table_;
  int chunk_;
  std::uint32_t loaded_[loads];
  const uint4* letters_ = nullptr;
  std::uint32_t matches_[4][chunk_columns] = {};
};

}  // namespace example
