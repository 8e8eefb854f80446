// The list of objects that a workspace holds.
#pragma once

#include <interblock/core/detail/footprint.cuh>
#include <interblock/platform/access.cuh>

namespace interblock {
namespace detail {

template <class Object, class = void>
inline constexpr bool has_shape = false;
template <class Object>
inline constexpr bool has_shape<Object, decltype(void(sizeof(typename Object::shape)))> = true;

}  // namespace detail

/// A list of objects and their places in a workspace. It can be used in constant expressions, on the host and on the
/// device. A workspace refuses a layout that is past `max_objects` or `max_elements`.
class layout {
 public:
  static constexpr int max_objects = detail::most_objects;              ///< in a layout
  static constexpr detail::usize max_elements = detail::most_elements;  ///< in an object

  /// Places an array of `count` elements and returns its handle, which kernels take by value. Reports call the object
  /// `name`, which must live until the workspace is made.
  template <class Object>
  INTERBLOCK_HOST_DEVICE constexpr Object add(detail::usize count, const char* name = "") {
    if constexpr (detail::has_shape<Object>) {
      return add<Object>(typename Object::shape{count}, name);
    } else {
      return Object{view_.place(Object::footprint(count), count, name)};
    }
  }

  /// The same for an object that takes more than a count. Its `shape` has the number of elements in `count_`.
  template <class Object>
  INTERBLOCK_HOST_DEVICE constexpr Object add(const typename Object::shape& shape, const char* name = "") {
    return Object{view_.place(Object::footprint(shape), shape.count_, name), shape};
  }

  /// The size of a workspace with this layout.
  [[nodiscard]] INTERBLOCK_HOST_DEVICE constexpr detail::usize bytes() const {
    return view_.persistent + 2 * view_.zeroed;
  }

 private:
  friend struct detail::access;
  detail::object_list view_;
};

}  // namespace interblock
