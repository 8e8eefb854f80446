// Seeded random graphs whose tasks declare their data, against a run of the tasks in the order of adding, once
// or for many steps.
#include <random>

#include "../support/clusters.cuh"

namespace random_declared {
namespace {

using test::scaled;
using test::stream;

struct pair {
  std::uint32_t low, high;

  friend bool operator==(const pair& a, const pair& b) { return a.low == b.low && a.high == b.high; }
};

__host__ __device__ std::uint32_t bits_of(std::uint32_t element) { return element; }
__host__ __device__ std::uint32_t bits_of(const pair& element) { return element.low * 3 + element.high; }
__host__ __device__ std::uint32_t mixed(std::uint32_t a, std::uint32_t b) { return (a ^ a >> 15) * 0x9E3779B1U + b; }

template <class T>
__host__ __device__ T made_from(std::uint32_t bits) {
  if constexpr (std::is_same_v<T, pair>) {
    return {bits, ~bits >> 3};
  } else {
    return static_cast<T>(bits >> 7);
  }
}

/// The arrays, with the way in which each is meant to travel.
struct arrays {
  ib::array<pair> pairs;            // 8 bytes a word
  ib::array<std::uint32_t> odd;     // 4 bytes a word, with a short last slice
  ib::array<std::uint16_t> halves;  // at an address that is no multiple of 4
  ib::array<std::uint32_t> large;   // in place
  ib::matrix<std::uint32_t> tiles;  // in place, with ragged edges

  template <class Visit>
  __host__ __device__ void for_each(Visit visit) const {
    visit(pairs), visit(odd), visit(halves), visit(large), visit(tiles);
  }
};

template <class T, class Visit>
__device__ void share(const ib::array_operand<T>& operand, int thread, int threads, Visit visit) {
  for (int i = thread; i < operand.size(); i += threads) visit(operand[i], operand.first() + i);
}

template <class T, class Visit>
__device__ void share(const ib::matrix_operand<T>& tile, int thread, int threads, Visit visit) {
  for (int i = thread; i < tile.rows() * tile.columns(); i += threads) {
    const int row = i % tile.rows();
    const int column = i / tile.rows();
    visit(tile(row, column), (tile.first_row() + row) * 100 + tile.first_column() + column);
  }
}

/// What explicit edges order: each task's note depends on those of the tasks that it comes after.
struct notes {
  const int* starts;
  const int2* before;  // a task and a delay
  std::uint32_t* of_task;
  int tasks;

  __host__ __device__ void write(int task, int step) const {
    std::uint32_t hash = task + 1;
    for (int k = starts[task]; k < starts[task + 1]; ++k)
      hash = step < before[k].y ? hash : mixed(hash, of_task[(step - before[k].y) * tasks + before[k].x]);
    of_task[step * tasks + task] = hash | 1;
  }
};

/// A task adds up all that it reads, and then writes what depends on that sum. Other threads write than have read.
template <class Task, class Group>
__device__ void work(const Task& task, const Group& group, const arrays& data, notes side) {
  __shared__ std::uint32_t sum;
  const int thread = group.thread_rank();
  if (thread == 0) sum = task.word() + task.step();
  group.sync();
  std::uint32_t mine = 0;
  data.for_each([&](const auto& array) {
    const auto add = [&](const auto& element, int index) { mine += mixed(bits_of(element), index); };
    for (int i = 0; i < task.count_reads(array); ++i) share(task.reads(array, i), thread, group.size(), add);
    for (int i = 0; i < task.count_updates(array); ++i) share(task.updates(array, i), thread, group.size(), add);
  });
  atomicAdd(&sum, mine);
  group.sync();
  const std::uint32_t total = sum;
  data.for_each([&](const auto& array) {
    const auto set = [&](auto& element, int index) {
      element = made_from<std::decay_t<decltype(element)>>(mixed(total, index));
    };
    const auto set_some = [&](auto& element, int index) { index % 3 != 0 ? set(element, index) : void(); };
    const int other = group.size() - 1 - thread;
    for (int i = 0; i < task.count_writes(array); ++i)
      share(task.writes(array, i), other, group.size(), set), group.sync();
    for (int i = 0; i < task.count_updates(array); ++i)
      share(task.updates(array, i), other, group.size(), set_some), group.sync();
  });
  if (thread == group.size() - 1) side.write(task.id(), task.step());
}

enum class kind : std::uint8_t { plain, cancels };

template <class Flow, bool ByWarp>
__global__ void __launch_bounds__(96)
    run(Flow flow, ib::array<pair> pairs, ib::array<std::uint32_t> odd, ib::array<std::uint16_t> halves,
        ib::array<std::uint32_t> large, ib::matrix<std::uint32_t> tiles, notes side, int cancels_in) {
  auto block = ib::enter(flow);
  for (auto task : flow.tasks(block)) {
    if constexpr (ByWarp) {
      if (block.thread_rank() >= 32 && task.wait(block.warp()))
        work(task, block.warp(), {pairs, odd, halves, large, tiles}, side);
    } else {
      task.wait(block);
      work(task, block, {pairs, odd, halves, large, tiles}, side);
    }
    if (task.step() >= cancels_in && task.template kind<kind>() == kind::cancels && block.thread_rank() % 2 == 0)
      task.cancel(-task.id());
    task.finish(block);
  }
}

/// A random graph, and the same tasks for the host.
class subject {
 public:
  static constexpr int sizes[] = {6 * 8, 11 * 3 + 1, 9 * 6, 3 * 520, 7 * 10};  // in elements
  static constexpr int slices[] = {1, 3, 6, 520};
  static constexpr int lead = 12;

