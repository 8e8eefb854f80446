// Which instructions could let others see what a thread has loaded.
//
// Where a tensor is smaller than its block, Triton has several threads load each element, and only one of them store
// it. The other loads race with that store, but nothing depends on them. So the checker learns of an ordinary load
// from global memory only at the thread's next effect. All that orders threads is an effect, so the verdict is the
// same.
#include <algorithm>
#include <set>
#include <utility>

#include "declarations.hpp"

namespace interblock::sim::ptx {
namespace {

bool is_register(const term& used) { return used.kind == term::form::slot || used.kind == term::form::wide_slot; }

bool has_word(const statement& line, std::initializer_list<std::string_view> words) {
  return std::find_first_of(line.words.begin(), line.words.end(), words.begin(), words.end()) != line.words.end();
}

bool is_ordinary_load(const statement& line) {
  return line.words[0] == "ld" && has_word(line, {"global"}) && !has_word(line, {"volatile", "relaxed", "acquire"});
}

/// Whether all that it does is to set its first argument from its others. One that is missing here only hides less.
bool only_computes(const statement& line) {
  static const std::set<std::string_view> opcodes{
      "abs",  "add", "and", "bfe",  "bfi",  "brev", "clz",  "copysign", "cos",  "createpolicy", "cvt",
      "cvta", "div", "ex2", "fma",  "lg2",  "lop3", "mad",  "max",      "min",  "mov",          "mul",
      "neg",  "not", "or",  "popc", "prmt", "rcp",  "rem",  "rsqrt",    "selp", "set",          "setp",
      "shf",  "shl", "shr", "sin",  "sqrt", "sub",  "tanh", "xor"};
  const bool loads_parameter = line.owner->is_kernel && line.words[0] == "ld" && has_word(line, {"param"});
  return loads_parameter || (opcodes.count(line.words[0]) != 0 && !has_word(line, {"cc"}));
}

/// The registers whose values may come from memory or from another thread.
class loaded_registers {
 public:
  explicit loaded_registers(const function_body& body) {
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      for (const statement& line : body.statements) {
        if (line.arguments.empty() || line.arguments[0].is_address || (only_computes(line) && !reads_one(line)))
          continue;
        for (const term& result : line.arguments[0].terms) has_grown = add(result) || has_grown;
      }
    }
  }

  [[nodiscard]] bool has(const term& used) const {
    return is_register(used) && used.slot < are_loaded_.size() && are_loaded_[used.slot];
  }

 private:
  [[nodiscard]] bool reads_one(const statement& line) const {
    const auto has_one = [&](const argument& given) {
      return std::any_of(given.terms.begin(), given.terms.end(), [&](const term& used) { return has(used); });
    };
    return has(line.guard) || std::any_of(line.arguments.begin() + 1, line.arguments.end(), has_one);
  }

  /// Returns whether it is new.
  bool add(const term& result) {
    if (!is_register(result) || has(result)) return false;
    are_loaded_.resize(std::max<std::size_t>(are_loaded_.size(), result.slot + 1));
    return are_loaded_[result.slot] = true;
  }

  std::vector<bool> are_loaded_;
};

/// Finds the loads whose values die in the straight code behind them, with no use but in stores that may be skipped.
class near_uses {
 public:
  explicit near_uses(const function_body& body) : lines_(body.statements), is_target_(lines_.size() + 1) {
    for (std::size_t i = 0; i < lines_.size(); ++i) {
      for (const u32 target : lines_[i].targets) is_target_[target] = true;
      for_each_read(lines_[i], [&](u32 slot) { reads_.try_emplace(slot, i, i).first->second.second = i; });
    }
  }

  /// The end of that code for this load, or null if the value may live on.
  [[nodiscard]] const statement* end_for(std::size_t load) const {
    constexpr std::size_t farthest = 256;
    std::set<u32> holding;
    std::size_t last_read = load;
    for (std::size_t i = load; i < std::min(lines_.size(), load + farthest); ++i) {
      const statement& line = lines_[i];
      const bool is_store = line.words[0] == "st" && is_register(line.guard) && !line.has_effect_if_skipped;
      if (i != load && (is_target_[i] || (!is_store && !only_computes(line) && !is_ordinary_load(line))))
        return nullptr;
      bool depends = i == load;
      for_each_read(line, [&](u32 slot) { depends = depends || holding.count(slot) != 0; });
      for (const term& result :
           depends && !is_store && !line.arguments.empty() ? line.arguments[0].terms : std::vector<term>{}) {
        const auto read = is_register(result) ? reads_.find(result.slot) : reads_.end();
        if (read == reads_.end() || !holding.insert(result.slot).second) continue;
        if (read->second.first <= i) return nullptr;  // in a loop's next round
        last_read = std::max(last_read, read->second.second);
      }
      if (i == last_read) return &line + 1;
    }
    return nullptr;
  }

 private:
  template <class Visit>
  static void for_each_read(const statement& line, Visit visit) {
    if (is_register(line.guard)) visit(line.guard.slot);
    for (std::size_t i = only_computes(line) || is_ordinary_load(line) ? 1 : 0; i < line.arguments.size(); ++i) {
      for (const term& used : line.arguments[i].terms) {
        if (is_register(used)) visit(used.slot);
      }
    }
  }

  const std::vector<statement>& lines_;
  std::vector<bool> is_target_;
  std::map<u32, std::pair<std::size_t, std::size_t>> reads_;  // by register: the first statement and the last
};

}  // namespace

void mark_effects(function_body& body) {
  const loaded_registers loaded{body};
  for (statement& line : body.statements) {
    if (only_computes(line) || is_ordinary_load(line)) continue;
    const bool only_moves_on = line.words[0] == "bra" || line.words[0] == "ret";
    line.has_effect_if_skipped = loaded.has(line.guard);
    line.has_effect = line.has_effect_if_skipped || !only_moves_on;
  }
  const near_uses near{body};
  for (std::size_t i = 0; i < body.statements.size(); ++i) {
    statement& line = body.statements[i];
    if (is_ordinary_load(line) && !line.arguments.empty()) line.end_of_uses = near.end_for(i);
  }
}

}  // namespace interblock::sim::ptx
