// The case stream: a tree that runs step after step, each parent a step behind its children.
#include <cooperative_groups.h>

#include "node_peers.cuh"

namespace bench::stream_cases {
namespace {

constexpr int time_steps = 1000;

struct stepping {
  const record* leaf_inputs;
  record* outputs;  // of even steps, and then of odd ones
  int nodes;

  /// An index of 32 bits takes half the instructions.
  [[nodiscard]] __device__ std::uint32_t& output(unsigned step, unsigned node, unsigned i) const {
    return reinterpret_cast<std::uint32_t*>(outputs)[(step % 2 * nodes + node) * record_words + i];
  }

  /// Word `threadIdx.x` of a node whose children's outputs are in memory.
  [[nodiscard]] __device__ std::uint32_t word(int node, int step) const {
    const int leaves = nodes / 2 + 1;
    const record* inputs = node < leaves ? leaf_inputs + 2 * node : outputs + (~step & 1) * nodes + 2 * (node - leaves);
    return node_word(inputs, example::salt(node, step), threadIdx.x);
  }

  /// A row of threads takes `Each` nodes at a time, with their loads in flight together.
  template <int Each>
  __device__ void run(int step) const {
    const int rows = static_cast<int>(gridDim.x * blockDim.y);
    for (int first = static_cast<int>(blockIdx.x * blockDim.y + threadIdx.y); first < nodes; first += Each * rows) {
      std::uint32_t words[Each];
#pragma unroll
      for (int k = 0; k < Each; ++k) words[k] = word(min(first + k * rows, nodes - 1), step);
#pragma unroll
      for (int k = 0; k < Each; ++k) {
        if (first + k * rows < nodes) output(step, first + k * rows, threadIdx.x) = words[k];
      }
    }
  }
};

struct stream_workload : workload {
  explicit stream_workload(int depth) : tree{depth}, nodes((1 << depth) - 1) { steps = time_steps; }

  void load_inputs(bool second_set) override {
    std::minstd_rand random{second_set ? 7U : 1U};
    for (record& input : inputs) std::generate_n(input.words, record_words, std::ref(random));
    leaf_inputs.write(inputs, stream);
    example::must(cudaMemsetAsync(outputs.data(), 0, outputs.size() * sizeof(record), stream));
  }

  bool is_right() override {
    return std::memcmp(outputs.read(stream).data() + (time_steps - 1) % 2 * nodes,
                       example::tree_after(inputs, tree.depth, time_steps).data(), nodes * sizeof(record)) == 0;
  }

  [[nodiscard]] stepping job() const { return {leaf_inputs.data(), outputs.data(), nodes}; }

  tree_shape tree;
  int nodes;
  std::vector<record> inputs = std::vector<record>(nodes + 1);
  ib::buffer<record> leaf_inputs{inputs.size(), stream};
  ib::buffer<record> outputs{2 * inputs.size(), stream};
};

/// `node_word` for one thread, with its addresses held in registers. Without the empty `asm` statements nvcc works them
/// out again in every step.
class thread_share {
 public:
  __device__ thread_share(const record* leaf_inputs, unsigned i) : i_(i), far_(example::far_word(i) * sizeof(i)) {
    asm volatile("" : "+r"(far_));
    leaf_pair_ = reinterpret_cast<const char*>(leaf_inputs) + i * sizeof(uint2);
    asm volatile("" : "+l"(leaf_pair_));
    leaf_far_ = reinterpret_cast<const char*>(leaf_inputs) + far_;
    asm volatile("" : "+l"(leaf_far_));
  }

  template <class Inputs>
  [[nodiscard]] __device__ std::uint32_t word(const Inputs& inputs, int node, int salt) const {
    uint2 pair;
    std::uint32_t far = 0;
    if (inputs.empty()) {
      constexpr long long leaf_bytes = 2 * sizeof(record);
      pair = __ldg(reinterpret_cast<const uint2*>(leaf_pair_ + node * leaf_bytes));
      far = __ldg(reinterpret_cast<const std::uint32_t*>(leaf_far_ + node * leaf_bytes));
    } else {
      pair = reinterpret_cast<const uint2*>(inputs.data())[i_];
      far = *reinterpret_cast<const std::uint32_t*>(reinterpret_cast<const char*>(inputs.data()) + far_);
    }
    return example::mix(example::mix(pair.x, pair.y), far + salt);
  }

