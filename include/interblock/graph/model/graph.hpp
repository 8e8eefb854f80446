// The task graph as the user builds it: arrays, tasks with their uses of those, joins, and edges.
//
// Building a graph must be cheap, and edges may come in any order. So a graph only checks each call and appends to
// plain lists. graph/model/topology.hpp sorts those lists into the form that the planner reads.
#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

#include <interblock/graph/model/append_list.hpp>
#include <interblock/graph/model/declarations.hpp>

namespace interblock {

/// What a task carries. The kernel gets `kind` and `word` back, and the library gives them no meaning.
struct task_info {
  std::uint16_t kind = 0;  ///< what the task's `kind()` returns in the kernel
  std::uint32_t word = 0;  ///< what the task's `word()` returns in the kernel
  float cost = 100;        ///< a guess at the task's running time in nanoseconds, for the planner
};

namespace detail {

/// The id of a graph's first join. Every task has a lower id.
inline constexpr task_id first_join = 1 << 30;

/// How errors and reports name a *node*, which is a task or a join.
template <class = on_use>
std::string node_name(task_id id) {
  return id < first_join ? concat("task ", id) : concat("join ", id - first_join);
}

struct graph_edge {
  task_id from;
  task_id to;
};

/// A task's `task_info`, and where its uses lie. The encoder needs both at once, so they share a cache line.
struct alignas(16) stored_task {
  u32 word;
  float cost;
  u16 kind;
  u16 operands;
  u32 first_use;

  [[nodiscard]] u32 end_use() const { return first_use + operands; }
};

/// All that the user has added to a graph, in the order of adding.
struct graph_contents {
  append_list<stored_task> tasks;
  double total_cost = 0;  // of the tasks
  large_vector<graph_edge> edges;
  std::vector<std::pair<u32, u32>> delays;  // for each edge that has a delay: its index in `edges`, and the steps
  std::vector<task_id> kept;
  int joins = 0;
  std::vector<array_shape> arrays;
  append_list<data_use> uses;       // in the order of their tasks
  std::vector<task_id> cancelling;  // the tasks that may cancel
  u32 delayed_reader = nobody;      // the first task that reads with a delay
  u32 overlapped = 0;               // a bit for each array, from `find_repeats`
  u32 written = 0;                  // a bit for each array that some task writes or updates
  u32 ranged = 0;                   // a bit for each array of which some use has several pieces
  double named_bytes = 0;           // the sum over all uses, as if no piece were ragged

  /// Whether the graph needs a `dataflow<>`.
  [[nodiscard]] bool has_declarations() const { return !arrays.empty() || !cancelling.empty(); }
};

/// The members of `graph`.
template <class = on_use>
class basic_graph {
 public:
  static constexpr std::size_t max_nodes = std::size_t{1} << 28;  ///< the most tasks and joins in a graph
  static constexpr std::size_t max_edges = std::size_t{1} << 30;  ///< the most edges in a graph

  /// An empty graph.
  basic_graph() = default;
  /// A graph with the same tasks and arrays, for which the same handles hold.
  basic_graph(const basic_graph&) = default;
  /// The same, but it leaves `other` empty.
  basic_graph(basic_graph&& other) noexcept : view_(std::exchange(other.view_, {})) {}
  /// Replaces the graph by a copy of another, or by one that is moved.
  basic_graph& operator=(basic_graph other) noexcept { return view_ = std::move(other.view_), *this; }

  /// Adds an array of `count` pieces, each of which is one `T`. A graph has up to 32 arrays, and an array up to 2^28
  /// pieces. Errors and the checker call it by its `name`.
  template <class T>
  array<T> data(long long count, std::string name = {}) {
    return array<T>{add_array<T>(std::move(name), false, {count, 1}, {1, 1})};
  }

  /// The same for `T[rows][columns]`.
  template <class T>
  array<T> data(long long rows, long long columns, std::string name = {}) {
    return array<T>{add_array<T>(std::move(name), false, {rows, columns}, {1, 1})};
  }

  /// Adds an array of `size` elements, up to 2^31 - 1, whose pieces are slices of `slice` elements. The last may be
  /// shorter.
  template <class T>
  array<T> vector(long long size, long long slice, std::string name = {}) {
    return array<T>{add_array<T>(std::move(name), false, {size, 1}, {slice, 1})};
  }

  /// Adds a matrix of `rows` by `columns` elements, up to 2^31 - 1 each, whose pieces are tiles of `tile_rows` by
  /// `tile_columns`. Those at the edges may be smaller.
  template <class T>
  interblock::matrix<T> matrix(long long rows, long long columns, long long tile_rows, long long tile_columns,
                               std::string name = {}) {
    return interblock::matrix<T>{add_array<T>(std::move(name), true, {rows, columns}, {tile_rows, tile_columns})};
  }

  /// Says that nobody needs the final values of this array or matrix, so a launch need not store them.
  template <class Handle>
  void mark_scratch(const Handle& handle) {
    view_.arrays[index_of(access::view(handle))].is_scratch = true;
  }

