// Between Python's values and the library's.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "owner.hpp"

namespace interblock::detail::python {

namespace nb = nanobind;
using without_gil = nb::call_guard<released_gil>;
using triple = std::array<long long, 3>;

template <class T>
using column = nb::ndarray<const T, nb::ndim<1>, nb::device::cpu>;

// NOLINTNEXTLINE(performance-no-int-to-ptr): Python holds handles as numbers
inline cudaStream_t stream_at(std::uintptr_t handle) { return reinterpret_cast<cudaStream_t>(handle); }
inline std::string text_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

template <class Range>
nb::bytes bytes_from(const Range& range) {
  return nb::bytes(range.data(), range.size());
}

inline extent extent_of(const triple& shape) {
  extent made{shape[0]};
  made.y = shape[1];
  made.z = shape[2];
  return made;
}

inline nb::object from_errors(const char* name) { return nb::module_::import_("interblock._errors").attr(name); }

inline nb::object to_python(const std::optional<report>& found) {
  if (!found) return nb::none();
  const auto list_of = [](const std::vector<fault>& faults) {
    nb::list all;
    for (const fault& f : faults) {
      all.append(from_errors("Fault")(from_errors("FaultKind")(static_cast<int>(f.kind)), f.object, f.element, f.wanted,
                                      f.seen, f.rank, f.block, f.thread, f.task, f.ticket, f.expected_rank,
                                      f.expected_member, f.expected_task, f.text));
    }
    return nb::tuple(all);
  };
  return from_errors("Report")(list_of(found->causes), found->cycle, list_of(found->queued), found->still_running,
                               found->text(), found->failed);
}

inline void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const error& found) {
    const nb::object raised =
        found.report() != nullptr
            ? from_errors("LaunchError")(to_python(*found.report()))
            : from_errors("Error")(from_errors("ErrorCode")(static_cast<int>(found.code())), found.what());
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

}  // namespace interblock::detail::python
