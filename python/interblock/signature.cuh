// Compiled by NVRTC behind the user's source: tells Python what a kernel's parameters are, and places their objects.
// The user's macros are in force, so no name here is one that a kernel's source is likely to define, such as T or N.
#pragma once

#include <interblock/interblock.cuh>

#include "elements.cuh"
#include "placing.cuh"

#if defined(INTERBLOCK_TRACE) && defined(__CUDACC_RTC__)
#error "INTERBLOCK_TRACE is for C++ programs only: a Dataflow has no memory for a trace"
#endif

namespace interblock::detail::python {

/// As `_Kind` in _parameters.py.
enum kind : u64 { by_value, pointer, workspace, object, casting, flow, foreign };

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
inline constexpr bool is_queue = false;
template <class Value, class Ordering>
inline constexpr bool is_queue<work_queue<Value, Ordering>> = true;

template <class Param>
inline constexpr bool is_object = standard::is_base_of_v<detail::object, Param> || is_queue<Param>;

/// Whether `layout::add` takes so many numbers for the object.
template <class Object, class... Numbers>
INTERBLOCK_HOST_DEVICE constexpr bool takes() {
  if constexpr (has_shape<Object>) {
    return is_queue<Object> || standard::is_constructible_v<typename Object::shape, Numbers...>;
  } else {
    return sizeof...(Numbers) == 1;
  }
}

/// `count` is one that the object takes.
template <class Object>
INTERBLOCK_HOST_DEVICE constexpr Object add(layout& objects, const long long* n, int count, const char* name) {
  if constexpr (is_queue<Object>) {
    return objects.add<Object>(
        {n[0], count > 1 ? n[1] : 1, count > 2 ? static_cast<when_full>(n[2]) : when_full::report}, name);
  } else if constexpr (has_shape<Object>) {
    if constexpr (takes<Object, int, int, int>()) {
      if (count == 3) return objects.add<Object>({n[0], n[1], n[2]}, name);
    }
    return objects.add<Object>({n[0], n[1]}, name);
  } else {
    return objects.add<Object>(n[0], name);
  }
}

/// Objects with the same fingerprint have the same bytes in a workspace.
template <class Object>
INTERBLOCK_HOST_DEVICE constexpr u64 fingerprint() {
  layout objects;
  const long long n[] = {1, 1, 1};
  add<Object>(objects, n, 2, "");
  return access::fingerprint_of(objects);
}

/// A parameter's kind and size, and four numbers whose meaning _parameters.py gives. Some kinds add an element.
template <class Param>
__device__ auto facts(const Param*) {
  if constexpr (standard::is_same_v<Param, workspace_ref>) {
    return numbers<workspace, sizeof(Param), 0, 0, 0, 0>{};
  } else if constexpr (standard::is_base_of_v<casting_tag, Param>) {
    return numbers<casting, sizeof(Param), Param::shared_bytes, access::is_clustered<Param>, 0, 0>{};
  } else if constexpr (is_object<Param>) {
    constexpr u64 counts = takes<Param, int>() * 2 + takes<Param, int, int>() * 4 + takes<Param, int, int, int>() * 8;
    if constexpr (standard::is_base_of_v<chain_tag, Param>) {
      return numbers<object, sizeof(Param), counts, fingerprint<Param>(), access::band_bytes_of<Param>, 0>{};
    } else {
      return numbers<object, sizeof(Param), counts, fingerprint<Param>(), 0, is_queue<Param>>{};
    }
  } else if constexpr (standard::is_pointer_v<Param>) {
    using pointee = standard::remove_pointer_t<Param>;
    return with_element<standard::remove_cv_t<pointee>, pointer, sizeof(Param), standard::is_const_v<pointee>, 0, 0,
                        0>{};
  } else {
    return with_element<Param, by_value, sizeof(Param), 0, 0, 0, 0>{};
  }
}

template <class Value, class Ordering>
__device__ with_element<Value, flow, sizeof(dataflow_ref<Value, Ordering>), message_traits<Value>::alignment,
                        is_ordered<Ordering>::value, 0, 0>
facts(const dataflow_ref<Value, Ordering>*);

using not_from_python = numbers<foreign, 0, 0, 0, 0, 0>;
template <class Value, class Ordering>
__device__ not_from_python facts(const streaming_ref<Value, Ordering>*);
template <class Value, class Ordering>
__device__ not_from_python facts(const from_host<Value, Ordering>*);
template <class Value, class Ordering>
__device__ not_from_python facts(const to_host<Value, Ordering>*);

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
      Param handle = add<Param>(job.objects, job.numbers, job.count, "");
      INTERBLOCK_MEMCPY(job.handle, &handle, sizeof handle);
      if constexpr (standard::is_base_of_v<chain_tag, Param>) access::mark_banded(handle);
      INTERBLOCK_MEMCPY(job.banded_handle, &handle, sizeof handle);
    }
  }
};

/// On one thread. Only the device code knows the user's types, and so the bytes that an object takes.
template <class Kernel>
__global__ void place(placing* job) {
  signature<Kernel>::place(*job);
  const char* what = access::broken_in(job->objects).what;
  for (usize i = 0; what != nullptr && what[i] != 0 && i + 1 < sizeof job->bounded; ++i) job->bounded[i] = what[i];
}

}  // namespace interblock::detail::python
