// Lays instructions out in pages. graph/format/instructions.cuh has the format.
//
// A block should find its strand's instructions with a single trip, so there is no table of where each strand starts.
// Instead the first pages of all strands have one size, and lie side by side. A strand that outgrows its first page
// ends that page with a jump, and goes on in further pages behind all the first ones.
#pragma once

#include <algorithm>
#include <cstring>
#include <vector>

#include <interblock/graph/format/instructions.cuh>
#include <interblock/graph/model/large_vector.hpp>
#include <interblock/report/error.hpp>

namespace interblock::detail {

template <class = on_use>
class page_writer {
 public:
  /// `estimates` has each strand's length in words. The first pages are made large enough that most strands need no
  /// second fetch, unless more than half of those pages' words would then be padding.
  explicit page_writer(large_vector<u32> estimates) {
    if (estimates.empty()) return;
    u64 total = 0;
    for (const u32 length : estimates) total += length;
    const auto typical = estimates.begin() + static_cast<std::ptrdiff_t>(estimates.size() * 15 / 16);
    std::nth_element(estimates.begin(), typical, estimates.end());
    constexpr u64 free_padding = 1 << 16;  // too little to matter
    const u64 affordable = std::max(2 * total, free_padding) / estimates.size();
    const u64 longest = *std::max_element(typical, estimates.end());
    const u64 wanted = longest <= affordable ? longest : *typical;
    largest_page_words = first_page_words = static_cast<u32>(std::min<u64>({wanted, affordable, max_page_words}));

    u64 later = 0;  // about as many words as the further pages will take
    for (const u32 length : estimates) later += length > first_page_words ? length - first_page_words / 2 : 0;
    words.reserve(estimates.size() * first_page_words + later + later / 16 + (later == 0 ? 0 : max_page_words));
    grow(estimates.size() * first_page_words);
  }

  void start_strand(u32 strand) {
    at_ = usize{strand} * first_page_words;
    room_ = page_words_ = first_page_words;
    jump_ = no_jump;
  }

  /// Appends `length` words of zeros to the strand, for the caller to fill with one instruction.
  u128* add(u32 length) {
    if (length + 1 > room_)
      turn_page(std::max(length + 1, max_page_words));  // one word stays free for a jump or the end
    return claim(length);
  }

  /// Appends an instruction to the strand, and fills in its length.
  void add(instruction head, const operands& extra, const std::vector<link>& links) {
    const bool has_operands = head.control.has_operands();
    const u32 length = instruction_words(has_operands, static_cast<u32>(links.size()));
    head.control.bits |= length << 24;
    u128* out = add(length);
    std::memcpy(out, &head, sizeof head);
    if (has_operands) std::memcpy(out + 1, &extra, sizeof extra);
    if (!links.empty()) std::memcpy(out + 2, links.data(), links.size() * sizeof(link));
  }

  [[nodiscard]] bool is_in_first_page() const { return jump_ == no_jump; }

  void end_strand(u32 flags = 0) { close_page(jump_to(0, 0, flags)); }

  zeroed_vector<u128> words;
  u32 first_page_words = 1;
  u32 largest_page_words = 1;  // for which a block needs shared memory

 private:
  static constexpr usize no_jump = ~usize{0};

  void grow(usize size) {
    if (size > ~u32{0}) fail(errc::too_large, "the graph's instructions take more than 64 GB; split it into several");
    words.resize(size);
  }

  /// The next `length` words of the page.
  u128* claim(u32 length) {
    at_ += length;
    room_ -= length;
    return &words[at_ - length];
  }

  /// Writes a page's last word. The jump that leads to this page holds the page's length, so that jump can be written
  /// only now.
  void close_page(const instruction& last) {
    std::memcpy(claim(1), &last, sizeof last);
    if (jump_ == no_jump) return;
    words.resize(at_);  // a further page is the last, and gives back what it has not used
    const u32 length = page_words_ - room_;
    const instruction jump = jump_to(static_cast<u32>(at_ - length), length);
    std::memcpy(&words[jump_], &jump, sizeof jump);
    largest_page_words = std::max(largest_page_words, length);
  }

  /// Ends the page with a word for the jump, and starts a page behind all others.
  [[gnu::noinline]] void turn_page(u32 most_words) {
    close_page({});
    jump_ = at_ - 1;
    at_ = words.size();
    grow(at_ + most_words);
    room_ = page_words_ = most_words;
  }

  usize at_ = 0;          // the next word to write
  u32 page_words_ = 0;    // the most that the page may have
  u32 room_ = 0;          // the words that the page has left
  usize jump_ = no_jump;  // the word that leads to this page, unless it is a strand's first
};

}  // namespace interblock::detail
