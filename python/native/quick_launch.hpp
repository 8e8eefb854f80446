// Launches with the usual arguments in about the time of CUDA's own call. It reads them here, not in Python.
//
// It refuses nothing itself. Where anything is unusual or wrong it declines, and _arguments.py makes the launch.
#pragma once

#include <cfloat>

#include "conversions.hpp"
#include "keeper.hpp"
#include "launches.hpp"
#include "python_arrays.hpp"

namespace interblock::detail::python {

/// As `Rule` in _quick.py.
enum class rule : u8 { signed_integer, unsigned_integer, real, pointer, graph_array, workspace, object, other };

/// A shape as one `int`, or a tuple of them.
inline std::optional<extent> plain_extent(nb::handle given) {
  triple sizes{1, 1, 1};
  const bool is_tuple = PyTuple_CheckExact(given.ptr());
  const usize count = is_tuple ? PyTuple_GET_SIZE(given.ptr()) : 1;
  if (count == 0 || count > sizes.size()) return std::nullopt;
  for (usize i = 0; i < count; ++i) {
    if (!nb::try_cast(is_tuple ? PyTuple_GET_ITEM(given.ptr(), i) : given, sizes[i], /*convert=*/false))
      return std::nullopt;
  }
  return extent_of(sizes);
}

class quick_launcher {
 public:
  /// For each parameter a `rule`, a size, an alignment and an object's type.
  using rules = std::vector<std::tuple<int, usize, usize, nb::object>>;

  /// `advisor` is an `Advisor` of _quick.py.
  quick_launcher(nb::object advisor, const rules& all) : advisor_(std::move(advisor)) {
    for (const auto& [kind, size, alignment, type] : all)
      parameters_.push_back({static_cast<rule>(kind), size, alignment, type});
  }

  /// Returns false if it declines. Otherwise it has called `start(stream, arguments)` without the GIL.
  /// `flow` is the `Dataflow` that launches, if one does.
  template <class Start>
  bool launch(nb::handle flow, nb::handle stream, const nb::tuple& given, bool is_resident, Start start) {
    const int gpu = current_gpu();
    if (gpu < 0 || given.size() != parameters_.size()) return false;
    const call_in_use in_use{*this, gpu};
    call& made = *in_use.own;
    made.is_resident = is_resident;
    if (flow.is_valid()) add_owner(made, flow);
    if (!stream.is_none()) made.stream = legacy_as_zero(advisor_.attr(names().stream_handle)(stream));
    for (usize i = 0; i < given.size(); ++i) {
      if (!add(made, i, PyTuple_GET_ITEM(given.ptr(), i))) return false;
    }
    if (!made.stream) made.stream = legacy_as_zero(advisor_.attr(names().stream_handle)(stream));

    cudaStream_t handle = stream_at(*made.stream);
    bool is_usual = false, needs_events = false;
    made.keeps->hold_after(handle, made.held, made.holds_others(), [&] {
      is_usual = has_usual_places(made);
      if (!is_usual) return false;
      needs_events = made.other_stream && !take_turns(handle, stream_at(*made.other_stream));
      if (needs_events) wait_for(handle, stream_at(*made.other_stream));
      return start(handle, made.packed), true;
    });
    if (needs_events) {
      const released_gil released;
      wait_for(stream_at(*made.other_stream), handle);
    }
    return is_usual;
  }

 private:
  /// An argument that Python has accepted for a parameter. Others of its kind need only the checks below.
  struct accepted {
    nb::object dtype = nb::none();                        // or the type of a number
    nb::object shape = nb::none(), strides = nb::none();  // of a graph's array, as is the next
    std::tuple<u32, u32, bool, long long> binding;        // the two numbers of its id, and its order
  };

  struct parameter {
    rule kind;
    usize size;
    usize alignment;
    nb::object type;
    accepted latest{};
  };

