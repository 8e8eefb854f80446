// One tile of the edit-distance matrix, by Myers's bit-vector algorithm on one warp.
//
// The rows are cut into bands of 1,024, with 32 for each lane. In one step each lane takes a column, and the difference
// along its bottom row goes to the next lane. That runs four steps behind, so it never waits for the shuffle, and a
// band runs 124 steps behind the one above. A tile is `Steps` steps of one band: a parallelogram that keeps all lanes
// busy.
#pragma once

#include <cstdint>

#include <interblock/interblock.cuh>

namespace example {

inline constexpr int lanes = 32;
inline constexpr int band_rows = 32 * lanes;
inline constexpr int lane_lag = 4;
inline constexpr int band_lag = (lanes - 1) * lane_lag;
inline constexpr int round_steps = 16;  // whose carries fill a word
inline constexpr int symbols = 29;
inline constexpr std::uint32_t no_letter = symbols - 1;  // matches no row

/// Two matrices of one shape. A band's number is twice its place in its matrix, plus that of the matrix.
struct sequences_ref {
  const std::uint32_t* matches;  // [band][symbol][lane]: a bit for each of the lane's rows that has the symbol
  const std::uint32_t* letters;  // [column / 4][matrix]: four symbols
  int columns;                   // a multiple of 4
};

/// What a tile leaves for the next one of its band and for the one below. Carries have two bits for each column, the
/// latest at the bottom: whether the distance falls from the column before, and whether it rises.
template <int Steps>
struct alignas(8) tile_edges {
  std::uint32_t rises[lanes];  // a bit for each row whose distance is one more than in the row above
  std::uint32_t falls[lanes];
  std::uint32_t bottom[Steps / round_steps];  // the last lane's carries
  std::uint8_t carries[lanes];                // each lane's last four
};

struct lane_state {
  std::uint32_t rises = ~0U;
  std::uint32_t falls = 0;
  std::uint32_t carries = 0;

  /// The state after a column, given which rows match it, and the carry from the rows above in the top two bits. Each
  /// line is one instruction, and five of them depend on each other.
  [[nodiscard]] __device__ lane_state after(std::uint32_t matches, std::uint32_t from_above) const {
    const std::uint32_t starts = matches & rises;
    const std::uint32_t sum = starts + rises + (from_above >> 31);
    const std::uint32_t fall = starts | (rises & ~sum);
    const std::uint32_t rise = falls | ~(matches | rises | sum);
    const std::uint32_t fall_above = __funnelshift_l(from_above, fall, 1);
    const std::uint32_t rise_above = __funnelshift_l(from_above << 1, rise, 1);
    const std::uint32_t level = matches | falls;
    return {fall_above | ~(level | rise_above), rise_above & level,
            __funnelshift_l(rise, __funnelshift_l(fall, carries, 1), 1)};
  }
};

/// One warp's. It keeps a band's table in shared memory from tile to tile. Only `solve` needs other tiles, so `prepare`
/// can overlap with a wait.
template <int Steps>
class tile_solver {
 public:
  __device__ explicit tile_solver(const sequences_ref& input) : input_(input) {}

  __device__ void prepare(int band, int tile) {
    const int column = tile * Steps - band / 2 * band_lag;
    if (band != band_ || column != column_ + Steps) load_letters(band, column);
    column_ = column;
    stage(band);
    load_letters(band, column + Steps);  // as a rule the tile to the right comes next
    letters_ = reinterpret_cast<const std::uint8_t*>(staged().letters) + band_lag - lane() * lane_lag;
#pragma unroll
    for (int step = 0; step < look_ahead; ++step) load_matches(step);
  }

