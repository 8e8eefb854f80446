#include "declarations.hpp"

#include <charconv>
#include <cstring>

namespace interblock::sim::ptx {

term read_number(token_reader& tokens) {
  const bool is_negative = tokens.take("-");
  const std::string_view text = tokens.peek();
  const char second = text.size() > 2 && text[0] == '0' ? static_cast<char>(text[1] | ' ') : '\0';
  term made;
  std::from_chars_result read{};
  if (second == 'f' || second == 'd') {
    made.real_width = second == 'f' ? 32 : 64;
    read = std::from_chars(text.begin() + 2, text.end(), made.number, 16);
  } else if (tokens.at_number() && second != 'x' && text.find_first_of(".eE") != std::string_view::npos) {
    double value = 0;
    made.real_width = 64;
    read = std::from_chars(text.begin(), text.end(), value);
    std::memcpy(&made.number, &value, sizeof value);
  } else {
    made.number = is_negative ? 0 - tokens.number() : tokens.number();
    return made;
  }
  if (read.ec != std::errc{} || read.ptr != text.end()) tokens.fail_expecting("a real number");
  made.number ^= is_negative ? u64{1} << (made.real_width - 1) : 0;
  return tokens.next(), made;
}

variable read_variable_type(token_reader& tokens, space where) {
  constexpr u64 most_alignment = 1 << 16;
  variable made;
  made.where = where;
  u64 count = 1;
  for (bool is_pointer = false; tokens.at_directive();) {
    const std::string_view word = tokens.peek().substr(1);
    const std::optional<type> named = type_named(word);
    const bool is_vector = word == "v2" || word == "v4";
    if (!named && !is_vector && word != "align" && word != "attribute" && word != "ptr" &&
        !(is_pointer && space_named(word)))
      tokens.fail_expecting("a type");
    tokens.next();
    if (named) made.element_type = *named;
    if (is_vector) count = word[1] - '0';
    if (word == "attribute") tokens.skip_past(")");
    if (word == "align") {
      const u64 alignment = tokens.number(most_alignment);
      if (__builtin_popcountll(alignment) != 1) tokens.fail("an alignment is no power of two");
      if (!is_pointer) made.alignment = alignment;  // otherwise it is that of what the parameter points to
    }
    is_pointer = is_pointer || word == "ptr";
  }
  if (made.element_type.width == 0) tokens.fail_expecting("a type");
  made.bytes = made.element_type.bytes() * count;
  made.alignment = std::max(made.alignment, made.bytes);
  return made;
}

variable read_variable(token_reader& tokens, variable of_type) {
  constexpr u64 most_bytes = u64{1} << 34;
  of_type.name = tokens.word();
  for (; tokens.take("["); tokens.expect("]"))
    of_type.bytes *= tokens.at_number() ? tokens.number(most_bytes / std::max<u64>(of_type.bytes, 1)) : 0;
  return of_type;
}

void place(variable& one, u64& end) {
  one.offset = round_up(end, one.alignment);
  end = one.offset + one.bytes;
}

term term_in(const module& all, std::string_view name) {
  if (const auto alias = all.aliases.find(name); alias != all.aliases.end()) name = alias->second;
  term made;
  made.kind = term::form::name;
  made.name = name;
  if (const auto found = all.variables.find(name); found != all.variables.end())
    made.kind = term::form::variable, made.of_variable = &found->second;
  if (const auto found = all.functions.find(name); found != all.functions.end())
    made.kind = term::form::function, made.of_function = &found->second;
  return made;
}

}  // namespace interblock::sim::ptx
