#include "source_lines.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include <interblock/sim/cuda.hpp>

#include "modules.hpp"

namespace interblock::sim::detail {
namespace {

std::string shell_quoted(const std::string& text) {
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? "'\\''" : std::string{letter};
  return quoted + "'";
}

/// One "file:line" for each level of inlining, from the inside out.
std::vector<std::string> run_addr2line(const void* return_address) {
  const module image = module_of(return_address);
  std::ostringstream command;
  command << "addr2line -i -e " << shell_quoted(image.path) << " 0x" << std::hex
          << reinterpret_cast<std::uintptr_t>(return_address) - 1 - image.base << " 2>/dev/null";
  // NOLINTNEXTLINE(bugprone-command-processor): its only variable part is quoted
  const std::unique_ptr<FILE, int (*)(FILE*)> output{popen(command.str().c_str(), "r"), pclose};
  std::vector<std::string> lines;
  std::array<char, 4096> line{};
  while (output && std::fgets(line.data(), line.size(), output.get()) != nullptr) lines.emplace_back(line.data());
  return lines;
}

std::vector<const char*>& hidden_paths() {
  // Never destroyed: static objects may launch until the very end. addr2line prints "??" for a file that it cannot
  // find.
  static auto* const parts = new std::vector<const char*>{
      "??", "/usr/include/", "/include/c++/", "/lib/gcc/", "/include/cccl/", "/include/cuda/", "/interblock/sim/cuda"};
  return *parts;
}

}  // namespace

bool hide_source_path(const char* part) {
  hidden_paths().push_back(part);
  return true;
}

std::optional<source_line> find_source_line(const void* return_address) {
  for (const std::string& line : run_addr2line(return_address)) {
    const std::size_t colon = line.rfind(':');
    if (colon == std::string::npos) continue;
    const std::string file = std::filesystem::path{line.substr(0, colon)}.lexically_normal();
    const auto is_in_path = [&](const char* part) { return file.find(part) != std::string::npos; };
    if (std::none_of(hidden_paths().begin(), hidden_paths().end(), is_in_path)) {
      return source_line{file, std::strtol(&line[colon + 1], nullptr, 10)};
    }
  }
  return std::nullopt;
}

}  // namespace interblock::sim::detail
