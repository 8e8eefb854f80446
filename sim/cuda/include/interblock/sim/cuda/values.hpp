// Helpers on the values that the built-in functions take. Not public.
#pragma once

#include <type_traits>

namespace interblock::sim::detail {

/// Copies the bits of a value into another type, cutting them off or extending them with zeros.
template <class To, class From>
To copy_bits(const From& from) {
  To to{};
  __builtin_memcpy(static_cast<void*>(&to), &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

/// Keeps a parameter out of type deduction, so that the argument is converted, as for CUDA's overloads.
template <class T>
using type_identity_t = std::enable_if_t<true, T>;

/// Signed integers wrap around on a GPU, but their overflow is undefined in C++. So sums are made in the unsigned type.
template <class T>
auto wrapping(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::make_unsigned_t<T>>(value);
  } else {
    return value;
  }
}

}  // namespace interblock::sim::detail
