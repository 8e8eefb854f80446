// The last stage of the encoder: writes the instructions of each strand, and completes the program.
//
// For each task in turn, graph/encode/slots.hpp places the messages and graph/encode/links.hpp lists the links. This
// file packs the result into the task's instruction. An instruction has room for only `max_links` links, so any others
// go into hidden instructions before or after it. graph/encode/pages.hpp lays the instructions out in memory.
#pragma once

#include <interblock/graph/encode/links.hpp>
#include <interblock/graph/encode/pages.hpp>

namespace interblock::detail {

template <class = on_use>
class encoder {
 public:
  /// Makes the *portable* program, which runs on any grid. Given that program of the same plan, it makes the program
  /// for a launch in implicit clusters instead.
  encoder(const planned& chosen, const message_shape& message, device_limits device, const program* portable = nullptr)
      : places_(chosen, message, device.shared_bytes, portable),
        warms_(words_for(message.bytes) <= most_warmed_words && outgrows_cache(device.cache_bytes)),
        routes_(places_.stores.senders.size()) {}

  program run() && {
    for (u32 strand = 0; strand < cut_.strands.size(); ++strand) {
      pages_.start_strand(strand);
      places_.start_strand(strand);
      overflow_start_ = overflow_end_;
      write_relay(strand);
      if (warms_) write_warming(strand);
      for (u32 now = cut_.strands.starts[strand]; now < cut_.strands.starts[strand + 1]; ++now) {
        const u32 node = cut_.strands.nodes[now];
        shape_.is_join(node) ? write_join(node, strand) : write_task(node, strand, now);
      }
      pages_.end_strand();
    }
    made_.needs = {message_.bytes, shape_.tasks(), std::move(places_.kept), places_.mailbox_senders.size()};
    made_.needs.overflow_bytes = overflow_end_ * message_.bytes;
    made_.needs.zeroed_bytes = links_.joins.bytes();
    made_.first_page_words = pages_.first_page_words;
    made_.words = std::move(pages_.words);
    made_.joins = std::move(links_.joins);
    made_.mailbox_senders = std::move(places_.mailbox_senders);
    made_.mbarrier_senders = std::move(places_.stores.senders);
    lay_out_shared_memory(made_, places_.slots.size() * message_.bytes, pages_.largest_page_words,
                          alignment_slack(message_.alignment));
    write_pending_sends(made_, routes_, cut_.cluster_blocks);
    return std::move(made_);
  }

 private:
  // In each strand. The mailboxes of later tasks would not stay in L2 until those tasks send.
  static constexpr u32 most_warmed_words = 256;

  /// Whether the mailboxes are too many to stay in L2 from launch to launch. L2 holds the tasks' own data too, and on
  /// an H100 warming starts to pay when the mailboxes fill a quarter of it.
  [[nodiscard]] bool outgrows_cache(usize cache_bytes) const {
    const auto is_sent = [](const output_place& output) { return output.leaves_strand; };
    const usize sent = std::count_if(places_.outputs.begin(), places_.outputs.end(), is_sent);
    return sent * words_for(message_.bytes) * sizeof(u128) > cache_bytes / 4;
  }

  /// Each strand's length in words, from which the size of the first pages is chosen. The estimate is exact unless
  /// slots run out, tasks are batched, a strand has nothing to warm, or a task has very many links.
  [[nodiscard]] large_vector<u32> estimate_lengths() const {
    large_vector<u32> lengths(cut_.strands.size(), warms_ ? 1 + instruction_words(true, 0) : 1);
    for (u32 task = 0; task < shape_.tasks(); ++task) {
      const output_place& output = places_.outputs[task];
      const bool sends = output.leaves_strand || output.mailbox != nobody || places_.stores.of_task(task).sends != 0;
      const u32 links = links_.estimate(task);
      lengths[cut_.strand_of[task]] += instruction_words(sends || links != 0, links);
    }
    for (u32 strand = 0; strand < cut_.strands.size(); ++strand) {
      const auto relayed = static_cast<u32>(places_.stores.of_strand(strand).relayed.size());
      if (relayed != 0) lengths[strand] += instruction_words(true, relayed);
    }
    return lengths;
  }

  void write_task(u32 task, u32 strand, u32 now) {
    places_.place(task, now);
    links_.collect_task(task, strand, now);
    const output_place& output = places_.outputs[task];
    const stored_task& info = shape_.info(task);
    const u32 inputs = places_.inputs_of(task);
    const bool overflows = inputs > places_.budget.inputs;

    instruction head{task, info.word, {}, info.kind | places_.slots.first_input[task] << 16 | u32{output.slot} << 24};
    const operands extra{output.mailbox, {{overflow_start_, inputs}}, 0, 0, 0, 0};
    if (overflows) {
      if (inputs > nobody - overflow_start_) fail(errc::too_large, "the graph has over 2^32 overflow inputs in all");
      overflow_end_ = std::max(overflow_end_, overflow_start_ + inputs);
    }
    head.control.bits = overflows ? u32{control_word::overflows} : inputs << 16;
    if (output.mailbox != nobody) head.control.bits |= control_word::sends;
    if (output.leaves_strand && message_.ordered) head.control.bits |= control_word::releases;

    // Only hidden instructions receive into the overflow area, and only a task's own instruction into shared memory.
    while (links_.receives.size() > (overflows ? 0 : max_links)) write(hidden(task), extra, {&links_.receives});
    const usize moves = links_.receives.size() + links_.copies.size();
    while (moves + links_.awaits.size() > max_links) write(hidden(task), extra, {&links_.awaits});
    const operands own = add_remote_stores(head, extra, strand);
    write(head, own, {&links_.receives, &links_.copies, &links_.awaits, &links_.signals});
    while (!links_.signals.empty()) write(hidden(task), extra, {&links_.signals});
  }

