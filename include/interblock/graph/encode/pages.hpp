// Lays steps out in pages. graph/format/instructions.cuh has the format.
#pragma once

#include <algorithm>
#include <cstring>
#include <vector>

#include <interblock/graph/format/instructions.cuh>
#include <interblock/report/error.hpp>

namespace interblock::detail {

template <class = on_use>
class page_writer {
 public:
  /// `estimates` has each strand's length in words. The first pages are sized for most strands to need no second
  /// fetch, unless that would leave more than half of them empty.
  explicit page_writer(std::vector<u32> estimates) {
    if (estimates.empty()) return;
    u64 total = 0;
    for (const u32 words : estimates) total += words;
    const auto typical = estimates.begin() + static_cast<std::ptrdiff_t>(estimates.size() * 15 / 16);
    std::nth_element(estimates.begin(), typical, estimates.end());
    constexpr u64 free_padding = 1 << 16;  // too little to matter
    const u64 affordable = std::max(2 * total, free_padding) / estimates.size();
    const u64 longest = *std::max_element(typical, estimates.end());
    first_words_ = static_cast<u32>(std::min<u64>(longest <= affordable ? longest : *typical, affordable));
    largest_ = first_words_ = std::min(first_words_, max_page_words);

    u64 overflow = 0;
    for (const u32 words : estimates) overflow += words > first_words_ ? words - first_words_ / 2 : 0;
    words_.reserve(estimates.size() * first_words_ + overflow + overflow / 16);
    grow(estimates.size() * first_words_);
  }

  void start_strand(u32 strand) {
    at_ = usize{strand} * first_words_;
    room_ = first_words_;
    jump_ = no_jump;
  }

  void add(instruction head, const operands& extra, const std::vector<link>& links) {
    const bool has_operands = head.control.has_operands();
    const u32 words = instruction_words(has_operands, static_cast<u32>(links.size()));
    if (words + 1 > room_) turn_page();  // one word stays free for a jump or the end
    head.control.bits |= words << 24;
    u128* out = claim(words);
    std::memcpy(out, &head, sizeof head);
    if (has_operands) std::memcpy(out + 1, &extra, sizeof extra);
    if (!links.empty()) std::memcpy(out + 2, links.data(), links.size() * sizeof(link));
  }

  void end_strand() { close_page(jump_to(0, 0)); }

  [[nodiscard]] u32 first_page_words() const { return first_words_; }
  [[nodiscard]] u32 largest_page_words() const { return largest_; }
  std::vector<u128> take() && { return std::move(words_); }

 private:
  static constexpr usize no_jump = ~usize{0};

  void grow(usize size) {
    if (size > ~u32{0}) fail(errc::too_large, "the graph's steps take more than 64 GB; split it into several");
    words_.resize(size);
  }

  u128* claim(u32 words) {
    if (at_ + words > words_.size()) grow(at_ + words);
    at_ += words;
    room_ -= words;
    return &words_[at_ - words];
  }

  /// Writes a page's last word. The jump that leads to the page can be written only now that its length is known.
  void close_page(const instruction& last) {
    std::memcpy(claim(1), &last, sizeof last);
    if (jump_ == no_jump) return;
    const u32 words = max_page_words - room_;
    const instruction jump = jump_to(static_cast<u32>(at_ - words), words);
    std::memcpy(&words_[jump_], &jump, sizeof jump);
    largest_ = std::max(largest_, words);
  }

  void turn_page() {
    close_page({});
    jump_ = at_ - 1;
    at_ = words_.size();
    room_ = max_page_words;
  }

  std::vector<u128> words_;
  u32 first_words_ = 1;
  u32 largest_ = 1;
  usize at_ = 0;
  u32 room_ = 0;
  usize jump_ = no_jump;
};

}  // namespace interblock::detail
