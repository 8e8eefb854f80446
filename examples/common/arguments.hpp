// The command line and the exit status of an example.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11's
class App;
}

namespace example {

class program {
 public:
  explicit program(const std::string& description);
  ~program();

  void option(const std::string& name, int& value, int least, int most, const std::string& help);
  void option(const std::string& name, long long& value, long long least, long long most, const std::string& help);
  void option(const std::string& name, std::string& value, const std::string& help);
  /// Numbers that are separated by commas. The option is required.
  void list(const std::string& name, std::vector<int>& values, const std::string& help);
  void flag(const std::string& name, bool& value, const std::string& help);
  void file(const std::string& name, std::string& path, const std::string& help);
  void folder(const std::string& name, std::string& path, const std::string& help);
  void optional_file(const std::string& name, std::string& path, const std::string& help);

  /// Parses the arguments and runs `body`. An exception becomes a message and the exit status 1.
  int run(int argc, char** argv, const std::function<void()>& body);

 private:
  std::unique_ptr<CLI::App> parser_;
};

}  // namespace example
