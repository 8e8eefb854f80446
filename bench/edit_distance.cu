// The edit distance of two related sequences of 100,000 letters. The peers launch the same tiles by anti-diagonal.
#include <edlib.h>

#include <random>

#include "common/overlapping.hpp"
#include "edit_distance/wavefront.cuh"
#include "harness.hpp"
#include "peer_launch.cuh"

namespace bench::edit_distance_cases {
namespace {

namespace ib = interblock;
using example::sequences;

class distance_workload : public workload {
 public:
  distance_workload() {
    constexpr int letters = 100'000;
    std::mt19937 random{3};
    const auto letter = [&] { return "ACGT"[random() % 4]; };
    std::string a(letters, 'A');
    std::string b;
    for (int set = 0; set < 2; ++set) {
      std::generate(a.begin(), a.end(), letter);
      b.clear();
      for (const char original : a) {  // one letter in ten is dropped, replaced or followed by another
        const auto change = random() % 30;
        if (change > 1) b += original;
        if (change == 1 || change == 2) b += letter();
      }
      b.resize(letters, 'A');
      sets_.emplace_back(a, b, stream);
    }
    const EdlibAlignResult result = edlibAlign(a.data(), letters, b.data(), letters, edlibDefaultAlignConfig());
    expected_ = result.editDistance;
    edlibFreeAlignResult(result);
    input = std::make_unique<sequences>(a, b, stream);
  }

  void load_inputs(bool second_set) override {
    const example::sequences_ref from = sets_[second_set ? 1 : 0].ref();
    const auto copy = [&](const void* to, const auto* source, std::size_t count) {
      example::must(
          cudaMemcpyAsync(const_cast<void*>(to), source, count * sizeof *source, cudaMemcpyDeviceToDevice, stream));
    };
    copy(input->ref().matches, from.matches, std::size_t{example::symbols} * example::lanes * input->bands());
    copy(input->ref().letters, from.letters, from.columns / 2);
    found = -1;
  }

  bool is_right() override { return found == expected_; }

  std::unique_ptr<sequences> input;
  long found = -1;

 private:
  std::vector<sequences> sets_;
  long expected_ = 0;
};

std::vector<setting> on_library(distance_workload& work) {
  constexpr int steps = example::short_tile;
  const auto flow = std::make_shared<example::tile_flow<steps>>(example::make_wavefront(*work.input, steps),
                                                                work.stream, example::overlapping());
  return {{std::to_string(flow->plan().strands()) + " strands",
           [flow, &work] {
             flow->launch(example::run_tiles<steps>, example::tile_threads, work.stream, work.input->ref());
           },
           [flow, &work] { work.found = work.input->distance(flow->results(work.stream)); }}};
}

/// `edges` has two for each band, used in turn. Block i takes the tile of band `first_band + i` on the diagonal.
template <int Steps>
__global__ void __launch_bounds__(example::lanes, 1)
    run_diagonal(example::sequences_ref input, example::tile_edges<Steps>* edges, int diagonal, int first_band,
                 chaining how) {
  const int band = first_band + static_cast<int>(blockIdx.x);
  const int place = band / 2;
  const int tile = diagonal - place;
  const bool has_left = tile > place * example::band_lag / Steps;
  const bool has_above = place > 0 && tile <= (place * example::band_lag + input.columns - 1) / Steps;
  example::tile_solver<Steps> solver{input};
  solver.prepare(band, tile);
  follow_previous_kernel(how);
  solver.solve(has_left ? &edges[2 * band + (tile + 1) % 2] : nullptr,
               has_above ? &edges[2 * (band - 2) + tile % 2] : nullptr, edges[2 * band + tile % 2]);
}

template <int Steps>
setting by_diagonal(distance_workload& work, chaining how) {
  using edges = example::tile_edges<Steps>;
  const sequences& input = *work.input;
  const auto store = std::make_shared<ib::buffer<edges>>(2 * input.bands(), work.stream);
  const auto enqueue = [&work, &input, store, how] {
    for (int diagonal = 0, first = 0, end = 0;; ++diagonal) {
      while (end < input.bands() && end / 2 + sequences::first_tile(end, Steps) <= diagonal) ++end;
      while (first < end && first / 2 + input.last_tile(first, Steps) < diagonal) ++first;
      if (first == input.bands()) break;
      launch_peer(run_diagonal<Steps>, end - first, example::lanes, how, work.stream, input.ref(), store->data(),
                  diagonal, first, how);
    }
  };
  const auto collect = [&work, &input, store] {
    const std::vector<edges> all = store->read(work.stream);
    std::vector<edges> ends(input.bands());
    for (int band = 0; band < input.bands(); ++band) ends[band] = all[2 * band + input.last_tile(band, Steps) % 2];
    work.found = input.distance(ends);
  };
  return {"tiles of " + std::to_string(Steps) + " steps" + label(how), enqueue, collect};
}

std::vector<setting> by_diagonal_tuned(distance_workload& work, std::initializer_list<chaining> ways) {
  std::vector<setting> settings;
  for (const chaining how : ways) {
    settings.insert(settings.end(),
                    {by_diagonal<192>(work, how), by_diagonal<256>(work, how), by_diagonal<384>(work, how)});
  }
  return settings;
}

}  // namespace

void register_all() {
  bench_case<distance_workload>{"edit_distance"}
      .variant("interblock", on_library)
      .variant("graph", [](distance_workload& work) { return by_diagonal_tuned(work, {chaining::plain}); })
      .variant("graph_pdl", [](distance_workload& work) {
        return by_diagonal_tuned(work, {chaining::pdl_early, chaining::pdl_late});
      });
}

}  // namespace bench::edit_distance_cases
