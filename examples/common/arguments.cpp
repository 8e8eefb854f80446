#include "arguments.hpp"

#include <CLI/CLI.hpp>

#include <charconv>
#include <cstdio>

namespace example {

program::program(const std::string& description) : parser_(std::make_unique<CLI::App>(description)) {}

program::~program() = default;

void program::option(const std::string& name, int& value, int least, int most, const std::string& help) {
  parser_->add_option(name, value, help)->check(CLI::Range(least, most))->capture_default_str();
}

void program::option(const std::string& name, long long& value, long long least, long long most,
                     const std::string& help) {
  parser_->add_option(name, value, help)->check(CLI::Range(least, most))->capture_default_str();
}

void program::option(const std::string& name, std::string& value, const std::string& help) {
  parser_->add_option(name, value, help);
}

void program::list(const std::string& name, std::vector<int>& values, const std::string& help) {
  const auto as_decimal = [](const std::string& item) {
    const std::string trimmed = CLI::detail::trim_copy(item);
    int value = 0;
    const auto [end, error] = std::from_chars(trimmed.data(), trimmed.data() + trimmed.size(), value);
    if (error == std::errc{} && end == trimmed.data() + trimmed.size()) return std::to_string(value);
    throw CLI::ValidationError("\"" + item + "\" is no whole number of 32 bits; separate numbers by commas");
  };
  parser_->add_option(name, values, help)->delimiter(',')->allow_extra_args(false)->transform(as_decimal)->required();
}

void program::flag(const std::string& name, bool& value, const std::string& help) {
  parser_->add_flag(name, value, help);
}

void program::file(const std::string& name, std::string& path, const std::string& help) {
  optional_file(name, path, help);
  parser_->get_option(name)->required();
}

void program::folder(const std::string& name, std::string& path, const std::string& help) {
  parser_->add_option(name, path, help)->check(CLI::ExistingDirectory)->required();
}

void program::optional_file(const std::string& name, std::string& path, const std::string& help) {
  parser_->add_option(name, path, help)->check(CLI::ExistingFile);
}

int program::run(int argc, char** argv, const std::function<void()>& body) {
  CLI11_PARSE(*parser_, argc, argv);
  try {
    body();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}

}  // namespace example
