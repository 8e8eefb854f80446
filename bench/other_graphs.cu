// Graphs of other shapes, blocks and messages than the main graph benchmarks. Every side reads the graph from a table.
#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "common/node.cuh"
#include "common/overlapping.hpp"
#include "harness.hpp"
#include "peer_launch.cuh"

namespace bench::other_graph_cases {
namespace {

namespace ib = interblock;
using example::must;

constexpr int most_inputs = 4;
using input_lists = std::vector<std::vector<int>>;  // by task, each after its inputs

/// Tasks take their inputs from the front of a queue, or with `seed` from random places in it.
input_lists tree(int leaves, int arity, unsigned seed = 0) {
  std::mt19937 random{seed};
  input_lists tasks(leaves);
  std::vector<int> roots(leaves);
  std::iota(roots.begin(), roots.end(), 0);
  while (roots.size() > 1) {
    tasks.emplace_back();
    for (int k = 0; k < arity; ++k) {
      const auto root = roots.begin() + static_cast<int>(seed == 0 ? 0 : random() % roots.size());
      tasks.back().push_back(*root);
      roots.erase(root);
    }
    roots.push_back(static_cast<int>(tasks.size()) - 1);
  }
  return tasks;
}

/// The dependencies of a right-looking factorisation: a task updates one tile from up to two others.
input_lists cholesky(int side) {
  input_lists tasks;
  std::map<std::pair<int, int>, int> latest;
  const auto update = [&](int row, int column, std::vector<int> inputs) {
    if (const auto before = latest.find({row, column}); before != latest.end()) inputs.push_back(before->second);
    tasks.push_back(std::move(inputs));
    latest[{row, column}] = static_cast<int>(tasks.size()) - 1;
  };
  for (int k = 0; k < side; ++k) {
    update(k, k, {});
    for (int row = k + 1; row < side; ++row) update(row, k, {latest[{k, k}]});
    for (int row = k + 1; row < side; ++row) {
      for (int column = k + 1; column < row; ++column) update(row, column, {latest[{row, k}], latest[{column, k}]});
      update(row, row, {latest[{row, k}]});
    }
  }
  return tasks;
}

template <int Words>
struct alignas(16) message {
  unsigned words[Words];
};

/// Word `i` of a task's output. One without inputs has its own seed as the only one.
template <int Words, class Input>
__host__ __device__ unsigned task_word(int id, int count, unsigned i, Input input) {
  unsigned taken[most_inputs];
  for (int k = 0; k < most_inputs; ++k) taken[k] = k == 0 || k < count ? input(k).words[(37 * i + 11 * k) % Words] : 0;
  return example::mix(example::mix(taken[0] + id, taken[1]), example::mix(taken[2], taken[3]));
}

struct alignas(16) table_row {
  int inputs[most_inputs];
  int id;
  int count;
};

template <int Words>
struct task_data {
  const message<Words>* seeds;
  message<Words>* outputs;

  __host__ __device__ void compute(const table_row& row, unsigned i) const {
    outputs[row.id].words[i] = task_word<Words>(row.id, row.count, i, [&](int k) -> const message<Words>& {
      return row.count == 0 ? seeds[row.id] : outputs[row.inputs[k]];
    });
  }
};

template <int Words>
struct graph_workload : workload {
  explicit graph_workload(const input_lists& tasks) : seeds(tasks.size(), stream), outputs(tasks.size(), stream) {
    std::vector<std::size_t> level_of;
    std::vector<std::vector<table_row>> levels;
    for (const std::vector<int>& inputs : tasks) {
      table_row row{{}, graph.add(inputs), static_cast<int>(inputs.size())};
      std::copy(inputs.begin(), inputs.end(), row.inputs);
      std::size_t level = 0;
      for (const int input : inputs) level = std::max(level, level_of[input] + 1);
      level_of.push_back(level);
      levels.resize(std::max(levels.size(), level + 1));
      levels[level].push_back(row);
    }
    for (const std::vector<table_row>& level : levels) {
      rows.insert(rows.end(), level.begin(), level.end());
      widths.push_back(static_cast<int>(level.size()));
    }
    table = {rows, stream};
  }

