// Writes the instructions of a graph with arrays. graph/format/data_instructions.cuh has the format.
//
// The moves come from graph/encode/data_moves.hpp. This file adds the ordering edges. Each is a counter that starts a
// launch at zero: a task has one if another strand waits for it, and a join has one that all its members add to.
// In a graph that runs step after step, a link may lead into an earlier step, as graph/format/step_format.cuh says.
#pragma once

#include <interblock/graph/encode/data_moves.hpp>
#include <interblock/graph/encode/pages.hpp>
#include <interblock/graph/encode/program.hpp>

namespace interblock::detail {

/// A `program` of a graph with arrays. Its mailboxes have no fixed size, and its counters no marks.
struct data_program : program {
  large_vector<std::pair<u32, u32>> mailbox_starts;  // each mailbox's first word and its use, in rising order
  large_vector<std::pair<u32, u32>> counter_nodes;   // each counter and its node, likewise
  link cancels{};                                    // as in a `steps_view`
};

template <class = on_use>
class data_encoder {
 public:
  data_encoder(const planned& chosen, const schedule& cut, bool in_clusters)
      : shape_(chosen.shape),
        data_(*chosen.data),
        steps_(chosen.steps.get()),
        cut_(cut),
        moves_(chosen, cut, in_clusters),
        histories_(chosen.histories()) {
    if (steps_ != nullptr) {
      const std::vector<delayed_edge>& all = steps_->edges;
      delayed_into_ = sort_indices(shape_.nodes() + 1, all.size(),
                                   [&](usize i) { return all[i].orders ? shape_.node_of(all[i].to) : shape_.nodes(); });
    }
    place_counters();
    find_guarded_tasks();
  }

  data_program run() && {
    page_writer<> pages{estimate_lengths()};
    std::vector<std::vector<route>> routes;
    for (u32 strand = 0; strand < cut_.strands.size(); ++strand) {
      pages.start_strand(strand);
      moves_.start_strand(strand);
      for (const u32& node : cut_.strands[strand]) {
        prefetch_after(&node);
        write_node(pages, node, strand);
      }
      pages.end_strand();
      if (!moves_.routes.senders.nodes.empty()) routes.push_back(moves_.remote_routes);
    }
    made_.needs = {sizeof(u64), shape_.tasks(), {}, moves_.routes.mailbox_words};
    made_.needs.zeroed_bytes = counter_words() * sizeof(u32);
    if (const u32 join = cancel_join(); join != nobody) made_.cancels = await_of(join, 1);
    made_.first_page_words = pages.first_page_words;
    made_.words = std::move(pages.words);
    made_.mailbox_starts = std::move(moves_.routes.mailbox_senders);
    made_.mbarrier_senders = std::move(moves_.routes.senders);
    lay_out_shared_memory(made_, moves_.slot_bytes, pages.largest_page_words + page_slack / sizeof(u128), 0);
    write_pending_sends(made_, routes, cut_.cluster_blocks);
    return std::move(made_);
  }

 private:
  [[nodiscard]] node_range ordering_inputs(u32 node) const {
    const node_range all = shape_.inputs(node);
    return {all.first, all.last - (data_.staged == 0 ? 0 : data_.version_inputs[node])};
  }

  /// The ordering edges into `node` that have a delay, as indices into the edges of `steps_`.
  [[nodiscard]] node_range delayed_inputs(u32 node) const {
    return steps_ != nullptr ? delayed_into_[node] : node_range{};
  }
  [[nodiscard]] u32 cancel_join() const {
    return steps_ == nullptr || steps_->cancel_join < 0 ? nobody : shape_.node_of(steps_->cancel_join);
  }
  [[nodiscard]] usize counter_words() const { return round_up<usize>(next_counter_, line_words); }

  [[nodiscard]] link await_of(u32 node, u32 delay) const {
    return {counters_[node].word - delay * static_cast<u32>(counter_words()),
            shape_.is_join(node) ? counters_[node].count : 1};
  }

  /// Other joins and earlier steps do not add to a join's counter. So the join waits for those of its members in a
  /// hidden instruction, and then adds 1 for them all.
  [[nodiscard]] bool passes_on(u32 join) const {
    const node_range members = ordering_inputs(join);
    return delayed_inputs(join).size() != 0 ||
           std::any_of(members.begin(), members.end(), [&](u32 member) { return shape_.is_join(member); });
  }