  /// With 0 `steps` it is for a dataflow that does not stream.
  subject(int tasks, unsigned seed, int steps)
      : steps_(steps), may_cancel_(steps == 0 || seed % 2 != 0), random_(seed) {
    for (int task = 0; task < tasks; ++task) add_task(seed % 3 == 0, tasks);
    for (const auto& [from, to, late] : delayed_) graph.add_edge(from, to, ib::delay{late});
  }

  /// An operand: the array, its mode, and the elements with the index by which the kernel knows each.
  struct use {
    int array, mode, delay;
    std::vector<std::pair<int, int>> elements;
  };

  struct memory {
    std::vector<pair> pairs;
    std::vector<std::uint32_t> odd;
    std::vector<std::uint16_t> halves;
    std::vector<std::uint32_t> large, tiles, notes;

    template <class Visit>
    void at(int array, int place, Visit visit) {
      array == 0   ? visit(pairs[place])
      : array == 1 ? visit(odd[place])
      : array == 2 ? visit(halves[place + 1])
      : array == 3 ? visit(large[place])
                   : visit(tiles[place]);
    }
  };

  [[nodiscard]] memory initial() {
    memory made{std::vector<pair>(sizes[0]),
                std::vector<std::uint32_t>(sizes[1]),
                std::vector<std::uint16_t>(sizes[2] + 1),
                std::vector<std::uint32_t>(sizes[3]),
                std::vector<std::uint32_t>(10 * lead),
                std::vector<std::uint32_t>(uses.size() * std::max(steps_, 1))};
    for (int array = 0; array < 5; ++array) {
      for (int i = 0; i < (array == 4 ? 10 * lead : sizes[array]); ++i)
        made.at(array, i, [&](auto& element) { element = made_from<std::decay_t<decltype(element)>>(random_()); });
    }
    return made;
  }

  /// Runs the first `tasks` of one step. `earlier` has the memory at the start of each step so far.
  void run_serially(memory& all, int tasks, std::vector<memory>& earlier) const {
    const int step = static_cast<int>(earlier.size());
    earlier.push_back(all);
    for (int task = 0; task < tasks; ++task) {
      std::uint32_t sum = 7 * task + step;
      for (const use& one : uses[task]) {
        memory& source = one.delay == 0 ? all : earlier[std::max(step + 1 - one.delay, 0)];
        for (const auto& [place, index] : one.elements)
          source.at(one.array, place,
                    [&, i = index](auto& element) { sum += one.mode == 1 ? 0 : mixed(bits_of(element), i); });
      }
      for (const use& one : uses[task]) {
        for (const auto& [place, index] : one.elements) {
          if (one.mode == 0 || (one.mode == 2 && index % 3 == 0)) continue;
          all.at(one.array, place, [&, i = index](auto& element) {
            element = made_from<std::decay_t<decltype(element)>>(mixed(sum, i));
          });
        }
      }
      notes{starts.data(), before.data(), all.notes.data(), graph.size()}.write(task, step);
    }
  }

