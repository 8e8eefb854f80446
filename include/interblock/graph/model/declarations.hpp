// What a task can declare in `graph::add`, and how a graph keeps its arrays and their uses.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include <interblock/graph/format/use_mode.cuh>
#include <interblock/graph/model/arrays.cuh>
#include <interblock/report/error.hpp>

namespace interblock {

/// Names a task or a join. Tasks are numbered 0, 1, 2, ... as they are added; joins take none of those numbers.
using task_id = int;

/// How late an edge or a read is in a streaming dataflow. In step s, it brings what step s - `steps` has made.
struct delay {
  int steps = 0;  ///< from 0 to 2^20, or to 255 in a graph with arrays
};

namespace detail {

inline constexpr u32 most_data_delay = 255;

/// The pieces that a task uses in one way.
template <class Pieces>
struct declared_pieces {
  use_mode mode;
  Pieces pieces;
  delay late = {};
};

template <class... Pieces>
auto declare(use_mode mode, const Pieces&... pieces) {
  if constexpr ((std::is_same_v<Pieces, std::vector<piece>> || ...)) {
    return declared_pieces<std::vector<piece>>{mode, pieces...};
  } else {
    static_assert((std::is_same_v<Pieces, piece> && ...),
                  "name pieces of an array, as in a(i) or a.all(); only reads takes a delay, as its first argument: "
                  "reads(delay{1}, a(i))");
    return declared_pieces<std::array<piece, sizeof...(Pieces)>>{mode, {pieces...}};
  }
}

}  // namespace detail

/// Declares that a task reads these pieces, or those in one `std::vector<piece>`.
template <class... Pieces>
[[nodiscard]] auto reads(const Pieces&... pieces) {
  return detail::declare(detail::use_mode::reads, pieces...);
}

/// The same in a `streaming_dataflow<>`, for the pieces as they were at the end of an earlier step. Until there is such
/// a step, the task reads the values that they had at the start of the launch.
template <class... Pieces>
[[nodiscard]] auto reads(delay late, const Pieces&... pieces) {
  auto declared = detail::declare(detail::use_mode::reads, pieces...);
  declared.late = late;
  return declared;
}

/// Declares that a task fills these pieces whole, without reading what was there.
template <class... Pieces>
[[nodiscard]] auto writes(const Pieces&... pieces) {
  return detail::declare(detail::use_mode::writes, pieces...);
}

/// Declares that a task may both read and write any part of these pieces.
template <class... Pieces>
[[nodiscard]] auto updates(const Pieces&... pieces) {
  return detail::declare(detail::use_mode::updates, pieces...);
}

/// Declares explicit edges: the task runs after these tasks and joins, and sees all that they wrote.
struct after {
  std::vector<task_id> inputs;  ///< as in `add_edge`

  /// From `after(a, b)` or `after{a, b}`.
  template <class... More>
  explicit after(task_id first, More... more) : inputs{first, more...} {}
  /// From a list of any length.
  explicit after(std::vector<task_id> all) : inputs(std::move(all)) {}
};

/// Declares what the task's `word()` returns in the kernel.
struct word {
  std::uint32_t value;  ///< as in `task_info`

  /// Takes the low 32 bits of any integer.
  explicit word(long long bits) : value(static_cast<std::uint32_t>(bits)) {}
};

/// Declares about how long the task takes. No task needs it, but where one has it, all should.
struct cost {
  float nanoseconds;  ///< as in `task_info`