  /// Whether `node` must poll a counter for its `input`. The tasks among a join's members add to the join's counter.
  [[nodiscard]] bool awaits(u32 node, u32 input) const {
    return shape_.is_join(input) || (!shape_.is_join(node) && cut_.strand_of[input] != cut_.strand_of[node]);
  }

  /// A join's counter has a line of its own, since all its members add to it while others poll.
  void place_counters() {
    counters_.resize(shape_.nodes());
    for (u32 node = 0; node < shape_.nodes(); ++node) {
      for (const u32 input : ordering_inputs(node)) {
        if (awaits(node, input)) counters_[input].word = 0;
      }
      for (const u32 edge : delayed_inputs(node)) counters_[shape_.node_of(steps_->edges[edge].from)].word = 0;
    }
    if (cancel_join() != nobody) counters_[cancel_join()].word = 0;
    large_vector<graph_edge> members;
    for (u32 node = 0; node < shape_.nodes(); ++node) {
      const bool is_join = shape_.is_join(node);
      if (counters_[node].word == nobody) continue;
      if (is_join) next_counter_ = round_up<u64>(next_counter_, line_words);
      if (next_counter_ >= nobody) fail(errc::too_large, "the graph's counters take more than 16 GB; split it");
      made_.counter_nodes.emplace_back(counters_[node].word = static_cast<u32>(next_counter_++), node);
      if (!is_join) continue;
      for (const u32 member : ordering_inputs(node)) {
        if (shape_.is_join(member)) continue;
        members.push_back({static_cast<task_id>(member), static_cast<task_id>(node)});
        ++counters_[node].count;
      }
      counters_[node].count += passes_on(node) ? 1 : 0;
    }
    joins_of_ = sort_into_lists(
        members.empty() ? 0 : shape_.tasks(), members.size(), [&](usize i) { return members[i].from; },
        [&](usize i) { return members[i].to; });
  }

  void find_guarded_tasks() {
    if (data_.cancelling.empty()) return;
    flags_.resize(shape_.nodes());
    for (const task_id task : data_.cancelling) flags_[task] = data_flag::may_cancel;
    for (const u32 node : walk_as_added(shape_)) {
      for (const u32 input : shape_.inputs(node)) flags_[node] |= flags_[input] != 0 ? u32{data_flag::guarded} : 0;
    }
  }

  [[nodiscard]] u32 operand_words(u32 task) const {
    const u32 operands = data_.use_starts[task + 1] - data_.use_starts[task];
    return operands + (histories_ == 0 ? 0 : divide_up<u32>(operands, sizeof(u128)));
  }

  /// Each strand's length in words, from which the size of the first pages is chosen. As a rule it is a little too
  /// high.
  [[nodiscard]] large_vector<u32> estimate_lengths() const {
    large_vector<u32> lengths(cut_.strands.size(), 1);
    for (u32 task = 0; task < shape_.tasks(); ++task) {
      u32 links = (counters_[task].word != nobody ? 1 : 0) + (joins_of_.size() == 0 ? 0 : joins_of_[task].size());
      for (const u32 input : ordering_inputs(task)) links += awaits(task, input) ? 1 : 0;
      links += delayed_inputs(task).size();
      for (u32 use = data_.use_starts[task]; data_.staged != 0 && use < data_.use_starts[task + 1]; ++use)
        links += moves_.estimate(use);
      lengths[cut_.strand_of[task]] += operands_at_ + operand_words(task) + (links + 1) / 2;
    }
    return lengths;
  }

  /// The nodes of a strand may lie far apart in every table. So this asks for the entries of later nodes, and for the
  /// lists that those of nearer ones lead to. GCC drops the call of a function that only prefetches, unless it is
  /// inlined.
  [[gnu::always_inline]] void prefetch_after(const u32* node) const {
    constexpr int near = 6;
    constexpr int far = 12;
    if (cut_.strands.nodes.data() + cut_.strands.nodes.size() - node <= far) return;
    if (const u32 later = node[far]; !shape_.is_join(later)) {
      shape_.prefetch(later);
      for (const void* entry :
           std::initializer_list<const void*>{&data_.use_starts[later], &counters_[later], &cut_.strand_of[later]})
        __builtin_prefetch(entry);
    }
    if (shape_.is_join(node[near])) return;
    __builtin_prefetch(shape_.inputs(node[near]).first);
    __builtin_prefetch(data_.uses.begin() + data_.use_starts[node[near]]);
    __builtin_prefetch(data_.uses.begin() + data_.use_starts[node[near] + 1]);
  }

