// Registers, tunes, times and checks the variants of a benchmark case.
#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <limits>
#include <map>

#include "common/runtime.hpp"

namespace bench {

/// One way to run a variant. A peer offers several, and the fastest is timed.
struct setting {
  std::string label;
  std::function<void()> enqueue;          // one evaluation, into the case's stream
  std::function<void()> collect = [] {};  // after the stream has ended: throws on a fault
  bool captured = true;
  benchmark::UserCounters counters = {};  // reported beside the time
  std::function<void()> choose = [] {};   // tells the workload that this setting is to run next
};

/// The data of a case, with two sets of inputs, so that a result left over from an earlier launch shows.
class workload {
 public:
  workload() = default;
  workload(const workload&) = delete;
  workload& operator=(const workload&) = delete;
  virtual ~workload() = default;

  /// Also wipes the outputs.
  virtual void load_inputs(bool second_set) = 0;
  /// Not timed. For a case whose evaluations use up their input, or that has several trials.
  virtual void before_batch() {}
  /// Enqueues a kernel that comes before each evaluation, if `has_prelude`. Its own time is taken off.
  virtual void prelude() {}
  /// Whether the outputs are those of the second set.
  [[nodiscard]] virtual bool is_right() = 0;

  example::stream stream;
  int steps = 1;   // in an evaluation; the time of one is reported
  int trials = 1;  // batches, whose median is reported
  bool has_prelude = false;
};

namespace internal {

/// Evaluations back to back, for about two milliseconds.
struct batch {
  batch(const setting& how, workload& data) {
    constexpr double wanted_microseconds = 2000;
    how.choose();
    const std::function<void()> once = [&data, enqueue = how.enqueue] { data.prelude(), enqueue(); };
    const double one = example::median_microseconds(data.stream, once, 1);
    evaluations = static_cast<int>(std::clamp(wanted_microseconds / one, 2.0, 200.0));
    const auto repeated = [&](const std::function<void()>& enqueue, bool captured) {
      const std::function<void()> all = [count = evaluations, enqueue] {
        for (int i = 0; i < count; ++i) enqueue();
      };
      return captured ? example::captured{data.stream, all} : all;
    };
    run = repeated(once, how.captured);
    if (data.has_prelude) preludes = example::median_microseconds(data.stream, repeated([&] { data.prelude(); }, true));
  }

  /// The time of one evaluation, given that of `run`.
  [[nodiscard]] double each(double microseconds) const { return (microseconds - preludes) / evaluations; }

  int evaluations;
  double preludes = 0;  // microseconds
  std::function<void()> run;
};

struct prepared {
  setting how;
  batch timed;
};

/// Only the case in hand holds device memory.
struct current_case {
  std::string name;
  std::unique_ptr<workload> data;
  std::map<std::string, prepared> variants;
};

inline current_case& current() {
  static current_case state;
  return state;
}

inline prepared fastest(const std::vector<setting>& settings, workload& data) {
  const setting* best = &settings.at(0);
  double best_time = std::numeric_limits<double>::infinity();
  for (const setting& how : settings) {
    const batch trial{how, data};
    const double time = trial.each(example::median_microseconds(data.stream, trial.run, 3));
    if (time < best_time) std::tie(best, best_time) = std::pair{&how, time};
  }
  return {*best, batch{*best, data}};
}

inline void measure(benchmark::State& state, workload& data, const prepared& variant) {
  data.load_inputs(false);
  variant.timed.run();
  while (state.KeepRunning()) {
    std::vector<double> times(data.trials);
    for (double& time : times) {
      data.before_batch();
      time = example::microseconds(data.stream, variant.timed.run);
    }
    state.SetIterationTime(1e-6 * variant.timed.each(example::median(times)) / data.steps);
  }
  data.load_inputs(true);
  data.prelude();
  variant.how.enqueue();
  variant.how.collect();
  if (!data.is_right()) state.SkipWithError("wrong result");
  state.counters = variant.how.counters;
  state.SetLabel(variant.how.label);
}

}  // namespace internal

/// Frees the device memory of the last case, which must happen before the CUDA runtime shuts down.
inline void release() {
  internal::current().variants.clear();
  internal::current().data.reset();
}

template <class Workload>
class bench_case {
 public:
  template <class... Args>
  explicit bench_case(std::string name, const Args&... args)
      : name_(std::move(name)), make_([=] { return std::make_unique<Workload>(args...); }) {}

  const bench_case& variant(const std::string& name,
                            const std::function<std::vector<setting>(Workload&)>& settings) const {
    const auto body = [self = *this, name, settings](benchmark::State& state) {
      try {
        internal::current_case& now = internal::current();
        if (now.name != self.name_ || !now.data) {
          release();
          now.data = self.make_();
          now.name = self.name_;
        }
        if (now.variants.count(name) == 0) {
          now.variants.clear();
          now.data->load_inputs(false);
          now.variants.emplace(name, internal::fastest(settings(static_cast<Workload&>(*now.data)), *now.data));
        }
        internal::measure(state, *now.data, now.variants.at(name));
      } catch (const std::exception& error) {
        state.SkipWithError(error.what());
      }
    };
    benchmark::RegisterBenchmark((name_ + "/" + name).c_str(), body)
        ->UseManualTime()
        ->Iterations(10)
        ->Unit(benchmark::kMicrosecond);
    return *this;
  }

 private:
  std::string name_;
  std::function<std::unique_ptr<Workload>()> make_;
};

}  // namespace bench
