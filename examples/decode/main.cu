// Decodes a Llama-style language model greedily, with all tokens in one launch. docs/guides/decode.md walks through it.
#include <cstdio>
#include <fstream>

#include "common/arguments.hpp"
#include "common/runtime.hpp"
#include "device_model.cuh"
#include "weights.hpp"

namespace decode {
namespace {

__global__ void __launch_bounds__(threads, 1)
    generate(ib::streaming_ref<> flow, const __grid_constant__ model_view model, vectors<ib::array> v, const int* ends,
             int end_count, ib::to_host<int, ib::message_only> tokens) {
  auto block = ib::enter(flow);
  for (auto task : flow.tasks(block)) {
    const int token = run(task.kind<job>(), task, block, model, v);
    const bool is_new = token >= 0 && task.step() + 1 >= model.prompt_size;
    for (int i = 0; is_new && i < end_count; ++i) {
      if (token == ends[i]) task.cancel();
    }
    task.finish(block);
    if (is_new) (void)tokens.sender(block.thread()).send(token);
  }
}

struct settings {
  std::string folder;
  std::vector<int> prompt;
  int count = 32;
  std::string logits_path;
  std::string trace_path;
};

request request_for(const settings& given, const config& model) {
  constexpr long long most_positions = 1 << 22;
  for (const int token : given.prompt) {
    if (token < 0 || token >= model.vocabulary)
      throw std::runtime_error("token " + std::to_string(token) + " is outside the vocabulary of " +
                               std::to_string(model.vocabulary));
  }
  // The last token is only chosen, and takes no position.
  const long long steps = static_cast<long long>(given.prompt.size()) + given.count - 1;
  if (const long long limit = std::min<long long>(model.positions, most_positions); steps > limit) {
    throw std::runtime_error("a prompt of " + std::to_string(given.prompt.size()) + " tokens and " +
                             std::to_string(given.count) + " new ones need " + std::to_string(steps) +
                             " positions, but the model's limit is " + std::to_string(limit));
  }
  return {given.prompt, static_cast<int>(steps), 0, !given.logits_path.empty()};
}

/// Such as "up 7", for a trace.
std::string name_of(ib::task_id task, const config& model, const layout& cuts) {
  const char* const names[] = {"qkv", "out", "up", "down", "logits", "attend", "embed", "choose"};
  for (const stage& one : stages_of(model, cuts)) {
    if (task < one.tasks) return names[static_cast<int>(one.kind)] + (" " + std::to_string(one.layer));
    task -= one.tasks;
  }
  return {};
}

void save(const std::string& path, const void* bytes, std::size_t size) {
  std::ofstream file{path, std::ios::binary};
  if (!file.write(static_cast<const char*>(bytes), static_cast<std::streamsize>(size)).flush())
    throw std::runtime_error("cannot write " + path);
}

void decode_tokens(const settings& given) {
  const config model = read_config(given.folder);
  const request asked = request_for(given, model);
  const checkpoint tensors{given.folder};
  for (const std::string& path : {given.logits_path, given.trace_path}) {
    if (!path.empty() && !std::ofstream{path, std::ios::app}) throw std::runtime_error("cannot write " + path);
  }
  const int blocks = example::sm_count();
  const layout cuts{model, blocks};
  const example::stream stream;
  const device_model on_device = [&] {
    const weights read = read_weights(tensors, model, cuts);
    return device_model{model, cuts, {read.packed, stream}, {read.embeddings, stream}, asked, stream};
  }();

  const ib::streaming_dataflow<> flow{on_device.graph, stream, one_step_at_a_time()};
  const ib::buffer<int> ends{model.end_tokens, stream};
  ib::host_receiver<int, ib::message_only> tokens{flow.workspace(), 64, stream, "tokens"};
  ib::launch(generate, {blocks, threads, flow.shared_bytes()}, stream, on_device.bound(flow, asked.steps),
             on_device.view, on_device.handles, ends.data(), static_cast<int>(ends.size()), tokens.ref());
  int made = 0;
  for (bool has_ended = false; !has_ended; ++made) {
    const int token = tokens.receive().value();
    has_ended = made + 1 == given.count || std::count(model.end_tokens.begin(), model.end_tokens.end(), token) != 0;
    std::printf("%s%d%c", made == 0 ? "tokens: " : "", token, has_ended ? '\n' : ',');
    if (std::fflush(stdout) != 0) throw std::runtime_error("cannot write the tokens");
  }
  flow.check(stream);

  if (!given.trace_path.empty()) {
    const std::string trace = ib::to_trace(flow, stream, [&](ib::task_id task) { return name_of(task, model, cuts); });
    save(given.trace_path, trace.data(), trace.size());
  }

  const std::size_t steps = given.prompt.size() + made - 1;
  if (asked.keeps_logits)
    save(given.logits_path, on_device.logits.read(stream).data(), steps * model.vocabulary * sizeof(float));
}

}  // namespace
}  // namespace decode

int main(int argc, char** argv) {
  example::program program{"Continues a prompt with a Llama-style language model, in one launch."};
  decode::settings given;
  program.folder("FOLDER", given.folder, "Has config.json, and the weights as safetensors");
  program.list("--tokens", given.prompt, "The ids of the prompt's tokens, separated by commas");
  program.option("--count", given.count, 1, INT_MAX, "The most new tokens");
  program.option("--logits", given.logits_path, "A file for the logits of every position, as 32-bit floats");
  program.option("--trace", given.trace_path, "A file for a trace of the last steps; only decode_traced has one");
  return program.run(argc, argv, [&] { decode::decode_tokens(given); });
}
