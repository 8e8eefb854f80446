// A value for each piece of an array, kept as runs of neighbouring pieces that have the same value.
//
// A task may name one piece or a million, and both must be cheap. So a run has one record, at the index of its first
// piece, and records at other indices are never touched. A tree of bit masks says where the runs start.
#pragma once

#include <memory>
#include <vector>

#include <interblock/platform/base.cuh>

namespace interblock::detail {

template <class Value>
class piece_runs {
 public:
  struct run {
    u32 end;  // one past its last piece
    Value value;
  };

  /// Starts with a single run.
  piece_runs(u32 pieces, const Value& initial) : pieces_(pieces), runs_(new run[pieces]) {
    for (u32 bits = pieces; starts_.empty() || bits > 1; bits = divide_up(bits, word_bits))
      starts_.emplace_back(divide_up(bits, word_bits));
    runs_[0] = {pieces, initial};
    mark(0);
  }

  /// The run that starts at `first`.
  run& operator[](u32 first) { return runs_[first]; }

  /// Makes sure that runs start at `first` and at `end`.
  void cut(u32 first, u32 end) {
    if (!starts_run(first)) cut(first);
    if (runs_[first].end != end && end != pieces_ && !starts_run(end)) cut(end);
  }

  /// Makes one run of all from `first` to `end`, where runs start. It has the value of the first.
  void merge(u32 first, u32 end) {
    for (u32 at = runs_[first].end; at != end; at = runs_[at].end) unmark(at);
    runs_[first].end = end;
  }

 private:
  static constexpr u32 word_bits = 64;
  static u64 bit(u32 index) { return u64{1} << index % word_bits; }
  static u32 highest_bit(u64 word) { return word_bits - 1 - __builtin_clzll(word); }

  [[nodiscard]] bool starts_run(u32 at) const { return (starts_[0][at / word_bits] & bit(at)) != 0; }

  [[gnu::noinline]] void cut(u32 at) {
    run& earlier = runs_[start_before(at)];
    runs_[at] = earlier;
    earlier.end = at;
    mark(at);
  }

  void mark(u32 index) {
    for (std::vector<u64>& level : starts_) level[index / word_bits] |= bit(index), index /= word_bits;
  }

  void unmark(u32 index) {
    for (auto level = starts_.begin(); ((*level++)[index / word_bits] &= ~bit(index)) == 0;) index /= word_bits;
  }

  /// Goes up until a word has a lower bit, and then down along the highest bits. Piece 0 always starts a run.
  [[nodiscard]] u32 start_before(u32 index) const {
    usize level = 0;
    while ((starts_[level][index / word_bits] & (bit(index) - 1)) == 0) ++level, index /= word_bits;
    index += highest_bit(starts_[level][index / word_bits] & (bit(index) - 1)) - index % word_bits;
    while (level-- != 0) index = index * word_bits + highest_bit(starts_[level][index]);
    return index;
  }

  u32 pieces_;
  std::unique_ptr<run[]> runs_;
  std::vector<std::vector<u64>> starts_;  // a bit for each piece, and on each further level for each word that is not 0
};

}  // namespace interblock::detail
