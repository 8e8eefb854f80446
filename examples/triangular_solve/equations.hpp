// The first step of the thorough analysis: turns the rows of a triangle into equations of a bounded length.
#pragma once

#include <algorithm>
#include <tuple>

#include "common/matrix.hpp"

namespace example {

/// The row of an equation that only adds up terms for a later one. Its right-hand side is 0 and its diagonal 1.
inline constexpr int partial_sum = -1;

/// The triangle, with partial sums among its rows, so that none has more than `most_terms` entries.
class equations {
 public:
  static constexpr std::size_t most_terms = 128;

  /// `triangle` has nothing above its diagonal, and outlives this.
  explicit equations(const sparse_matrix& triangle);

  [[nodiscard]] const sparse_matrix& matrix() const { return rows_.empty() ? triangle_ : split_; }
  /// In the triangle, or `partial_sum`.
  [[nodiscard]] int row_of(int equation) const { return rows_.empty() ? equation : rows_[equation]; }

 private:
  const sparse_matrix& triangle_;
  sparse_matrix split_;
  std::vector<int> rows_;  // empty if no row is too long
};

struct term {
  int source;
  int level;  // the first that can use the source's value
  double factor;
};

inline int level_of(const std::vector<term>& terms) {
  int level = 0;
  for (const term& one : terms) level = std::max(level, one.level);
  return level;
}

/// How many sums of at most `most` terms add up `terms`.
constexpr std::size_t sums_for(std::size_t terms, std::size_t most) {
  return terms <= most ? 1 : (terms - 2) / (most - 1) + 1;
}

/// Replaces terms by partial sums until `most` are left. The earliest go first, as in a Huffman code, so that a late
/// term has a short way. `add` takes the terms of a partial sum, and returns the source that stands for it.
template <class Add>
void shorten(std::vector<term>& terms, std::size_t most, Add add) {
  if (terms.size() <= most) return;
  const auto later = [](const term& one, const term& other) {
    return std::tie(one.level, one.source) > std::tie(other.level, other.source);
  };
  std::make_heap(terms.begin(), terms.end(), later);
  std::vector<term> earliest;
  while (terms.size() > most) {
    earliest.resize((terms.size() - 2) % (most - 1) + 2);  // only the first sum can be short
    for (term& taken : earliest) {
      std::pop_heap(terms.begin(), terms.end(), later);
      taken = terms.back();
      terms.pop_back();
    }
    terms.push_back({add(earliest), level_of(earliest) + 1, -1});
    std::push_heap(terms.begin(), terms.end(), later);
  }
}

}  // namespace example
