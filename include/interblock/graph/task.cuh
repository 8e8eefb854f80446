// A task as its kernel sees it, in both kinds of dataflow.
#pragma once

#include <interblock/graph/model/arrays.cuh>
#include <interblock/graph/operands.cuh>

namespace interblock {
namespace detail {

template <class T, class Runner, class Loop>
struct task_iterator;

}  // namespace detail

/// Stands in place of the type of a message, in a dataflow whose tasks declare their data. It is the default.
struct declared {};

/// A task's inputs, side by side. It is no `cuda::std::span`, whose header alone would add two seconds to a compile.
template <class T>
class task_inputs {
 public:
  /// The first input.
  [[nodiscard]] INTERBLOCK_HOST_DEVICE const T* data() const { return first_; }
  /// The number of inputs.
  [[nodiscard]] INTERBLOCK_HOST_DEVICE detail::usize size() const { return count_; }
  /// Whether there is none.
  [[nodiscard]] INTERBLOCK_DEVICE bool empty() const { return count_ == 0; }
  /// For a range-based loop.
  [[nodiscard]] INTERBLOCK_HOST_DEVICE const T* begin() const { return first_; }
  /// For a range-based loop.
  [[nodiscard]] INTERBLOCK_HOST_DEVICE const T* end() const { return first_ + count_; }
  /// The first input.
  [[nodiscard]] INTERBLOCK_DEVICE const T& front() const { return (*this)[0]; }
  /// The last input.
  [[nodiscard]] INTERBLOCK_DEVICE const T& back() const { return (*this)[count_ - 1]; }

  /// Input `i`. An index past the end fails the launch, and gives the place of the first input.
  INTERBLOCK_DEVICE const T& operator[](detail::usize i) const {
    if (INTERBLOCK_LIKELY(i < count_)) return first_[i];
    detail::raise(thread_,
                  {fault_kind::out_of_range, detail::flow_fault::past_the_inputs, detail::no_object, i, count_});
    return *first_;
  }

 private:
  template <class, class>
  friend class running_task;
  INTERBLOCK_DEVICE task_inputs(const block_group& block, const T* first, detail::usize count)
      : thread_(block.thread()), first_(first), count_(count) {}

  thread_group thread_;
  const T* first_;
  detail::usize count_;
};

/// The task that a block is running. It is valid for one round of the loop.
template <class T, class Runner>
class running_task {
 public:
  /// As `graph::add` returned it.
  [[nodiscard]] INTERBLOCK_DEVICE int id() const { return static_cast<int>(loop_.runner.id()); }
  /// The kind that the task was added with. `kind<E>()` gives it as the enumeration `E`.
  template <class Kind = int>
  [[nodiscard]] INTERBLOCK_DEVICE Kind kind() const {
    return static_cast<Kind>(loop_.runner.kind());
  }
  /// As in the task's `task_info`.
  [[nodiscard]] INTERBLOCK_DEVICE detail::u32 word() const { return loop_.runner.word(); }
  /// The time step, from 0. In a dataflow that does not stream it is always 0.
  [[nodiscard]] INTERBLOCK_DEVICE int step() const { return static_cast<int>(loop_.runner.time_step()); }

  /// Waits for the task's inputs and joins. It is a barrier of `group`.
  ///
  /// Either the whole block calls it, and ends if the wait gives up. Or one or more smaller groups do, while the other
  /// threads work, for instance on loading weights. Each such group gets an `outcome<void>`, and goes on to `finish`
  /// even if that is false, where the block then ends. Threads that have not waited may read the inputs only after a
  /// barrier or an ordered hand-off with a group that has.
  /// Sees: `inputs()`; in an ordered flow also all writes of all tasks that this one comes after.
  template <class Group>
  INTERBLOCK_DEVICE auto wait(const Group& group) const {
    detail::note_call(group, "task.wait");
    return detail::delivered<Group>(outcome<void>{loop_.wait(group)});
  }

