// A module of PTX, as the parser gives it. All its views are into the module's text.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tokens.hpp"
#include "types.hpp"

namespace interblock::sim::ptx {

struct variable;
struct function;
struct module;

/// A register, a number or a name, plus a number.
struct term {
  enum class form : std::uint8_t { number, slot, wide_slot, variable, function, name, sink };

  form kind = form::number;
  int real_width = 0;  // 32 or 64 for a number that is written as a real
  u32 slot = 0;        // of a register in its frame; a wide one has 128 bits, and the next slot too
  u64 number = 0;      // for a negated predicate 1
  const variable* of_variable = nullptr;
  const function* of_function = nullptr;
  std::string_view name = {};  // a special register or a label
  bool is_predicate = false;
};

struct variable {
  /// One element of the initial value. `mask` picks some of its bits.
  struct element {
    term value;
    u64 mask;
  };

  std::string_view name;
  space where = space::global;
  type element_type{};
  u64 bytes = 0;
  u64 alignment = 1;
  bool is_extern = false;
  bool in_frame = false;  // or else among a kernel's parameters, if its space is that
  u64 offset = 0;         // there
  std::vector<element> initial;
};

struct argument {
  std::vector<term> terms;  // several for a vector, a call's list, or `a|b`
  bool is_address = false;
  bool is_list = false;
};

/// A line of the source.
struct location {
  u64 file;
  int line;
  const location* inlined_at;
};

struct statement {
  std::string_view text;                // from the opcode on
  std::vector<std::string_view> words;  // the opcode and its modifiers
  std::vector<argument> arguments;
  term guard{term::form::number, 0, 0, 1};
  std::vector<u32> targets;  // of a branch, by the numbers of their statements
  int line = 0;              // in the PTX
  const location* source = nullptr;
  const function* owner = nullptr;
  bool has_effect = false;  // see effects.cpp
  bool has_effect_if_skipped = false;
  const statement* end_of_uses = nullptr;  // of a load, if nothing from there on can show its value
};

/// The first slots of each frame.
struct fixed_slot {
  enum : u32 { zero, sink, frame, parameters, shared, count };
};

struct function_body {
  std::vector<statement> statements;
  std::deque<variable> variables;
  std::deque<location> locations;
  u32 slots = fixed_slot::count;
  u64 frame_bytes = 0;
};

struct function {
  using extent = std::array<u32, 3>;

  std::string_view name;
  const module* owner = nullptr;
  bool is_kernel = false;
  std::vector<variable> parameters;
  std::vector<variable> results;
  u64 parameter_bytes = 0;  // with the results
  u64 most_threads = 1024;
  std::optional<extent> required_block;
  std::optional<extent> required_cluster;

  std::string_view text;  // with its braces; empty if the module only declares the function
  int line = 0;

  /// Most of a program's functions never run, so this parses the text at its first call. Throws `syntax_error`.
  const function_body& body() const;
  mutable std::unique_ptr<function_body> parsed;
};

struct module {
  /// Throws `syntax_error`.
  explicit module(std::string ptx);
  module(const module&) = delete;
  module& operator=(const module&) = delete;

  const std::string text;
  int target = 0;  // such as 90
  std::map<std::string_view, variable> variables;
  std::map<std::string_view, function> functions;
  std::map<std::string_view, std::string_view> aliases;
  std::map<u64, std::string> files;
};

}  // namespace interblock::sim::ptx
