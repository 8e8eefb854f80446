// Tells Python which numbers a type is made of, so that it can refuse an array or a value that holds others.
// As in signature.cuh, the user's macros are in force.
#pragma once

#if defined(__CUDACC_RTC__)
#include <cuda/std/utility>
#else
#include <utility>
#endif

#include <interblock/platform/base.cuh>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): CUDA's, whose headers are slow to compile
struct __half;
struct __half2;
struct __nv_bfloat16;
struct __nv_bfloat162;
struct __nv_fp8_e4m3;
struct __nv_fp8x2_e4m3;
struct __nv_fp8x4_e4m3;
struct __nv_fp8_e5m2;
struct __nv_fp8x2_e5m2;
struct __nv_fp8x4_e5m2;
struct __nv_fp8_e8m0;
struct __nv_fp8x2_e8m0;
struct __nv_fp8x4_e8m0;
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace interblock::detail::python {

/// As `_FAMILIES` in _elements.py.
enum class number_family : u64 { unknown, signed_, unsigned_, floating, boolean, bfloat, e4m3, e5m2, e8m0 };

/// As `Form` in _elements.py.
enum class element_form : u64 { number, vector, structure };

struct makeup {
  element_form built_as = element_form::structure;
  number_family made_of = number_family::unknown;
  usize number_bytes = 0;
};

template <class Value, class... Others>
inline constexpr bool is_one_of = (standard::is_same_v<Value, Others> || ...);

/// 0 for `void`, a function and an incomplete type.
template <class Value, class = void>
inline constexpr usize bytes_if_known = 0;
template <class Value>
inline constexpr usize bytes_if_known<
    Value, standard::void_t<standard::enable_if_t<standard::is_object_v<Value>>, decltype(sizeof(Value))>> =
    sizeof(Value);

template <class Value>
INTERBLOCK_HOST_DEVICE constexpr usize alignment_if_known() {
  if constexpr (bytes_if_known<Value> == 0) {
    return 1;
  } else {
    return alignof(Value);
  }
}

template <class Value, class = void>
inline constexpr bool has_member_x = false;
template <class Value>
inline constexpr bool has_member_x<Value, standard::void_t<decltype(&Value::x)>> = true;

/// The `complex` of libcu++, Thrust or CuPy.
template <class Value, class = void>
inline constexpr bool is_complex_number = false;
template <class Value>
inline constexpr bool is_complex_number<
    Value, standard::void_t<typename Value::value_type, decltype(standard::declval<const Value&>().imag())>> =
    sizeof(Value) == 2 * bytes_if_known<typename Value::value_type>;

/// C++ cannot list a structure's members. But braces take one initializer for each number in it, through nested arrays
/// and structures, and this one suits only a `Number`. If as many fit as fill the structure, it has nothing else.
template <class Number, usize>
struct only_a {
  template <class Wanted, standard::enable_if_t<standard::is_same_v<Wanted, Number>, int> = 0>
  INTERBLOCK_HOST_DEVICE operator Wanted() const;
};

template <class Value, class Number, class Places, class = void>
inline constexpr bool is_filled_by = false;
template <class Value, class Number, usize... Places>
inline constexpr bool is_filled_by<Value, Number, standard::index_sequence<Places...>,
                                   standard::void_t<decltype(Value{only_a<Number, Places>{}...})>> = true;

/// Larger structures are not looked into, since that takes the compiler long.
inline constexpr usize most_numbers_in_structure = 1024;

template <class Value>
INTERBLOCK_HOST_DEVICE constexpr makeup makeup_of();

template <class Value, class Number, class... Others>
INTERBLOCK_HOST_DEVICE constexpr makeup makeup_of_aggregate() {
  constexpr usize each = makeup_of<Number>().number_bytes;
  constexpr usize how_many = sizeof(Value) / each;
  constexpr bool starts_with_one = is_filled_by<Value, Number, standard::index_sequence<0>>;
  if constexpr (starts_with_one && sizeof(Value) % each == 0 && how_many <= most_numbers_in_structure) {
    if constexpr (is_filled_by<Value, Number, standard::make_index_sequence<how_many>>) {
      return {has_member_x<Value> ? element_form::vector : element_form::structure, makeup_of<Number>().made_of, each};
    }
  }
  if constexpr (sizeof...(Others) != 0) {
    return makeup_of_aggregate<Value, Others...>();
  } else {
    return {};
  }
}

template <class Value>
INTERBLOCK_HOST_DEVICE constexpr makeup makeup_of() {
  using family = number_family;
  constexpr element_form alone = element_form::number;
  constexpr element_form several = element_form::vector;
  constexpr element_form by_size = bytes_if_known<Value> > 1 ? several : alone;
  if constexpr (is_one_of<Value, __half, __half2>) {
    return {is_one_of<Value, __half> ? alone : several, family::floating, 2};
  } else if constexpr (is_one_of<Value, __nv_bfloat16, __nv_bfloat162>) {
    return {is_one_of<Value, __nv_bfloat16> ? alone : several, family::bfloat, 2};
  } else if constexpr (is_one_of<Value, __nv_fp8_e4m3, __nv_fp8x2_e4m3, __nv_fp8x4_e4m3>) {
    return {by_size, family::e4m3, 1};
  } else if constexpr (is_one_of<Value, __nv_fp8_e5m2, __nv_fp8x2_e5m2, __nv_fp8x4_e5m2>) {
    return {by_size, family::e5m2, 1};
  } else if constexpr (is_one_of<Value, __nv_fp8_e8m0, __nv_fp8x2_e8m0, __nv_fp8x4_e8m0>) {
    return {by_size, family::e8m0, 1};
  } else if constexpr (bytes_if_known<Value> == 0) {  // NOLINT(bugprone-branch-clone): the tests below need a size
    return {};
  } else if constexpr (standard::is_enum_v<Value>) {
    return makeup_of<standard::underlying_type_t<Value>>();
  } else if constexpr (standard::is_same_v<Value, bool>) {
    return {alone, family::boolean, 1};
  } else if constexpr (standard::is_integral_v<Value> && sizeof(Value) <= 8) {
    return {alone, standard::is_signed_v<Value> ? family::signed_ : family::unsigned_, sizeof(Value)};
  } else if constexpr (is_one_of<Value, float, double>) {
    return {alone, family::floating, sizeof(Value)};
  } else if constexpr (standard::is_pointer_v<Value>) {
    return {several, family::unsigned_, sizeof(Value)};
  } else if constexpr (standard::is_array_v<Value>) {
    constexpr makeup inner = makeup_of<standard::remove_cv_t<standard::remove_all_extents_t<Value>>>();
    return {inner.built_as == alone ? several : inner.built_as, inner.made_of, inner.number_bytes};
  } else if constexpr (is_complex_number<Value>) {
    constexpr makeup inner = makeup_of<typename Value::value_type>();
    return {several, inner.made_of, inner.number_bytes};
  } else if constexpr (standard::is_class_v<Value> && standard::is_aggregate_v<Value>) {
    return makeup_of_aggregate<Value, float, double, int, unsigned, long long, unsigned long long, long, unsigned long,
                               short, unsigned short, signed char, unsigned char, __half, __nv_bfloat16>();
  } else {
    return {};
  }
}

}  // namespace interblock::detail::python