  /// Operand `i` of those that the task has declared with `reads` in this `array` or `matrix`, as an `array_operand` or
  /// a `matrix_operand` of const elements. Any thread may ask at any time, but the elements may be used only between
  /// `wait` and `finish`, unless no task writes the array. If there is no such operand, the launch fails.
  template <class Handle>
  INTERBLOCK_NODISCARD INTERBLOCK_DEVICE auto reads(const Handle& data, int i = 0) const {
    return operand<mode::reads>(data, i);
  }
  /// The same for `writes`. The elements are not initialised, and the task must write them all.
  template <class Handle>
  INTERBLOCK_NODISCARD INTERBLOCK_DEVICE auto writes(const Handle& data, int i = 0) const {
    return operand<mode::writes>(data, i);
  }
  /// The same for `updates`.
  template <class Handle>
  INTERBLOCK_NODISCARD INTERBLOCK_DEVICE auto updates(const Handle& data, int i = 0) const {
    return operand<mode::updates>(data, i);
  }

  /// How many operands the task has declared with `reads` in this `array` or `matrix`.
  template <class Handle>
  [[nodiscard]] INTERBLOCK_DEVICE int count_reads(const Handle& data) const {
    return count(data, mode::reads);
  }
  /// The same for `writes`.
  template <class Handle>
  [[nodiscard]] INTERBLOCK_DEVICE int count_writes(const Handle& data) const {
    return count(data, mode::writes);
  }
  /// The same for `updates`.
  template <class Handle>
  [[nodiscard]] INTERBLOCK_DEVICE int count_updates(const Handle& data) const {
    return count(data, mode::updates);
  }

  /// Cancels the launch, from any threads of a task that was added with `may_cancel`. The task then goes on to
  /// `finish`, and may leave its operands unfilled. All tasks that were added before it complete. No task starts that
  /// reads what it writes or comes `after` it, directly or through others. What it and later tasks write is
  /// unspecified. No later step starts. The host gets `value` from `cancelled`.
  INTERBLOCK_DEVICE void cancel(int value = 0) const {
    static_assert(is_declared, "only a task of a dataflow<> or a streaming_dataflow<> can cancel");
    loop_.runner.cancel(static_cast<detail::u32>(value), loop_.has_finished());
  }

  /// The outputs of the task's inputs, as `task_inputs<T>` in the order given. Their number is known from the start;
  /// the values may be read between `wait` and `finish`.
  INTERBLOCK_NODISCARD INTERBLOCK_DEVICE auto inputs() const {
    static_assert(has_messages, "the tasks of a dataflow<void> have no messages, and neither do those of a dataflow<>");
    return task_inputs<T>{loop_.runner.block(), reinterpret_cast<const T*>(loop_.runner.inputs()),
                          loop_.runner.input_count()};
  }

  /// The task's message, a `T&` in shared memory that is not initialised. Any threads write it, at any time before
  /// `finish`. A call after that fails the launch.
  INTERBLOCK_NODISCARD INTERBLOCK_DEVICE auto& output() const {
    static_assert(has_messages, "the tasks of a dataflow<void> have no messages, and neither do those of a dataflow<>");
    return *reinterpret_cast<T*>(loop_.output());
  }

  /// Hands the output on. The whole block calls it. It is a barrier of the block, and waits for no other block.
  INTERBLOCK_DEVICE void finish(const block_group& block) const {
    detail::note_call(block, "task.finish");
    loop_.finish();
  }

 private:
  template <class, class, class>
  friend struct detail::task_iterator;
  INTERBLOCK_DEVICE explicit running_task(detail::task_loop<Runner>& loop) : loop_(loop) {}

  using mode = detail::use_mode;
  static constexpr bool is_declared = detail::standard::is_same_v<T, declared>;
  static constexpr bool has_messages = !is_declared && !detail::standard::is_void_v<T>;

  template <mode Mode, class Element>
  using as_declared = detail::standard::conditional_t<Mode == mode::reads, const Element, Element>;