  /// What a launch knows only for itself.
  struct call_state {
    bool is_resident = false;
    std::optional<std::uintptr_t> stream;
    std::optional<std::uintptr_t> other_stream;  // the arrays' current one, if that differs
    const framework* asked = nullptr;            // the latest whose current stream is one of those
    nb::handle owner;
    int owners = 0;
  };

  /// The next launch on the same GPU reuses it, and so need neither allocate nor ask about the kernel.
  struct call : call_state {
    int gpu = 0;
    nb::object python_keeper;
    keeper* keeps = nullptr;
    arguments packed;
    python_objects held;
    std::vector<nb::handle> held_before;  // which may be gone
    std::vector<std::uintptr_t> addresses;

    /// Than at the call before.
    bool holds_others() {
      const auto is_same = [](nb::handle one, nb::handle other) { return one.is(other); };
      if (std::equal(held.begin(), held.end(), held_before.begin(), held_before.end(), is_same)) return false;
      return held_before.assign(held.begin(), held.end()), true;
    }
  };

  /// Another thread may launch meanwhile, and then makes a `call` of its own.
  struct call_in_use {
    quick_launcher& from;
    std::unique_ptr<call> own;

    call_in_use(quick_launcher& launcher, int gpu) : from(launcher), own(std::move(launcher.spare_)) {
      if (own && own->gpu == gpu) return;
      own = std::make_unique<call>();
      own->gpu = gpu;
      own->python_keeper = from.advisor_.attr("keeper_of")(gpu);
      own->keeps = nb::cast<keeper*>(own->python_keeper);
    }
    call_in_use(const call_in_use&) = delete;
    call_in_use& operator=(const call_in_use&) = delete;

    ~call_in_use() {
      static_cast<call_state&>(*own) = {};
      own->packed.clear();
      own->held.clear();
      own->addresses.clear();
      from.spare_ = std::move(own);
    }
  };

  static std::uintptr_t legacy_as_zero(nb::handle stream) {
    const auto handle = nb::cast<std::uintptr_t>(stream);
    return stream_at(handle) == cudaStreamLegacy ? 0 : handle;
  }

