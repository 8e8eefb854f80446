// Turns a plan into steps: decides where each message lies, and which ones leave the chip.
//
// A task writes its output straight into the inputs of its first consumer in the strand, and later consumers there copy
// it. A message gets a mailbox in device memory only if the host needs it, or another strand to which it is not pushed,
// or if no slot can hold it.
#pragma once

#include <interblock/core/detail/pieces.cuh>
#include <interblock/graph/encode/pages.hpp>
#include <interblock/graph/encode/program.hpp>
#include <interblock/graph/encode/slots.hpp>

namespace interblock::detail {

struct message_format {
  usize bytes;  // 0 where edges only order
  bool ordered;
  usize shared_bytes;  // the most that a block can have
  usize cache_bytes;   // of L2
};

template <class = on_use>
class encoder {
 public:
  /// Given the `portable` program of the same plan, it makes the one for bands. The two share their results' mailboxes.
  encoder(const planned& chosen, const message_format& format, const program* portable = nullptr)
      : shape_(chosen.shape),
        cut_(chosen.cut),
        format_(format),
        budget_(format.bytes == 0 ? slot_budget{} : slot_budget::for_messages(format.bytes, format.shared_bytes)),
        position_(shape_.nodes()),
        tasks_(shape_.tasks()),
        awaited_in_(shape_.joins(), nobody) {
    for (u32 i = 0; i < shape_.nodes(); ++i) position_[cut_.strands.nodes[i]] = i;
    out_.joins = join_table<>{chosen, position_};
    for (u32 task = 0; task < shape_.tasks(); ++task) {
      if (has_messages() && shape_.is_kept(task)) open_mailbox(task);
    }
    out_.results = static_cast<u32>(out_.senders.size());
    if (portable != nullptr) {
      out_.senders = portable->senders;
      pushes_ = push_table<>{shape_, cut_, {budget_.inputs, budget_.pushed, format.ordered}};
      out_.gates = pushes_.senders();
      out_.routes.resize(cut_.strands.size());
    }
    find_consumers();
    blanks_ = words_for(format.bytes) <= most_blanked_words && outgrows_cache();
  }

  program run() && {
    page_writer<> pages{estimate_lengths()};
    for (strand_ = 0; strand_ < cut_.strands.size(); ++strand_) {
      pages.start_strand(strand_);
      slots_.start_strand(pushes_.slots(strand_));
      held_limit_ = pushes_.slots(strand_) + budget_.held;
      strand_spill_ = out_.spilled_messages;
      now_ = cut_.strands.starts[strand_];
      if (!pushes_.empty() && strand_ % cut_.band == 0) encode_forwards(pages);
      if (blanks_) encode_blank(pages);
      for (const u32 node : cut_.strands[strand_]) {
        shape_.is_join(node) ? encode_join(node, pages) : encode_task(node, pages);
      }
      pages.end_strand();
    }
    out_.first_page_words = pages.first_page_words();
    out_.page_words = pages.largest_page_words();
    out_.slots = slots_.high_water();
    out_.words = std::move(pages).take();
    return std::move(out_);
  }

 private:
  static constexpr u8 no_slot = 0xFF;
  static constexpr u32 most_blanked_words = 256;  // of a strand; later ones would not stay in L2 until their turn

  struct task_state {
    u32 mailbox = nobody;
    u32 first_consumer = nobody;  // of those in its strand whose inputs lie on chip
    u32 held_until = 0;  // the position of the last of those; once encoded, of the last that finds it in a slot
    u8 input_slot = no_slot;
    u8 output_slot = 0;
    bool leaves_strand = false;
    bool feeds_spill = false;
    bool received = false;  // whether an earlier step fetched its inputs from other strands
  };

  [[nodiscard]] bool has_messages() const { return format_.bytes != 0; }

  [[nodiscard]] bool spills(u32 inputs) const { return has_messages() && inputs > budget_.inputs; }

  void open_mailbox(u32 task) {
    if (tasks_[task].mailbox != nobody) return;
    const usize words = words_for(format_.bytes);
    if ((out_.senders.size() + 1) * words > nobody) {
      fail(errc::too_large, "the messages that cross strands need more than 64 GB of mailboxes; split the graph");
    }
    tasks_[task].mailbox = static_cast<u32>(out_.senders.size() * words);
    out_.senders.push_back(task);
  }

