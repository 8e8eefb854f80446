// Turns the plan of a streaming dataflow into the tables that its blocks read.
// graph/format/stream_format.cuh has their format.
//
// An edge is *direct* if its producer writes straight into the input slots of its consumer, which costs nothing. That
// is possible for one edge of each producer, if both tasks run in the same strand and the same pass. Every other edge
// goes through the producer's ring in device memory. The encoder first places the messages in slots, which settles the
// direct edges, then sizes the rings for the other edges, and writes the tables.
#pragma once

#include <interblock/graph/encode/program.hpp>
#include <interblock/graph/encode/slot_map.hpp>
#include <interblock/graph/format/stream_format.cuh>
#include <interblock/graph/plan/stream_plan.hpp>

namespace interblock::detail {

/// The tables of a streaming dataflow, on the host. `stream_view` explains them.
struct stream_program {
  flow_needs needs;
  std::vector<stream_task> tasks;
  std::vector<stream_input> inputs;
  std::vector<stream_strand> strands;
  large_vector<u32> readers;
  large_vector<graph_edge> delayed;  // the edges that have initial values, in the order of those values
  stream_view view{};                // with the longest burst, but without the steps and the addresses on the device
  double path_time = 0;              // for `burst_for`
};

template <class = on_use>
class stream_encoder {
 public:
  /// Plans the graph. `shared_bytes` is what a block has for its slots.
  stream_encoder(const graph& tasks, u32 most_strands, const message_shape& message, usize shared_bytes)
      : message_(message),
        plan_(tasks, most_strands, messages_in(most_burst_bytes)),
        most_slots_(std::min(messages_in(shared_bytes), most_stream_slots)) {}

  stream_program run(bool has_initial_values) && {
    // Messages that wait in shared memory must leave room for the others, so their budget shrinks until all fit.
    u32 held = slot_budget::for_messages(message_.bytes, most_slots_ * message_.bytes).held;
    for (; !place_messages(held); held /= 2) slots_ = slot_map<>{plan_.cut};
    stream_view& view = made_.view;
    view.strands = plan_.cut.strands.size();
    view.pass_bytes = round_up<u32>(bytes_of(slots_.size()), sizeof(u128));
    // Each pass of a burst has slots of its own, and only now is their size known.
    view.burst = plan_.longest_burst;
    while (view.burst > 1 && view.burst * view.pass_bytes > most_burst_bytes) view.burst /= 2;
    view.period = std::max(plan_.period, view.burst);
    view.shared_bytes = static_cast<u32>(alignment_slack(message_.alignment)) + view.burst * view.pass_bytes;
    made_.path_time = plan_.path_time;
    const usize zeroed_bytes = progress_bytes(view.strands) + place_rings();
    const large_vector<u32>& kept = plan_.shape.kept();
    made_.needs = {message_.bytes, plan_.shape.tasks(), kept, kept.size(), 0, zeroed_bytes, view.shared_bytes, true};
    for (const u32 task : order()) write_task(task, has_initial_values);
    for (u32 i = 0; i < kept.size(); ++i) made_.tasks[slots_.position[kept[i]]].mailbox = i;
    made_.tasks.emplace_back();  // a block without tasks reads this one
    write_strands();
    return std::move(made_);
  }

 private:
  static constexpr usize most_burst_bytes = usize{26} * 1024;  // so that an H100's SM has room for eight blocks

  /// The places of one task's output.
  struct stream_output {
    u32 direct_edge = nobody;
    u32 input_index = 0;  // of that edge, among the inputs of its consumer
    u32 slot = 0;
    stream_ring ring{};
  };

  [[nodiscard]] const large_vector<u32>& order() const { return plan_.cut.strands.nodes; }
  [[nodiscard]] bool is_direct(u32 edge) const { return outputs_[edges_[edge].from].direct_edge == edge; }
  [[nodiscard]] u32 bytes_of(u32 slots) const { return static_cast<u32>(slots * message_.bytes); }
  [[nodiscard]] u32 messages_in(usize bytes) const { return bytes / std::max<usize>(message_.bytes, 1); }
  [[nodiscard]] u32 slots_for(u32 task) const { return message_.bytes == 0 ? 0 : inputs_[task].size(); }

  /// Makes each task's edge to its first consumer in the same strand and pass direct, if that consumer's inputs have
  /// room among the first `held` slots. Returns whether all messages fit into shared memory. The first loop goes
  /// backwards, so that a task's first consumer is the last to be noted.
  bool place_messages(u32 held) {
    outputs_.assign(order().size(), {});
    for (auto task = order().rbegin(); task != order().rend(); ++task) {
      for (u32 k = 0; k < inputs_[*task].size(); ++k) {
        const u32 edge = inputs_[*task].first[k];
        if (plan_.age(edge) == 0 && plan_.is_local(edge)) outputs_[edges_[edge].from] = {edge, k};
      }
    }
    for (u32 now = 0; now < order().size(); ++now) {
      const u32 task = order()[now];
      if (inputs_[task].size() >= most_slots_) {
        fail(errc::too_large, "task ", task, " has ", inputs_[task].size(), " inputs of ", message_.bytes,
             " bytes, but in a streaming dataflow they and its output lie in shared memory, which holds ", most_slots_,
             " such messages");
      }
      slots_.reserve_inputs(task, slots_for(task), now);
      stream_output& output = outputs_[task];
      const u32 consumer = output.direct_edge == nobody ? nobody : static_cast<u32>(edges_[output.direct_edge].to);
      const bool in_place = consumer != nobody && slots_.reserve_inputs(consumer, slots_for(consumer), now, held);
      output.slot = in_place ? slots_.first_input[consumer] + output.input_index : slots_.take(1, now, now);
      if (!in_place) output.direct_edge = nobody;
    }
    return slots_.size() <= most_slots_;
  }

