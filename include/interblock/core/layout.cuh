// Where objects lie in a workspace.
#pragma once

#include <interblock/platform/base.cuh>

namespace interblock {
namespace detail {

template <class>
class basic_workspace_state;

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
  u64 exits;                       // core/detail/activity_words.cuh has the format of this and the next
  u64 waiting;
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
  u32 object;  // its place in the layout
  u32 id;      // a hash of its kind, size and name, and of all objects before it
};

/// The ids of a layout's objects, by which a kernel knows a handle of another layout. They travel in its arguments,
/// where looking one up takes no access to memory. So they share 256 bits: up to 8 objects keep all 32 of theirs, and
/// 32 objects keep 8 each.
struct object_ids {
  u64 words[4];
  u32 count;
  u32 bits;  // of each: 8, 16 or 32

  [[nodiscard]] INTERBLOCK_HOST_DEVICE constexpr bool contain(const placement& handle) const {
    const u32 at = handle.object * bits;
    // An index that is not a constant would move the arguments to local memory.
    const u64 low = (at & 64) == 0 ? words[0] : words[1];
    const u64 high = (at & 64) == 0 ? words[2] : words[3];
    const auto id = static_cast<u32>(((at & 128) == 0 ? low : high) >> at % 64);
    return (handle.object < count) & ((id ^ handle.id) << (32 - bits) == 0);
  }
};

template <class Object, class = void>
inline constexpr bool has_shape = false;
template <class Object>
inline constexpr bool has_shape<Object, decltype(void(sizeof(typename Object::shape)))> = true;

/// The library's way into the private parts of its public classes.
struct access;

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
  friend class detail::basic_workspace_state;

  INTERBLOCK_HOST_DEVICE constexpr detail::placement place(detail::footprint need, detail::usize count,
                                                           const char* name) {
    if (broken_.holds()) broken_ = need.broken;
    if (broken_.holds()) broken_ = {"elements in an object", count, 0, max_elements};
    residency_ = residency_ || need.residency;
    for (const char* letter = need.kind; *letter != 0; ++letter) mix(static_cast<detail::u8>(*letter));
    mix(need.variant);
    mix(need.kept);
    mix(need.cleared);
    const detail::placement where{kept_, cleared_, count, static_cast<detail::u32>(objects_), id_for(count, name)};
    if (objects_ < max_objects) {
      names_[objects_] = name;
      kinds_[objects_] = need.kind;
      ids_[objects_] = where.id;
    }
    ++objects_;
    kept_ += detail::round_up(need.kept, detail::cache_line);
    cleared_ += detail::round_up(need.cleared, detail::cache_line);
    return where;
  }

  [[nodiscard]] INTERBLOCK_HOST_DEVICE constexpr detail::u32 id_for(detail::usize count, const char* name) const {
    detail::u64 hash = detail::hash_step(fingerprint_, count);
    for (; name != nullptr && *name != 0; ++name) hash = detail::hash_step(hash, static_cast<detail::u8>(*name));
    return static_cast<detail::u32>(detail::hash_step(hash, 0) >> 32);
  }

  INTERBLOCK_HOST_DEVICE constexpr void mix(detail::u64 value) {
    fingerprint_ = detail::hash_step(fingerprint_, value);
  }

  const char* names_[max_objects] = {};
  const char* kinds_[max_objects] = {};
  detail::u32 ids_[max_objects] = {};
  int objects_ = 0;
  detail::bound broken_;
  bool residency_ = false;
  detail::usize kept_ = sizeof(detail::header);
  detail::usize cleared_ = 0;
  detail::u64 fingerprint_ = 0x696E746572626C6BULL;
};

}  // namespace interblock
