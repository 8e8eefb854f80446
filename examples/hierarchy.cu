// A binary tree of nodes, a block's work each: a parent's input is its two children's outputs. One launch runs it all.
#include <cstdio>
#include <cstring>
#include <fstream>
#include <random>

#include <interblock/interblock.cuh>

#include "common/arguments.hpp"
#include "common/node.cuh"
#include "common/runtime.hpp"

namespace ib = interblock;
using example::node_word;
using example::record;
using example::record_words;
using example::salt;

namespace {

/// `Flow` is `dataflow_ref<>` for one evaluation, and `streaming_ref<>` for many steps.
template <class Flow>
__global__ void __launch_bounds__(record_words, 16) evaluate(Flow flow, ib::array<record> records) {
  auto block = ib::enter(flow);
  flow.tasks(block).for_each([&](auto task) {
    const auto inputs = task.reads(records);
    const auto output = task.writes(records);
    task.wait(block);
    output->words[threadIdx.x] = node_word(inputs.data(), salt(task.id(), task.step()), threadIdx.x);
    task.finish(block);
  });
}

/// The records are the leaves' inputs and then the nodes' outputs, layer by layer. So every node i reads the records
/// `2i` and `2i + 1`, as they were so many steps `late`.
ib::array<record> add_nodes(ib::graph& tree, int leaves, ib::delay late) {
  const auto records = tree.data<record>(4 * leaves - 1, "records");
  for (int i = 0; i < 2 * leaves - 1; ++i)
    tree.add(ib::reads(late, records.range(2 * i, 2)), ib::writes(records(2 * leaves + i)));
  return records;
}

std::vector<record> random_inputs(int leaves) {
  std::vector<record> inputs(2 * leaves);
  std::mt19937 random{1};
  for (record& input : inputs) std::generate_n(input.words, record_words, std::ref(random));
  return inputs;
}

std::vector<record> evaluate_on_host(const std::vector<record>& leaf_inputs) {
  std::vector<record> outputs(leaf_inputs.size() - 1);
  example::step_tree(leaf_inputs, outputs, outputs, 0);
  return outputs;
}

/// The array of records, with the nodes' outputs as zeros.
ib::buffer<record> with_outputs(std::vector<record> leaf_inputs, cudaStream_t stream) {
  leaf_inputs.resize(2 * leaf_inputs.size() - 1);
  return {leaf_inputs, stream};
}

void require_outputs(const std::vector<record>& records, const std::vector<record>& expected) {
  if (std::memcmp(&records[records.size() - expected.size()], expected.data(), expected.size() * sizeof(record)) != 0) {
    throw std::runtime_error("the outputs differ from the CPU's");
  }
}

#if !defined(INTERBLOCK_SIMULATOR)
__global__ void evaluate_layer(const record* inputs, record* outputs, int first) {
  const int node = first + static_cast<int>(blockIdx.x);
  outputs[node].words[threadIdx.x] = node_word(inputs + 2 * blockIdx.x, node, threadIdx.x);
}

void print_times(const ib::dataflow<>& flow, ib::array<record> records, int leaves, record* memory,
                 cudaStream_t stream) {
  constexpr int repeats = 50;
  const auto one_launch = [&] {
    for (int i = 0; i < repeats; ++i)
      flow.launch(evaluate<ib::dataflow_ref<>>, record_words, stream, records.bind(memory));
  };
  const auto layers = [&] {
    for (int i = 0; i < repeats; ++i) {
      for (int width = leaves, first = 0; width > 0; first += width, width /= 2) {
        evaluate_layer<<<width, record_words, 0, stream>>>(memory + 2 * first, memory + 2 * leaves, first);
      }
    }
  };
  const auto print = [&](const char* name, const auto& run) {
    std::printf("%-28s%9.2f us\n", name, example::median_microseconds(stream, run) / repeats);
  };
  print("interblock, one launch", example::captured{stream, one_launch});
  print("a CUDA graph of the layers", example::captured{stream, layers});
  print("a launch per layer", layers);
  flow.check(stream);
}
#endif

void write_file(const std::string& path, const std::string& text) {
  if (!(std::ofstream{path} << text << std::flush)) throw std::runtime_error(path + ": cannot be written");
}

void run(int depth, const std::string& dot_path, const std::string& trace_path) {
  const int leaves = 1 << (depth - 1);
  const std::vector<record> inputs = random_inputs(leaves);
  const example::stream stream;
  ib::graph tree;
  const ib::array<record> records = add_nodes(tree, leaves, ib::delay{0});
  const ib::dataflow<> flow{tree, stream};
  const ib::buffer<record> memory = with_outputs(inputs, stream);
  flow.launch(evaluate<ib::dataflow_ref<>>, record_words, stream, records.bind(memory));
  flow.check(stream);

  const std::vector<record> expected = evaluate_on_host(inputs);
  require_outputs(memory.read(stream), expected);
  if (!dot_path.empty()) write_file(dot_path, ib::to_dot(flow.plan()));
  if (!trace_path.empty()) write_file(trace_path, ib::to_trace(flow, stream));
  std::printf("%zu nodes on %s: all outputs match the CPU's\n", expected.size(), example::device_name().c_str());
#if !defined(INTERBLOCK_SIMULATOR)
  print_times(flow, records, leaves, memory.data(), stream);
#endif
}

/// Each parent works on what its children made a step earlier.
void run_steps(int depth, int steps, const std::string& trace_path) {
  const int leaves = 1 << (depth - 1);
  const std::vector<record> inputs = random_inputs(leaves);
  const example::stream stream;
  ib::graph tree;
  const ib::array<record> records = add_nodes(tree, leaves, ib::delay{1});
  const ib::streaming_dataflow<> flow{tree, stream};
  const ib::buffer<record> memory = with_outputs(inputs, stream);
  const auto enqueue = [&] {
    flow.launch(evaluate<ib::streaming_ref<>>, record_words, steps, stream, records.bind(memory));
  };
  enqueue();
  flow.check(stream);

  require_outputs(memory.read(stream), example::tree_after(inputs, depth, steps));
  if (!trace_path.empty()) write_file(trace_path, ib::to_trace(flow, stream));
  std::printf("%d nodes for %d steps on %s: all outputs match the CPU's\n", tree.size(), steps,
              example::device_name().c_str());
#if !defined(INTERBLOCK_SIMULATOR)
  std::printf("%.3f us a step\n", example::microseconds(stream, enqueue) / steps);
#endif
}

}  // namespace

int main(int argc, char** argv) {
  example::program program{"Evaluates a binary tree of block-sized nodes in one launch."};
  int depth = 11;
  program.option("--depth", depth, 1, 22, "Layers of the tree");
  int steps = 0;
  program.option("--steps", steps, 1, std::numeric_limits<int>::max(),
                 "Run this many steps in the launch, each parent a step behind its children");
  std::string dot_path;
  std::string trace_path;
  program.option("--dot", dot_path, "Write the plan here, for Graphviz");
  program.option("--trace", trace_path, "Write the run here, for Perfetto (hierarchy_traced only)");
  return program.run(argc, argv, [&] {
    if (steps == 0) return run(depth, dot_path, trace_path);
    if (!dot_path.empty()) throw std::runtime_error("--steps excludes --dot");
    run_steps(depth, steps, trace_path);
  });
}