  /// From any number.
  explicit cost(double time) : nanoseconds(static_cast<float>(time)) {}
};

/// The type of `may_cancel`.
struct may_cancel_t {};
/// Declares that the task may call `cancel`. The tasks that depend on it then look whether it has, before they start.
inline constexpr may_cancel_t may_cancel{};

namespace detail {

template <class T>
inline constexpr bool is_declaration = std::is_enum_v<T> || std::is_same_v<T, after> || std::is_same_v<T, word> ||
                                       std::is_same_v<T, cost> || std::is_same_v<T, may_cancel_t>;
template <class Pieces>
inline constexpr bool is_declaration<declared_pieces<Pieces>> = true;

/// For a caller that learns only at run time how a task uses each piece.
using declared_list = std::vector<declared_pieces<std::array<piece, 1>>>;
template <>
inline constexpr bool is_declaration<declared_list> = true;

/// Whether an argument of `graph::add` is a declaration, or a slip for one that deserves a clear error.
template <class T>
inline constexpr bool suggests_declarations =
    is_declaration<T> || std::is_integral_v<T> || std::is_same_v<T, piece> || std::is_same_v<T, delay>;

template <class Pieces>
usize count_operands(const declared_pieces<Pieces>& declared) {
  return declared.pieces.size();
}
inline usize count_operands(const declared_list& declared) { return declared.size(); }
template <class Other>
usize count_operands(const Other& /*declared*/) {
  return 0;
}

/// One operand of one task: `count` pieces from `first` on. If a task names the same pieces again, the first of those
/// uses stands for all of them.
struct data_use {
  u32 task;
  u32 first;
  u32 count;
  u8 array;
  use_mode mode;
  u8 delay;              // uses with different delays are of different memory
  u8 repeats : 6;        // how many uses back the one lies that stands for this one; 0 if it stands for itself
  use_mode overall : 2;  // of a use that stands for itself: its mode together with those of its repeats

  [[nodiscard]] u32 end() const { return first + count; }
  [[nodiscard]] bool has_same_pieces(const data_use& other) const {
    return array == other.array && delay == other.delay && first == other.first && count == other.count;
  }
  [[nodiscard]] bool overlaps(const data_use& other) const {
    return array == other.array && delay == other.delay && first < other.end() && other.first < end();
  }
};

/// Shows for most tasks that no two of their uses overlap, without a look at each pair.
class overlap_filter {
 public:
  [[gnu::always_inline]] void add(const data_use& use) {
    const u32 hash = (use.first + (u32{use.array} << 20)) * 0x9E3779B1U >> 26;
    const u64 bits = use.count == 1 ? u64{1} << hash : ~u64{0};
    seen_twice_ |= seen_ & bits;
    seen_ |= bits;
  }
  [[nodiscard]] bool are_possible() const { return seen_twice_ != 0; }

 private:
  u64 seen_ = 0;  // a bit for the hash of each single piece; a range has all
  u64 seen_twice_ = 0;
};

/// Fills in the `repeats` and `overall` of one task's uses. Returns a bit for each array in which two of them overlap
/// only in part while one of the two writes.
inline u32 find_repeats(data_use* first, const data_use* end) {
  u32 arrays = 0;
  for (data_use* use = first; use != end; ++use) {
    for (data_use* earlier = first; earlier != use; ++earlier) {
      if (!use->overlaps(*earlier)) continue;
      if (!use->has_same_pieces(*earlier)) {
        if (use->mode != use_mode::reads || earlier->mode != use_mode::reads) arrays |= 1U << use->array;
      } else if (earlier->repeats == 0) {
        use->repeats = (use - earlier) % most_operands;
        if (earlier->overall != use->mode) earlier->overall = use_mode::updates;
      }
    }
  }
  return arrays;
}

/// The shape of an array. Its pieces form a grid, and are numbered row by row. A contiguous array has its elements in a
/// single column, and its pieces are runs of `piece_rows` of those, whatever the shape of the grid.
struct array_shape {
  std::string name;
  usize element_bytes;
  usize alignment;
  bool is_matrix = false;
  u32 rows = 0, columns = 0;              // of elements
  u32 piece_rows = 0, piece_columns = 0;  // of elements, in a piece that is not at a ragged edge
  u32 grid_rows = 0, grid_columns = 0;    // of pieces
  double piece_bytes = 0;                 // of such a whole piece
  bool is_scratch = false;
  u32 hash = 0;

  [[nodiscard]] u32 pieces() const { return grid_rows * grid_columns; }
  [[nodiscard]] std::string quoted() const { return concat("\"", name, "\""); }

