// What a hand-off lets its receiver read.
#pragma once

#include <interblock/platform/base.cuh>

namespace interblock {

/// A hand-off also publishes everything that the sending group wrote before it. The default.
struct ordered {};

/// A hand-off carries its message and nothing else: the receiver must not read what the sender wrote elsewhere. That
/// saves a fence.
struct message_only {};

namespace detail {

template <class Ordering>
struct is_ordered : standard::is_same<Ordering, ordered> {
  static_assert(standard::is_same_v<Ordering, ordered> || standard::is_same_v<Ordering, message_only>,
                "the ordering is interblock::ordered or interblock::message_only");
};

}  // namespace detail
}  // namespace interblock