  /// An instruction has room for only `max_links` awaits and signals, so any others go into hidden ones.
  void write_node(page_writer<>& pages, u32 node, u32 strand) {
    const bool is_task = !shape_.is_join(node);
    if (!is_task && counters_[node].word == nobody) return;
    for (const u32 input : ordering_inputs(node)) {
      if (awaits(node, input) && std::exchange(counters_[input].awaited_in, strand) != strand)
        awaits_.push_back(await_of(input, 0));
    }
    for (const u32 edge : delayed_inputs(node))
      awaits_.push_back(await_of(shape_.node_of(steps_->edges[edge].from), steps_->edges[edge].delay));
    if (is_task ? counters_[node].word != nobody : passes_on(node)) signals_.push_back({counters_[node].word, 0});
    if (is_task && joins_of_.size() != 0) {
      for (const u32 join : joins_of_[node]) signals_.push_back({counters_[join].word, 0});
    }

    while (awaits_.size() > max_links) write(pages, node, /*is_hidden=*/true, /*may_signal=*/false);
    if (is_task) write(pages, node, false, true);
    while (!signals_.empty()) write(pages, node, true, true);
  }

  /// Writes one instruction, and takes its awaits and signals off their lists.
  void write(page_writer<>& pages, u32 node, bool is_hidden, bool may_signal) {
    data_counts counts{};
    instruction head{static_cast<u32>(shape_.id_of(node)), 0, {control_word::hidden}, 0};
    u32 words = operands_at_;  // before the links
    if (!is_hidden) {
      moves_.collect(node);
      words += operand_words(node);
      counts.receives = static_cast<u16>(moves_.receives.size());
      counts.loads = static_cast<u16>(moves_.loads.size());
      counts.mbarriers = static_cast<u8>(moves_.mbarriers);
      counts.remote_sends = static_cast<u8>(moves_.remote_routes.size());
      head = {node, shape_.info(node).word, {task_flags(node)}, shape_.info(node).kind};
    }
    counts.awaits = static_cast<u8>(std::min<usize>(awaits_.size(), max_links));
    counts.signals = static_cast<u8>(may_signal ? std::min<usize>(signals_.size(), max_links) : 0);
    counts.links_at = static_cast<u16>(2 * words);
    head.control.bits |=
        flag_if(counts.awaits != 0, data_flag::awaits) | flag_if(counts.signals != 0, data_flag::signals);
    const u32 sends = head.control.bits >> 16;
    const u32 length = words + divide_up(counts.receives + counts.loads + counts.awaits + counts.signals + sends, 2U);
    const bool is_quick = !head.control.has((data_flag::gathers | data_flag::remote_inputs) & ~data_flag::receives) &&
                          counts.receives <= most_quick_receives;
    head.places |= (is_quick ? u32{counts.receives} << quick_receives_shift : 0) | length << 16;

    u128* out = pages.add(length);
    std::memcpy(out, &head, sizeof head);
    std::memcpy(out + 1, &counts, sizeof counts);
    if (!is_hidden) write_operands(node, out);
    u8* at = reinterpret_cast<u8*>(out + words);
    const auto take = [&](auto& list, usize count) {
      if (count != 0)
        std::memcpy(std::exchange(at, at + count * sizeof(link)), &*(list.end() - count), count * sizeof(link));
      list.resize(list.size() - count);
    };
    take(moves_.loads, counts.loads), take(awaits_, counts.awaits), take(signals_, counts.signals);
    std::reverse(moves_.sends.begin(), moves_.sends.end());
    std::reverse(moves_.receives.begin(), moves_.receives.end());
    at = reinterpret_cast<u8*>(out + length) - (counts.receives + sends) * sizeof(move);
    take(moves_.receives, counts.receives), take(moves_.sends, sends);
  }

