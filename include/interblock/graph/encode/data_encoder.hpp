// Writes the instructions of a graph with arrays. graph/format/data_instructions.cuh has the format.
//
// The operands come from graph/encode/data_operands.hpp, the moves from graph/encode/data_moves.hpp, and the links from
// graph/encode/data_counters.hpp.
#pragma once

#include <cstddef>

#include <interblock/graph/encode/data_counters.hpp>
#include <interblock/graph/encode/data_moves.hpp>
#include <interblock/graph/encode/data_operands.hpp>
#include <interblock/graph/encode/pages.hpp>
#include <interblock/graph/encode/program.hpp>

namespace interblock::detail {

/// A `program` of a graph with arrays. Its mailboxes have no fixed size, and its counters no marks.
struct data_program : program {
  large_vector<std::pair<u32, u32>> mailbox_starts;  // each mailbox's first word and its use, in rising order
  large_vector<std::pair<u32, u32>> counter_nodes;   // each counter and its node, likewise
  link cancels{};                                    // as in a `steps_view`
  u32 longest_age = 0;                               // in passes, of a version in a mailbox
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
        histories_(chosen.histories()),
        is_drawn_(!chosen.steps && &cut == &chosen.cut) {
    find_guarded_tasks();
  }

  data_program run() && {
    std::vector<std::vector<route>> routes;
    const bool has_small_pages = is_drawn_ && pages_.first_page_words <= warp_threads;
    for (u32 strand = 0; strand < cut_.strands.size(); ++strand) {
      pages_.start_strand(strand);
      latest_ = nullptr;
      moves_.start_strand(strand);
      for (const u32& node : cut_.strands[strand]) {
        prefetch_after(&node);
        write_node(node, strand);
      }
      end_strand(/*is_small=*/has_small_pages && pages_.is_in_first_page());
      if (!moves_.routes.senders.nodes.empty()) routes.push_back(moves_.remote_routes);
    }
    data_program made;
    made.needs = {sizeof(u64), shape_.tasks(), {}, moves_.routes.mailbox_words};
    made.needs.zeroed_bytes = counters_.words() * sizeof(u32);
    made.cancels = counters_.cancels();
    made.longest_age = moves_.longest_age;
    made.counter_nodes = std::move(counters_.counter_nodes);
    made.first_page_words = pages_.first_page_words;
    made.words = std::move(pages_.words);
    made.mailbox_starts = std::move(moves_.routes.mailbox_senders);
    made.mbarrier_senders = std::move(moves_.routes.senders);
    const u32 page_words = std::max(pages_.largest_page_words, has_small_pages ? 2 * made.first_page_words : 0);
    lay_out_shared_memory(made, usize{moves_.slot_bytes} * cut_.burst, page_words + page_slack / sizeof(u128), 0);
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

  /// How many moves an instruction has on either side of its awaits and signals.
  struct move_room {
    u32 before;
    u32 behind;
  };

  void find_guarded_tasks() {
    if (data_.cancelling.empty()) return;
    flags_.resize(shape_.nodes());
    for (const task_id task : data_.cancelling) flags_[task] = data_flag::may_cancel;
    for (const u32 node : walk_as_added(shape_)) {
      for (const u32 input : shape_.inputs(node)) flags_[node] |= flags_[input] != 0 ? u32{data_flag::guarded} : 0;
    }
  }

  /// The words before the links in the instruction of a task with so many `operands`.
  [[nodiscard]] u32 words_before_links(u32 operands) const {
    return operands_at_ + operands + (histories_ == 0 ? 0 : divide_up<u32>(operands, sizeof(u128)));
  }

  /// Each strand's length in words, from which the size of the first pages is chosen. As a rule it is a little too
  /// high.
  [[nodiscard]] large_vector<u32> estimate_lengths() const {
    large_vector<u32> lengths(cut_.strands.size(), 1);
    const bool is_staged = data_.staged != 0;
    for (u32 task = 0; task < shape_.tasks(); ++task) {
      const stored_task& info = shape_.info(task);
      u32 links = counters_.links_of(task);
      for (u32 use = info.first_use; is_staged && use < info.end_use(); ++use) links += moves_.estimate(use);
      lengths[cut_.strand_of[task]] += words_before_links(info.operands) + (links + 1) / 2;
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
    if (const u32 later = node[far]; !shape_.is_join(later)) shape_.prefetch(later), counters_.prefetch(later);
    if (shape_.is_join(node[near])) return;
    const stored_task& task = shape_.info(node[near]);
    prefetch_ends(data_.uses.begin() + task.first_use, data_.uses.begin() + task.end_use());
    prefetch_ends(shape_.inputs(node[near]).first, shape_.inputs(node[near]).last);
  }

  template <class Item>
  [[gnu::always_inline]] static void prefetch_ends(const Item* first, const Item* end) {
    if (first != end) __builtin_prefetch(first), __builtin_prefetch(end - 1);
  }

  [[gnu::always_inline]] void write_node(u32 node, u32 strand) {
    const bool is_task = !shape_.is_join(node);
    if (!is_task && !counters_.has_counter(node)) return;
    link* const first = links_.data();
    link* const middle = counters_.list_awaits(node, strand, first);
    open_links awaits{first, static_cast<u32>(middle - first)};
    open_links signals{middle, static_cast<u32>(counters_.list_signals(node, middle) - middle)};
    if (is_task && awaits.count + signals.count <= max_links) return write_task(node, awaits, signals);
    write_in_parts(node, awaits, signals);
  }

  /// An instruction has room for only `max_links` awaits and signals, so any others go into hidden ones.
  [[gnu::noinline]] void write_in_parts(u32 node, open_links awaits, open_links signals) {
    while (awaits.count > max_links) write_hidden(node, awaits.take(), {});
    if (!shape_.is_join(node)) write_task(node, awaits.take(), signals.take());
    while (signals.count != 0) write_hidden(node, awaits.take(), signals.take());
  }

  /// At the end of a small strand, the flag `signals` takes the runner off its shortest way through `publish`, to where
  /// it draws the next strand.
  void end_strand(bool is_small) {
    if (!is_small || latest_ == nullptr) return pages_.end_strand();
    instruction head;
    std::memcpy(&head, latest_, sizeof head);
    put(latest_, offsetof(instruction, control), head.control.bits | data_flag::signals | data_flag::ends_small_strand);
    pages_.end_strand(data_flag::ends_small_strand);
  }

  void write_hidden(u32 node, open_links awaits, open_links signals) {
    write({static_cast<u32>(shape_.id_of(node)), 0, {control_word::hidden}, 0}, operands_at_, {}, awaits, signals);
  }

  [[gnu::always_inline]] void write_task(u32 task, open_links awaits, open_links signals) {
    const stored_task& info = shape_.info(task);
    const move_room moves = data_.staged != 0 ? collect_moves(task) : move_room{};
    u128* const out =
        write({task, info.word, {0}, info.kind}, words_before_links(info.operands), moves, awaits, signals);
    operands_.write(data_.uses.begin() + info.first_use, info.operands, out);
    if (has_more_) write_more(task, out);
  }

  /// Completes a task's instruction in a graph that cancels, has histories, or stages some array.
  [[gnu::noinline]] void write_more(u32 task, u128* out) {
    instruction head;
    std::memcpy(&head, out, sizeof head);
    if (!flags_.empty()) head.control.bits |= flags_[task];
    const bool saves = histories_ != 0 && write_history_bytes(task, out);
    if (saves || head.control.has(data_flag::may_cancel)) head.control.bits |= data_flag::slow_sends;
    if (data_.staged != 0) {
      write_slots(task, out);
      write_moves(out, words_before_links(shape_.info(task).operands), instruction_length(head));
      head.control.bits |= flags_of_moves();
    }
    put(out, offsetof(instruction, control), head.control);
    put(out + 1, offsetof(data_counts, lag), static_cast<u16>(cut_.lag_of(task)));
  }

  /// Adds an instruction whose links start behind so many `words`. Leaves zeros for its operands and its moves.
  [[gnu::always_inline]] u128* write(instruction head, u32 words, move_room moves, open_links awaits,
                                     open_links signals) {
    const u32 length = words + divide_up(moves.before + awaits.count + signals.count + moves.behind, 2U);
    head.control.bits |=
        flag_if(awaits.count != 0, data_flag::awaits) | flag_if(signals.count != 0, data_flag::signals);
    head.places |= length * u32{sizeof(u128)} << 16;

    u128* out = latest_ = pages_.add(length);
    std::memcpy(out, &head, sizeof head);
    put(out + 1, offsetof(data_counts, links_at), static_cast<u16>(2 * words));
    put(out + 1, offsetof(data_counts, awaits), static_cast<u8>(awaits.count));
    put(out + 1, offsetof(data_counts, signals), static_cast<u8>(signals.count));
    usize at = moves.before * sizeof(move);
    for (u32 i = 0; i < awaits.count; ++i) at = put(out + words, at, awaits.first[i]);
    for (u32 i = 0; i < signals.count; ++i) at = put(out + words, at, signals.first[i]);
    return out;
  }

  /// Stores a `part` so many bytes behind a `word`, and returns the offset of its end. An instruction is written part
  /// by part, since a CPU stalls when it copies a word whose parts it has only just stored.
  template <class Part>
  static usize put(u128* word, usize offset, const Part& part) {
    return std::memcpy(reinterpret_cast<u8*>(word) + offset, &part, sizeof part), offset + sizeof part;
  }

  static u32 flag_if(bool holds, u32 flag) { return holds ? flag : 0; }

  move_room collect_moves(u32 task) {
    moves_.collect(task);
    return {static_cast<u32>(moves_.loads.size()), static_cast<u32>(moves_.receives.size() + moves_.sends.size())};
  }

  /// The `data_flag`s for the moves that were collected last.
  [[nodiscard]] u32 flags_of_moves() const {
    const auto receives = static_cast<u32>(moves_.receives.size());
    const auto has_narrow = [](const std::vector<move>& list) {
      return std::any_of(list.begin(), list.end(), [](move one) { return !one.is_wide(); });
    };
    // In steps, the slots that a task sends from may be the next to be filled. A burst seldom sends to a home.
    const bool sends_in_steps =
        steps_ != nullptr && !moves_.sends.empty() && (cut_.burst == 1 || moves_.sends.front().to() != move::home);
    return (has_narrow(moves_.receives) ? data_flag::receives : std::min<u32>(receives, data_flag::receives)) |
           static_cast<u32>(moves_.sends.size()) * data_flag::one_send |
           flag_if(!moves_.loads.empty(), data_flag::loads) |
           std::min<u32>(moves_.mbarriers * data_flag::remote_input, data_flag::remote_inputs) |
           flag_if(moves_.hands_on || sends_in_steps, data_flag::hands_on) |
           flag_if(has_narrow(moves_.sends), data_flag::slow_sends);
  }

  /// Puts those moves into their instruction of `length` words, whose links start behind so many `words`.
  void write_moves(u128* out, u32 words, u32 length) const {
    put(out + 1, offsetof(data_counts, receives), static_cast<u16>(moves_.receives.size()));
    put(out + 1, offsetof(data_counts, loads), static_cast<u16>(moves_.loads.size()));
    put(out + 1, offsetof(data_counts, mbarriers), static_cast<u8>(moves_.mbarriers));
    put(out + 1, offsetof(data_counts, remote_sends), static_cast<u8>(moves_.remote_routes.size()));
    usize at = words * sizeof(u128);
    for (const move one : moves_.loads) at = put(out, at, one);
    at = length * sizeof(u128);
    for (const move one : moves_.sends) put(out, at -= sizeof one, one);
    for (const move one : moves_.receives) put(out, at -= sizeof one, one);
  }

  /// Tells each staged operand its slot.
  void write_slots(u32 task, u128* out) {
    const u32 first = shape_.info(task).first_use;
    for (u32 use = shape_.info(task).end_use(); use-- != first;) {
      if (!data_.is_staged(data_.uses[use])) continue;
      put(out + operands_.word_of(use - first), offsetof(operand_place, column),
          moves_.slot_of(data_.first_naming(use)));
    }
  }

  /// An operand's byte in a graph with histories.
  [[nodiscard]] u8 history_byte(u32 index) const {
    const data_use& use = data_.uses[index];
    if ((histories_ >> use.array & 1) == 0) return 0;
    return use.mode == use_mode::reads ? use.delay : steps_->is_last_writer[data_.first_naming(index)];
  }

  /// Returns whether the task copies some operand into its array's history.
  bool write_history_bytes(u32 task, u128* out) const {
    const u32 first = shape_.info(task).first_use;
    const u32 count = shape_.info(task).operands;
    bool saves = false;
    for (u32 i = 0; i < count; ++i) {
      const u8 byte = history_byte(first + i);
      put(out + operands_at_ + count, operands_.word_of(i) - operands_at_, byte);
      saves |= byte != 0 && data_.uses[first + i].mode != use_mode::reads;
    }
    return saves;
  }

  const topology& shape_;
  const data_plan& data_;
  const step_links* steps_;  // null for a single evaluation
  const schedule& cut_;
  data_moves<> moves_;
  data_counters<> counters_;
  u32 histories_;
  bool is_drawn_;  // whether blocks may draw the strands by tickets
  bool has_more_ = !data_.cancelling.empty() || histories_ != 0 || data_.staged != 0;  // for `write_more`
  data_operands<> operands_{data_};
  u32 operands_at_ = operands_at(static_cast<u32>(data_.arrays.size()));
  std::vector<link> links_ = std::vector<link>(2 * usize{counters_.most_links()});  // of the node in hand
  page_writer<> pages_{estimate_lengths()};
  u128* latest_ = nullptr;   // the instruction that the strand in hand ends with so far
  large_vector<u32> flags_;  // by node, or empty: the `data_flag`s about cancelling
};

}  // namespace interblock::detail
