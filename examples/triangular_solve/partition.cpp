// Consecutive levels form a *band*, and a part takes equations of one band, in the matrix's order. On a mesh that gives
// tiles, whose chains of dependencies mostly stay inside. Thick bands make the tiles narrow, and thin ones make them
// flat, so several thicknesses are tried.
#include "partition.hpp"

#include <utility>

namespace example {
namespace {

constexpr int none = -1;

struct tile {
  int band;
  int stage;
  std::size_t sums = 0;
  int levels = 0;
};

struct tiling {
  std::vector<tile> tiles;
  std::vector<int> tile_of;  // each equation
  int stages = 0;
  double cost = 0;
};

/// In microseconds on an H100. A stage takes as long as its deepest tile, unless its tiles are too many to run at once.
double cost_of(const tiling& made) {
  constexpr double hop = 0.8;
  constexpr double level = 0.095;
  constexpr double fetch = 3;
  constexpr double tiles_at_once = 132;
  std::vector<double> longest(made.stages);
  std::vector<double> work(made.stages);
  for (const tile& one : made.tiles) {
    longest[one.stage] = std::max(longest[one.stage], hop + level * one.levels);
    work[one.stage] += fetch + level * one.levels;
  }
  double cost = 0;
  for (int stage = 0; stage < made.stages; ++stage) cost += std::max(longest[stage], work[stage] / tiles_at_once);
  return cost;
}

/// The newest tile of each stage of a band. Rows mostly ask for the latest stages.
class open_tiles {
 public:
  int& in(int stage) {
    if (!tiles_.empty() && tiles_.back().first == stage) return tiles_.back().second;
    auto place = std::lower_bound(tiles_.begin(), tiles_.end(), std::pair{stage, none});
    if (place == tiles_.end() || place->first != stage) place = tiles_.insert(place, {stage, none});
    return place->second;
  }

 private:
  std::vector<std::pair<int, int>> tiles_;  // with their stages first, in rising order
};

class tiler {
 public:
  tiler(const sparse_matrix& matrix, std::size_t capacity, std::size_t width)
      : matrix_(matrix), capacity_(capacity), width_(width), levels_(matrix.rows()), depth_(matrix.rows()) {
    for (int row = 0; row < matrix_.rows(); ++row) {
      for (std::size_t i = matrix_.row_starts[row]; i < matrix_.row_starts[row + 1]; ++i) {
        levels_[row] = std::max(levels_[row], levels_[matrix_.columns[i]] + 1);
      }
      level_sums_.resize(std::max<std::size_t>(level_sums_.size(), levels_[row] + 1));
      level_sums_[levels_[row]] += sums_of(row);
    }
  }

  /// Each equation goes into the earliest stage that it can: into the tile of its latest sources if they share one, and
  /// else into the stage after theirs.
  tiling with_bands_of(int thickness) {
    const std::vector<int> band_of = bands(thickness);
    tiling made;
    made.tile_of.resize(matrix_.rows());
    std::vector<open_tiles> newest(band_of.empty() ? 0 : band_of.back() + 1);  // by band
    for (int row = 0; row < matrix_.rows(); ++row) {
      const int band = band_of[levels_[row]];
      const std::size_t sums = sums_of(row);
      const auto fits = [&](int index) {
        return index != none && made.tiles[index].band == band && made.tiles[index].sums + sums <= capacity_;
      };
      auto [stage, chosen, depth] = latest_sources(made, row);
      if (!fits(chosen)) {
        int& open = newest[band].in(++stage);
        if (!fits(open)) {
          open = static_cast<int>(made.tiles.size());
          made.tiles.push_back({band, stage});
          made.stages = std::max(made.stages, stage + 1);
        }
        chosen = open;
        depth = 0;
      }
      made.tile_of[row] = chosen;
      made.tiles[chosen].sums += sums;
      made.tiles[chosen].levels = std::max(made.tiles[chosen].levels, depth_[row] = depth + 1);
    }
    made.cost = cost_of(made);
    return made;
  }

 private:
  struct sources {
    int stage = none;
    int tile = none;  // if they share one
    int depth = 0;    // the greatest in that tile
  };

  [[nodiscard]] std::size_t sums_of(int row) const { return sums_for(matrix_.length_of(row), width_); }

  /// The band of each level. Where levels are narrow, a band takes as many as fill a tile.
  [[nodiscard]] std::vector<int> bands(int thickness) const {
    std::vector<int> band_of(level_sums_.size());
    int first = 0;
    int band = 0;
    std::size_t sums = 0;
    for (int level = 0; level < static_cast<int>(band_of.size()); ++level) {
      sums += level_sums_[level];
      if (level - first >= thickness && sums > capacity_) {
        ++band;
        first = level;
        sums = level_sums_[level];
      }
      band_of[level] = band;
    }
    return band_of;
  }

  [[nodiscard]] sources latest_sources(const tiling& made, int row) const {
    sources latest;
    for (std::size_t i = matrix_.row_starts[row]; i < matrix_.row_starts[row + 1]; ++i) {
      const int source = matrix_.columns[i];
      const int index = made.tile_of[source];
      const int stage = made.tiles[index].stage;
      if (stage > latest.stage) latest = {stage, index};
      if (stage == latest.stage && index != latest.tile) latest.tile = none;
      if (index == latest.tile) latest.depth = std::max(latest.depth, depth_[source]);
    }
    return latest;
  }

  const sparse_matrix& matrix_;
  std::size_t capacity_;
  std::size_t width_;
  std::vector<int> levels_;  // the length of the longest chain that each equation waits for
  std::vector<std::size_t> level_sums_;
  std::vector<int> depth_;  // of each equation in its tile, from 1
};

}  // namespace

partition cut(const equations& system, std::size_t capacity, std::size_t width) {
  tiler tiles{system.matrix(), capacity, width};
  tiling best = tiles.with_bands_of(2);
  for (int thickness = 4; thickness <= 32; thickness *= 2) {
    tiling next = tiles.with_bands_of(thickness);
    if (next.cost > best.cost) break;
    best = std::move(next);
  }

  partition made{std::move(best.tile_of), {}, best.stages};
  for (const tile& one : best.tiles) made.stage_of.push_back(one.stage);
  return made;
}

}  // namespace example
