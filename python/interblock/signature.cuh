// Compiled by NVRTC behind the user's source: tells Python what a kernel's parameters are, and places their objects.
// The user's macros are in force, so no name here is one that a kernel's source is likely to define, such as T or N.
#pragma once

#include <interblock/interblock.cuh>

#include "elements.cuh"
#include "placing.cuh"

namespace interblock::detail::python {

/// As `_Kind` in _parameters.py.
enum kind : u64 {
  by_value,
  pointer,
  workspace,
  object,
  role_counts,
  flow,
  flow_with_arrays,
  graph_array,
  host_channel,
  foreign
};

#if defined(INTERBLOCK_TRACE)
inline constexpr bool writes_trace = true;
#else
inline constexpr bool writes_trace = false;
#endif

/// Python reads them from the mangled name of `describe`, and so needs no GPU for it.
template <u64...>
struct numbers {};

template <u64... Some, u64... More>
__device__ numbers<Some..., More...> operator+(numbers<Some...>, numbers<More...>);

template <class Numbers>
__global__ void describe() {}

/// A parameter's numbers, and then those that `Element.of` in _elements.py takes.
template <class Value, u64... Facts>
using with_element =
    numbers<Facts..., static_cast<u64>(makeup_of<Value>().built_as), static_cast<u64>(makeup_of<Value>().made_of),
            makeup_of<Value>().number_bytes, bytes_if_known<Value>, alignment_if_known<Value>()>;

template <class Param>
inline constexpr bool is_object = has_shape<Param> || standard::is_base_of_v<detail::object, Param>;

template <class Object>
inline constexpr bool is_object<standalone_ref<Object>> = false;

template <class Object>
inline constexpr bool outlasts_launch = false;
template <class Value, class Ordering>
inline constexpr bool outlasts_launch<snapshots<Value, Ordering>> = true;

/// One number of a shape, which converts to whatever integer or enumeration the shape takes in its place.
struct any_number {
  long long given;

  template <class Wanted,
            standard::enable_if_t<standard::is_integral_v<Wanted> || standard::is_enum_v<Wanted>, int> = 0>
  INTERBLOCK_HOST_DEVICE constexpr operator Wanted() const {
    return static_cast<Wanted>(given);
  }
};

/// Whether `layout::add` takes so many numbers for the object.
template <class Object, class... Numbers>
INTERBLOCK_HOST_DEVICE constexpr bool takes() {
  if constexpr (has_shape<Object>) {
    return standard::is_constructible_v<typename Object::shape, Numbers...>;
  } else {
    return sizeof...(Numbers) == 1;
  }
}

/// Adds the object with `count` of the numbers `n`, or with as many as it takes.
template <class Object>
INTERBLOCK_HOST_DEVICE constexpr Object add(layout& objects, const long long* n, int count) {
  if constexpr (takes<Object, int, int, any_number>()) {
    if (count == 3) return objects.add<Object>({n[0], n[1], any_number{n[2]}});
  }
  if constexpr (takes<Object, int, int>() && takes<Object, int>()) {
    if (count == 2) return objects.add<Object>({n[0], n[1]});
  }
  if constexpr (takes<Object, int>()) {
    return objects.add<Object>(n[0]);
  } else {
    return objects.add<Object>({n[0], n[1]});
  }
}

/// Objects with the same fingerprint have the same bytes in a workspace.
template <class Object>
INTERBLOCK_HOST_DEVICE constexpr u64 fingerprint() {
  layout objects;
  const long long n[] = {1, 1, 1};
  add<Object>(objects, n, 2);
  return access::view(objects).fingerprint;
}

template <class Roles>
INTERBLOCK_HOST_DEVICE constexpr bool needs_clusters() {
  Roles any{};
  return needs_of(any).in_clusters;
}

/// A parameter's kind, and then the numbers that `_parameter` in _parameters.py reads for that kind.
template <class Param>
__device__ auto facts(const Param*) {
  if constexpr (standard::is_same_v<Param, workspace_ref>) {
    return numbers<workspace>{};
  } else if constexpr (is_object<Param>) {
    return numbers<object, sizeof(Param), fingerprint<Param>(), outlasts_launch<Param>, takes<Param, int>(),
                   takes<Param, int, int>(), takes<Param, int, int, any_number>()>{};
  } else if constexpr (has_grid_multiple<Param>()) {
    return numbers<role_counts, sizeof(Param) / sizeof(long long), Param::shared_bytes, needs_clusters<Param>()>{};
  } else if constexpr (standard::is_pointer_v<Param>) {
    using pointee = standard::remove_pointer_t<Param>;
    return with_element<standard::remove_cv_t<pointee>, pointer, standard::is_const_v<pointee>>{};
  } else {
    return with_element<Param, by_value>{};
  }
}

template <class Value, class Ordering>
__device__ with_element<Value, flow, writes_trace, message_traits<Value>::alignment, is_ordered<Ordering>::value> facts(
    const dataflow_ref<Value, Ordering>*);

template <class Ordering>
__device__ numbers<flow_with_arrays, writes_trace, false> facts(const dataflow_ref<declared, Ordering>*);
template <class Ordering>
__device__ numbers<flow_with_arrays, writes_trace, true> facts(const streaming_ref<declared, Ordering>*);
template <class Value>
__device__ with_element<Value, graph_array, false> facts(const interblock::array<Value>*);
template <class Value>
__device__ with_element<Value, graph_array, true> facts(const matrix<Value>*);

template <class Value, class Ordering>
__device__ with_element<Value, host_channel, false> facts(const from_host<Value, Ordering>*);
template <class Value, class Ordering>
__device__ with_element<Value, host_channel, true> facts(const to_host<Value, Ordering>*);

template <class Object>
__device__ numbers<foreign> facts(const standalone_ref<Object>*);
template <class Value, class Ordering>
__device__ numbers<foreign> facts(const streaming_ref<Value, Ordering>*);

template <class Kernel>
struct signature;

template <class... Params>
struct signature<void (*)(Params...)> {
  using all_facts = decltype((numbers<>{} + ... + python::facts(static_cast<const Params*>(nullptr))));

  static __device__ void place(placing& job) {
    [[maybe_unused]] int parameter = 0;
    ((parameter++ == job.parameter ? place_one<Params>(job) : void()), ...);
  }

  template <class Param>
  static __device__ void place_one([[maybe_unused]] placing& job) {
    if constexpr (is_object<Param>) {
      static_assert(sizeof(Param) <= sizeof job.handle);
      Param handle = add<Param>(job.objects, job.numbers, job.count);
      INTERBLOCK_MEMCPY(job.handle, &handle, sizeof handle);
      const launch_needs asked = needs_of(handle);
      job.cluster_bytes = asked.implicit_cluster_bytes;
      if (job.cluster_bytes != 0)
        job.cluster_flag_at = reinterpret_cast<u8*>(asked.has_implicit_clusters) - reinterpret_cast<u8*>(&handle);
    }
  }
};

/// On one thread. Only the device code knows the user's types, and so the bytes that an object takes.
template <class Kernel>
__global__ void place(placing* job) {
  signature<Kernel>::place(*job);
  const char* what = access::view(job->objects).broken.what;
  for (usize i = 0; what != nullptr && what[i] != 0 && i + 1 < sizeof job->bounded; ++i) job->bounded[i] = what[i];
}

}  // namespace interblock::detail::python
