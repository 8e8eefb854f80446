#include "arguments.hpp"

#include <CLI/CLI.hpp>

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
  parser_->add_option(name, values, help)->delimiter(',')->allow_extra_args(false)->check(CLI::Number)->required();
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