  ib::graph graph;
  arrays data{graph.data<pair>(6, 8, "pairs"), graph.vector<std::uint32_t>(sizes[1], 3, "odd"),
              graph.vector<std::uint16_t>(sizes[2], 6, "halves"), graph.vector<std::uint32_t>(sizes[3], 520, "large"),
              graph.matrix<std::uint32_t>(7, 10, 3, 4, "tiles")};
  std::vector<std::vector<use>> uses;
  std::vector<int> starts{0};
  std::vector<int2> before;
  std::vector<int> cancelling;

 private:
  int below(int bound) { return static_cast<int>(random_() % bound); }

  /// Chooses pieces, and lists their elements in `into`.
  ib::piece choose(use& into) {
    if (into.array == 4) {
      const bool whole = below(8) == 0;
      const int i = below(3);
      const int j = below(3);
      for (int row = 0; row < 7; ++row) {
        for (int column = 0; column < 10; ++column) {
          if (whole || (row / 3 == i && column / 4 == j))
            into.elements.emplace_back(column * lead + row, row * 100 + column);
        }
      }
      return whole ? data.tiles.all() : data.tiles(i, j);
    }
    const int slice = slices[into.array];
    const int pieces = (sizes[into.array] + slice - 1) / slice;
    const int count = into.array == 3 || below(3) != 0 ? 1 : into.mode == 0 && below(2) == 0 ? pieces : 1 + below(3);
    const int first = below(pieces - count + 1);
    for (int i = first * slice; i < std::min((first + count) * slice, sizes[into.array]); ++i)
      into.elements.emplace_back(i, i);
    return into.array == 0   ? data.pairs.range(first, count)
           : into.array == 1 ? data.odd.range(first, count)
           : into.array == 2 ? data.halves.range(first, count)
                             : data.large(first);
  }

  /// Operands that overlap in part keep their array from being staged, so only some graphs have them.
  void add_task(bool may_overlap, int tasks) {
    const int id = graph.size();
    std::vector<ib::piece> named[3], late[2];
    std::vector<use>& own = uses.emplace_back();
    for (int left = 1 + below(4); left != 0; --left) {
      use one{below(12) == 0 ? 3 : below(8) == 0 ? 4 : below(3), below(2) == 0 ? 0 : 1 + below(2), 0, {}};
      if (steps_ != 0 && one.mode == 0 && below(3) == 0) one.delay = 1 + 2 * below(2);
      const ib::piece chosen = choose(one);
      const auto overlaps = [&](const use& other) {
        return other.array == one.array && other.delay == one.delay && other.elements != one.elements &&
               other.elements.front() <= one.elements.back() && one.elements.front() <= other.elements.back();
      };
      if (!may_overlap && std::any_of(own.begin(), own.end(), overlaps)) continue;
      (one.delay == 0 ? named[one.mode] : late[one.delay / 2]).push_back(chosen);
      own.push_back(one);
    }
    std::vector<ib::task_id> after;
    for (int left = id != 0 && below(6) == 0 ? 1 + below(3) : 0; left != 0; --left)
      before.push_back({after.emplace_back(below(id)), 0});
    for (int joins = after.empty() ? 0 : below(3); joins != 0; --joins) after = {graph.join(after)};
    if (steps_ != 0 && below(8) == 0) {
      const int2 edge = before.emplace_back(int2{below(tasks), 1 + below(2)});
      if (below(2) == 0) after = {graph.join(after)};
      delayed_.push_back({edge.x, after.size() == 1 && after[0] >= tasks ? after[0] : id, edge.y});
    }
    starts.push_back(static_cast<int>(before.size()));
    const auto add = [&](const auto&... more) {
      graph.add(ib::updates(named[2]), ib::reads(named[0]), ib::writes(named[1]), ib::word(7 * id), ib::after(after),
                ib::reads(ib::delay{steps_ == 0 ? 0 : 1}, late[0]), ib::reads(ib::delay{steps_ == 0 ? 0 : 3}, late[1]),
                more...);
    };
    if (!may_cancel_ || id < 8 || below(16) != 0) return add();
    add(kind::cancels, ib::may_cancel);
    cancelling.push_back(id);
  }

