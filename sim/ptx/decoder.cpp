#include "decoder.hpp"

#include <algorithm>

#include "kernel.hpp"

namespace interblock::sim::ptx {
namespace {

struct opcode_tables {
  opcode_tables() {
    add_real_opcodes(of_reals);
    for (const auto add : {add_integer_opcodes, add_bit_opcodes, add_comparison_opcodes, add_conversion_opcodes,
                           add_move_opcodes, add_access_opcodes, add_atomic_opcodes, add_barrier_opcodes,
                           add_async_opcodes, add_warp_opcodes, add_matrix_opcodes, add_control_opcodes})
      add(others);
  }

  opcode_table of_reals;
  opcode_table others;
};

std::optional<instruction> try_decode(kernel& for_kernel, const statement& line) {
  static const auto& tables = *new opcode_tables;  // never destroyed: static objects may launch until the very end
  try {
    decoder reader{for_kernel, line};
    const opcode_table& table =
        reader.is_real() && tables.of_reals.count(line.words[0]) != 0 ? tables.of_reals : tables.others;
    require(table.count(line.words[0]) != 0);
    instruction made{table.at(line.words[0])(reader), reader.operand_of(line.guard), &line};
    require(reader.has_taken_all());
    return made;
  } catch (const not_implemented&) {
    return std::nullopt;
  }
}

/// On one line.
std::string text_of(const statement& line) {
  std::string text;
  for (const char letter : line.text) {
    if (letter > ' ' || text.back() != ' ') text += std::max(letter, ' ');
  }
  return text;
}

}  // namespace

void require(bool holds) {
  if (!holds) throw not_implemented{};
}

bool is_implemented(kernel& for_kernel, const statement& line) { return try_decode(for_kernel, line).has_value(); }

instruction decode(kernel& for_kernel, const statement& line) {
  if (std::optional<instruction> made = try_decode(for_kernel, line)) return std::move(*made);
  const operand guard =
      line.guard.kind == term::form::slot ? operand{line.guard.slot, line.guard.number} : operand{fixed_slot::zero, 1};
  return {[&line](frame&) {
            stop("came to an instruction that is not implemented: " + text_of(line), finding::type::unsupported);
          },
          guard, &line};
}

u64 literal_as(const type& wanted, const term& given) {
  if (given.real_width == 0 || given.real_width == wanted.width || wanted.width < 32) return given.number;
  return given.real_width == 32 ? same_bits<u64>(double{same_bits<float>(given.number)})
                                : same_bits<u64>(static_cast<float>(same_bits<double>(given.number)));
}

decoder::decoder(kernel& for_kernel, const statement& line)
    : code(for_kernel), source(line), modifiers_(line.words.begin() + 1, line.words.end()) {
  for (const std::string_view word : modifiers_) {
    if (const std::optional<type> named = type_named(word)) last_type_ = named;
  }
}

bool decoder::take(std::string_view modifier) { return take_one({modifier}) == 0; }

int decoder::take_one(word_list choices, int otherwise) {
  const auto found = std::find_first_of(modifiers_.begin(), modifiers_.end(), choices.begin(), choices.end());
  if (found == modifiers_.end()) return otherwise;
  const auto index = std::find(choices.begin(), choices.end(), *found) - choices.begin();
  modifiers_.erase(found);
  return static_cast<int>(index);
}

int decoder::need_one(word_list choices) {
  const int index = take_one(choices);
  return require(index >= 0), index;
}

type decoder::take_type() {
  for (const std::string_view word : modifiers_) {
    if (const std::optional<type> named = type_named(word)) return take(word), *named;
  }
  throw not_implemented{};
}

type decoder::take_integer_type() {
  const type taken = take_type();
  return require(!taken.is_real() && taken.width <= 64), taken;
}

type decoder::take_real_type() {
  const type taken = take_type();
  return require(taken.is_real()), taken;
}

space decoder::take_space() {
  for (const std::string_view word : modifiers_) {
    if (const std::optional<space> named = space_named(word)) return take(word), *named;
  }
  return space::generic;
}

std::optional<order> decoder::take_order() {
  const int index = take_one({"relaxed", "acquire", "release", "acq_rel", "sc"});
  return index >= 0 ? std::optional{static_cast<order>(index)} : std::nullopt;
}

std::optional<scope> decoder::take_scope() {
  const int index = take_one({"cta", "cluster", "gpu", "sys"});
  return index >= 0 ? std::optional{static_cast<scope>(index)} : std::nullopt;
}

int decoder::take_vector() { return 2 << (take_one({"v2", "v4", "v8"}) + 1) >> 1; }

bool decoder::take_hints() {
  while (take_one({"ca", "cg", "cs", "lu", "cv", "wb", "wt", "L1::evict_normal", "L1::evict_unchanged",
                   "L1::evict_first", "L1::evict_last", "L1::no_allocate", "L2::64B", "L2::128B", "L2::256B"}) >= 0) {
  }
  return take("L2::cache_hint") && (in(arguments() - 1), true);
}

const argument& decoder::at(std::size_t i) {
  require(i < arguments());
  arguments_taken_ = std::max(arguments_taken_, i + 1);
  return source.arguments[i];
}

operand decoder::operand_of(const term& given) const {
  switch (given.kind) {
    case term::form::number:
      return {fixed_slot::zero, last_type_ ? literal_as(*last_type_, given) : given.number};
    case term::form::slot:
    case term::form::wide_slot:
      return {given.slot, given.number};
    case term::form::function:
      return {fixed_slot::zero, reinterpret_cast<u64>(given.of_function)};
    case term::form::variable: {
      const std::optional<operand> start = code.address_of(*given.of_variable);
      return require(start.has_value()), operand{start->slot, start->offset + given.number};
    }
    default:
      throw not_implemented{};
  }
}

std::vector<operand> decoder::ins(std::size_t i) {
  require(!at(i).is_address);
  std::vector<operand> all;
  for (const term& given : at(i).terms) {
    all.push_back(operand_of(given));
    if (given.kind == term::form::wide_slot) all.push_back({given.slot + 1, 0});
  }
  return all;
}

std::vector<u32> decoder::outs(std::size_t i) {
  require(!at(i).is_address);
  std::vector<u32> all;
  for (const term& given : at(i).terms) {
    require(given.kind == term::form::slot || given.kind == term::form::wide_slot || given.kind == term::form::sink);
    all.push_back(given.kind == term::form::sink ? fixed_slot::sink : given.slot);
    if (given.kind == term::form::wide_slot) all.push_back(given.slot + 1);
  }
  return all;
}

operand decoder::in(std::size_t i) {
  const std::vector<operand> all = ins(i);
  return require(all.size() == 1), all[0];
}

u32 decoder::out(std::size_t i) {
  const std::vector<u32> all = outs(i);
  return require(all.size() == 1), all[0];
}

operand decoder::address(std::size_t i) {
  require(at(i).is_address && at(i).terms.size() == 1);
  return operand_of(at(i).terms[0]);
}

u64 decoder::constant(std::size_t i) {
  const operand given = in(i);
  return require(given.slot == fixed_slot::zero), given.offset;
}

}  // namespace interblock::sim::ptx