  /// In a contiguous array: the first element of a piece, or the end of the array; and the same in bytes.
  [[nodiscard]] u32 element_at(u32 piece) const {
    return static_cast<u32>(std::min<u64>(u64{piece} * piece_rows, rows));
  }
  [[nodiscard]] usize bytes_before(u32 piece) const { return element_at(piece) * element_bytes; }
  [[nodiscard]] usize bytes_of(u32 first, u32 count) const { return bytes_before(first + count) - bytes_before(first); }
};

struct grid_size {
  long long rows, columns;
};

/// Checks the `size` of an array and of its pieces, both in elements, and completes the `shape`.
template <class = on_use>
void cut_into_pieces(array_shape& shape, bool is_matrix, grid_size size, grid_size piece_size) {
  const std::string subject = shape.quoted() + " has";
  const auto checked = [&](long long count, const char* what, u64 most = INT32_MAX) {
    require_within(subject.c_str(), {what, static_cast<u64>(count), 1, most});
    return static_cast<u32>(count);
  };
  const bool is_flat = !is_matrix && size.columns == 1;
  shape.is_matrix = is_matrix;
  shape.rows = checked(size.rows, is_flat ? "elements" : "rows");
  shape.columns = checked(size.columns, "columns");
  shape.piece_rows = checked(piece_size.rows, is_flat ? "elements in a slice" : "rows in a tile");
  shape.piece_columns = checked(piece_size.columns, "columns in a tile");
  shape.piece_bytes = static_cast<double>(shape.element_bytes) * shape.piece_rows * shape.piece_columns;
  shape.grid_rows = divide_up(shape.rows, shape.piece_rows);
  shape.grid_columns = divide_up(shape.columns, shape.piece_columns);
  checked(1LL * shape.grid_rows * shape.grid_columns, "pieces", 1 << 28);
  if (!is_matrix) shape.rows *= std::exchange(shape.columns, 1);
  u64 hash = hash_text(shape.element_bytes, shape.name.c_str());
  for (const u32 part :
       {u32{is_matrix}, shape.rows, shape.columns, shape.piece_rows, shape.piece_columns, shape.grid_rows})
    hash = hash_step(hash, part);
  shape.hash = static_cast<u32>(hash) | 1;
}

template <class = on_use>
[[noreturn]] void fail_with_piece(const array_shape& shape, piece_form form, long long a, long long b, u32 task) {
  const std::string which = form == piece_form::range  ? concat(b, " pieces from ", a, " on")
                            : form == piece_form::row  ? concat("row ", a)
                            : form == piece_form::pair ? concat("piece (", a, ", ", b, ")")
                                                       : concat("piece ", a);
  const bool has_grid = shape.is_matrix || shape.grid_columns != 1;
  fail(errc::invalid_argument, "task ", task, " names ", which, " of ", shape.quoted(), ", which has ", shape.grid_rows,
       has_grid ? concat(" by ", shape.grid_columns) : "", " pieces");
}

inline bool is_below(long long index, u64 size) { return static_cast<u64>(index) < size; }

/// Checks a piece of the array with this `shape`, and returns the task's use of it.
template <class = on_use>
[[gnu::always_inline]] inline data_use use_of(const array_shape& shape, const piece& named, use_mode mode, u8 delay,
                                              u32 task) {
  const auto& [id, form, a, b] = named.which;
  const bool has_row = is_below(a, shape.grid_rows);
  long long first = a;
  long long count = 1;
  if (form == piece_form::pair && has_row && is_below(b, shape.grid_columns)) {
    first = a * shape.grid_columns + b;
  } else if (form == piece_form::row && has_row) {
    first = a * shape.grid_columns, count = shape.grid_columns;
  } else if (form == piece_form::range && is_below(a, shape.pieces()) && b > 0 && b <= shape.pieces() - a) {
    count = b;
  } else if (form == piece_form::all) {
    first = 0, count = shape.pieces();
  } else if (form != piece_form::index || !has_row || shape.grid_columns != 1) {
    fail_with_piece(shape, form, a, b, task);
  }
  return data_use{task, static_cast<u32>(first), static_cast<u32>(count), static_cast<u8>(id.index), mode, delay, 0,
                  mode};
}

}  // namespace detail
}  // namespace interblock
