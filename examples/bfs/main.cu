// Searches a matrix's graph breadth first from its first row, in one launch. search.cuh has the kernel.
#include <cstdio>

#include "common/arguments.hpp"
#include "search.cuh"

namespace {

void run(const std::string& path) {
  const example::sparse_pattern pattern = example::read_pattern(path);
  const example::stream stream;
  const example::searcher searcher{pattern, stream};
  searcher.enqueue(stream);
  int reached = 0;
  unsigned greatest = 0;
  unsigned long long sum = 0;
  for (const unsigned depth : searcher.depths(stream)) {
    if (depth == example::unreached) continue;
    ++reached;
    greatest = std::max(greatest, depth);
    sum += depth;
  }
  std::printf("reached: %d\ngreatest depth: %u\nsum of depths: %llu\n", reached, greatest, sum);
}

}  // namespace

int main(int argc, char** argv) {
  example::program program{"Searches the graph of a sparse matrix breadth first, from its first row."};
  std::string path;
  program.file("matrix", path, "A square matrix in Matrix Market format: row i has an edge to each of its columns");
  return program.run(argc, argv, [&] { run(path); });
}
