// The uneven cases: 20,000 tasks whose costs no scheduler knows. A task hashes its inputs' records, spins for its cost,
// and writes its own record. Every block takes so much shared memory that an SM holds only one.
#include <cmath>
#include <cuda/atomic>
#include <numeric>
#include <random>

#include "common/node.cuh"
#include "flow_setting.hpp"
#include "peer_launch.cuh"

namespace bench::uneven_cases {
namespace {

namespace ib = interblock;
using example::must;
using word = std::uint32_t;

constexpr int tasks = 20'000;
constexpr int threads = 128;  // and words in a record
constexpr int most_inputs = 4;
constexpr std::size_t shared_bytes = 120'000;

struct alignas(16) input_list {
  int tasks[most_inputs] = {-1, -1, -1, -1};
};

struct job {
  const input_list* inputs;
  const unsigned* costs;  // nanoseconds
  const word* salt;
  word* records;

  /// `input(i)` gives a record, or null. The loads count towards the cost.
  template <class Input>
  __device__ void run(int task, Input input, word* output) const {
    const std::uint64_t end = ib::detail::platform::nanoseconds() + costs[task];
    word hash = task + *salt;
#pragma unroll
    for (int i = 0; i < most_inputs; ++i) {
      if (const word* record = input(i)) hash = example::mix(hash, record[(threadIdx.x + 33) % threads]);
    }
    while (ib::detail::platform::nanoseconds() < end) {
    }
    output[threadIdx.x] = hash + threadIdx.x;
  }

