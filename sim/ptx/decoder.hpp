// Turns a statement into an instruction that can run.
//
// Each opcode has a function, which takes the modifiers and the arguments that it knows, and returns the action. If a
// modifier or an argument is left over, the instruction is not implemented, and stops a thread that comes to it.
#pragma once

#include <unordered_map>

#include <interblock/sim/memory_order.hpp>

#include "machine.hpp"
#include "reals.hpp"

namespace interblock::sim::ptx {

using detail::order;
using detail::scope;
using word_list = std::initializer_list<std::string_view>;

struct not_implemented {};

/// Throws `not_implemented` unless it `holds`.
void require(bool holds);

/// All members throw `not_implemented` if the statement does not have what they ask for.
class decoder {
 public:
  decoder(kernel& for_kernel, const statement& line);

  /// Each of these removes the first modifier that matches.
  bool take(std::string_view modifier);
  /// The index of the choice, or `otherwise`.
  int take_one(word_list choices, int otherwise = -1);
  int need_one(word_list choices);
  type take_type();
  /// Of 64 bits at most: an integer or a predicate; a real.
  type take_integer_type();
  type take_real_type();
  space take_space();
  std::optional<order> take_order();
  std::optional<scope> take_scope();
  /// How many elements a vector has, or 1.
  int take_vector();
  /// Hints for caches, which have no place in the memory model. Returns whether one has an argument, the last.
  bool take_hints();

  /// Whether the last type is a real one.
  [[nodiscard]] bool is_real() const { return last_type_ && last_type_->is_real(); }
  [[nodiscard]] std::size_t arguments() const { return source.arguments.size(); }
  const argument& at(std::size_t i);

  /// Argument `i` as a source, or as the slot of a result.
  operand in(std::size_t i);
  u32 out(std::size_t i);
  /// The same for a vector or `a|b`. A register of 128 bits counts as two.
  std::vector<operand> ins(std::size_t i);
  std::vector<u32> outs(std::size_t i);
  operand address(std::size_t i);
  u64 constant(std::size_t i);
  [[nodiscard]] operand operand_of(const term& given) const;

  [[nodiscard]] bool has_taken_all() const { return modifiers_.empty() && arguments_taken_ == arguments(); }

  /// For an instruction whose result is `compute(a)`, `compute(a, b)` or so on, of the arguments that follow it.
  template <class Compute>
  action pure(Compute compute) {
    const u32 d = out(0);
    if constexpr (std::is_invocable_v<Compute, u64>) {
      return [=, a = in(1)](frame& f) { f.set(d, compute(f[a])); };
    } else if constexpr (std::is_invocable_v<Compute, u64, u64>) {
      return [=, a = in(1), b = in(2)](frame& f) { f.set(d, compute(f[a], f[b])); };
    } else if constexpr (std::is_invocable_v<Compute, u64, u64, u64>) {
      return [=, a = in(1), b = in(2), c = in(3)](frame& f) { f.set(d, compute(f[a], f[b], f[c])); };
    } else {
      return [=, a = in(1), b = in(2), c = in(3), e = in(4)](frame& f) { f.set(d, compute(f[a], f[b], f[c], f[e])); };
    }
  }

  kernel& code;
  const statement& source;

 private:
  std::vector<std::string_view> modifiers_;
  std::optional<type> last_type_;
  std::size_t arguments_taken_ = 0;
};

using opcode_table = std::unordered_map<std::string_view, action (*)(decoder&)>;

// Each file in instructions/ has one of these. An opcode may be both among the reals' and among the others.
void add_integer_opcodes(opcode_table& table);
void add_bit_opcodes(opcode_table& table);
void add_real_opcodes(opcode_table& table);
void add_comparison_opcodes(opcode_table& table);
void add_conversion_opcodes(opcode_table& table);
void add_move_opcodes(opcode_table& table);
void add_access_opcodes(opcode_table& table);
void add_atomic_opcodes(opcode_table& table);
void add_barrier_opcodes(opcode_table& table);
void add_async_opcodes(opcode_table& table);
void add_warp_opcodes(opcode_table& table);
void add_matrix_opcodes(opcode_table& table);
void add_control_opcodes(opcode_table& table);

instruction decode(kernel& for_kernel, const statement& line);
/// Whether `decode` would give an instruction that does more than stop.
bool is_implemented(kernel& for_kernel, const statement& line);

/// The number of a term. A real is converted if the type is a real of another width.
u64 literal_as(const type& wanted, const term& given);

}  // namespace interblock::sim::ptx