  int steps_;
  bool may_cancel_;
  std::vector<std::array<int, 3>> delayed_;  // edges: from, to and the delay
  std::mt19937 random_;
};

/// On a GPU, a kernel beside the graph's keeps the memory system busy.
__global__ void make_traffic(std::uint32_t* words, int count, int rounds) {
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; rounds-- != 0; i = mixed(i, 1))
    atomicAdd(words + i % count, 1);
}

struct way {
  ib::plan_options plan;
  int threads;
  int own_grid = 0;
  bool by_warp = false;
  bool cancels = false;
  int steps = 0;
  std::optional<std::size_t> ring_bytes = {};
};

/// `start(steps, the step in which to cancel, notes, bindings...)` launches the `flow`.
template <class Flow, class Start>
void expect_serial_result(subject& tasks, const way& how, const Flow& flow, Start start) {
  const ib::buffer<int> starts{tasks.starts, stream()};
  const ib::buffer<int2> before{tasks.before, stream()};
  const example::stream other;
  const ib::buffer<std::uint32_t> crowded(scaled(1 << 20, 1), other);
  for (int launch = 0; launch < scaled(6, 2); ++launch) {
    subject::memory all = tasks.initial();
    const ib::buffer<pair> pairs{all.pairs, stream()};
    const ib::buffer<std::uint16_t> halves{all.halves, stream()};
    const ib::buffer<std::uint32_t> odd{all.odd, stream()}, large{all.large, stream()}, tiles{all.tiles, stream()};
    const ib::buffer<std::uint32_t> of_task{all.notes, stream()};
    const bool cancels = how.cancels && launch % 2 == 0 && !tasks.cancelling.empty();
    const int steps = launch == 1 ? std::min(how.steps, 2) : how.steps;
    const int last_step = cancels ? steps / 2 : std::max(steps, 1) - 1;
    const notes side{starts.data(), before.data(), of_task.data(), tasks.graph.size()};
    if (scaled(1, 0) != 0) ib::launch(make_traffic, {64, 256}, other, crowded.data(), 1 << 20, 300);
    start(steps, cancels ? last_step : INT_MAX, side, tasks.data.pairs.bind(pairs), tasks.data.odd.bind(odd),
          tasks.data.halves.bind(halves.data() + 1), tasks.data.large.bind(large),
          tasks.data.tiles.bind(tiles.data(), ib::column_major{subject::lead}));

    const std::optional<ib::cancellation> cancelled = flow.cancelled(stream());
    ASSERT_EQ(cancelled.has_value(), cancels);
    const int done = cancels ? tasks.cancelling.front() : tasks.graph.size();
    if (cancels) {
      ASSERT_EQ(std::tuple(cancelled->task, cancelled->value, cancelled->step), std::tuple(done, -done, last_step));
    }
    subject::memory seen{pairs.read(stream()), odd.read(stream()),   halves.read(stream()),
                         large.read(stream()), tiles.read(stream()), of_task.read(stream())};
    std::vector<subject::memory> earlier;
    for (int step = 0; step <= last_step; ++step)
      tasks.run_serially(all, step == last_step ? done : tasks.graph.size(), earlier);
    for (int task = done; task < tasks.graph.size(); ++task) {  // what these write is unspecified
      seen.notes[last_step * tasks.graph.size() + task] = 0;
      for (const subject::use& one : tasks.uses[task]) {
        for (const auto& [place, index] : one.elements) {
          for (subject::memory* copy : {&all, &seen})
            copy->at(one.array, place, [&](auto& element) { one.mode != 0 ? void(element = {}) : void(); });
        }
      }
    }
    ASSERT_TRUE(std::tie(seen.pairs, seen.odd, seen.halves) == std::tie(all.pairs, all.odd, all.halves));
    ASSERT_TRUE(std::tie(seen.large, seen.tiles, seen.notes) == std::tie(all.large, all.tiles, all.notes));
  }
  example::must(cudaStreamSynchronize(other));
}

void expect_serial_result(subject tasks, const way& how) {
  const auto launch_own = [&](auto kernel, const auto& flow, const auto&... arguments) {
    ib::launch(kernel, {how.own_grid, how.threads, flow.shared_bytes()}, stream(), arguments...);
  };
  if (how.steps == 0) {
    const ib::dataflow<> flow{ib::plan{tasks.graph, how.plan}, stream()};
    const auto kernel = how.by_warp ? run<ib::dataflow_ref<>, true> : run<ib::dataflow_ref<>, false>;
    return expect_serial_result(tasks, how, flow, [&](int /*steps*/, int cancels_in, notes side, const auto&... bound) {
      if (how.own_grid == 0) return flow.launch(kernel, how.threads, stream(), bound..., side, cancels_in);
      launch_own(kernel, flow, flow.ref(bound...), bound..., side, cancels_in);
    });
  }
  ib::dataflow_options options;
  options.ring_bytes = how.ring_bytes;
  const ib::streaming_dataflow<> flow{tasks.graph, stream(), options};
  const auto kernel = run<ib::streaming_ref<>, false>;
  expect_serial_result(tasks, how, flow, [&](int steps, int cancels_in, notes side, const auto&... bound) {
    if (how.own_grid == 0) return flow.launch(kernel, how.threads, steps, stream(), bound..., side, cancels_in);
    launch_own(kernel, flow, flow.ref(steps, bound...), bound..., side, cancels_in);
  });
}

/// Each run of the simulator gets another graph.
void on_random_graphs(const way& how, int tasks, int seeds = 1, int least = 1) {
  unsigned seed = 0;
  const auto body = [&] {
    for (int i = 0; i < scaled(12, 1); ++i) {
      SCOPED_TRACE(++seed);
      expect_serial_result({i % 2 == 0 ? tasks : 20 * tasks, seed, how.steps}, how);
    }
  };
  test::on_each_schedule(body, seeds, least);
}

TEST(DeclaredData, GivesTheSerialResult) { on_random_graphs({{8}, scaled(96, 5)}, 60, 2); }
TEST(DeclaredData, GivesItOnOneThread) { on_random_graphs({{}, 1, 1}, 80); }
TEST(DeclaredData, GivesItWithAllArraysInPlace) { on_random_graphs({{64, true, 1, 0}, scaled(33, 2)}, 80); }
TEST(DeclaredData, GivesItOnMoreBlocksThanStrands) { on_random_graphs({{}, scaled(64, 3), 70}, 40); }
TEST(DeclaredData, GivesItWithABlockForEachPath) { on_random_graphs({{}, scaled(64, 3)}, 40, 3, 48); }
TEST(DeclaredData, GivesItInClusters) { on_random_graphs({{4224, true, 4}, scaled(70, 3)}, 40, 6, 48); }
TEST(DeclaredData, GivesItWhenAWarpWaits) { on_random_graphs({{4224, true, 4}, 35, 0, true}, 30, 3, 32); }
TEST(DeclaredData, CompletesAllBeforeTheEarliestCancel) {
  on_random_graphs({{}, scaled(64, 3), 0, false, true}, 50, 2);
}
TEST(DeclaredData, CancelsInClustersToo) { on_random_graphs({{4224, true, 4}, 3, 0, false, true}, 40, 3, 48); }

// With no bytes for the rings a period is one step, so a few steps go round them several times.
TEST(DeclaredSteps, GiveTheSerialResult) {
  on_random_graphs({{}, scaled(96, 3), 0, false, false, scaled(50, 11), 0}, 12, 2);
}
TEST(DeclaredSteps, GiveItWithLongPeriods) {
  on_random_graphs({{}, scaled(33, 2), 0, false, false, scaled(100, 40)}, 4);
}
TEST(DeclaredSteps, GiveItOnOneThread) { on_random_graphs({{}, 1, 1, false, false, scaled(20, 3)}, 40); }
TEST(DeclaredSteps, GiveItOnMoreBlocksThanTasks) {
  on_random_graphs({{}, scaled(64, 2), 8, false, false, 12, 0}, 5, 3, 8);
}
TEST(DeclaredSteps, EndWithTheStepThatCancels) {
  on_random_graphs({{}, scaled(64, 2), 0, false, true, scaled(40, 6), 0}, 30, 2);
}

}  // namespace
}  // namespace random_declared