  template <mode Mode, class Element>
  INTERBLOCK_DEVICE auto operand(const array<Element>& data, int i) const {
    using result = array_operand<as_declared<Mode, Element>>;
    if constexpr (detail::runs_steps<Runner> && sizeof(Element) <= detail::most_written_bytes) {
      const detail::array_id id = detail::access::view(data);
      const auto number = static_cast<detail::u32>(i);
      return result{checked(loop_.runner.template recall<Mode>(id.index, id.hash, number, sizeof(Element)))};
    } else {
      return result{locate(data, Mode, i, false, sizeof(Element))};
    }
  }

  template <mode Mode, class Element>
  INTERBLOCK_DEVICE auto operand(const matrix<Element>& data, int i) const {
    return matrix_operand<as_declared<Mode, Element>>{locate(data, Mode, i, true, sizeof(Element))};
  }

  template <class Handle>
  INTERBLOCK_DEVICE detail::located_operand locate(const Handle& data, mode used, int i, bool is_matrix,
                                                   detail::usize element_bytes) const {
    static_assert(is_declared, "only a task of a dataflow<> has operands");
    const detail::array_id id = detail::access::view(data);
    return checked(loop_.runner.operands().find(loop_.runner.lookups(), id.index, id.hash, used,
                                                static_cast<detail::u32>(i), is_matrix, element_bytes));
  }

  template <class Handle>
  INTERBLOCK_DEVICE int count(const Handle& data, mode used) const {
    static_assert(is_declared, "only a task of a dataflow<> has operands");
    const detail::array_id id = detail::access::view(data);
    return static_cast<int>(checked(loop_.runner.operands().count(loop_.runner.lookups(), id.index, id.hash, used)));
  }

  /// Passes on the result of a lookup. Before the wait, it is the wait that reports a failure.
  template <class Result>
  INTERBLOCK_DEVICE Result checked(const Result& found) const {
    if (loop_.has_waited()) loop_.runner.require_operands();
    return found;
  }

  detail::task_loop<Runner>& loop_;
};

namespace detail {

struct no_more_tasks {};

/// `Loop` is a `task_loop<Runner>`, or a reference to one.
template <class T, class Runner, class Loop>
struct task_iterator {
  Loop loop;

  INTERBLOCK_DEVICE running_task<T, Runner> operator*() { return loop.start_task(), running_task<T, Runner>{loop}; }
  INTERBLOCK_DEVICE void operator++() { loop.leave_task(); }
  // The search stands here, and not in both `begin` and `++`, so that the kernel has one copy of its code.
  INTERBLOCK_DEVICE bool operator!=(no_more_tasks /*end*/) { return loop.find_task(); }

  template <class Body>
  INTERBLOCK_DEVICE void for_each(Body& body) {
    while (loop.find_task()) {
      if constexpr (runs_steps<Runner>) {
        loop.runner.run_steps(*this, body);
      } else {
        do run(body);
        while (loop.repeats_task());
      }
    }
  }

  template <class Body>
  INTERBLOCK_DEVICE void run(Body& body) {
    running_task<T, Runner> task = **this;
    body(task);
    static_assert(standard::is_void_v<decltype(body(task))>, "the body returns nothing, since no task may be skipped");
    ++*this;
  }
};

}  // namespace detail

/// A block's tasks, for a range-based loop that gives a `running_task` in each round.
template <class T, class Runner>
class task_range {
  using iterator = detail::task_iterator<T, Runner, detail::task_loop<Runner>&>;

 public:
  /// A dataflow's `tasks` makes it.
  template <class Block, class Flow>
  INTERBLOCK_DEVICE task_range(const Block& block, const Flow& flow) : loop_(block, flow) {}

  /// For the loop.
  INTERBLOCK_DEVICE iterator begin() { return loop_.begin(), iterator{loop_}; }
  /// For the loop.
  [[nodiscard]] INTERBLOCK_DEVICE detail::no_more_tasks end() const { return {}; }

  /// In place of that loop: calls `body(task)` for each task. In a streaming dataflow that is faster, since the steps
  /// of a burst then make an inner loop.
  template <class Body>
  INTERBLOCK_DEVICE void for_each(Body body) {
    begin().for_each(body);
  }

 private:
  detail::task_loop<Runner> loop_;
};

}  // namespace interblock