  void find_consumers() {
    for (const std::vector<push_table<>::forward>& of_band : pushes_.forwards()) {
      for (const push_table<>::forward& message : of_band) tasks_[message.producer].leaves_strand = true;
    }
    for (const u32 node : cut_.strands.nodes) {
      if (shape_.is_join(node)) continue;
      const bool spilled = spills(shape_.messages(node));
      if (pushes_.of(node).gated != 0) tasks_[node].input_slot = pushes_.of(node).input_slot;
      u32 place = 0;
      for (const u32 input : shape_.inputs(node)) {
        if (shape_.is_join(input) || pushes_.is_pushed(node, place++)) continue;
        task_state& producer = tasks_[input];
        if (cut_.strand_of[input] != cut_.strand_of[node]) {
          producer.leaves_strand = true;
        } else if (spilled) {
          producer.feeds_spill = true;
        } else {
          if (producer.first_consumer == nobody) producer.first_consumer = node;
          producer.held_until = position_[node];
        }
      }
    }
  }

  /// L2 holds the tasks' own data too. On an H100, blanks start to pay when the mailboxes fill a quarter of it.
  [[nodiscard]] bool outgrows_cache() const {
    const usize sent = std::count_if(tasks_.begin(), tasks_.end(), [](const task_state& t) { return t.leaves_strand; });
    return sent * words_for(format_.bytes) * sizeof(u128) > format_.cache_bytes / 4;
  }

  /// Exact unless slots run out, tasks ride, a strand has nothing to blank, or a task has very many links.
  [[nodiscard]] std::vector<u32> estimate_lengths() {
    std::vector<u32> lengths(cut_.strands.size(), blanks_ ? 1 + instruction_words(true, 0) : 1);
    for (u32 task = 0; task < shape_.tasks(); ++task) {
      out_.joins.append_signals(task, signals_);
      auto links = static_cast<u32>(signals_.size());
      signals_.clear();
      u32 previous = nobody;
      u32 place = 0;
      for (const u32 input : shape_.inputs(task)) {
        const bool local = !shape_.is_join(input) && cut_.strand_of[input] == cut_.strand_of[task];
        const bool in_place = local && (!has_messages() || (tasks_[input].first_consumer == task && input != previous));
        const bool pushed = !shape_.is_join(input) && pushes_.is_pushed(task, place++);
        links += in_place || pushed ? 0 : 1;
        previous = input;
      }
      const bool sends =
          tasks_[task].leaves_strand || tasks_[task].mailbox != nobody || pushes_.of(task).routes[0].exists();
      lengths[cut_.strand_of[task]] += instruction_words(sends || links != 0, links);
    }
    for (u32 band = 0; band < pushes_.forwards().size(); ++band) {
      const auto count = static_cast<u32>(pushes_.forwards()[band].size());
      if (count != 0) lengths[usize{band} * cut_.band] += instruction_words(true, count);
    }
    return lengths;
  }

  /// An output stays put through the next task: its block may still be sending it when that task's inputs arrive.
  void place_output(u32 task, u32 next) {
    task_state& state = tasks_[task];
    u32 slot = slot_map<>::none;
    u32 reachable_until = next;
    if (const u32 consumer = state.first_consumer; consumer != nobody && hold_inputs(consumer)) {
      for_each_message(consumer, [&](u32 input, u32 place) { slot = input == task ? std::min(slot, place) : slot; });
    }
    if (slot == slot_map<>::none) slot = slots_.take(1, now_, next);
    if (slot < held_limit_) reachable_until = std::max(next, state.held_until);
    slots_.extend(slot, reachable_until);
    if (state.held_until > reachable_until) open_mailbox(task);
    state.held_until = reachable_until;
    state.output_slot = static_cast<u8>(slot);
  }

  /// The position of the strand's next task. Joins pass no barrier, so they do not count.
  [[nodiscard]] u32 next_task_position() const {
    u32 next = now_ + 1;
    while (next < cut_.strands.starts[strand_ + 1] && shape_.is_join(cut_.strands.nodes[next])) ++next;
    return next;
  }

  void await(u32 join) {
    const link counter = out_.joins.await(join);
    if (std::exchange(awaited_in_[join - shape_.tasks()], strand_) != strand_ && counter.to != 0) {
      awaits_.push_back(counter);
    }
  }

