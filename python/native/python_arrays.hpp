// Reads CuPy's arrays and PyTorch's tensors by their attributes, which takes a tenth of the time of their exports.
#pragma once

#include <deque>

#include "conversions.hpp"

namespace interblock::detail::python {

/// The attributes that a launch looks up. Python finds them fastest by interned names.
struct attribute_names {
  static nb::handle of(const char* name) { return PyUnicode_InternFromString(name); }

  nb::handle dtype = of("dtype"), shape = of("shape"), nbytes = of("nbytes");
  nb::handle data = of("data"), ptr = of("ptr"), strides = of("strides"), c_contiguous = of("_c_contiguous");
  nb::handle data_ptr = of("data_ptr"), stride = of("stride"), is_contiguous = of("is_contiguous");
  nb::handle is_neg = of("is_neg"), tensor = of("tensor");
  nb::handle held = of("_held"), handles = of("_handles"), type = of("_type"), placed = of("_placed");
  nb::handle stream_handle = of("stream_handle"), add_value = of("add_value");
};

inline const attribute_names& names() {
  static const attribute_names all;
  return all;
}

struct python_array {
  std::uintptr_t address;
  nb::object dtype;
  usize bytes = 0;  // these two, or the next two
  bool is_contiguous = false;
  nb::object shape = nb::none(), strides = nb::none();
};

struct framework {
  bool is_torch;
  bool is_borrowed;    // a `Borrowed` of _arrays.py, which has a tensor
  nb::object streams;  // returns the current one of a GPU

  [[nodiscard]] nb::object current_stream(int gpu) const {
    return is_torch ? streams(gpu) : nb::getattr(streams(gpu), names().ptr);
  }

  [[nodiscard]] std::optional<python_array> read(nb::handle array, bool with_shape) const {
    const attribute_names& name = names();
    const auto get = [&](nb::handle attribute) { return nb::getattr(array, attribute); };
    const auto call = [&](nb::handle method) { return array.attr(method)(); };
    try {
      if (is_torch && nb::cast<bool>(call(name.is_neg))) return std::nullopt;
      const nb::object address = is_torch ? call(name.data_ptr) : nb::getattr(get(name.data), name.ptr);
      python_array found{nb::cast<std::uintptr_t>(address), get(name.dtype)};
      if (with_shape) {
        found.shape = get(name.shape);
        found.strides = is_torch ? call(name.stride) : get(name.strides);
      } else {
        found.bytes = nb::cast<usize>(get(name.nbytes));
        found.is_contiguous = nb::cast<bool>(is_torch ? call(name.is_contiguous) : get(name.c_contiguous));
      }
      return found;
    } catch (const nb::python_error& failure) {  // as for a sparse tensor
      if (!failure.matches(PyExc_Exception)) throw;
      return std::nullopt;
    }
  }
};

/// What Python has said of each type of array so far.
class known_frameworks {
 public:
  /// Null for any other type.
  const framework* of(nb::handle array, nb::handle advisor) {
    for (const auto& [type, known] : types_) {
      if (type.is(array.type())) return &known;
    }
    std::tuple<bool, bool, nb::object> answer;
    if (!nb::try_cast(advisor.attr("framework_of")(array.type()), answer)) return nullptr;
    const auto& [is_torch, is_borrowed, streams] = answer;
    return &types_.emplace_back(nb::borrow(array.type()), framework{is_torch, is_borrowed, streams}).second;
  }

 private:
  std::deque<std::pair<nb::object, framework>> types_;  // which keep their addresses
};

}  // namespace interblock::detail::python
