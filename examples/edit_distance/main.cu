// The edit distance of two FASTA files. wavefront.cuh has the kernel and the graph, and tile.cuh the arithmetic.
#include <edlib.h>

#include <chrono>
#include <cstdio>

#include "common/arguments.hpp"
#include "common/runtime.hpp"
#include "fasta.hpp"
#include "wavefront.cuh"

namespace {

using example::sequences;

template <class Work>
double milliseconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

template <int Steps>
long run_wavefront(const sequences& input, cudaStream_t stream) {
  std::optional<example::tile_flow<Steps>> flow;
  const double planning = milliseconds([&] { flow.emplace(example::make_wavefront(input, Steps), stream); });
  long distance = 0;
  const double running = milliseconds([&] {
    flow->launch(example::run_tiles<Steps>, example::tile_threads, stream, input.ref());
    distance = input.distance(flow->results(stream));
  });
  std::fprintf(stderr, "interblock on %s: %.2f ms, after %.2f ms of planning\n", example::device_name().c_str(),
               running, planning);
  return distance;
}

long run_edlib(const std::string& a, const std::string& b) {
  EdlibAlignResult result{};
  const double time = milliseconds([&] {
    result = edlibAlign(a.data(), static_cast<int>(a.size()), b.data(), static_cast<int>(b.size()),
                        edlibDefaultAlignConfig());
  });
  std::fprintf(stderr, "edlib on one CPU core: %.2f ms\n", time);
  edlibFreeAlignResult(result);
  return result.editDistance;
}

void run(const std::string& first_path, const std::string& second_path) {
  const std::string a = example::read_fasta(first_path, sequences::max_letters);
  const std::string b = example::read_fasta(second_path, sequences::max_letters);
  const example::stream stream;
  const sequences input{a, b, stream};

  constexpr long most_short_tiles = 250'000;
  const bool small = long{input.bands()} * (input.last_tile(0, example::short_tile) + 2) <= most_short_tiles;
  const long distance =
      small ? run_wavefront<example::short_tile>(input, stream) : run_wavefront<example::long_tile>(input, stream);
  if (const long expected = run_edlib(a, b); distance != expected) {
    throw std::runtime_error("found " + std::to_string(distance) + ", but edlib finds " + std::to_string(expected));
  }
  std::printf("distance: %ld\n", distance);
}

}  // namespace

int main(int argc, char** argv) {
  example::program program{
      "Prints the global edit distance of two sequences, ignoring case. Times go to standard error."};
  std::string first;
  std::string second;
  program.file("A", first, "A FASTA file with one sequence of at most 4,194,304 letters");
  program.file("B", second, "Another");
  return program.run(argc, argv, [&] { run(first, second); });
}