  /// Adds a task that declares its data. The result of a launch is that of running the tasks in the order of adding.
  /// The arguments are, in any order, `reads`, `writes`, `updates`, `after`, `word`, `cost`, `may_cancel`, and a value
  /// of an enumeration, from 0 to 65,535, which becomes the task's kind. A task has up to 64 operands.
  template <class... Declarations, std::enable_if_t<(suggests_declarations<Declarations> || ...), int> = 0>
  task_id add(const Declarations&... declarations) {
    static_assert((is_declaration<Declarations> && ...),
                  "give pieces in reads, writes or updates; a kind as a value of an enum; a number as word(n); "
                  "other tasks as after(...); and a delay as the first argument of reads");
    const std::size_t operands = (count_operands(declarations) + ...);
    require_room(operands, most_operands, "operands", "a task with ");
    require_room(view_.uses.size() + operands, max_edges, "operands");
    std::vector<task_id> inputs;
    declared_task task{view_.uses.room_for(operands), inputs};
    (take(declarations, task), ...);
    return add_declared(task);
  }

  /// Adds a task that runs after `inputs`, and receives the outputs of the tasks among them in this order.
  task_id add(std::initializer_list<task_id> inputs = {}, task_info info = {}) { return add_task(inputs, info); }
  /// The same, for inputs in a vector.
  task_id add(const std::vector<task_id>& inputs, task_info info = {}) { return add_task(inputs, info); }

  /// Adds a point that is reached when all `members` have finished. A task after the join sees the members' ordinary
  /// writes, and gets no input from it. Between two stages of m and n tasks a join takes m + n edges, where direct
  /// edges would take m * n.
  task_id join(const std::vector<task_id>& members) {
    connect(members, first_join + view_.joins);
    return first_join + view_.joins++;
  }

  /// Makes `from` the next input of the task `to`, or a member of the join `to`. An edge may be repeated.
  void add_edge(task_id from, task_id to) {
    require_known(from);
    require_known(to);
    require_room(view_.edges.size() + 1, max_edges, "edges");
    view_.edges.push_back({from, to});
  }

  /// For a `streaming_dataflow`: in each step, `to` gets what `from` made that many steps earlier.
  void add_edge(task_id from, task_id to, delay late) {
    require_within("a delay of", {"steps", static_cast<u64>(late.steps), 0, 1 << 20});
    reserve_one_more(view_.delays);
    add_edge(from, to);
    if (late.steps != 0) view_.delays.emplace_back(view_.edges.size() - 1, late.steps);
  }

  /// Keeps the task's output for the host to read. Outputs that no task takes as an input are kept in any case.
  void keep(task_id task) {
    require_known(task);
    if (task >= first_join) fail(errc::invalid_argument, node_name(task), " has no output to keep");
    view_.kept.push_back(task);
  }

  /// The number of tasks.
  [[nodiscard]] int size() const noexcept { return static_cast<int>(view_.tasks.size()); }

 private:
  friend struct access;

  void require_known(task_id id) const {
    if (id >= 0 && (id < size() || (id >= first_join && id - first_join < view_.joins))) return;
    fail(errc::invalid_argument, "unknown ", node_name(id), " (tasks so far: ", size(), ", joins: ", view_.joins,
         "); an edge can be added only after both of its ends");
  }

  static void require_room(std::size_t wanted, std::size_t limit, const char* what, const char* whole = "a graph of ") {
    if (wanted > limit) fail_for_room(wanted, limit, what, whole);
  }

  [[noreturn, gnu::noinline]] static void fail_for_room(std::size_t wanted, std::size_t limit, const char* what,
                                                        const char* whole) {
    fail(errc::too_large, whole, wanted, " ", what, ", but the limit is ", limit);
  }

  template <class T>
  array_id add_array(std::string name, bool is_matrix, grid_size size, grid_size piece_size) {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_const_v<T>,
                  "the elements of an array are trivially copyable, and not const");
    require_room(view_.arrays.size() + 1, most_arrays, "arrays");
    const auto index = static_cast<u32>(view_.arrays.size());
    array_shape shape{name.empty() ? concat("array ", index) : std::move(name), sizeof(T), alignof(T)};
    cut_into_pieces(shape, is_matrix, size, piece_size);
    return {index, view_.arrays.emplace_back(std::move(shape)).hash};
  }

  [[nodiscard]] u32 index_of(array_id id) const {
    if (id.index < view_.arrays.size() && view_.arrays[id.index].hash == id.hash) return id.index;
    fail(errc::invalid_argument, "the handle of array ", id.index, " is from another graph");
  }

  /// What `add` collects from the declarations.
  struct declared_task {
    data_use* uses;                // behind those of the graph
    std::vector<task_id>& inputs;  // outside, so that the rest can stay in registers
    u32 operands = 0;
    task_info info = {};
    u32 written = 0;         // as in the graph
    u32 ranged = 0;          // likewise
    double named_bytes = 0;  // likewise
    overlap_filter overlaps = {};
    bool may_cancel = false;
    bool has_delay = false;
  };

