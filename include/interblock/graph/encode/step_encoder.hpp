// Sizes the rings of a graph with arrays that runs step after step. graph/format/step_format.cuh has the format.
#pragma once

#include <interblock/graph/encode/data_encoder.hpp>
#include <interblock/graph/format/step_format.cuh>

namespace interblock::detail {

struct step_program : data_program {
  steps_view view{};  // with no address, and no number of steps
  array_histories histories = {};
  std::vector<initial_version> initial = {};
};

/// A copy in a history starts at the same distance from a multiple of 16 bytes as its home does, and so does each of
/// its lines. That takes some room, but keeps every operand as well aligned as it is at home.
inline usize history_alignment(const array_shape& shape) { return std::max<usize>(shape.alignment, cache_line); }
inline usize history_copy_bytes(const array_shape& shape) {
  const usize padding = shape.is_matrix ? 15 * usize{std::max(shape.rows, shape.columns)} : 0;
  return round_up((usize{shape.rows} * shape.columns + padding) * shape.element_bytes + 16, history_alignment(shape));
}

/// Fills in each history but for its start and its leading dimension, which follow those of the home. Returns the bytes
/// that they take together.
template <class = on_use>
usize describe_histories(const planned& chosen, const steps_view& view, array_histories& histories) {
  usize bytes = 0;
  for (u32 a = 0; a < chosen.data->arrays.size(); ++a) {
    if ((view.histories >> a & 1) == 0) continue;
    const array_shape& shape = chosen.data->arrays[a];
    array_history& history = histories[a];
    history.bytes = history_copy_bytes(shape);
    history.rows = shape.rows;
    history.columns = shape.columns;
    history.element_bytes = static_cast<u32>(shape.element_bytes);
    history.is_matrix = shape.is_matrix ? 1 : 0;
    history.depth = 2 * view.period + chosen.steps->read_delays[a];
    // No step copies a piece that no task writes, so every copy must start with it.
    history.initial_copies =
        (chosen.steps->partly_written >> a & 1) != 0 ? history.depth : chosen.steps->read_delays[a];
    bytes += history.bytes * history.depth + history_alignment(shape);
  }
  return bytes;
}

/// Tells each first page's jump, and an instruction that is alone in its strand, where the next page of a batch starts.
template <class = on_use>
void link_first_pages(program& made, u32 strands) {
  for (u32 strand = 0; strand < strands; ++strand) {
    u128* page = &made.words[usize{strand} * made.first_page_words];
    instruction first, last;
    std::memcpy(&first, page, sizeof first);
    u32 at = 0;
    for (last = first; !last.control.has(control_word::jumps); std::memcpy(&last, page + at, sizeof last))
      at += instruction_length(last);
    if (last.word == 0 && at == instruction_length(first)) first.control.bits |= data_flag::fills_page;
    std::memcpy(page, &first, sizeof first);
    last.places = made.first_page_words - at;
    std::memcpy(page + at, &last, sizeof last);
  }
}

/// Long periods let the steps overlap, and make the wait at their ends rare. But the rings should stay in L2. So they
/// take at most `ring_bytes`, unless even a period of one burst needs more.
template <class = on_use>
step_program encode_steps(const planned& chosen, const schedule& cut, usize ring_bytes) {
  constexpr u32 least_wanted_period = 8;
  constexpr u32 longest_period = 256;
  const data_plan& data = *chosen.data;
  const step_links& links = *chosen.steps;
  step_program made{data_encoder<>{chosen, cut, false}.run()};
  steps_view& view = made.view;

  const usize set_bytes = made.needs.mailboxes * sizeof(u128) + made.needs.zeroed_bytes;
  usize copy_bytes = 0;
  usize delayed_bytes = 0;  // what the histories take beside their two periods
  view.histories = chosen.histories();
  for (u32 a = 0; a < data.arrays.size(); ++a) {
    if ((view.histories >> a & 1) == 0) continue;
    copy_bytes += history_copy_bytes(data.arrays[a]);
    delayed_bytes += links.read_delays[a] * history_copy_bytes(data.arrays[a]) + history_alignment(data.arrays[a]);
  }
  view.longest_delay = links.longest_delay;
  view.burst = cut.burst;
  view.pass_bytes = made.slot_bytes / cut.burst;
  view.most_lag = cut.lags.empty() ? 0 : *std::max_element(cut.lags.begin(), cut.lags.end());
  const u32 furthest = round_up(std::max(links.longest_delay, made.longest_age), cut.burst);
  const usize for_periods = ring_bytes - std::min(ring_bytes, delayed_bytes + furthest * set_bytes);
  const u32 most_bursts = cut.burst == 1 ? std::clamp(chosen.steps_in_flight, least_wanted_period, longest_period) : 4;
  const usize burst_bytes = cut.burst * (set_bytes + copy_bytes);
  view.period = cut.burst * static_cast<u32>(std::clamp<usize>(for_periods / (2 * burst_bytes), 1, most_bursts));
  view.depth = 2 * view.period + furthest;
  const usize ring_words = std::max(made.needs.mailboxes, made.needs.zeroed_bytes / sizeof(u32)) * view.depth;
  if (cut.burst == 1 && ring_words > INT32_MAX - cache_line * 2) {  // `encode_bursts` has a lower limit
    fail(errc::too_large, "with a delay of ", links.longest_delay,
         " the graph needs over 2^31 words for its data or its counters; shorten the delay, or split the graph");
  }
  view.mailbox_words = static_cast<u32>(made.needs.mailboxes);
  view.counter_words = static_cast<u32>(made.needs.zeroed_bytes / sizeof(u32));
  view.tasks = chosen.shape.tasks();
  view.cancels = made.cancels;
  made.needs.mailboxes *= view.depth;
  made.needs.zeroed_bytes = made.needs.zeroed_bytes * view.depth + (period_counters + 1) * cache_line;
  made.needs.overflow_bytes = describe_histories(chosen, view, made.histories);
  made.needs.residency = true;

  link_first_pages(made, cut.strands.size());
  const u32 first_words = made.first_page_words;
  // Large operands make for long instructions. Where a block has many of those, a batch should still hold a good part.
  const bool has_many = cut.strands.size() / 4 > chosen.blocks;
  // The slots of a burst leave little room.
  const u32 most_words = cut.burst != 1 ? std::max(first_words, max_page_words / 2)
                                        : std::max<u32>(max_page_words, has_many ? made.slot_bytes / sizeof(u128) : 0);
  view.batch_words = std::clamp(cut.strands.size(), 1U, most_words / first_words) * first_words;
  const bool has_further_pages = made.words.size() > usize{cut.strands.size()} * first_words;
  made.needs.shared_bytes += (view.batch_words + 1 - (has_further_pages ? 0 : first_words)) * sizeof(u128);

  for (const auto& [mailbox, index] : made.mailbox_starts) {
    const data_use& use = data.uses[index];
    const array_shape& shape = data.arrays[use.array];
    if (cut.burst != 1 || !links.is_last_writer[index] || links.read_delays[use.array] == 0) continue;
    made.initial.push_back({mailbox, static_cast<u32>(shape.bytes_before(use.first) / 4),
                            static_cast<u32>(data.bytes_of(use) / payload_bytes(shape)), use.array,
                            static_cast<u8>(payload_bytes(shape)), static_cast<u8>(links.read_delays[use.array])});
  }
  view.initial_count = static_cast<u32>(made.initial.size());
  return made;
}

}  // namespace interblock::detail
