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
  static bool is_register(const term& used) {
    return used.kind == term::form::slot || used.kind == term::form::wide_slot;
  }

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

}  // namespace

void mark_effects(function_body& body) {
  const loaded_registers loaded{body};
  for (statement& line : body.statements) {
    if (only_computes(line) || is_ordinary_load(line)) continue;
    const bool only_moves_on = line.words[0] == "bra" || line.words[0] == "ret";
    line.has_effect_if_skipped = loaded.has(line.guard);
    line.has_effect = line.has_effect_if_skipped || !only_moves_on;
  }
}

}  // namespace interblock::sim::ptx