  /// `left` is null for a band's first tile, and `above` where no tile lies above.
  __device__ void solve(const tile_edges<Steps>* left, const tile_edges<Steps>* above, tile_edges<Steps>& out) {
    lane_state state;
    if (left != nullptr) state = {left->rises[lane()], left->falls[lane()], left->carries[lane()]};
    if (column_ + Steps <= input_.columns) {
      sweep<false>(state, above, out);
    } else {
      sweep<true>(state, above, out);
    }
    out.rises[lane()] = state.rises;
    out.falls[lane()] = state.falls;
    out.carries[lane()] = static_cast<std::uint8_t>(state.carries);
  }

 private:
  static constexpr int rounds = Steps / round_steps;
  static_assert(rounds * round_steps == Steps);
  static constexpr int look_ahead = 4;
  static constexpr int letter_loads = (band_lag + Steps + look_ahead + 4 * lanes - 1) / (4 * lanes);

  struct tables {
    std::uint32_t matches[symbols * lanes];
    std::uint32_t letters[letter_loads * lanes];  // from the last lane's first one on
  };

  static __device__ tables& staged() {
    __shared__ tables mine;
    return mine;
  }

  static __device__ int lane() { return static_cast<int>(threadIdx.x % lanes); }

  /// Columns before the first have no letter and no carry, so they leave the first state as it is.
  __device__ void load_letters(int band, int column) {
#pragma unroll
    for (int i = 0; i < letter_loads; ++i) {
      const int word = (column - band_lag) / 4 + i * lanes + lane();
      const bool inside = word >= 0 && word < input_.columns / 4;
      loaded_[i] = inside ? input_.letters[2 * word + band % 2] : no_letter * 0x0101'0101;
    }
  }

  __device__ void stage(int band) {
    if (band != band_) {
#pragma unroll
      for (int symbol = 0; symbol < symbols; ++symbol) {
        staged().matches[symbol * lanes + lane()] = input_.matches[(band * symbols + symbol) * lanes + lane()];
      }
      band_ = band;
    }
#pragma unroll
    for (int i = 0; i < letter_loads; ++i) staged().letters[i * lanes + lane()] = loaded_[i];
    __syncwarp();
  }

  __device__ void load_matches(int step) {
    matches_[step % look_ahead] = staged().matches[letters_[step] * lanes + lane()];
  }

  /// If the matrix `Ends` within the tile, each lane stops at its last column.
  template <bool Ends>
  __device__ void sweep(lane_state& state, const tile_edges<Steps>* above, tile_edges<Steps>& out) {
    int columns_left = input_.columns - column_ + lane() * lane_lag;
    std::uint32_t handed = __shfl_up_sync(~0U, state.carries, 1) >> 4;
    constexpr std::uint32_t top_row = 0x5555'5555;  // along it the distance always rises
    std::uint32_t next_border = above != nullptr ? above->bottom[0] : top_row;
#pragma unroll 1
    for (int round = 0; round < rounds; ++round, letters_ += round_steps, columns_left -= round_steps) {
      const std::uint32_t border = next_border;
      if (above != nullptr) next_border = above->bottom[(round + 1) % rounds];
#pragma unroll
      for (int pair = 0; pair < round_steps; pair += 2) {
        const std::uint32_t from_above = lane() == 0 ? border << (2 * pair) : handed << 28;
        handed = __shfl_up_sync(~0U, state.carries, 1);  // for the next pair
#pragma unroll
        for (int step = pair; step < pair + 2; ++step) {
          const lane_state next = state.after(matches_[step % look_ahead], from_above << (2 * (step - pair)));
          state = !Ends || step < columns_left ? next : lane_state{state.rises, state.falls, next.carries};
          load_matches(step + look_ahead);
        }
      }
      if (lane() == lanes - 1) out.bottom[round] = state.carries;
    }
  }

  sequences_ref input_;
  int band_ = -1;   // whose table is staged
  int column_ = 0;  // the first lane's, at the start of the tile
  const std::uint8_t* letters_ = nullptr;
  std::uint32_t loaded_[letter_loads] = {};
  std::uint32_t matches_[look_ahead] = {};
};

}  // namespace example
