// A kernel that stays on the GPU and answers the host's requests, until the host closes their channel.
#include <chrono>
#include <cstdio>

#include <interblock/interblock.cuh>

#include "common/arguments.hpp"
#include "common/five.cuh"
#include "common/runtime.hpp"

namespace ib = interblock;
using example::five;
using example::stirred;

namespace {

// Requests and replies are whole in their messages, so no fence need cross the bus.
__global__ void serve(ib::workspace_ref ws, ib::from_host<five, ib::message_only> requests,
                      ib::to_host<five, ib::message_only> replies) {
  auto block = ib::enter(ws);
  auto in = requests.receiver(block);
  auto out = replies.sender(block);
  while (const auto request = in.receive()) {
    if (!out.send(stirred(request.value, 0))) break;
  }
  out.close();
}

__global__ void answer_once(five request, five* reply) { *reply = stirred(request, 0); }

/// The median time of `ask`, in microseconds. Each request is the reply before it.
template <class Ask>
double round_trip(int count, Ask ask) {
  using clock = std::chrono::steady_clock;
  std::vector<double> times(count);
  five request{{1}};
  for (double& time : times) {
    const auto start = clock::now();
    const five reply = ask(request);
    time = std::chrono::duration<double, std::micro>{clock::now() - start}.count();
    request = stirred(request, 0);
    if (!std::equal(reply.v, reply.v + 5, request.v)) throw std::runtime_error("a reply differs from the CPU's");
  }
  return example::median(times);
}

double through_channels(int count, cudaStream_t stream) {
  const ib::workspace ws{ib::layout{}, stream};
  ib::host_sender<five, ib::message_only> requests{ws, 64, stream};
  ib::host_receiver<five, ib::message_only> replies{ws, 64, stream};
  ib::launch(serve, {1, 32}, stream, ws.ref(), requests.ref(), replies.ref());
  const double time = round_trip(count, [&](const five& request) {
    requests.send(request);
    return replies.receive().value();
  });
  requests.close();
  ws.check(stream);
  return time;
}

double through_launches(int count, cudaStream_t stream) {
  void* memory = nullptr;
  example::must(cudaHostAlloc(&memory, sizeof(five), cudaHostAllocMapped));
  const example::owner<void*> owned{memory, cudaFreeHost};
  auto* reply = static_cast<five*>(memory);
  return round_trip(count, [&](const five& request) {
#if defined(INTERBLOCK_SIMULATOR)
    ib::launch(answer_once, {1, 1}, stream, request, reply);
#else
    answer_once<<<1, 1, 0, stream>>>(request, reply);  // without the checks of ib::launch, which take time
#endif
    example::must(cudaStreamSynchronize(stream));
    return *reply;
  });
}

void run(int count) {
  const example::stream stream;
  const double served = through_channels(count, stream);
  const double launched = through_launches(count, stream);
  std::printf("%d requests on %s: every reply is right\n", count, example::device_name().c_str());
  if (example::on_simulator) return;
  std::printf("%-28s%9.2f us\n%-28s%9.2f us\n", "a round trip to the server", served, "a launch and a synchronise",
              launched);
}

}  // namespace

int main(int argc, char** argv) {
  example::program program{"Sends requests to a kernel that keeps running, and times its replies."};
  int count = example::on_simulator ? 20 : 10'000;
  program.option("--requests", count, 1, 10'000'000, "How many to send");
  return program.run(argc, argv, [&] { run(count); });
}
