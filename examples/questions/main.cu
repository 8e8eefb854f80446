// The answers of docs/questions.md. Each is a header, so that the library is compiled only once.
#include <cstdio>

#include "atomics.cuh"
#include "common/arguments.hpp"
#include "communicate.cuh"
#include "l1.cuh"
#include "on_chip.cuh"
#include "order.cuh"
#include "sm.cuh"

namespace example {
namespace {

struct question {
  const char* name;
  std::string (*answer)(cudaStream_t);  // throws if its result is wrong
  bool races = false;                   // on purpose, so it runs only when it is named
};

constexpr question questions[] = {
    {"communicate", communicate::answer},
    {"atomics", atomics::answer<cuda::memory_order_acq_rel>},
    {"l1", l1::answer<interblock::ordered>},
    {"order", order::answer},
    {"sm", sm::answer},
    {"on_chip", on_chip::answer},
    {"atomics_relaxed", atomics::answer<cuda::memory_order_relaxed>, true},
    {"l1_message_only", l1::answer<interblock::message_only>, true},
};

std::string names() {
  std::string all;
  for (const question& each : questions) all += (all.empty() ? "" : ", ") + std::string{each.name};
  return all;
}

void run(const std::string& name) {
  bool found = false;
  for (const question& each : questions) {
    if (name.empty() ? each.races : name != each.name) continue;
    found = true;
    const std::string answer = each.answer(stream{});
    std::printf("%s: %s%s\n", each.name, answer.c_str(), each.races ? ", by luck: the kernel has a data race" : "");
  }
  if (!found) throw std::runtime_error("there is no question \"" + name + "\"; choose from " + names());
}

}  // namespace
}  // namespace example

int main(int argc, char** argv) {
  example::program program{"Answers common questions about blocks, each with a kernel whose result is checked."};
  std::string name;
  program.option("name", name, "One of " + example::names() + ". By default all but the last two, which race.");
  return program.run(argc, argv, [&] { example::run(name); });
}