  /// Gives a ring to each task that has an edge that is not direct, and returns the bytes of all rings. A writer is
  /// less than three periods ahead of its readers, so a ring needs that many slots beyond the age of its oldest edge.
  usize place_rings() {
    for (u32 i = 0; i < edges_.size(); ++i) {
      u32& mask = outputs_[edges_[i].from].ring.mask;
      const u32 slots = std::max(plan_.age(i) + 3 * made_.view.period, chunk_passes);
      while (!is_direct(i) && mask + 1 < slots) mask = 2 * mask + 1;
    }
    u64 words = 0;
    for (const u32 task : order()) {
      stream_ring& ring = outputs_[task].ring;
      ring.start = static_cast<u32>(words);
      words += ring.mask == 0 ? 0 : (u64{ring.mask} + 1) * words_for(message_.bytes);
    }
    if (words > nobody) {
      fail(errc::too_large, "the messages under way between blocks need ", words * sizeof(u128),
           " bytes, but the limit is 64 GB; shorten the delays or the messages");
    }
    return words * sizeof(u128);
  }

  /// Appends the task's row, and the rows of its inputs: first those that come through rings, and then the direct ones.
  void write_task(u32 task, bool has_initial_values) {
    const node_range inputs = inputs_[task];
    const u32 first_slot = slots_.first_input[task];
    stream_task row{{}, plan_.shape.info(task).word, plan_.shape.info(task).kind, 0, nobody};
    const auto first = static_cast<u32>(made_.inputs.size());
    u32 counts = inputs.size() << 16;
    for (const bool direct : {false, true}) {
      for (u32 k = 0; k < inputs.size(); ++k) {
        const u32 edge = inputs.first[k];
        if (is_direct(edge) != direct) continue;
        const auto from = static_cast<u32>(edges_[edge].from);
        const u32 steps = plan_.source.delays[edge];
        const u32 initial = has_initial_values && steps != 0 ? static_cast<u32>(made_.delayed.size()) : nobody;
        const stream_link source{outputs_[from].ring, plan_.age(edge), first_slot + k};
        made_.inputs.push_back({source, steps, initial, from, plan_.cut.strand_of[from]});
        if (initial != nobody) made_.delayed.push_back(edges_[edge]);
        if (!direct) ++counts;
        row.longest_delay = std::max(row.longest_delay, steps);
      }
    }
    const stream_output& output = outputs_[task];
    row.head = {task, plan_.lag[task], bytes_of(first_slot), bytes_of(output.slot), output.ring, counts, first};
    made_.tasks.push_back(row);
  }

  /// Appends a row for each strand, and one more that ends the last. A strand's readers are the other strands that take
  /// any of its outputs, each listed once.
  void write_strands() {
    const schedule& cut = plan_.cut;
    const node_lists readers = sort_into_lists(
        cut.strands.size(), edges_.size(), [&](usize i) { return cut.strand_of[edges_[i].from]; },
        [&](usize i) { return cut.strand_of[edges_[i].to]; });
    large_vector<u32> listed_for(cut.strands.size(), nobody);  // by reader: the last strand that has listed it
    for (u32 strand = 0; strand < cut.strands.size(); ++strand) {
      stream_strand row{cut.strands.starts[strand], static_cast<u32>(made_.readers.size()), nobody, 0};
      for (const u32 task : cut.strands[strand]) {
        row.least_lag = std::min(row.least_lag, plan_.lag[task]);
        row.most_lag = std::max(row.most_lag, plan_.lag[task]);
      }
      for (const u32 reader : readers[strand]) {
        if (reader != strand && std::exchange(listed_for[reader], strand) != strand) made_.readers.push_back(reader);
      }
      made_.strands.push_back(row);
    }
    made_.strands.push_back({plan_.shape.tasks(), static_cast<u32>(made_.readers.size()), nobody, 0});
  }

  message_shape message_;
  stream_plan<> plan_;
  const large_vector<graph_edge>& edges_ = plan_.edges;
  const node_lists& inputs_ = plan_.source.inputs;
  u32 most_slots_;  // for one pass
  slot_map<> slots_{plan_.cut};
  std::vector<stream_output> outputs_;  // by task
  stream_program made_;
};

}  // namespace interblock::detail
