#include "tokens.hpp"

#include <algorithm>
#include <charconv>

namespace interblock::sim::ptx {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' || c == '%'; }

}  // namespace

bool token_reader::at_word() const { return !token_.empty() && is_letter(token_[0]); }

void token_reader::skip_blanks() {
  for (std::size_t size = 0; !rest_.empty(); rest_.remove_prefix(size)) {
    if (rest_[0] == '/' && rest_.substr(1, 1) == "/") {
      size = std::min(rest_.find('\n'), rest_.size());
    } else if (rest_[0] == '/' && rest_.substr(1, 1) == "*") {
      size = rest_.find("*/", 2);
      if (size == std::string_view::npos) throw syntax_error{next_line_, "a comment has no end"};
      size += 2;
    } else if (static_cast<unsigned char>(rest_[0]) <= ' ') {
      size = 1;
    } else {
      return;
    }
    next_line_ += static_cast<int>(std::count(rest_.begin(), rest_.begin() + size, '\n'));
  }
}

std::size_t token_reader::token_size() const {
  if (rest_.empty()) return 0;
  const char first = rest_[0];
  if (first == '"') {
    std::size_t end = 1;
    while (end < rest_.size() && rest_[end] != '"' && rest_[end] != '\n') end += rest_[end] == '\\' ? 2 : 1;
    if (end >= rest_.size() || rest_[end] != '"') fail("a string has no end");
    return end + 1;
  }
  if (first != '.' && !is_letter(first) && !is_digit(first)) return 1;
  std::size_t size = 1;
  while (size < rest_.size()) {
    const char c = rest_[size];
    const bool is_exponent_sign = (c == '-' || c == '+') && is_digit(first) && (rest_[size - 1] | ' ') == 'e' &&
                                  rest_.find_first_not_of("0123456789.") == size - 1;
    if (c == ':' && rest_.substr(size, 2) == "::") {
      size += 2;
    } else if ((is_letter(c) && c != '%') || is_digit(c) || (c == '.' && first != '.') || is_exponent_sign) {
      ++size;
    } else {
      break;
    }
  }
  return size;
}

std::string_view token_reader::next() {
  const std::string_view last = token_;
  skip_blanks();
  line_ = next_line_;
  token_ = rest_.substr(0, token_size());
  rest_.remove_prefix(token_.size());
  return last;
}

void token_reader::fail_expecting(const std::string& what) const {
  fail("expected " + what + ", but found " +
       (token_.empty() ? "the end" : "`" + std::string{token_.substr(0, 80)} + "`"));
}

void token_reader::expect(std::string_view wanted) {
  if (!take(wanted)) fail_expecting("`" + std::string{wanted} + "`");
}

std::string_view token_reader::word() {
  if (!at_word()) fail_expecting("a name");
  return next();
}

std::string token_reader::string() {
  if (token_.substr(0, 1) != "\"") fail_expecting("a string");
  const std::string_view quoted = next();
  std::string text;
  for (std::size_t i = 1; i + 1 < quoted.size(); ++i) {
    unsigned code = 0;  // of a byte that is written as three octal digits
    const char* digits = &quoted[i + 1];
    const bool is_octal =
        quoted[i] == '\\' && i + 4 < quoted.size() && std::from_chars(digits, digits + 3, code, 8).ptr == digits + 3;
    i += is_octal ? 3 : quoted[i] == '\\' ? 1 : 0;
    text += is_octal ? static_cast<char>(code) : quoted[i];
  }
  return text;
}

std::uint64_t token_reader::number(std::uint64_t most) {
  if (!at_number()) fail_expecting("a number");
  std::string_view digits = token_;
  if (digits.back() == 'U') digits.remove_suffix(1);
  const char second = digits.size() > 1 && digits[0] == '0' ? static_cast<char>(digits[1] | ' ') : '\0';
  const int base = second == 'x' ? 16 : second == 'b' ? 2 : second != 0 ? 8 : 10;
  if (base == 16 || base == 2) digits.remove_prefix(2);
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  if (error != std::errc{} || end != digits.end() || value > most)
    fail_expecting("a whole number up to " + std::to_string(most));
  return next(), value;
}

void token_reader::skip_past(std::string_view end) {
  while (!token_.empty() && token_ != end) next();
  expect(end);
}

std::string_view token_reader::skip_braces() {
  const char* const start = token_.data();
  expect("{");
  for (int depth = 1;; next()) {
    if (token_.empty()) fail_expecting("`}`");
    depth += token_[0] == '{' ? 1 : token_[0] == '}' ? -1 : 0;
    if (depth == 0) return {start, static_cast<std::size_t>(next().end() - start)};
  }
}

}  // namespace interblock::sim::ptx