  template <class Pieces>
  [[gnu::always_inline]] void take(const declared_pieces<Pieces>& declared, declared_task& task) const {
    if (declared.late.steps != 0)
      require_within("a read with a delay of", {"steps", static_cast<u64>(declared.late.steps), 0, most_data_delay});
    task.has_delay |= declared.late.steps != 0 && !declared.pieces.empty();
    const auto steps = static_cast<u8>(declared.late.steps);
    if constexpr (std::is_same_v<Pieces, std::vector<piece>>) {
      for (const piece& named : declared.pieces) take(named, declared.mode, steps, task);
    } else {
      take_each(declared, steps, task, std::make_index_sequence<std::tuple_size_v<Pieces>>{});
    }
  }

  void take(const declared_list& all, declared_task& task) const {
    for (const auto& declared : all) take(declared, task);
  }

  /// Without a loop, the compiler sees the form of each piece, and keeps only the check for that.
  template <class Declared, usize... I>
  [[gnu::always_inline]] void take_each([[maybe_unused]] const Declared& declared, [[maybe_unused]] u8 steps,
                                        [[maybe_unused]] declared_task& task,
                                        std::index_sequence<I...> /*pieces*/) const {
    (take(declared.pieces[I], declared.mode, steps, task), ...);
  }

  [[gnu::always_inline]] void take(const piece& named, use_mode mode, u8 steps, declared_task& task) const {
    const array_shape& shape = view_.arrays[index_of(named.which.array)];
    const data_use use = use_of(shape, named, mode, steps, size());
    task.uses[task.operands++] = use;
    task.written |= (mode != use_mode::reads ? 1U : 0U) << use.array;
    task.ranged |= (use.count != 1 ? 1U : 0U) << use.array;
    task.named_bytes += shape.piece_bytes * use.count;
    task.overlaps.add(use);
  }

  template <class Kind, std::enable_if_t<std::is_enum_v<Kind>, int> = 0>
  void take(Kind kind, declared_task& task) const {
    if (static_cast<u64>(kind) > 0xFFFF)
      fail(errc::invalid_argument, "task ", size(), " has the kind ", static_cast<long long>(kind),
           ", but a kind is from 0 to 65535");
    task.info.kind = static_cast<u16>(kind);
  }

  static void take(const after& edges, declared_task& task) {
    task.inputs.insert(task.inputs.end(), edges.inputs.begin(), edges.inputs.end());
  }
  static void take(word given, declared_task& task) { task.info.word = given.value; }
  static void take(cost given, declared_task& task) { task.info.cost = given.nanoseconds; }
  static void take(may_cancel_t /*tag*/, declared_task& task) { task.may_cancel = true; }

  /// A call that appends to two lists must not fail between them. So it first makes room in the second list.
  template <class List>
  static void reserve_one_more(List& list) {
    if (list.size() == list.capacity()) list.reserve(2 * list.size() + 1);
  }

  [[gnu::always_inline]] task_id add_declared(const declared_task& task) {
    if (task.may_cancel) reserve_one_more(view_.cancelling);
    const task_id id = add_task(task.inputs, task.info, task.operands);
    view_.uses.extend(task.operands);
    if (task.overlaps.are_possible()) view_.overlapped |= find_repeats(task.uses, task.uses + task.operands);
    view_.written |= task.written;
    view_.ranged |= task.ranged;
    view_.named_bytes += task.named_bytes;
    if (task.has_delay) view_.delayed_reader = std::min<u32>(view_.delayed_reader, id);
    if (task.may_cancel) view_.cancelling.push_back(id);
    return id;
  }

  /// Adds the edges into the new node `id`: all of them, or none if it throws.
  template <class List>
  [[gnu::always_inline]] void connect(const List& inputs, task_id id) {
    require_room(view_.tasks.size() + view_.joins + 1, max_nodes, "tasks and joins");
    if (inputs.size() != 0) add_edges(inputs, id);
  }

  template <class List>
  void add_edges(const List& inputs, task_id id) {
    require_room(view_.edges.size() + inputs.size(), max_edges, "edges");
    for (const task_id input : inputs) require_known(input);
    std::size_t at = view_.edges.size();
    view_.edges.resize(at + inputs.size());
    for (const task_id input : inputs) view_.edges[at++] = {input, id};
  }

  template <class List>
  [[gnu::always_inline]] task_id add_task(const List& inputs, task_info info, u32 operands = 0) {
    if (!std::isfinite(info.cost) || info.cost < 0) fail_with_cost(info.cost);
    *view_.tasks.room_for(1) = {info.word, info.cost, info.kind, static_cast<u16>(operands),
                                static_cast<u32>(view_.uses.size())};
    connect(inputs, size());
    view_.tasks.extend(1);
    view_.total_cost += info.cost;
    return size() - 1;
  }

  [[noreturn]] void fail_with_cost(float given) const {
    fail(errc::invalid_argument, "task ", size(), " has the cost ", std::to_string(given),
         ", but a cost is a finite number of nanoseconds, zero or more");
  }

  graph_contents view_;
};

}  // namespace detail

/// Tasks, the data that they use, and their other dependencies. Holds at most `max_nodes` tasks and joins, and
/// `max_edges` edges. A call that throws leaves the graph as it was. Cycles are found when the graph is planned.
class graph : public detail::basic_graph<> {};

}  // namespace interblock
