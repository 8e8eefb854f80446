#include "matrix.hpp"

#include <fast_matrix_market/fast_matrix_market.hpp>

#include <cctype>
#include <cmath>
#include <cstring>
#include <fstream>
#include <numeric>

namespace example {
namespace {

namespace fmm = fast_matrix_market;

/// The library stops at the first character that is no part of a number, and so would take 1,5 and 1D2 for 1.
struct number {
  double value = 0;
};

const char* read_value(const char* at, const char* end, number& read, const fmm::read_options& options = {}) {
  const char* after = fmm::read_value(at, end, read.value, options);
  if (after != end && std::isspace(static_cast<unsigned char>(*after)) == 0) {
    throw fmm::invalid_mm("\"" + std::string(at, std::strcspn(at, " \t\r\n")) + "\" is not a number like -1.5e2");
  }
  return after;
}

number operator-(number positive) { return {-positive.value}; }

struct entry {
  int row;
  int column;
  double value;
};

/// Takes the entries as they are read, so that memory follows what the file has and not what its header claims.
struct collector {
  using coordinate_type = std::int64_t;
  using value_type = number;
  static constexpr int flags = fmm::kAppending;

  void handle(coordinate_type row, coordinate_type column, number read) const {
    if (wanted == part::whole || column <= row)
      entries->push_back({static_cast<int>(row), static_cast<int>(column), read.value});
  }
  [[nodiscard]] collector get_chunk_handler(std::int64_t /*offset*/) const { return *this; }

  std::vector<entry>* entries;
  part wanted;
};

std::vector<double> diagonal_of(const std::vector<entry>& entries, std::size_t rows) {
  // With fewer entries than rows, one of the first is already missing.
  std::vector<double> diagonal(std::min(rows, entries.size() + 1));
  std::vector<bool> present(diagonal.size());
  for (const entry& at : entries) {
    if (at.row != at.column || static_cast<std::size_t>(at.row) >= diagonal.size()) continue;
    diagonal[at.row] += at.value;
    present[at.row] = true;
  }
  if (const std::size_t row = std::find(diagonal.begin(), diagonal.end(), 0.0) - diagonal.begin();
      row < diagonal.size()) {
    throw std::runtime_error("the diagonal entry of row " + std::to_string(row + 1) + " is " +
                             (present[row] ? "zero" : "missing"));
  }
  return diagonal;
}

/// Calls `put(place, entry)` for each entry off the diagonal, row by row, after `reserve(count)`.
template <class Index, class Reserve, class Put>
void compress(const std::vector<entry>& entries, std::size_t rows, std::vector<Index>& starts, Reserve reserve,
              Put put) {
  starts.resize(rows + 1);
  for (const entry& at : entries) starts[at.row] += at.column != at.row ? 1 : 0;
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  reserve(starts.back());
  for (auto at = entries.rbegin(); at != entries.rend(); ++at) {
    if (at->column != at->row) put(--starts[at->row], *at);
  }
}

struct contents {
  fmm::matrix_market_header header;
  std::vector<entry> entries;
};

contents read(const std::string& path, part wanted, std::int64_t most_rows) {
  std::ifstream file{path};
  if (!file) throw std::runtime_error("cannot be read");
  contents found;
  fmm::matrix_market_header& header = found.header;
  fmm::read_header(file, header);
  const std::string shape = "the matrix is " + std::to_string(header.nrows) + " x " + std::to_string(header.ncols);
  if (header.field == fmm::complex) throw std::runtime_error("the matrix is complex, but must be real");
  if (header.nrows != header.ncols) throw std::runtime_error(shape + ", which is not square");
  if (header.nrows > most_rows) {
    throw std::runtime_error(shape + ", but the limit is " + std::to_string(most_rows) + " rows");
  }

  collector handler{&found.entries, wanted};
  fmm::read_options options;
  options.parallel_ok = false;
  fmm::read_matrix_market_body(file, header, handler, number{1}, options);
  return found;
}

}  // namespace

sparse_matrix read_matrix(const std::string& path, part wanted) try {
  const auto [header, entries] = read(path, wanted, std::numeric_limits<int>::max());
  sparse_matrix matrix;
  matrix.diagonal = diagonal_of(entries, header.nrows);
  const auto reserve = [&](std::size_t count) {
    matrix.columns.resize(count);
    matrix.values.resize(count);
  };
  compress(entries, header.nrows, matrix.row_starts, reserve, [&](std::size_t place, const entry& at) {
    matrix.columns[place] = at.column;
    matrix.values[place] = at.value;
  });
  return matrix;
} catch (const std::exception& error) {
  throw std::runtime_error(path + ": " + error.what());
}

dense_matrix read_dense(const std::string& path, int most_rows) try {
  const auto [header, entries] = read(path, part::whole, most_rows);
  if (header.nrows == 0) throw std::runtime_error("the matrix has no rows");
  dense_matrix matrix{static_cast<int>(header.nrows), std::vector<double>(header.nrows * header.nrows)};
  for (const entry& at : entries) {
    const double sum = matrix.elements[at.column * header.nrows + at.row] += at.value;
    if (!std::isfinite(sum))
      throw std::runtime_error("row " + std::to_string(at.row + 1) + " has an entry that is not finite");
  }
  return matrix;
} catch (const std::exception& error) {
  throw std::runtime_error(path + ": " + error.what());
}

sparse_pattern read_pattern(const std::string& path) try {
  auto [header, entries] = read(path, part::whole, 1 << 27);
  if (header.nrows == 0) throw std::runtime_error("the matrix has no rows");
  if (header.format == fmm::array) {
    entries.erase(std::remove_if(entries.begin(), entries.end(), [](const entry& at) { return at.value == 0; }),
                  entries.end());
  }
  if (entries.size() > std::numeric_limits<int>::max()) throw std::runtime_error("the limit is 2147483647 entries");
  sparse_pattern pattern;
  compress(
      entries, header.nrows, pattern.row_starts, [&](int count) { pattern.columns.resize(count); },
      [&](int place, const entry& at) { pattern.columns[place] = at.column; });
  return pattern;
} catch (const std::exception& error) {
  throw std::runtime_error(path + ": " + error.what());
}

}  // namespace example
