// interblock-probe: measures how the blocks of this GPU start, share L1 and hand over. docs/performance/probe.md has
// the methods.
#include <unistd.h>

#include <cstdio>
#include <fstream>

#include "answers.hpp"
#include "common/arguments.hpp"
#include "common/runtime.hpp"

namespace probe {
namespace {

/// A line on standard error, if that is a terminal.
class progress_line {
 public:
  progress_line() = default;
  progress_line(const progress_line&) = delete;
  progress_line& operator=(const progress_line&) = delete;
  ~progress_line() { show(""); }

  void show(const std::string& text) const {
    if (on_terminal_) std::fprintf(stderr, "\r\033[K%s", text.c_str());
  }

 private:
  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
};

results measure() {
  results found{example::device_name(), {}, {}};
  const progress_line line;
  const std::pair<const char*, answer (*)()> questions[] = {{"1/7 blocks that fit", blocks_that_fit},
                                                            {"2/7 start order", start_order},
                                                            {"3/7 hits in L1", l1_hits},
                                                            {"4/7 stale loads", stale_loads},
                                                            {"5/7 two streams", streams_on_one_sm}};
  for (const auto& [name, ask] : questions) {
    line.show(name);
    found.answers.push_back(ask());
  }
  found.latencies = map_latencies(
      [&](double done) { line.show("6/7 pairs of SMs: " + std::to_string(static_cast<int>(100 * done)) + "%"); });
  line.show("7/7 hand-offs");
  found.answers.push_back(hand_off_costs(found.latencies));
  return found;
}

void run(bool as_json, const std::string& picture) {
  example::must(cudaFree(nullptr));
  if (!std::ofstream{picture, std::ios::app}) throw std::runtime_error("cannot write " + picture);
  const results found = measure();
  as_json ? print_json(found) : print_tables(found);
  write_heat_map(found, picture);
  if (!as_json) std::printf("\nThe heat map of latencies between SMs is in %s\n", picture.c_str());
}

}  // namespace
}  // namespace probe

int main(int argc, char** argv) {
  example::program program{
      "Measures how this GPU's blocks start, share L1 and hand over, and says what CUDA guarantees."};
  bool as_json = false;
  std::string picture = "sm-latency.svg";
  program.flag("--json", as_json, "Print JSON in place of tables");
  program.option("--svg", picture, "Where the heat map goes; by default sm-latency.svg");
  return program.run(argc, argv, [&] { probe::run(as_json, picture); });
}
