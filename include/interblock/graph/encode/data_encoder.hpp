// Writes the instructions of a graph with arrays. graph/format/data_instructions.cuh has the format.
//
// The moves come from graph/encode/data_moves.hpp, and the links from graph/encode/data_counters.hpp.
#pragma once

#include <interblock/graph/encode/data_counters.hpp>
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
        counters_(chosen, cut),
        histories_(chosen.histories()) {
    find_guarded_tasks();
  }

  data_program run() && {
    std::vector<std::vector<route>> routes;
    for (u32 strand = 0; strand < cut_.strands.size(); ++strand) {
      pages_.start_strand(strand);
      moves_.start_strand(strand);
      for (const u32& node : cut_.strands[strand]) {
        prefetch_after(&node);
        write_node(node, strand);
      }
      pages_.end_strand();
      if (!moves_.routes.senders.nodes.empty()) routes.push_back(moves_.remote_routes);
    }
    data_program made;
    made.needs = {sizeof(u64), shape_.tasks(), {}, moves_.routes.mailbox_words};
    made.needs.zeroed_bytes = counters_.words() * sizeof(u32);
    made.cancels = counters_.cancels();
    made.counter_nodes = std::move(counters_.counter_nodes);
    made.first_page_words = pages_.first_page_words;
    made.words = std::move(pages_.words);
    made.mailbox_starts = std::move(moves_.routes.mailbox_senders);
    made.mbarrier_senders = std::move(moves_.routes.senders);
    lay_out_shared_memory(made, moves_.slot_bytes, pages_.largest_page_words + page_slack / sizeof(u128), 0);
    write_pending_sends(made, routes, cut_.cluster_blocks);
    return made;
  }

 private:
  /// The links of the node in hand that no instruction has yet.
  struct open_links {
    const link* first;
    u32 count;

    /// Takes as many as an instruction has room for.
    open_links take() {
      const u32 taken = std::min<u32>(count, max_links);
      return {first + (count -= taken), taken};
    }
  };

  void find_guarded_tasks() {
    if (data_.cancelling.empty()) return;
    flags_.resize(shape_.nodes());
    for (const task_id task : data_.cancelling) flags_[task] = data_flag::may_cancel;
    for (const u32 node : walk_as_added(shape_)) {
      for (const u32 input : shape_.inputs(node)) flags_[node] |= flags_[input] != 0 ? u32{data_flag::guarded} : 0;
    }
  }

  /// The words of a task's instruction before its links.
  [[nodiscard]] u32 words_before_links(u32 task) const {
    const u32 operands = data_.use_starts[task + 1] - data_.use_starts[task];
    return operands_at_ + operands + (histories_ == 0 ? 0 : divide_up<u32>(operands, sizeof(u128)));
  }

  /// Each strand's length in words, from which the size of the first pages is chosen. As a rule it is a little too
  /// high.
  [[nodiscard]] large_vector<u32> estimate_lengths() const {
    large_vector<u32> lengths(cut_.strands.size(), 1);
    for (u32 task = 0; task < shape_.tasks(); ++task) {
      u32 links = counters_.links_of(task);
      for (u32 use = data_.use_starts[task]; data_.staged != 0 && use < data_.use_starts[task + 1]; ++use)
        links += moves_.estimate(use);
      lengths[cut_.strand_of[task]] += words_before_links(task) + (links + 1) / 2;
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
    if (const u32 later = node[far]; !shape_.is_join(later))
      shape_.prefetch(later), counters_.prefetch(later), __builtin_prefetch(&data_.use_starts[later]);
    if (shape_.is_join(node[near])) return;
    __builtin_prefetch(shape_.inputs(node[near]).first);
    __builtin_prefetch(data_.uses.begin() + data_.use_starts[node[near]]);
    __builtin_prefetch(data_.uses.begin() + data_.use_starts[node[near] + 1]);
  }

  /// An instruction has room for only `max_links` awaits and signals, so any others go into hidden ones.
  void write_node(u32 node, u32 strand) {
    const bool is_task = !shape_.is_join(node);
    if (!is_task && !counters_.has_counter(node)) return;
    link* const first = links_.data();
    link* const middle = counters_.list_awaits(node, strand, first);
    open_links awaits{first, static_cast<u32>(middle - first)};
    open_links signals{middle, static_cast<u32>(counters_.list_signals(node, middle) - middle)};
    while (awaits.count > max_links) write_hidden(node, awaits.take(), {});
    if (is_task) write_task(node, awaits.take(), signals.take());
    while (signals.count != 0) write_hidden(node, awaits.take(), signals.take());
  }

  void write_hidden(u32 node, open_links awaits, open_links signals) {
    write({static_cast<u32>(shape_.id_of(node)), 0, {control_word::hidden}, 0}, {}, operands_at_, awaits, signals);
  }

  void write_task(u32 task, open_links awaits, open_links signals) {
    instruction head{task, shape_.info(task).word, {flags_.empty() ? 0U : flags_[task]}, shape_.info(task).kind};
    data_counts counts{};
    if (head.control.has(data_flag::may_cancel)) head.control.bits |= data_flag::slow_sends;
    if (histories_ != 0 && saves(task)) head.control.bits |= data_flag::slow_sends;
    if (data_.staged != 0) count_moves(task, head, counts);
    u128* out = write(head, counts, words_before_links(task), awaits, signals);
    write_operands(task, out);
    if (data_.staged != 0) write_moves(out);
  }

  /// Adds an instruction whose links start behind so many `words`. Leaves zeros for its operands and its moves.
  [[gnu::always_inline]] u128* write(instruction head, data_counts counts, u32 words, open_links awaits,
                                     open_links signals) {
    const u32 moves = counts.receives + counts.loads + (head.control.bits & data_flag::sends) / data_flag::one_send;
    const u32 length = words + divide_up(moves + awaits.count + signals.count, 2U);
    counts.links_at = static_cast<u16>(2 * words);
    counts.awaits = static_cast<u8>(awaits.count);
    counts.signals = static_cast<u8>(signals.count);
    head.control.bits |=
        flag_if(awaits.count != 0, data_flag::awaits) | flag_if(signals.count != 0, data_flag::signals);
    head.places |= length * u32{sizeof(u128)} << 16;

    u128* out = pages_.add(length);
    std::memcpy(out, &head, sizeof head);
    std::memcpy(out + 1, &counts, sizeof counts);
    u8* at = reinterpret_cast<u8*>(out + words) + counts.loads * sizeof(move);
    for (u32 i = 0; i < awaits.count; ++i) at = put(at, awaits.first[i]);
    for (u32 i = 0; i < signals.count; ++i) at = put(at, signals.first[i]);
    return out;
  }

  template <class Part>
  static u8* put(u8* at, const Part& part) {
    return std::memcpy(at, &part, sizeof part), at + sizeof part;
  }

  static u32 flag_if(bool holds, u32 flag) { return holds ? flag : 0; }

  /// Collects the task's moves, and notes them in the start of its instruction.
  void count_moves(u32 task, instruction& head, data_counts& counts) {
    moves_.collect(task);
    counts.receives = static_cast<u16>(moves_.receives.size());
    counts.loads = static_cast<u16>(moves_.loads.size());
    counts.mbarriers = static_cast<u8>(moves_.mbarriers);
    counts.remote_sends = static_cast<u8>(moves_.remote_routes.size());
    const auto has_narrow = [](const std::vector<move>& list) {
      return std::any_of(list.begin(), list.end(), [](move one) { return !one.is_wide(); });
    };
    head.control.bits |=
        (has_narrow(moves_.receives) ? data_flag::receives : std::min<u32>(counts.receives, data_flag::receives)) |
        static_cast<u32>(moves_.sends.size()) * data_flag::one_send | flag_if(!moves_.loads.empty(), data_flag::loads) |
        std::min<u32>(moves_.mbarriers * data_flag::remote_input, data_flag::remote_inputs) |
        flag_if(moves_.hands_on || (steps_ != nullptr && !moves_.sends.empty()), data_flag::hands_on) |
        flag_if(has_narrow(moves_.sends), data_flag::slow_sends);
  }

  /// Puts the moves that were collected last into their instruction.
  void write_moves(u128* out) const {
    instruction head;
    data_counts counts;
    std::memcpy(&head, out, sizeof head);
    std::memcpy(&counts, out + 1, sizeof counts);
    u8* at = reinterpret_cast<u8*>(out) + counts.links_at * sizeof(move);
    for (const move one : moves_.loads) at = put(at, one);
    at = reinterpret_cast<u8*>(out + instruction_length(head));
    for (const move one : moves_.sends) put(at -= sizeof one, one);
    for (const move one : moves_.receives) put(at -= sizeof one, one);
  }

  [[nodiscard]] bool saves(u32 task) const {
    for (u32 use = data_.use_starts[task]; use < data_.use_starts[task + 1]; ++use) {
      if (data_.uses[use].mode != use_mode::reads && history_byte(use) != 0) return true;
    }
    return false;
  }

  /// An operand's byte in a graph with histories.
  [[nodiscard]] u8 history_byte(u32 index) const {
    const data_use& use = data_.uses[index];
    if ((histories_ >> use.array & 1) == 0) return 0;
    return use.mode == use_mode::reads ? use.delay : steps_->is_last_writer[data_.first_naming(index)];
  }

  /// Sorts the operands by their keys, into an instruction that is zeroed. A store of a byte might change anything, so
  /// what the loops need of the encoder is read before them.
  void write_operands(u32 task, u128* out) {
    const data_use* const uses = data_.uses.begin();
    const array_shape* const arrays = data_.arrays.data();
    const u32 first = data_.use_starts[task];
    const u32 end = data_.use_starts[task + 1];
    u8* const starts = reinterpret_cast<u8*>(out) + operand_starts_at;
    u8* const histories = histories_ == 0 ? nullptr : reinterpret_cast<u8*>(out + operands_at_ + (end - first));
    const u32 keys = keys_;
    u32 word = operands_at_;
    for (u32 use = first; use < end; ++use) ++starts[operand_key(uses[use].array, uses[use].mode)];
    for (u32 key = 0; key <= keys; ++key) starts[key] = static_cast<u8>(word += starts[key]);
    for (u32 index = end; index-- != first;) {
      const data_use& use = uses[index];
      const array_shape& shape = arrays[use.array];
      word = --starts[operand_key(use.array, use.mode)];
      put(reinterpret_cast<u8*>(out + word),
          shape.is_matrix ? place_of_tile(shape, use) : place_of_slice(shape, index));
      if (histories != nullptr) histories[word - operands_at_] = history_byte(index);
    }
  }

  operand_place place_of_slice(const array_shape& shape, u32 index) {
    const data_use& use = data_.uses[index];
    const u32 first = shape.element_at(use.first);
    return {first, shape.element_at(use.end()) - first, moves_.slot_of(data_.first_naming(index)), 1};
  }

  static operand_place place_of_tile(const array_shape& shape, const data_use& use) {
    if (use.count != 1) return {0, shape.rows, 0, shape.columns};
    const u32 row = use.first / shape.grid_columns * shape.piece_rows;
    const u32 column = use.first % shape.grid_columns * shape.piece_columns;
    return {row, std::min(shape.piece_rows, shape.rows - row), column,
            std::min(shape.piece_columns, shape.columns - column)};
  }

  const topology& shape_;
  const data_plan& data_;
  const step_links* steps_;  // null for a single evaluation
  const schedule& cut_;
  data_moves<> moves_;
  data_counters<> counters_;
  u32 histories_;
  u32 keys_ = static_cast<u32>(data_.arrays.size()) * use_modes;
  u32 operands_at_ = operands_at(static_cast<u32>(data_.arrays.size()));
  std::vector<link> links_ = std::vector<link>(2 * usize{counters_.most_links()});  // of the node in hand
  page_writer<> pages_{estimate_lengths()};
  large_vector<u32> flags_;  // by node, or empty: the `data_flag`s about cancelling
};

}  // namespace interblock::detail