  /// Calls `visit(producer, slot)` for each of the task's messages that is not pushed.
  template <class Visit>
  void for_each_message(u32 task, Visit visit) const {
    u32 place = 0;
    for (const u32 input : shape_.inputs(task)) {
      if (shape_.is_join(input)) continue;
      if (!pushes_.is_pushed(task, place)) visit(input, tasks_[task].input_slot + place);
      ++place;
    }
  }

  void collect_inputs(u32 task, bool spilled) {
    for (const u32 input : shape_.inputs(task)) {
      if (shape_.is_join(input)) await(input);
    }
    for_each_message(task, [&](u32 input, u32 slot) {
      const task_state& producer = tasks_[input];
      if (cut_.strand_of[input] != strand_) {
        if (!tasks_[task].received) receives_.push_back({producer.mailbox, slot});
      } else if (has_messages() && (spilled || now_ > producer.held_until)) {
        receives_.push_back({producer.mailbox, slot});
      } else if (has_messages() && producer.output_slot != slot) {
        copies_.push_back({producer.output_slot, slot});
      }
    });
  }

  /// Reserves a task's input slots ahead of its turn, if the budget allows.
  bool hold_inputs(u32 task) {
    u8& region = tasks_[task].input_slot;
    if (region == no_slot) {
      region =
          static_cast<u8>(slots_.take(has_messages() ? shape_.messages(task) : 0, now_, position_[task], held_limit_));
    }
    return region != no_slot;
  }

  /// Adds the receives of the riders that follow, as far as there is room. They are all from lower strands, so waiting
  /// for them early cannot deadlock.
  void take_on_riders() {
    for (u32 at = now_ + 1; at < cut_.strands.starts[strand_ + 1] && cut_.is_rider(cut_.strands.nodes[at]); ++at) {
      const u32 rider = cut_.strands.nodes[at];
      const u32 inputs = shape_.messages(rider);
      if (spills(inputs) || receives_.size() + copies_.size() + inputs > max_links || !hold_inputs(rider)) return;
      for_each_message(rider, [&](u32 input, u32 slot) {
        if (cut_.strand_of[input] != strand_) receives_.push_back({tasks_[input].mailbox, slot});
      });
      tasks_[rider].received = true;
    }
  }

  void encode_task(u32 task, page_writer<>& pages) {
    task_state& state = tasks_[task];
    const task_info& info = shape_.info(task);
    const u32 inputs = has_messages() ? shape_.messages(task) : 0;
    const bool spilled = spills(inputs);
    if (has_messages()) place_output(task, next_task_position());
    if (state.input_slot == no_slot) state.input_slot = static_cast<u8>(slots_.take(spilled ? 0 : inputs, now_, now_));
    if (state.leaves_strand || state.feeds_spill) open_mailbox(task);
    collect_inputs(task, spilled);
    if (!spilled && !cut_.is_rider(task)) take_on_riders();
    out_.joins.append_signals(task, signals_);

    instruction head{task, info.word, {}, info.kind | u32{state.input_slot} << 16 | u32{state.output_slot} << 24};
    const operands extra{state.mailbox, {{strand_spill_, inputs}}, 0, 0, 0, 0};
    if (spilled) {
      if (inputs > nobody - strand_spill_) fail(errc::too_large, "the graph's wide tasks have over 2^32 inputs in all");
      out_.spilled_messages = std::max(out_.spilled_messages, strand_spill_ + inputs);
      head.control.bits |= control_word::overflows;
    } else {
      head.control.bits |= inputs << 16;
    }
    if (state.mailbox != nobody) head.control.bits |= control_word::sends;
    if (state.leaves_strand && format_.ordered) head.control.bits |= control_word::releases;

    // Only hidden steps receive into the spill area, and only a task's own step into shared memory.
    while (!receives_.empty() && (spilled || receives_.size() > max_links)) emit_hidden(task, extra, receives_, pages);
    while (receives_.size() + copies_.size() + awaits_.size() > max_links) emit_hidden(task, extra, awaits_, pages);
    const operands own = add_pushes(head, extra);
    emit(head, own, {&receives_, &copies_, &awaits_, &signals_}, pages);
    while (!signals_.empty()) emit_hidden(task, extra, signals_, pages);
    ++now_;
  }

