// Cuts PTX into tokens.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace interblock::sim::ptx {

/// For text that is not PTX, or that the parser does not know. The message starts with the line.
class syntax_error : public std::runtime_error {
 public:
  syntax_error(int line, const std::string& what)
      : runtime_error("line " + std::to_string(line) + " of the PTX: " + what) {}
};

/// A token is a directive such as `.reg`, a word with any dots in it, a number, a string with its quotes, or one other
/// character. It is empty at the end of the text.
class token_reader {
 public:
  token_reader(std::string_view text, int first_line) : rest_(text), next_line_(first_line) { next(); }

  [[nodiscard]] std::string_view peek() const { return token_; }
  [[nodiscard]] int line() const { return line_; }
  [[nodiscard]] bool at_directive() const { return !token_.empty() && token_[0] == '.'; }
  [[nodiscard]] bool at_number() const { return !token_.empty() && token_[0] >= '0' && token_[0] <= '9'; }
  [[nodiscard]] bool at_word() const;

  std::string_view next();
  bool take(std::string_view wanted) { return token_ == wanted && (next(), true); }
  void expect(std::string_view wanted);
  std::string_view word();
  std::string string();
  /// A whole number of at most `most`.
  std::uint64_t number(std::uint64_t most = UINT64_MAX);

  void skip_past(std::string_view end);
  /// At an opening brace: skips to behind the one that closes it, and returns all that text.
  std::string_view skip_braces();

  [[noreturn]] void fail(const std::string& what) const { throw syntax_error{line_, what}; }
  [[noreturn]] void fail_expecting(const std::string& what) const;

 private:
  void skip_blanks();
  [[nodiscard]] std::size_t token_size() const;

  std::string_view rest_;
  std::string_view token_;
  int line_ = 0;
  int next_line_;
};

}  // namespace interblock::sim::ptx