  /// Whether the streams and the arrays are of the current GPU, and no capture has a part in ordering two streams.
  static bool has_usual_places(const call& made) {
    const auto is_near = [&](std::uintptr_t address) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): from Python
      const auto [type, gpu] = place_of(reinterpret_cast<void*>(address));
      return (type == cudaMemoryTypeDevice || type == cudaMemoryTypeManaged) && gpu == made.gpu;
    };
    const auto takes_events = [&](std::uintptr_t stream) {
      const auto [gpu, capture, is_blocking, is_barred] = state_of(stream_at(stream));
      return gpu == made.gpu && !capture && !is_barred;
    };
    if (!std::all_of(made.addresses.begin(), made.addresses.end(), is_near)) return false;
    if (made.other_stream) return takes_events(*made.stream) && takes_events(*made.other_stream);
    return *made.stream == 0 || gpu_of(stream_at(*made.stream)) == made.gpu;
  }

  bool add(call& made, usize number, nb::handle given) {
    parameter& wanted = parameters_[number];
    switch (wanted.kind) {
      case rule::pointer:
        if (given.is_none()) return made.packed.add(view_of(u64{0})), true;
        [[fallthrough]];
      case rule::graph_array:
        return add_array(made, number, given);
      case rule::workspace: {
        owner<workspace>* native = nullptr;
        if (!nb::try_cast(add_owner(made, given), native) || native == nullptr) return false;
        return made.packed.add_workspace(native->on_any_gpu(), made.is_resident), true;
      }
      case rule::object:
        return add_object(made, wanted, given);
      default:
        if (add_number(made, wanted, given)) return true;
        advisor_.attr(names().add_value)(nb::cast(made.packed, nb::rv_policy::reference), number, given);
        wanted.latest.dtype = nb::borrow(given.type());
        return true;
    }
  }

  /// Returns the native object of a `Workspace` or a `Dataflow`, or `None` if that is closed.
  static nb::handle add_owner(call& made, nb::handle given) {
    made.owner = given;
    ++made.owners;
    return made.held.emplace_back(nb::getattr(given, names().held, nb::none()));
  }

  static bool add_object(call& made, const parameter& wanted, nb::handle given) {
    if (made.owners != 1) return false;
    const auto handles = nb::borrow<nb::tuple>(nb::getattr(made.owner, names().handles));
    bool is_among = false;
    for (const nb::handle one : handles) is_among |= one.is(given);
    if (!is_among || !nb::getattr(given, names().type).is(wanted.type)) return false;
    const auto [bytes, flag_at, cluster_bytes] =
        nb::cast<std::tuple<nb::bytes, usize, usize>>(nb::getattr(given, names().placed));
    return made.packed.add({bytes.c_str(), bytes.size()}, flag_at, cluster_bytes), true;
  }

  static bool add_number(call& made, const parameter& wanted, nb::handle given) {
    if (wanted.kind == rule::real) {
      double value = 0;
      if (!given.type().is(wanted.latest.dtype) || !nb::try_cast(given, value) || std::abs(value) > FLT_MAX)
        return false;
      return made.packed.add(wanted.size == sizeof value ? view_of(value) : view_of(static_cast<float>(value))), true;
    }
    if (wanted.kind == rule::other) return false;
    const nb::object whole = nb::steal(PyNumber_Index(given.ptr()));
    long long value = 0;
    if (!whole.is_valid() || !nb::try_cast(whole, value)) return PyErr_Clear(), false;
    const bool is_signed = wanted.kind == rule::signed_integer;
    const long long above = value >> std::min<usize>(8 * wanted.size - (is_signed ? 1 : 0), 63);
    if (above != 0 && (!is_signed || above != -1)) return false;
    return made.packed.add(view_of(value).substr(0, wanted.size)), true;
  }

  bool add_array(call& made, usize number, nb::handle given) {
    const framework* from = frameworks_.of(given, advisor_);
    nb::object lent;
    if (from != nullptr && from->is_borrowed) {
      lent = nb::getattr(given, names().tensor);
      from = frameworks_.of(given = lent, advisor_);
    }
    if (from == nullptr) return false;
    if (from != made.asked) {
      const std::uintptr_t current = legacy_as_zero(from->current_stream(made.gpu));
      auto& place = made.stream.value_or(current) == current ? made.stream : made.other_stream;
      if (place.value_or(current) != current) return false;
      place = current;
      made.asked = from;
    }

    parameter& wanted = parameters_[number];
    const bool is_pointer = wanted.kind == rule::pointer;
    const std::optional<python_array> array = from->read(given, /*with_shape=*/!is_pointer);
    if (!array || array->address % wanted.alignment != 0) return false;
    if (is_pointer && (!array->is_contiguous || array->bytes == 0 || array->bytes % wanted.size != 0)) return false;
    const accepted& latest = wanted.latest;
    const auto has_layout = [&] { return array->shape.equal(latest.shape) && array->strides.equal(latest.strides); };
    if (!array->dtype.is(latest.dtype) || !(is_pointer || has_layout())) {
      decltype(accepted::binding) binding;
      if (!nb::try_cast(advisor_.attr("accept")(number, given), binding)) return false;
      wanted.latest = {array->dtype, array->shape, array->strides, binding};
    }

    if (is_pointer) {
      made.packed.add(view_of(array->address));
    } else {
      const auto [index, hash, is_row_major, leading_dimension] = latest.binding;
      const void* start = reinterpret_cast<void*>(array->address);  // NOLINT(performance-no-int-to-ptr): from Python
      made.packed.add_array({index, hash}, {start, /*is_const=*/false, is_row_major, leading_dimension, -1});
    }
    made.addresses.push_back(array->address);
    if (!lent.is_valid()) made.held.push_back(nb::borrow(given));
    return true;
  }

  nb::object advisor_;
  std::vector<parameter> parameters_;
  known_frameworks frameworks_;
  std::unique_ptr<call> spare_;
};

}  // namespace interblock::detail::python
