// Turns the plan of a streaming dataflow into the tables that its blocks read.
#pragma once

#include <interblock/graph/encode/slots.hpp>
#include <interblock/graph/format/stream_format.cuh>
#include <interblock/graph/plan/stream_plan.hpp>

namespace interblock::detail {

struct stream_program {
  std::vector<stream_task> tasks;
  std::vector<stream_input> inputs;
  std::vector<stream_strand> strands;
  std::vector<u32> readers;
  std::vector<u32> kept;
  std::vector<delayed_graph<>::edge> delayed;  // in the order of their initial values
  u64 ring_words = 0;
  usize pass_bytes = 0;
  u32 longest_burst = 1;
  u32 period = 1;
  double ramp = 0;
};

template <class = on_use>
class stream_encoder {
 public:
  stream_encoder(const graph& tasks, u32 most_strands, usize message_bytes, usize shared_bytes)
      : source_(tasks),
        plan_(source_, most_strands, static_cast<u32>(most_burst_bytes / std::max<usize>(message_bytes, 1))),
        message_bytes_(message_bytes),
        most_slots_(
            static_cast<u32>(std::min<usize>(shared_bytes / std::max<usize>(message_bytes, 1), most_stream_slots))),
        place_of_(source_.tasks()),
        direct_edge_(source_.tasks(), nobody),
        input_slot_(source_.tasks(), slot_map<>::none),
        output_slot_(source_.tasks()) {
    for (u32 place = 0; place < source_.tasks(); ++place) place_of_[order()[place]] = place;
  }

  stream_program run(bool has_initial_values) && {
    made_.ramp = plan_.ramp;
    made_.kept = source_.kept();
    // Messages that wait on chip must leave room for the others.
    for (u32 spare = spare_slots(); !place_messages(spare); spare /= 2) {
    }
    made_.longest_burst = plan_.longest_burst;
    while (made_.longest_burst > 1 && made_.longest_burst * made_.pass_bytes > most_burst_bytes)
      made_.longest_burst /= 2;
    made_.period = std::max(plan_.period, made_.longest_burst);
    place_rings();
    write_tasks(has_initial_values);
    write_strands();
    return std::move(made_);
  }

 private:
  using edge = delayed_graph<>::edge;

  static constexpr usize most_burst_bytes = usize{26} * 1024;  // so that an H100's SM has room for eight blocks

  [[nodiscard]] const std::vector<u32>& order() const { return plan_.strands.nodes; }
  [[nodiscard]] const edge& edge_at(u32 i) const { return source_.edges()[i]; }
  [[nodiscard]] bool is_direct(u32 i) const { return direct_edge_[edge_at(i).from] == i; }
  [[nodiscard]] u32 bytes_of(u32 slots) const { return static_cast<u32>(slots * message_bytes_); }

  [[nodiscard]] u32 spare_slots() const {
    return message_bytes_ == 0 ? nobody / 2
                               : slot_budget::for_messages(message_bytes_, most_slots_ * message_bytes_).held;
  }

  /// A task writes its output straight into the inputs of its first consumer in the same strand and pass, if there is
  /// room for those among the first `spare` slots. Returns whether all fit into shared memory.
  bool place_messages(u32 spare) {
    std::fill(direct_edge_.begin(), direct_edge_.end(), nobody);
    std::fill(input_slot_.begin(), input_slot_.end(), slot_map<>::none);
    for (auto task = order().rbegin(); task != order().rend(); ++task) {
      for (const u32 i : source_.inputs(*task)) {
        const edge& link = edge_at(i);
        if (plan_.age(link) == 0 && plan_.strand_of[link.from] == plan_.strand_of[link.to]) direct_edge_[link.from] = i;
      }
    }
    slot_map<> slots;
    for (u32 now = 0; now < source_.tasks(); ++now) {
      const u32 task = order()[now];
      const u32 inputs = source_.inputs(task).size();
      if (inputs >= most_slots_) {
        fail(errc::too_large, node_name(static_cast<task_id>(task)), " has ", inputs, " inputs of ", message_bytes_,
             " bytes, but in a streaming dataflow they and its output lie in shared memory, which holds ", most_slots_,
             " such messages");
      }
      if (message_bytes_ == 0) {
        input_slot_[task] = 0;
        continue;
      }
      if (input_slot_[task] == slot_map<>::none) input_slot_[task] = slots.take(inputs, now, now);
      if (const u32 i = direct_edge_[task]; i != nobody) {
        const node_range theirs = source_.inputs(edge_at(i).to);
        u32& run = input_slot_[edge_at(i).to];
        if (run == slot_map<>::none) run = slots.take(theirs.size(), now, place_of_[edge_at(i).to], spare);
        output_slot_[task] = run + static_cast<u32>(std::lower_bound(theirs.begin(), theirs.end(), i) - theirs.begin());
        if (run != slot_map<>::none) continue;
      }
      direct_edge_[task] = nobody;
      output_slot_[task] = slots.take(1, now, now);
    }
    made_.pass_bytes = round_up(slots.high_water() * message_bytes_, sizeof(u128));
    return slots.high_water() <= most_slots_;
  }