  void load_inputs(bool second_set) override {
    std::minstd_rand random{second_set ? 7U : 1U};
    std::vector<message<Words>> values(rows.size());
    for (message<Words>& value : values) std::generate_n(value.words, Words, std::ref(random));
    seeds.write(values, stream);
    must(cudaMemsetAsync(outputs.data(), 0, rows.size() * sizeof(message<Words>), stream));
  }

  bool is_right() override {
    const std::vector<message<Words>> given = seeds.read(stream);
    std::vector<message<Words>> expected(rows.size());
    for (const table_row& row : rows) {
      for (int i = 0; i < Words; ++i) task_data<Words>{given.data(), expected.data()}.compute(row, i);
    }
    return std::memcmp(outputs.read(stream).data(), expected.data(), rows.size() * sizeof(message<Words>)) == 0;
  }

  [[nodiscard]] task_data<Words> data() const { return {seeds.data(), outputs.data()}; }

  ib::graph graph;
  std::vector<table_row> rows;  // level by level
  std::vector<int> widths;
  ib::buffer<table_row> table;
  ib::buffer<message<Words>> seeds, outputs;
};

template <int Words>
__global__ void __launch_bounds__(Words, 6)
    run_tasks(ib::dataflow_ref<message<Words>, ib::message_only> flow, task_data<Words> data) {
  auto block = ib::enter(flow.workspace());
  const unsigned i = block.thread_rank();
  for (auto task : flow.tasks(block)) {
    const message<Words>* inputs = task.inputs().empty() ? data.seeds + task.id() : task.inputs().data();
    task.wait(block);
    data.outputs[task.id()].words[i] = task.output().words[i] =
        task_word<Words>(task.id(), static_cast<int>(task.inputs().size()), i,
                         [&](int k) -> const message<Words>& { return inputs[k]; });
    task.finish(block);
  }
}

template <int Words>
std::vector<setting> with_plan(graph_workload<Words>& work, const ib::plan& plan) {
  const auto flow =
      std::make_shared<ib::dataflow<message<Words>, ib::message_only>>(plan, work.stream, example::overlapping());
  return {{std::to_string(plan.strands()) + " strands",
           [flow, &work] { flow->launch(run_tasks<Words>, Words, work.stream, work.data()); },
           [flow, &work] { flow->check(work.stream); }}};
}

template <int Words>
__global__ void __launch_bounds__(Words) run_rows(const table_row* rows, task_data<Words> data, chaining how) {
  const table_row row = rows[blockIdx.x];
  follow_previous_kernel(how);
  data.compute(row, threadIdx.x);
}

template <int Words>
std::vector<setting> with_levels(graph_workload<Words>& work) {
  std::vector<setting> settings;
  for (const chaining how : {chaining::pdl_early, chaining::pdl_late}) {
    settings.push_back({std::string{"a block for each task"} + label(how), [&work, how] {
                          const table_row* rows = work.table.data();
                          for (const int width : work.widths) {
                            launch_peer(run_rows<Words>, width, Words, how, work.stream, rows, work.data(), how);
                            rows += width;
                          }
                        }});
  }
  return settings;
}

template <int Words>
void register_case(const std::string& name, const input_lists& tasks) {
  using work = graph_workload<Words>;
  const auto in_clusters_of = [](int blocks) {
    return [blocks](work& data) {
      const int resident = sm_count() * example::device_attribute(cudaDevAttrMaxBlocksPerMultiprocessor);
      return with_plan(data, ib::plan{data.graph, {resident, false, blocks}});
    };
  };
  bench_case<work>{"shape/" + name, tasks}
      .variant("interblock", in_clusters_of(16))
      .variant("interblock_unclustered", in_clusters_of(1))
      .variant("graph_pdl", with_levels<Words>);
}

}  // namespace

void register_all() {
  register_case<64>("four_way", tree(1024, 4));
  register_case<64>("unbalanced", tree(1024, 2, 7));
  register_case<64>("cholesky", cholesky(16));
  register_case<32>("narrow", tree(1024, 2));
  register_case<256>("wide", tree(1024, 2));
}

}  // namespace bench::other_graph_cases
