// The handles by which a graph's tasks name the user's arrays, on the host and in the kernel.
//
// A graph knows only the shape of an array, and how that is cut into *pieces*. The memory comes with each launch. A
// handle is plain data and checks nothing itself: `graph::add` checks a piece, and a launch checks a binding.
#pragma once

#include <interblock/platform/access.cuh>

namespace interblock {
namespace detail {

struct array_id {
  u32 index;  // in the graph
  u32 hash;   // of the array's name and shape, which exposes a handle from another graph
};

/// The ways to name pieces.
enum class piece_form : u8 { index, pair, row, range, all };

struct named_pieces {
  array_id array;
  piece_form form;
  long long a, b;  // the arguments of that form
};

/// What a launch is told of an array.
struct bound_memory {
  const void* start;
  bool is_const;
  bool is_row_major;
  long long leading_dimension;  // only of a matrix
  long long size;               // in elements, or -1 if the caller gave only a pointer
};

}  // namespace detail

/// One piece of an array, or several neighbouring ones, for `reads`, `writes` and `updates`.
class piece {
 public:
  /// Arrays and matrices make it.
  INTERBLOCK_HOST_DEVICE constexpr piece(detail::array_id array, detail::piece_form form, long long a = 0,
                                         long long b = 0)
      : which{array, form, a, b} {}

  detail::named_pieces which;  ///< for the graph
};

/// An array or a matrix together with its memory, from `bind`. A kernel takes it as the plain `Handle`.
template <class Handle>
class binding : public Handle {
 public:
  /// `bind` makes it.
  INTERBLOCK_HOST_DEVICE binding(const Handle& handle, const detail::bound_memory& bound)
      : Handle(handle), memory(bound) {}

  detail::bound_memory memory;  ///< for the launch
};

/// An array of `T` that is contiguous in memory, from `graph::data` or `graph::vector`.
template <class T>
class array {
 public:
  /// Piece `i` of an array that has one dimension.
  INTERBLOCK_HOST_DEVICE piece operator()(long long i) const { return {view_, form::index, i}; }
  /// A piece of an array that has two dimensions.
  INTERBLOCK_HOST_DEVICE piece operator()(long long i, long long j) const { return {view_, form::pair, i, j}; }
  /// Row `i` of such an array, as one operand.
  [[nodiscard]] INTERBLOCK_HOST_DEVICE piece row(long long i) const { return {view_, form::row, i}; }
  /// `count` pieces from number `first` on, as one operand. Pieces are numbered row by row.
  [[nodiscard]] INTERBLOCK_HOST_DEVICE piece range(long long first, long long count) const {
    return {view_, form::range, first, count};
  }
  /// The whole array, as one operand.
  [[nodiscard]] INTERBLOCK_HOST_DEVICE piece all() const { return {view_, form::all}; }

#if !defined(__CUDACC_RTC__)
  /// Gives the array its device memory, for one launch.
  [[nodiscard]] binding<array> bind(T* memory) const { return {*this, {memory, false, false, 0, -1}}; }
  /// The same, for an array that no task writes.
  [[nodiscard]] binding<array> bind(const T* memory) const { return {*this, {memory, true, false, 0, -1}}; }
  /// The same for a `buffer`, or another container in device memory. The launch then checks its size too.
  template <class Container, class = decltype(static_cast<Container*>(nullptr)->size())>
  [[nodiscard]] binding<array> bind(Container& memory) const {
    binding<array> made = bind(memory.data());
    made.memory.size = static_cast<long long>(memory.size());
    return made;
  }
#endif

  /// A graph makes it.
  INTERBLOCK_HOST_DEVICE constexpr explicit array(detail::array_id id) : view_(id) {}

 private:
  friend struct detail::access;
  using form = detail::piece_form;

  detail::array_id view_;
};

/// The order of a matrix in memory, as BLAS has it: the elements of a column are neighbours.
struct column_major {
  long long leading_dimension;  ///< from the start of a column to the start of the next, in elements
};

/// The order of a matrix in memory, as C has it: the elements of a row are neighbours.
struct row_major {
  long long leading_dimension;  ///< from the start of a row to the start of the next, in elements
};

/// An ordinary matrix of `T` that is cut into tiles, from `graph::matrix`.
template <class T>
class matrix {
 public:
  /// The tile in row `i` and column `j` of the tiles.
  INTERBLOCK_HOST_DEVICE piece operator()(long long i, long long j) const {
    return {view_, detail::piece_form::pair, i, j};
  }
  /// The whole matrix, as one operand.
  [[nodiscard]] INTERBLOCK_HOST_DEVICE piece all() const { return {view_, detail::piece_form::all}; }

#if !defined(__CUDACC_RTC__)
  /// Gives the matrix its device memory, for one launch. `Element` is `T`, or `const T` if no task writes the matrix.
  template <class Element>
  [[nodiscard]] binding<matrix> bind(Element* memory, column_major order) const {
    return {*this, {static_cast<const T*>(memory), std::is_const_v<Element>, false, order.leading_dimension, -1}};
  }
  /// The same for the other order.
  template <class Element>
  [[nodiscard]] binding<matrix> bind(Element* memory, row_major order) const {
    return {*this, {static_cast<const T*>(memory), std::is_const_v<Element>, true, order.leading_dimension, -1}};
  }
  /// The same for a `buffer`, or another container in device memory. The launch then checks its size too.
  template <class Container, class Order, class = decltype(static_cast<Container*>(nullptr)->size())>
  [[nodiscard]] binding<matrix> bind(Container& memory, Order order) const {
    binding<matrix> made = bind(memory.data(), order);
    made.memory.size = static_cast<long long>(memory.size());
    return made;
  }
#endif

  /// A graph makes it.
  INTERBLOCK_HOST_DEVICE constexpr explicit matrix(detail::array_id id) : view_(id) {}

 private:
  friend struct detail::access;

  detail::array_id view_;
};

}  // namespace interblock