 private:
  unsigned i_;
  unsigned far_;  // in bytes
  const char* leaf_pair_;
  const char* leaf_far_;
};

template <class Ordering>
__global__ void __launch_bounds__(record_words, 8)
    step_in_flow(ib::streaming_ref<record, Ordering> flow, stepping job) {
  auto block = ib::enter(flow.workspace());
  const unsigned i = block.thread_rank();
  const thread_share mine{job.leaf_inputs, i};
  flow.tasks(block).for_each([&](auto task) {
    task.wait(block);
    const std::uint32_t word = mine.word(task.inputs(), task.id(), example::salt(task.id(), task.step()));
    task.output().words[i] = word;
    task.finish(block);
    job.output(task.step(), task.id(), i) = word;
  });
}

template <class Ordering>
std::vector<setting> with_flow(stream_workload& data) {
  ib::graph tree;
  for (int node = 0; node < data.nodes; ++node) tree.add();
  for (int child = 0; child + 1 < data.nodes; ++child)
    tree.add_edge(child, data.tree.width(0) + child / 2, ib::delay{1});
  const auto flow = std::make_shared<ib::streaming_dataflow<record, Ordering>>(tree, data.stream);
  return {{std::to_string(flow->strands()) + " strands",
           [flow, &data] { flow->launch(step_in_flow<Ordering>, record_words, time_steps, data.stream, data.job()); },
           [flow, &data] { flow->check(data.stream); }}};
}

template <int Each>
__global__ void one_step(stepping job, int step, chaining how) {
  follow_previous_kernel(how);
  job.run<Each>(step);
}

template <int Each>
__global__ void all_steps(stepping job) {
  for (int step = 0; step < time_steps; ++step) {
    job.run<Each>(step);
    cooperative_groups::this_grid().sync();
  }
}

/// Blocks of 1, 4 or 16 nodes side by side, which take 1 or 4 each.
template <class Add>
void for_each_shape(const stream_workload& data, Add add) {
  for (const int rows : {1, 4, 16}) {
    for (const int each : {1, 4}) {
      const int blocks = (data.nodes + rows * each - 1) / (rows * each);
      add(std::to_string(blocks) + " blocks of " + std::to_string(rows * record_words), blocks,
          dim3(record_words, rows), each);
    }
  }
}

std::vector<setting> with_pdl(stream_workload& data) {
  std::vector<setting> settings;
  for_each_shape(data, [&](const std::string& name, int blocks, dim3 threads, int each) {
    for (const chaining how : {chaining::pdl_early, chaining::pdl_late}) {
      settings.push_back({name + label(how), [=, &data] {
                            for (int step = 0; step < time_steps; ++step) {
                              launch_peer(each == 1 ? one_step<1> : one_step<4>, blocks, threads, how, data.stream,
                                          data.job(), step, how);
                            }
                          }});
    }
  });
  return settings;
}

std::vector<setting> with_grid_sync(stream_workload& data) {
  std::vector<setting> settings;
  for_each_shape(data, [&](const std::string& name, int blocks, dim3 threads, int each) {
    const auto kernel = each == 1 ? all_steps<1> : all_steps<4>;
    const int fitting = std::min(blocks, ib::resident_blocks(kernel, threads, 0, data.stream));
    settings.push_back(
        {name, [=, &data] { launch_peer(kernel, fitting, threads, chaining::cooperative, data.stream, data.job()); }});
  });
  return settings;
}

}  // namespace

void register_all() {
  for (const int depth : {8, 11, 14}) {
    bench_case<stream_workload>{"stream/" + std::to_string(depth), depth}
        .variant("interblock", with_flow<ib::message_only>)
        .variant("interblock_ordered", with_flow<ib::ordered>)
        .variant("graph_pdl", with_pdl)
        .variant("grid_sync", with_grid_sync);
  }
}

}  // namespace bench::stream_cases