  [[nodiscard]] operands add_pushes(instruction& head, operands extra) {
    const push_table<>::task_pushes mine = pushes_.of(head.id);
    if (mine.gated != 0) {
      head.control.bits |= control_word::remote_input;
      extra.more_mbarriers = static_cast<u8>(mine.gates() - 1);
      if (extra.more_mbarriers != 0) head.control.bits |= control_word::more_remote_inputs;
    }
    if (!mine.routes[0].exists()) return extra;
    std::memcpy(extra.routes, mine.routes, sizeof mine.routes);
    std::vector<route>& all = out_.routes[strand_];
    for (u32 i = 0; i < max_routes && mine.routes[i].exists(); ++i) {
      head.control.bits += control_word::one_remote_send;
      all.push_back(mine.routes[i]);
      extra.routes[i] = mine.routes[i].numbered(static_cast<u32>(all.size()));
    }
    return extra;
  }

  void encode_forwards(page_writer<>& pages) {
    for (const push_table<>::forward& message : pushes_.forwards()[strand_ / cut_.band]) {
      receives_.push_back({tasks_[message.producer].mailbox, message.way.bits});
      out_.routes[strand_].push_back(message.way);
    }
    instruction head = hidden_step(0);
    head.control.bits |= control_word::one_remote_send;
    if (!receives_.empty()) emit(head, {}, {&receives_}, pages);
  }

  /// Opens the first mailboxes from which other strands read, side by side. A report names the strand's first task.
  void encode_blank(page_writer<>& pages) {
    const auto words = static_cast<u32>(words_for(format_.bytes));
    instruction head{nobody, 0, {control_word::hidden | control_word::sends}, 0};
    operands extra{};
    for (const u32 node : cut_.strands[strand_]) {
      if (shape_.is_join(node)) continue;
      if (head.id == nobody) head.id = node;
      if (head.word + words > most_blanked_words) break;
      if (!tasks_[node].leaves_strand || tasks_[node].mailbox != nobody) continue;
      open_mailbox(node);
      if (head.word == 0) extra.mailbox = tasks_[node].mailbox;
      head.word += words;
    }
    if (head.word != 0) emit(head, extra, {}, pages);
  }

  /// Tasks wait on a join's counter themselves. Only a join that is a member of another needs a step.
  void encode_join(u32 join, page_writer<>& pages) {
    out_.joins.append_signals(join, signals_);
    if (!signals_.empty()) await(join);
    const auto id = static_cast<u32>(shape_.id_of(join));
    while (!signals_.empty()) emit(hidden_step(id), {}, {&awaits_, &signals_}, pages);
    ++now_;
  }

  static instruction hidden_step(u32 id) { return {id, 0, {control_word::hidden}, 0}; }

  void emit_hidden(u32 task, const operands& extra, std::vector<link>& source, page_writer<>& pages) {
    emit(hidden_step(task), extra, {&source}, pages);
  }

  /// Writes a step with as many links of `sources` as fit, and takes those off their lists.
  void emit(instruction head, operands extra, std::initializer_list<std::vector<link>*> sources, page_writer<>& pages) {
    links_.clear();
    for (std::vector<link>* source : sources) {
      const auto count = static_cast<u8>(std::min<usize>(source->size(), max_links - links_.size()));
      if (count == 0) continue;
      links_.insert(links_.end(), source->end() - count, source->end());
      source->resize(source->size() - count);
      if (source == &receives_) head.control.bits |= count;
      if (source == &copies_) extra.copies = count;
      if (source == &awaits_) extra.awaits = count;
      if (source == &signals_) extra.signals = count;
    }
    if (extra.copies != 0 || extra.awaits != 0) head.control.bits |= control_word::prepares;
    if (extra.signals != 0) head.control.bits |= control_word::signals;
    pages.add(head, extra, links_);
  }

  const topology& shape_;
  const schedule& cut_;
  message_format format_;
  slot_budget budget_;
  std::vector<u32> position_;  // by node
  std::vector<task_state> tasks_;
  std::vector<u32> awaited_in_;  // by join: the last strand that waited for it, which need not wait again
  push_table<> pushes_;
  bool blanks_ = false;
  slot_map<> slots_;
  program out_;

  u32 strand_ = 0;
  u32 now_ = 0;
  u32 held_limit_ = 0;
  u32 strand_spill_ = 0;  // a strand's wide tasks share one spill area
  std::vector<link> receives_, copies_, awaits_, signals_, links_;
};

}  // namespace interblock::detail
