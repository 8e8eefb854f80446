// The decode cases: the example's tasks on random weights, for the eight tokens up to position 127.
#include "common/numbers.cuh"
#include "decode_peers.cuh"
#include "flow_setting.hpp"

namespace bench::decode_cases {
namespace {

/// Uniform, with a standard deviation of `spread`.
__global__ void fill_randomly(std::uint16_t* halves, std::size_t count, unsigned seed, float spread) {
  for (std::size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    halves[i] = decode::narrowed(static_cast<float>(static_cast<int>(example::random_numbers{seed}(i))) * 0x1p-31F *
                                 1.732F * spread);
}

template <class T>
void randomise(const ib::buffer<T>& memory, unsigned seed, float spread, cudaStream_t stream) {
  launch_peer(fill_randomly, 1024, 256, chaining::plain, stream, reinterpret_cast<std::uint16_t*>(memory.data()),
              memory.size() * sizeof(T) / 2, seed, spread);
}

struct decode_workload : workload {
  explicit decode_workload(decode::config shape) : model(std::move(shape)) {
    steps = tokens_made;
    for (const decode::stage& one : decode::stages_of(model, cuts)) stages.push_back({one, slice_of(one.kind)});
    load_inputs(true);
    enqueue_stages(chaining::plain);
    expected = results();
  }

  void load_inputs(bool second_set) final {
    randomise(on_device.cache, second_set ? 2 : 1, 1, stream);
    example::must(cudaMemsetAsync(tokens.data(), 0xFF, tokens_made * sizeof(int), stream));
  }
  bool is_right() override { return results() == expected; }

  /// The tokens, and the last values that the cache has taken in.
  std::pair<std::vector<int>, std::vector<float>> results() {
    std::vector<float> cached;
    const std::vector<uint4> cache = on_device.cache.read(stream);
    for (std::size_t i = cache.size() - model.head_size; i < cache.size(); ++i)
      cached.push_back(decode::widened(cache[i].w >> 16));
    return {tokens.read(stream), cached};
  }

  [[nodiscard]] int slice_of(job kind) const {
    if (kind < job::logits) return cuts[kind].rows() / (kind == job::up ? 2 : 1);
    return kind == job::attend ? 1 << cuts.head_bits : kind == job::embed ? decode::threads : 1;
  }

  [[nodiscard]] peer_view peer() const {
    const auto plain = [](const auto& memory) {
      return plain_array<std::remove_pointer_t<decltype(memory.data())>>{memory.data(),
                                                                         static_cast<int>(memory.size())};
    };
    const auto& v = on_device.memory;
    return {
        on_device.view,
        {plain(v.residual), plain(v.x), plain(v.qkv), plain(v.mixed), plain(v.gated), plain(v.best), plain(v.token)},
        tokens.data()};
  }

  void enqueue_stages(chaining how, std::size_t shared_bytes = 0) const {
    const peer_view all = peer();
    for (int step = 0; step < tokens_made; ++step) {
      for (const stage& one : stages) launch_stage(one, all, step, how, shared_bytes, stream);
    }
  }

  decode::device_model with_random_weights() {
    for (int i = 0; i < model.head_size; i += 2)
      model.frequencies.push_back(std::pow(1e5F, -1.0F * i / model.head_size));
    ib::buffer<uint4> packed(cuts.chunks, stream);
    ib::buffer<std::uint16_t> embeddings(std::size_t(model.vocabulary) * model.hidden, stream);
    randomise(packed, 3, 1 / std::sqrt(static_cast<float>(model.hidden)), stream);
    randomise(embeddings, 4, 1, stream);
    return {model, cuts, std::move(packed), std::move(embeddings), {{1}, tokens_made, 128 - tokens_made}, stream};
  }

  static constexpr int tokens_made = 8;
  decode::config model;
  decode::layout cuts{model, sm_count()};
  decode::device_model on_device = with_random_weights();
  ib::buffer<int> tokens{std::size_t{tokens_made}, stream};
  std::vector<stage> stages;
  std::pair<std::vector<int>, std::vector<float>> expected;
};

/// The example's kernel, but that it leaves its tokens in device memory, as the peers do.
__global__ void __launch_bounds__(decode::threads, 1)
    run_declared(ib::streaming_ref<> flow, const __grid_constant__ decode::model_view model,
                 decode::vectors<ib::array> v, int* tokens) {
  auto block = ib::enter(flow);
  for (auto task : flow.tasks(block)) {
    const int token = decode::run(task.kind<job>(), task, block, model, v);
    task.finish(block);
    if (token >= 0) tokens[task.step()] = token;
  }
}

std::vector<setting> with_declared_steps(decode_workload& data) {
  const decode::device_model& model = data.on_device;
  const auto flow = std::make_shared<ib::streaming_dataflow<>>(model.graph, data.stream, decode::one_step_at_a_time());
  return flow_setting(flow, data.stream, [flow, &model, &data] {
    ib::launch(run_declared, {sm_count(), decode::threads, flow->shared_bytes()}, data.stream,
               model.bound(*flow, data.steps), model.view, model.handles, data.tokens.data());
  });
}

std::vector<setting> with_graph_pdl(decode_workload& data) {
  const auto with = [&](chaining how, std::size_t shared_bytes) {
    return setting{label(how) + std::string(shared_bytes == 0 ? "" : ", a block on each SM"),
                   [&data, how, shared_bytes] { data.enqueue_stages(how, shared_bytes); }};
  };
  const std::size_t half = example::device_attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor) / 2;
  return {with(chaining::pdl_early, 0), with(chaining::pdl_early, half), with(chaining::pdl_late, 0)};
}

std::vector<setting> with_grid_sync(decode_workload& data) {
  const auto stages = std::make_shared<ib::buffer<stage>>(data.stages, data.stream);
  return {{"", [&data, stages] {
             launch_peer(run_with_grid_sync, sm_count(), decode::threads, chaining::cooperative, data.stream,
                         data.peer(), static_cast<const stage*>(stages->data()), static_cast<int>(stages->size()),
                         data.steps);
           }}};
}

}  // namespace

void register_all() {
  const std::pair<const char*, decode::config> models[] = {
      {"decode/smol", {576, 1536, 30, 9, 3, 64, 49'152, 8192, 1e-5F}},
      {"decode/llama", {2048, 8192, 16, 32, 8, 64, 128'256, 131'072, 1e-5F}}};
  for (const auto& [name, shape] : models) {
    bench_case<decode_workload>{name, shape}
        .variant("declared", with_declared_steps)
        .variant("graph_pdl", with_graph_pdl)
        .variant("grid_sync", with_grid_sync);
  }
}

}  // namespace bench::decode_cases
