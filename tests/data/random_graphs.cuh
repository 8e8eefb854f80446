// Seeded random graphs whose tasks declare their data: their kernel, and the same tasks for the host.
#pragma once

#include <random>

#include "../support/clusters.cuh"

namespace random_declared {

using test::scaled;
using test::stream;

struct pair {
  std::uint32_t low, high;

  friend bool operator==(const pair& a, const pair& b) { return a.low == b.low && a.high == b.high; }
};

__host__ __device__ inline std::uint32_t bits_of(std::uint32_t element) { return element; }
__host__ __device__ inline std::uint32_t bits_of(const pair& element) { return element.low * 3 + element.high; }
__host__ __device__ inline std::uint32_t mixed(std::uint32_t a, std::uint32_t b) {
  return (a ^ a >> 15) * 0x9E3779B1U + b;
}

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
  ib::array<std::uint16_t> halves;  // in some launches at an address that is no multiple of 4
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
  unsigned* burst;  // of the launch, or 0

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
  if constexpr (std::is_same_v<Flow, ib::streaming_ref<>>) {
    if (block.rank() == 0 && block.thread_rank() == 0) *side.burst = flow.workspace().bursts.burst;
  }
  flow.tasks(block).for_each([&](auto task) __attribute__((always_inline)) {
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
  });
}

enum class feedback : bool { none, any };

/// A random graph, and the same tasks for the host.
class subject {
 public:
  static constexpr int sizes[] = {6 * 8, 11 * 3 + 1, 9 * 6, 3 * 520, 7 * 10};  // in elements
  static constexpr int slices[] = {1, 3, 6, 520};
  static constexpr int lead = 12;

  /// With 0 `steps` it is for a dataflow that does not stream.
  subject(int tasks, unsigned seed, int steps, feedback loops = feedback::any)
      : steps_(steps), may_cancel_(steps == 0 || seed % 2 != 0), random_(seed) {
    for (int task = 0; task < tasks; ++task) loops == feedback::any ? add_task(seed % 3 == 0, tasks) : add_stage();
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
    earlier.push_back({all.pairs, all.odd, all.halves, all.large, all.tiles, {}});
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
      notes{starts.data(), before.data(), all.notes.data(), graph.size(), nullptr}.write(task, step);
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
    const int pieces = pieces_in(into.array);
    const int count = into.array == 3 || below(3) != 0 ? 1 : into.mode == 0 && below(2) == 0 ? pieces : 1 + below(3);
    return name(into, below(pieces - count + 1), count);
  }

  static int pieces_in(int array) { return (sizes[array] + slices[array] - 1) / slices[array]; }

  ib::piece name(use& into, int first, int count) {
    const int slice = slices[into.array];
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

  /// A task that reads only pieces that no later task writes. It writes the next few of an array, or updates the last
  /// ones, and now and then leaves one out.
  void add_stage() {
    std::vector<ib::piece> named[3], late[2];
    std::vector<use>& own = uses.emplace_back();
    use output{below(2) == 0 ? 0 : 1 + below(2), 1, 0, {}};
    auto& [first, end] = latest_[output.array];
    if (first != end && below(5) == 0) {
      output.mode = 2;
    } else {
      first = std::min(end + (below(6) == 0 ? 1 : 0), pieces_in(output.array));
      end = std::min(first + 1 + below(2), pieces_in(output.array));
    }
    for (int left = below(3); left != 0; --left) {
      use one{below(3), 0, below(2) == 0 ? 0 : 1 + 2 * below(2), {}};
      const int settled = latest_[one.array].first;
      const int count = std::min(1 + below(4), settled);
      if (count == 0) continue;
      const int start = below(2) == 0 ? settled - count : below(settled - count + 1);
      (one.delay == 0 ? named[0] : late[one.delay / 2]).push_back(name(one, start, count));
      own.push_back(one);
    }
    if (first != end) named[output.mode].push_back(name(output, first, end - first)), own.push_back(output);
    starts.push_back(0);
    graph.add(ib::updates(named[2]), ib::reads(named[0]), ib::writes(named[1]), ib::word(7 * graph.size()),
              ib::reads(ib::delay{1}, late[0]), ib::reads(ib::delay{3}, late[1]));
  }

  std::pair<int, int> latest_[3] = {};  // by array: the first and the end of the pieces that a stage has written last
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

}  // namespace random_declared
