#include "sites.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "modules.hpp"

namespace interblock::sim::detail {
namespace {

std::string shell_quoted(const std::string& text) {
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? "'\\''" : std::string{letter};
  return quoted + "'";
}

std::vector<std::string> source_lines(const void* return_address) {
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

bool is_plumbing(const std::string& file) {
  const auto parts = {"??",
                      "/usr/include/",
                      "/include/c++/",
                      "/lib/gcc/",
                      "/include/cccl/",
                      "/include/cuda/",
                      "/interblock/sim/cuda.hpp",
                      "/interblock/sim/platform.hpp",
                      "/interblock/platform/"};
  return std::any_of(parts.begin(), parts.end(),
                     [&](const char* part) { return file.find(part) != std::string::npos; });
}

}  // namespace

u32 site_table::extend(u32 stack, const void* code) {
  const auto [entry, added] = numbers_.try_emplace({stack, code}, static_cast<u32>(sites_.size()));
  if (added) sites_.push_back(entry->first);
  return entry->second;
}

std::pair<std::string, int> site_table::locate(u32 site) {
  for (; site != root; site = caller_of(site)) {
    const void* code = sites_[site].second;
    if (lines_.count(code) == 0) lines_[code] = source_lines(code);
    for (const std::string& line : lines_[code]) {
      const std::size_t colon = line.rfind(':');
      const std::string file = std::filesystem::path{line.substr(0, colon)}.lexically_normal();
      if (colon != std::string::npos && !is_plumbing(file)) return {file, std::strtol(&line[colon + 1], nullptr, 10)};
    }
  }
  return {"an unknown file (it takes addr2line and debug information)", 0};
}

}  // namespace interblock::sim::detail