  __device__ void run(int task) const {
    const input_list list = inputs[task];
    run(
        task, [&](int i) { return list.tasks[i] < 0 ? nullptr : records + list.tasks[i] * threads; },
        records + task * threads);
  }
};

using shape = std::vector<int> (*)(int task, std::mt19937& random);

struct uneven_workload : workload {
  /// The costs of an uneven graph have a heavy tail, from 1 to 50 microseconds, and the same mean as those of an even
  /// one.
  uneven_workload(shape inputs_of, bool is_even) {
    std::mt19937 random{1};
    std::vector<unsigned> cost(tasks);
    for (int task = 0; task < tasks; ++task) {
      const double uniform = (static_cast<double>(random()) + 1) / 4294967296.0;
      cost[task] = is_even ? 5800 : static_cast<unsigned>(std::min(50'000.0, 1000 * std::pow(uniform, -1 / 0.9)));
      for (const int from : inputs_of(task, random)) {
        if (from < 0 || std::count(before[task].begin(), before[task].end(), from) != 0) continue;
        lists[task].tasks[before[task].size()] = from;
        before[task].push_back(from);
        levels[task] = std::max(levels[task], levels[from] + 1);
      }
    }
    std::vector<int> sorted(tasks);
    std::iota(sorted.begin(), sorted.end(), 0);
    std::stable_sort(sorted.begin(), sorted.end(), [&](int a, int b) { return levels[a] < levels[b]; });
    by_level = {sorted, stream};
    costs = {cost, stream};
    inputs = {lists, stream};
  }

  void load_inputs(bool second_set) override {
    salt.write({second_set ? 2U : 1U}, stream);
    must(cudaMemsetAsync(records.data(), 0, records.size() * sizeof(word), stream));
  }

  bool is_right() override {
    std::vector<word> expected(records.size());
    for (int i = 0; i < tasks * threads; ++i) {
      word hash = i / threads + 2;
      for (const int from : before[i / threads])
        hash = example::mix(hash, expected[from * threads + (i + 33) % threads]);
      expected[i] = hash + i % threads;
    }
    return records.read(stream) == expected;
  }

  [[nodiscard]] job view() const { return {inputs.data(), costs.data(), salt.data(), records.data()}; }

  std::vector<std::vector<int>> before{tasks};
  std::vector<input_list> lists{tasks};
  std::vector<int> levels = std::vector<int>(tasks);
  ib::buffer<input_list> inputs;
  ib::buffer<unsigned> costs;
  ib::buffer<int> by_level;
  ib::buffer<word> salt{1, stream};
  ib::buffer<word> records{std::size_t{tasks} * threads, stream};
};

__global__ void run_declared(ib::dataflow_ref<> flow, ib::array<word> records, job work) {
  auto block = ib::enter(flow);
  for (auto task : flow.tasks(block)) {
    const auto output = task.writes(records);
    task.wait(block);
    const auto input = [&](int i) { return i < task.count_reads(records) ? task.reads(records, i).data() : nullptr; };
    work.run(task.id(), input, output.data());
    task.finish(block);
  }
}

/// With `HasCosts` the planner is told the true costs, which must not make the plan slower.
template <bool HasCosts>
std::vector<setting> with_declared_data(uneven_workload& data) {
  const std::vector<unsigned> costs = data.costs.read(data.stream);
  ib::graph graph;
  const auto records = graph.vector<word>(1LL * tasks * threads, threads, "records");
  for (int task = 0; task < tasks; ++task) {
    std::vector<ib::piece> inputs;
    for (const int from : data.before[task]) inputs.push_back(records(from));
    const auto add = [&](auto... cost) { graph.add(ib::reads(inputs), ib::writes(records(task)), cost...); };
    HasCosts ? add(ib::cost(costs[task])) : add();
  }
  const auto flow = std::make_shared<ib::dataflow<>>(graph, data.stream);
  return flow_setting(flow, data.stream, [=, &data] {
    flow->launch(run_declared, {threads, shared_bytes}, data.stream, records.bind(data.records), data.view());
  });
}

/// A block for each task of a level. The hardware starts each when an SM is free.
__global__ void __launch_bounds__(threads) run_level(job work, const int* level, chaining how) {
  const int task = level[blockIdx.x];
  follow_previous_kernel(how);
  work.run(task);
}

std::vector<setting> with_graph_pdl(uneven_workload& data) {
  std::vector<int> widths(1 + *std::max_element(data.levels.begin(), data.levels.end()));
  for (const int level : data.levels) ++widths[level];
  must(cudaFuncSetAttribute(run_level, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
  const auto with = [&](chaining how) {
    return setting{label(how), [&data, widths, how] {
                     const int* level = data.by_level.data();
                     for (const int width : widths)
                       launch_peer(run_level, width, {threads, shared_bytes}, how, data.stream, data.view(),
                                   std::exchange(level, level + width), how);
                   }};
  };
  return {with(chaining::pdl_early), with(chaining::pdl_late)};
}

using device_word = cuda::atomic_ref<unsigned, cuda::thread_scope_device>;

/// Waits until the word is not 0, and returns it.
__device__ unsigned await(unsigned& flag) {
  unsigned value = 0;
  while (value == 0) value = device_word{flag}.load(cuda::memory_order_acquire);
  return value;
}

/// Both hand-written schedulers draw from `head`, and start each evaluation with a fresh copy of this.
struct scheduler_state {
  alignas(128) unsigned head;
  alignas(128) unsigned tail;
  alignas(128) unsigned flags[tasks];  // for tickets: whether a task is done; in the queue: 1 more than a ready task
  unsigned missing[tasks];             // in the queue: a task's inputs that have not finished
};

/// A thread of the second warp draws, while the first may still be publishing. Returns -1 at the end.
template <class TaskAt>
__device__ int draw_task(scheduler_state& state, TaskAt task_at) {
  __shared__ int drawn;
  if (threadIdx.x == 32) {
    const unsigned ticket = atomicAdd(&state.head, 1);
    drawn = ticket < tasks ? task_at(ticket) : -1;
  }
  __syncthreads();
  return drawn;
}

__global__ void __launch_bounds__(threads) run_by_tickets(job work, const int* by_level, scheduler_state* state) {
  for (int task = 0; (task = draw_task(*state, [&](unsigned ticket) { return by_level[ticket]; })) >= 0;) {
    if (threadIdx.x < most_inputs && work.inputs[task].tasks[threadIdx.x] >= 0)
      await(state->flags[work.inputs[task].tasks[threadIdx.x]]);
    __syncthreads();
    work.run(task);
    __syncthreads();
    if (threadIdx.x == 0) device_word{state->flags[task]}.store(1, cuda::memory_order_release);
  }
}

std::vector<setting> with_tickets(uneven_workload& data) {
  const auto state = std::make_shared<ib::buffer<scheduler_state>>(1, data.stream);
  return {{"", [state, &data] {
             must(cudaMemsetAsync(state->data(), 0, offsetof(scheduler_state, missing), data.stream));
             launch_peer(run_by_tickets, sm_count(), threads, chaining::plain, data.stream, data.view(),
                         data.by_level.data(), state->data());
           }}};
}

/// The consumers of task t are those from `starts[t]` on.
__global__ void __launch_bounds__(threads)
    run_by_queue(job work, const int* starts, const int* consumers, scheduler_state* state) {
  for (int task = 0; (task = draw_task(*state, [&](unsigned slot) {
                        return static_cast<int>(await(state->flags[slot])) - 1;
                      })) >= 0;) {
    const int first = starts[task];
    const int end = starts[task + 1];
    work.run(task);
    __syncthreads();
    for (int edge = first + static_cast<int>(threadIdx.x); edge < end; edge += threads) {
      if (device_word{state->missing[consumers[edge]]}.fetch_sub(1, cuda::memory_order_acq_rel) != 1) continue;
      device_word{state->flags[atomicAdd(&state->tail, 1)]}.store(consumers[edge] + 1, cuda::memory_order_release);
    }
  }
}

std::vector<setting> with_ready_queue(uneven_workload& data) {
  std::vector<scheduler_state> fresh(1);
  std::vector<std::vector<int>> after(tasks);
  for (int task = 0; task < tasks; ++task) {
    fresh[0].missing[task] = static_cast<unsigned>(data.before[task].size());
    if (data.before[task].empty()) fresh[0].flags[fresh[0].tail++] = task + 1;
    for (const int from : data.before[task]) after[from].push_back(task);
  }
  std::vector<int> edges(tasks + 1, tasks + 1);  // the starts, and behind them the consumers
  for (int task = 0; task < tasks; ++task) {
    edges.insert(edges.end(), after[task].begin(), after[task].end());
    edges[task + 1] = static_cast<int>(edges.size());
  }
  fresh.push_back(fresh[0]);
  const auto states = std::make_shared<ib::buffer<scheduler_state>>(fresh, data.stream);
  const auto table = std::make_shared<ib::buffer<int>>(edges, data.stream);
  return {{"", [states, table, &data] {
             must(cudaMemcpyAsync(states->data(), states->data() + 1, sizeof(scheduler_state), cudaMemcpyDeviceToDevice,
                                  data.stream));
             launch_peer(run_by_queue, sm_count(), threads, chaining::plain, data.stream, data.view(), table->data(),
                         table->data(), states->data());
           }}};
}

std::vector<int> stencil(int task, std::mt19937& /*random*/) {
  constexpr int width = 1000;
  return {task - width, task % width != 0 ? task - width - 1 : -1, (task + 1) % width != 0 ? task - width + 1 : -1};
}

std::vector<int> random_inputs(int task, std::mt19937& random) {
  const auto earlier = [&] { return task - 1 - static_cast<int>(random() % 4000); };
  return {earlier(), earlier()};
}

std::vector<int> tree(int task, std::mt19937& /*random*/) { return {2 * task - tasks, 2 * task - tasks - 1}; }

/// A chain of 150 that is added behind all the free tasks.
std::vector<int> late_chain(int task, std::mt19937& /*random*/) { return {task > tasks - 150 ? task - 1 : -1}; }

}  // namespace

void register_all() {
  const std::pair<const char*, shape> shapes[] = {
      {"stencil", stencil}, {"random", random_inputs}, {"tree", tree}, {"late_chain", late_chain}};
  for (const auto& [name, inputs_of] : shapes) {
    bench_case<uneven_workload>{std::string{"uneven/"} + name, inputs_of, inputs_of == late_chain}
        .variant("declared", with_declared_data<false>)
        .variant("declared_costs", with_declared_data<true>)
        .variant("graph_pdl", with_graph_pdl)
        .variant("tickets", with_tickets)
        .variant("ready_queue", with_ready_queue);
  }
}

}  // namespace bench::uneven_cases
