#include "run.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>

namespace interblock::check {
namespace {

namespace fs = std::filesystem;

/// Until the end of its scope, puts `value` at the front of a list in the environment.
class prepended {
 public:
  prepended(const char* name, const std::string& value)
      : name_(name), before_(std::getenv(name) != nullptr ? std::getenv(name) : "") {
    setenv(name, (before_.empty() ? value : value + ":" + before_).c_str(), 1);
  }
  ~prepended() { setenv(name_, before_.c_str(), 1); }
  prepended(const prepended&) = delete;
  prepended& operator=(const prepended&) = delete;

 private:
  const char* name_;
  std::string before_;
};

/// How other processes open a file that this one has open.
std::string path_of(int file) { return "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(file); }

/// Python gets a hook at its start. Any other program gets libraries with the names of CUDA's, so that the loader looks
/// no further. They are named through an open folder, since the list to preload cannot have a path with a space.
int spawn(const std::vector<std::string>& command) {
  const fs::path own = (fs::read_symlink("/proc/self/exe").parent_path() / INTERBLOCK_CHECK_FOLDER).lexically_normal();
  if (!fs::exists(own / "libinterblock-check.so")) throw std::runtime_error("its libraries are not in " + own.string());
  const std::string name = fs::path{command[0]}.filename();
  const bool is_python = name.rfind("python", 0) == 0 || name.rfind("pytest", 0) == 0;
  static const std::string folder = path_of(open(own.c_str(), O_PATH | O_CLOEXEC));
  std::string libraries = folder + "/libinterblock-check.so";
  for (const char* other : {"libcudart.so.12", "libcudart.so.13", "libcuda.so.1"})
    libraries += ":" + folder + "/" + other;
  const prepended hook{is_python ? "PYTHONPATH" : "LD_PRELOAD", is_python ? (own / "startup").string() : libraries};

  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  pid_t child = 0;
  if (const int error = posix_spawnp(&child, arguments[0], nullptr, nullptr, arguments.data(), environ); error != 0) {
    const bool is_here = error == ENOENT && fs::exists(command[0]);
    throw std::runtime_error("cannot start " + command[0] + ": " + std::strerror(error) +
                             (is_here ? "; write ./" + command[0] : ""));
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

}  // namespace

run_result run_checked(const std::vector<std::string>& command, settings chosen) {
  const int log = memfd_create("interblock-check", MFD_CLOEXEC);
  if (log < 0) throw std::runtime_error(std::string{"cannot make its log: "} + std::strerror(errno));
  chosen.log = path_of(log);
  setenv(settings_variable, json_text(chosen).c_str(), 1);
  const int status = spawn(command);

  run_result result;
  std::ifstream events{chosen.log};
  for (std::string line; std::getline(events, line);) result.events.push_back(nlohmann::json::parse(line));
  close(log);
  if (WIFSIGNALED(status)) result.failure = std::string{"was ended by a signal: "} + strsignal(WTERMSIG(status));
  if (WIFEXITED(status) && WEXITSTATUS(status) != 0)
    result.failure = "exited with status " + std::to_string(WEXITSTATUS(status));
  return result;
}

}  // namespace interblock::check
