// What the probe finds out.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace probe {

struct figure {
  std::string what;
  double value;
  std::string unit;
};

struct answer {
  std::string question;
  bool guaranteed;      // whether a program may rely on what was seen
  std::string promise;  // what CUDA does say
  std::vector<figure> figures;
};

/// One way between two SMs, in microseconds. It is symmetric, with 0 on the diagonal.
struct latency_map {
  std::vector<int> sms;
  std::vector<std::vector<double>> microseconds;
};

struct results {
  std::string device;
  std::vector<answer> answers;
  latency_map latencies;
};

answer blocks_that_fit();
answer start_order();
answer l1_hits();
answer stale_loads();
answer streams_on_one_sm();
/// Calls `progress` with the share that is done.
latency_map map_latencies(const std::function<void(double)>& progress);
answer hand_off_costs(const latency_map& map);

void print_tables(const results& found);
void print_json(const results& found);
void write_heat_map(const results& found, const std::string& path);

}  // namespace probe