  /// Adds a task's mbarriers and routes to its instruction, and returns the operands with them. A block numbers its
  /// sends in order, so that it can tell which are still pending if it leaves early.
  [[nodiscard]] operands add_remote_stores(instruction& head, operands extra, u32 strand) {
    const remote_store_table<>::task_stores own = places_.stores.of_task(head.id);
    if (own.remote_inputs != 0) {
      extra.more_mbarriers = static_cast<u8>(own.mbarriers() - 1);
      head.control.bits |= control_word::remote_input;
      if (extra.more_mbarriers != 0) head.control.bits |= control_word::more_remote_inputs;
    }
    if (own.sends != 0) std::memcpy(extra.routes, own.routes, sizeof own.routes);  // they replace the overflow area
    for (u32 i = 0; i < own.sends; ++i) {
      head.control.bits += control_word::one_remote_send;
      routes_[strand].push_back(own.routes[i]);
      extra.routes[i] = own.routes[i].numbered(static_cast<u32>(routes_[strand].size()));
    }
    return extra;
  }

  void write_join(u32 join, u32 strand) {
    links_.collect_join(join, strand);
    const auto id = static_cast<u32>(shape_.id_of(join));
    while (!links_.signals.empty()) write(hidden(id), {}, {&links_.awaits, &links_.signals});
  }

  /// A relay block has a single instruction. Each of its receives names a mailbox, and the route on which to pass that
  /// message on.
  void write_relay(u32 strand) {
    for (const auto& [producer, way] : places_.stores.of_strand(strand).relayed) {
      links_.receives.push_back({places_.outputs[producer].mailbox, way.bits});
      routes_[strand].push_back(way);
    }
    if (!links_.receives.empty()) write(hidden(0, control_word::one_remote_send), {}, {&links_.receives});
  }

  /// A poll of a mailbox that is not in L2 would go to DRAM. So a strand starts with an instruction that warms its
  /// first mailboxes in L2. This opens the first mailboxes that other strands read, so that they lie side by side. The
  /// instruction has the id of the strand's first task, for a report to name.
  void write_warming(u32 strand) {
    const auto words = static_cast<u32>(words_for(message_.bytes));
    instruction head = hidden(nobody, control_word::sends);
    operands extra{};
    for (const u32 node : cut_.strands[strand]) {
      if (shape_.is_join(node)) continue;
      if (head.id == nobody) head.id = node;
      if (head.word + words > most_warmed_words) break;
      if (!places_.outputs[node].leaves_strand || places_.outputs[node].mailbox != nobody) continue;
      places_.open_mailbox(node);
      if (head.word == 0) extra.mailbox = places_.outputs[node].mailbox;
      head.word += words;
    }
    if (head.word != 0) write(head, extra, {});
  }

  static instruction hidden(u32 id, u32 flags = 0) { return {id, 0, {control_word::hidden | flags}, 0}; }

  /// Writes an instruction with as many links of `sources` as fit, and takes those links off their lists.
  void write(instruction head, operands extra, std::initializer_list<std::vector<link>*> sources) {
    taken_.clear();
    for (std::vector<link>* source : sources) {
      const auto count = static_cast<u8>(std::min<usize>(source->size(), max_links - taken_.size()));
      if (count == 0) continue;
      taken_.insert(taken_.end(), source->end() - count, source->end());
      source->resize(source->size() - count);
      if (source == &links_.receives) head.control.bits |= count;
      if (source == &links_.copies) extra.copies = count;
      if (source == &links_.awaits) extra.awaits = count;
      if (source == &links_.signals) extra.signals = count;
    }
    if (extra.copies != 0 || extra.awaits != 0) head.control.bits |= control_word::prepares;
    if (extra.signals != 0) head.control.bits |= control_word::signals;
    pages_.add(head, extra, taken_);
  }

  message_places<> places_;
  const topology& shape_ = places_.shape;
  const schedule& cut_ = places_.cut;
  const message_shape& message_ = places_.message;
  link_lists<> links_{places_};
  bool warms_;  // whether strands start by warming their mailboxes in L2
  page_writer<> pages_{estimate_lengths()};
  std::vector<std::vector<route>> routes_;  // by strand, in the order of sending; empty without clusters
  std::vector<link> taken_;                 // the links of the instruction in hand
  // In messages. A strand runs one task at a time, so all its tasks with overflow inputs share one overflow area.
  u32 overflow_start_ = 0;
  u32 overflow_end_ = 0;
  program made_;
};

}  // namespace interblock::detail