  /// A writer is less than three periods ahead of its readers.
  void place_rings() {
    rings_.resize(source_.tasks());
    for (u32 i = 0; i < source_.edges().size(); ++i) {
      u32& mask = rings_[edge_at(i).from].mask;
      const u32 slots = std::max(plan_.age(edge_at(i)) + 3 * made_.period, run_passes);
      while (!is_direct(i) && mask + 1 < slots) mask = 2 * mask + 1;
    }
    for (const u32 task : order()) {
      stream_ring& ring = rings_[task];
      ring.start = static_cast<u32>(made_.ring_words);
      made_.ring_words += ring.mask == 0 ? 0 : (u64{ring.mask} + 1) * words_for(message_bytes_);
    }
    if (made_.ring_words > nobody) {
      fail(errc::too_large, "the messages under way between blocks need ", made_.ring_words * sizeof(u128),
           " bytes, but the limit is 64 GB; shorten the delays or the messages");
    }
  }

  void write_tasks(bool has_initial_values) {
    for (const u32 task : order()) {
      const node_range inputs = source_.inputs(task);
      const auto first_input = static_cast<u32>(made_.inputs.size());
      u32 longest_delay = 0;
      u32 ring_inputs = 0;
      for (const bool direct : {false, true}) {
        for (u32 k = 0; k < inputs.size(); ++k) {
          if (is_direct(inputs.first[k]) != direct) continue;
          const edge& link = edge_at(inputs.first[k]);
          const bool has_initial = has_initial_values && link.delay != 0;
          made_.inputs.push_back({{rings_[link.from], plan_.age(link), input_slot_[task] + k},
                                  link.delay,
                                  has_initial ? static_cast<u32>(made_.delayed.size()) : nobody,
                                  link.from,
                                  plan_.strand_of[link.from]});
          if (has_initial) made_.delayed.push_back(link);
          ring_inputs += direct ? 0 : 1;
          longest_delay = std::max(longest_delay, link.delay);
        }
      }
      const stream_head head{task,
                             plan_.lag[task],
                             bytes_of(input_slot_[task]),
                             bytes_of(output_slot_[task]),
                             rings_[task],
                             inputs.size() << 16 | ring_inputs,
                             first_input};
      made_.tasks.push_back({head, plan_.shape.info(task).word, plan_.shape.info(task).kind, longest_delay, nobody});
    }
    for (u32 i = 0; i < made_.kept.size(); ++i) made_.tasks[place_of_[made_.kept[i]]].mailbox = i;
    made_.tasks.emplace_back();
  }

  void write_strands() {
    const node_lists readers = group_nodes(
        plan_.strands.size(), source_.edges().size(), [&](usize i) { return plan_.strand_of[edge_at(i).from]; },
        [&](usize i) { return plan_.strand_of[edge_at(i).to]; });
    const auto open_row = [&](u32 first_task) -> stream_strand& {
      return made_.strands.emplace_back(stream_strand{first_task, static_cast<u32>(made_.readers.size()), nobody, 0});
    };
    std::vector<u32> last_read(plan_.strands.size(), nobody);
    for (u32 strand = 0; strand < plan_.strands.size(); ++strand) {
      stream_strand& row = open_row(plan_.strands.starts[strand]);
      for (const u32 task : plan_.strands[strand]) {
        row.least_lag = std::min(row.least_lag, plan_.lag[task]);
        row.most_lag = std::max(row.most_lag, plan_.lag[task]);
      }
      for (const u32 reader : readers[strand]) {
        if (reader != strand && std::exchange(last_read[reader], strand) != strand) made_.readers.push_back(reader);
      }
    }
    open_row(source_.tasks());
  }

  delayed_graph<> source_;
  stream_plan<> plan_;
  usize message_bytes_;
  u32 most_slots_;
  // By task.
  std::vector<u32> place_of_;
  std::vector<u32> direct_edge_;
  std::vector<u32> input_slot_;
  std::vector<u32> output_slot_;
  std::vector<stream_ring> rings_;
  stream_program made_;
};

}  // namespace interblock::detail
