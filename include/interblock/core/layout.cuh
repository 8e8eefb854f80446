// Where objects lie in a workspace.
#pragma once

#include <interblock/platform/base.cuh>

namespace interblock {
namespace detail {

template <class>
class basic_workspace;

/// The first bytes of every workspace. All zero is a valid state.
struct header {
  // Every block touches the entry word and both stamps (core/enter.cuh). L2 serves one access to a line at a time, so
  // each has a line of its own.
  struct alignas(cache_line) line {
    u128 stamp;
  };

  alignas(cache_line) u64 entry;
  // Blocks read these while others enter, so they have a line of their own.
  alignas(cache_line) u32 faults;  // how many faults were logged: not zero tells every wait to give up
  u32 idling;                      // a pulse that counts for every object: it beats while a group waits for the host
  line lines[2];
};

/// A number that the user gave, and the range that it must lie in.
struct bound {
  const char* what = nullptr;
  u64 value = 0;
  u64 least = 0;
  u64 most = 0;

  [[nodiscard]] INTERBLOCK_HOST_DEVICE constexpr bool holds() const { return least <= value && value <= most; }
};

/// What an object needs. `kept` bytes stay from launch to launch; `cleared` bytes are zero at the start of each.
struct footprint {
  const char* kind;
  u64 variant;  // whatever else tells two objects of one kind apart
  usize kept;
  usize cleared;
  bool residency = false;
  bound broken = {};  // the first that does not hold, if any

  [[nodiscard]] INTERBLOCK_HOST_DEVICE constexpr footprint resident() const {
    return {kind, variant, kept, cleared, true, broken};
  }

  [[nodiscard]] INTERBLOCK_HOST_DEVICE constexpr footprint within(bound limit) const {
    return {kind, variant, kept, cleared, residency, broken.holds() ? limit : broken};
  }
};

/// Where an object was put.
struct placement {
  usize kept;     // from the start of the workspace
  usize cleared;  // from the start of the launch's bank
  usize count;
  u32 object;  // its place in the layout, for reports
};

template <class Object, class = void>
inline constexpr bool has_shape = false;
template <class Object>
inline constexpr bool has_shape<Object, decltype(void(sizeof(typename Object::shape)))> = true;

/// The library's way into the private parts of its public classes.
struct access;

INTERBLOCK_HOST_DEVICE constexpr u64 hash_step(u64 state, u64 value) {
  state = (state ^ value) * 0x9E3779B97F4A7C15ULL;
  return state ^ (state >> 29);
}

}  // namespace detail

/// A list of objects and their places in a workspace. Usable in constant expressions, on the host and the device.
/// Holds at most `max_objects` objects of at most `max_elements` elements; a workspace refuses a layout past either.
class layout {
 public:
  static constexpr int max_objects = 32;
  static constexpr detail::usize max_elements = detail::usize{1} << 36;

  /// Places an array of `count` elements and returns its handle, which kernels take by value. Reports call the object
  /// `name`, which must live until the workspace is made.
  template <class Object>
  INTERBLOCK_HOST_DEVICE constexpr Object add(detail::usize count, const char* name = "") {
    if constexpr (detail::has_shape<Object>) {
      return add<Object>(typename Object::shape{count}, name);
    } else {
      return Object{place(Object::footprint(count), count, name)};
    }
  }

  /// The same for an object that takes more than a count.
  template <class Object>
  INTERBLOCK_HOST_DEVICE constexpr Object add(const typename Object::shape& shape, const char* name = "") {
    return Object{place(Object::footprint(shape), shape.count_, name), shape};
  }

  /// The size of a workspace with this layout.
  [[nodiscard]] INTERBLOCK_HOST_DEVICE constexpr detail::usize bytes() const { return kept_ + 2 * cleared_; }

 private:
  friend struct detail::access;
  template <class>
  friend class detail::basic_workspace;

  INTERBLOCK_HOST_DEVICE constexpr detail::placement place(detail::footprint need, detail::usize count,
                                                           const char* name) {
    if (broken_.holds()) broken_ = need.broken;
    if (broken_.holds()) broken_ = {"elements in an object", count, 0, max_elements};
    residency_ = residency_ || need.residency;
    if (objects_ < max_objects) {
      names_[objects_] = name;
      kinds_[objects_] = need.kind;
    }
    const detail::placement where{kept_, cleared_, count, static_cast<detail::u32>(objects_++)};
    kept_ += detail::round_up(need.kept, detail::cache_line);
    cleared_ += detail::round_up(need.cleared, detail::cache_line);
    for (const char* letter = need.kind; *letter != 0; ++letter) mix(static_cast<detail::u8>(*letter));
    mix(need.variant);
    mix(need.kept);
    mix(need.cleared);
    return where;
  }

  INTERBLOCK_HOST_DEVICE constexpr void mix(detail::u64 value) {
    fingerprint_ = detail::hash_step(fingerprint_, value);
  }

  const char* names_[max_objects] = {};
  const char* kinds_[max_objects] = {};
  int objects_ = 0;
  detail::bound broken_;
  bool residency_ = false;
  detail::usize kept_ = sizeof(detail::header);
  detail::usize cleared_ = 0;
  detail::u64 fingerprint_ = 0x696E746572626C6BULL;
};

}  // namespace interblock