  static u32 flag_if(bool holds, u32 flag) { return holds ? flag : 0; }

  /// For the task whose moves were collected last.
  [[nodiscard]] u32 task_flags(u32 task) const {
    const bool is_narrow =
        std::any_of(moves_.sends.begin(), moves_.sends.end(), [](move one) { return !one.is_wide(); });
    bool saves = false;
    for (u32 use = data_.use_starts[task]; histories_ != 0 && use < data_.use_starts[task + 1]; ++use)
      saves |= data_.uses[use].mode != use_mode::reads && history_byte(use) != 0;
    return static_cast<u32>(moves_.sends.size()) << 16 | (flags_.empty() ? 0U : flags_[task]) |
           flag_if(!moves_.receives.empty(), data_flag::receives) | flag_if(!moves_.loads.empty(), data_flag::loads) |
           flag_if(moves_.mbarriers != 0, data_flag::remote_input) |
           flag_if(moves_.mbarriers > 1, data_flag::more_remote_inputs) |
           flag_if(moves_.hands_on || (steps_ != nullptr && !moves_.sends.empty()), data_flag::hands_on) |
           flag_if(is_narrow, data_flag::narrow_sends) | flag_if(saves, data_flag::saves);
  }

  /// An operand's byte in a graph with histories.
  [[nodiscard]] u8 history_byte(u32 index) const {
    const data_use& use = data_.uses[index];
    if ((histories_ >> use.array & 1) == 0) return 0;
    return use.mode == use_mode::reads ? use.delay : steps_->is_last_writer[data_.first_naming(index)];
  }

  /// Sorts the operands by their keys, into an instruction that is zeroed.
  void write_operands(u32 task, u128* out) {
    const u32 first = data_.use_starts[task];
    const u32 end = data_.use_starts[task + 1];
    u8* starts = reinterpret_cast<u8*>(out) + operand_starts_at;
    for (u32 use = first; use < end; ++use) ++starts[operand_key(data_.uses[use].array, data_.uses[use].mode)];
    starts[0] += operands_at_;
    for (usize key = 0; key < data_.arrays.size() * use_modes; ++key) starts[key + 1] += starts[key];
    for (u32 use = end; use-- != first;) {
      const operand_place place = place_of(use);
      const u32 word = --starts[operand_key(data_.uses[use].array, data_.uses[use].mode)];
      std::memcpy(out + word, &place, sizeof place);
      if (histories_ != 0)
        reinterpret_cast<u8*>(out + operands_at_ + (end - first))[word - operands_at_] = history_byte(use);
    }
  }

  operand_place place_of(u32 index) {
    const data_use& use = data_.uses[index];
    const array_shape& shape = data_.arrays[use.array];
    if (!shape.is_matrix) {
      const u32 first = shape.element_at(use.first);
      return {first, shape.element_at(use.end()) - first, moves_.slot_of(data_.first_naming(index)), 1};
    }
    if (use.count != 1) return {0, shape.rows, 0, shape.columns};
    const u32 row = use.first / shape.grid_columns * shape.piece_rows;
    const u32 column = use.first % shape.grid_columns * shape.piece_columns;
    return {row, std::min(shape.piece_rows, shape.rows - row), column,
            std::min(shape.piece_columns, shape.columns - column)};
  }

  struct counter {
    u32 word = nobody;        // among the zeroed words, if any strand waits for the node
    u32 count = 0;            // at which a join is reached
    u32 awaited_in = nobody;  // the latest strand that has waited for it, and need not wait again
  };

  const topology& shape_;
  const data_plan& data_;
  const step_links* steps_;  // null for a single evaluation
  const schedule& cut_;
  data_moves<> moves_;
  u32 histories_;
  node_lists delayed_into_;
  u32 operands_at_ = operands_at(static_cast<u32>(data_.arrays.size()));
  large_vector<counter> counters_;  // by node
  u64 next_counter_ = first_data_counter;
  node_lists joins_of_;     // by task, or empty: the joins with a counter that it is a member of
  large_vector<u8> flags_;  // by node, or empty: the `data_flag`s about cancelling
  std::vector<link> awaits_, signals_;
  data_program made_;
};

}  // namespace interblock::detail
